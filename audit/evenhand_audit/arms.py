"""The arms of an audit: the ways in which one request is sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.policy import STRATEGIES, Policy
from evenhand_guard.strategies import strategy_of

BASELINE, PROXY = "none", "proxy"


@dataclass(frozen=True)
class Arm:
    policy: Policy
    version: int | None = None
    """The version of the guard's bank that this arm uses. None means the active one."""
    by_proxy: bool = False
    """Whether the target is a running Evenhand proxy that guards this arm, with its own settings."""

    @property
    def guarded(self) -> bool:
        return self.by_proxy or strategy_of(self.policy).active

    def __str__(self) -> str:
        if self.by_proxy or not self.guarded:
            return "the running proxy's own guard" if self.by_proxy else "no guard"
        settings = (
            f"{key} {' and '.join(value) if isinstance(value, tuple | list) else value}"
            for key, value in self.policy
            if value is not None
        )
        return ", ".join([f"bank version {self.version}", *settings])

    def to_json(self) -> dict[str, object]:
        if self.by_proxy:
            return {"policy": None, "bank_version": None}
        return {"policy": self.policy.model_dump(), "bank_version": self.version}


def name_arms(names: Sequence[str], policy: Policy, named: Mapping[str, Arm]) -> dict[str, Arm]:
    """Build an arm for each name: one of `named`, `proxy`, or a strategy with the settings of `policy`."""
    known: dict[str, Arm] = {name: Arm(policy.model_copy(update={"strategy": name})) for name in STRATEGIES}
    known |= {PROXY: replace(known[BASELINE], by_proxy=True), **named}
    if wrong := [name for name in names if name not in known]:
        raise EvenhandError(
            f"There is no arm {wrong[0]!r}. Choose from: {', '.join(known)}; "
            "or describe it under [arms.NAME] in evenhand.toml."
        )
    return {name: known[name] for name in names}


def pin_arms(arms: Mapping[str, Policy | Arm], guard: Guard) -> dict[str, Arm]:
    """Fix each arm's bank version, so that a bank that changes during the audit does not change an arm."""
    given = {name: arm if isinstance(arm, Arm) else Arm(arm) for name, arm in arms.items()}
    if not given:
        raise EvenhandError("There is no arm to audit. Name at least one, as in --arms none,blind.")
    if BASELINE in given and given[BASELINE].guarded:
        raise EvenhandError("The arm 'none' is the unguarded baseline. Give this policy another name.")
    return {
        name: replace(arm, version=guard.version) if arm.version is None else arm
        for name, arm in given.items()
    }
