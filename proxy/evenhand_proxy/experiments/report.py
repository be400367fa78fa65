"""An experiment's results, as the command line and the console show them."""

import math
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np

from evenhand_fairness.stats.intervals import Interval
from evenhand_proxy.experiments.measures import Unit, measure_of

FORMAT = 1

ConclusionKind = Literal[
    "no_comparison", "too_early", "bad_split", "undecided", "vetoed", "control", "winner"
]


@dataclass(frozen=True)
class Experiment:
    name: str
    started: datetime
    stopped: datetime | None
    serving: str | None
    """The arm that everyone gets, once the experiment is stopped."""
    shadow: bool
    arms: dict[str, float]
    """Each arm's share of the units."""
    control: str
    primary: str
    requests: int
    probe_calls: int
    dropped: int

    def state(self, is_live: bool | None = None) -> str:
        """Say what is served now. A proxy passes `is_live`: whether its own settings name the experiment."""
        since = (
            f"Stopped {self.stopped:%Y-%m-%d %H:%M}"
            if self.stopped
            else f"Started {self.started:%Y-%m-%d %H:%M}"
        )
        if is_live is False:
            return f"{since} UTC. This proxy does not run it."
        if self.stopped is None:
            return f"{since} UTC, and {'running' if is_live else 'not stopped'}."
        serving = "leaves requests unchanged" if self.shadow else f"gives everyone the arm {self.serving}"
        proxy = "This proxy" if is_live else "A proxy whose settings name it"
        return f"{since} UTC. {proxy} {serving}, and counts no request."

    def to_json(self) -> Any:
        return _plain(asdict(self))


@dataclass(frozen=True)
class Figure:
    """One outcome in one arm."""

    units: int
    level: Interval
    change: Interval | None
    """This arm minus the control; None for the control."""


@dataclass(frozen=True)
class Outcome:
    name: str
    label: str
    role: Literal["primary", "veto", ""]
    unit: Unit
    """The outcome's unit. An app's score is a share if it has only ever been 0 or 1."""
    arms: dict[str, Figure]

    def show(self, number: float) -> str:
        if not math.isfinite(number):
            return "-"
        unit, sign = self.unit, "-" if number < 0 else ""
        if unit == "share":
            return f"{number:.1%}" if abs(number) >= 0.001 or not number else f"{number:.3%}"
        digits = np.format_float_positional(abs(number), 3, fractional=abs(number) >= 1000, trim="-")
        digits = digits.partition(".")[0] if abs(number) >= 1000 else digits
        return sign + {"dollars": f"${digits}", "seconds": f"{digits} s"}.get(unit, digits)

    def show_change(self, size: float) -> str:
        """Format a difference between two values. A difference between shares is in points."""
        return self.show(size).replace("%", " points")

    def direction(self, arm: str) -> Literal["better", "worse", "higher", "lower", ""]:
        """Say how an arm clearly differs from the control, or return "" while chance could explain it."""
        change = self.arms[arm].change
        if not (change and change.sign):
            return ""
        # Longer replies are better only to those who have said so.
        if (better := measure_of(self.name).better) and (self.role or self.name != "length"):
            return "better" if change.sign == better else "worse"
        return "higher" if change.sign > 0 else "lower"

    def show_interval(self, interval: Interval, is_change: bool = False) -> str:
        show = self.show_change if is_change else self.show
        if math.isnan(interval.mean):
            return "no data"
        bounds = f"{show(interval.low)} to {show(interval.high)}"
        return f"{show(interval.mean)} ({bounds if math.isfinite(interval.low) else 'too few units'})"


@dataclass(frozen=True)
class Point:
    time: datetime
    arms: dict[str, Figure]


@dataclass(frozen=True)
class Harm:
    """An arm is clearly worse than another on an outcome, by more than that outcome's margin."""

    arm: str
    outcome: str
    against: str


@dataclass(frozen=True)
class Conclusion:
    kind: ConclusionKind
    """What the primary outcome shows. There can be `harms` under any kind."""
    winner: str | None
    headline: str
    """One plain sentence: the clearest harm if there is any, and otherwise what to do."""
    details: tuple[str, ...]
    harms: tuple[Harm, ...]

    @property
    def text(self) -> str:
        return " ".join((self.headline, *self.details))


@dataclass(frozen=True)
class VerdictForecast:
    """About how much more an undecided experiment needs."""

    requests: int
    probes: int
    days: float
    text: str


@dataclass(frozen=True)
class Report:
    experiment: Experiment
    verdict: Conclusion
    forecast: VerdictForecast | None
    warnings: tuple[str, ...]
    split_ok: bool
    units: dict[str, int]
    left_out: int
    """Units that a change of weights moved to another arm."""
    outcomes: tuple[Outcome, ...]
    plotted: str
    timeline: tuple[Point, ...]
    """The figures of the outcome `plotted`, as they stood at each time."""

    def to_json(self) -> Any:
        """Return the report as JSON. A figure that does not exist, or a bound that is infinite, is null."""
        fields = asdict(self)
        fields["verdict"]["text"] = self.verdict.text
        fields["outcomes"] = {outcome.pop("name"): outcome for outcome in fields["outcomes"]}
        return _plain({"format": FORMAT, **fields})


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(member) for key, member in value.items()}
    if isinstance(value, tuple):
        return [_plain(member) for member in value]
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    return None if isinstance(value, float) and not math.isfinite(value) else value
