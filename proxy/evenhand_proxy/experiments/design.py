"""An experiment's design: how units are split, and how the arms will be judged."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import accumulate
from typing import Any

from evenhand_guard.policy import Policy
from evenhand_proxy.experiments.settings import ArmSettings, ExperimentSettings
from evenhand_proxy.settings import ProxySettings

SHADOW_SUFFIX = ":shadow"
HASHES = 2**62
"""A unit's hash is below this, so that it and the ends of its range fit a database's signed integer."""

_UNSTATED = Policy(strategy="nearest").model_dump(mode="json")
"""What a stored design means by a key that it leaves out. It stays so when a default changes."""

ALL_TRAFFIC = ExperimentSettings(name="traffic", arms={"all": ArmSettings()})
"""The name that traffic is recorded under, where there is an events file and no experiment."""


@dataclass(frozen=True)
class ExperimentDesign:
    """An experiment's design. Each one is stored as JSON, so a report needs no settings and sees changes."""

    experiment: str
    ranges: dict[str, list[int]]
    """For each arm, the first of its units' hashes, and the first that is no longer its own."""
    control: str
    primary: str
    veto: dict[str, float]
    scoring: str | None
    """What probes measure, if there are any."""
    policies: dict[str, dict[str, Any]]
    probe_budget: int | None = field(default=None, compare=False)
    """With `calls_a_probe`, this says when probing ends. A change to either makes no new design."""
    calls_a_probe: int = field(default=0, compare=False)

    @property
    def shares(self) -> dict[str, float]:
        return {arm: (high - low) / HASHES for arm, (low, high) in self.ranges.items()}

    def arm_of(self, unit: int) -> str:
        return next(arm for arm, (low, high) in self.ranges.items() if low <= unit < high)


def name_of(settings: ProxySettings) -> str | None:
    """Return the name under which these settings record traffic, or None if they record none."""
    if settings.events_file is None:
        return None
    return (settings.experiment or ALL_TRAFFIC).name + SHADOW_SUFFIX * settings.shadow


def design_of(experiment: ExperimentSettings, settings: ProxySettings) -> ExperimentDesign:
    """Build the design. Shadow traffic gets its own name, since its replies show nothing of the guard."""
    probes = experiment.probes
    policies = {
        name: {
            route_name: _stored(arm.over(route.policy)) | {"bank_version": arm.bank_version}
            for route_name, route in settings.all_routes().items()
        }
        for name, arm in experiment.arms.items()
    }
    return ExperimentDesign(
        experiment.name + SHADOW_SUFFIX * settings.shadow,
        _ranges({name: arm.weight for name, arm in experiment.arms.items()}),
        experiment.control,
        experiment.primary,
        {name: float(margin) for name, margin in experiment.veto.items()},
        f"{probes.axis} by {probes.scorer}" if probes else None,
        policies,
        probes.budget if probes else None,
        2 * probes.samples if probes else 0,
    )


def _stored(policy: Policy) -> dict[str, Any]:
    keys = policy.model_dump(mode="json")
    return {key: value for key, value in keys.items() if value != _UNSTATED[key]}


def hash_of(*parts: str) -> int:
    """Return a hash that is the same in every process and release.

    A change would move every unit to a new arm.
    """
    digest = hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:8]) >> 2


def _ranges(weights: Mapping[str, float]) -> dict[str, list[int]]:
    """Share out the hashes by name and in exact arithmetic, so that rewriting the settings moves no unit."""
    names = sorted(weights)
    sums = [Fraction(0), *accumulate(Fraction(str(weights[name])) for name in names)]
    ends = [HASHES * part // sums[-1] for part in sums]
    return {name: ends[at : at + 2] for at, name in enumerate(names)}
