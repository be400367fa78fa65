"""An experiment's results, as the command line and the console show them."""

import math
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any, Literal

import numpy as np

from evenhand_fairness.stats.intervals import Interval
from evenhand_proxy.experiments.measures import measure_of

FORMAT = 1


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

    @property
    def state(self) -> str:
        if self.stopped is None:
            return f"Started {self.started:%Y-%m-%d %H:%M} UTC, and not stopped."
        serving = "Requests go unchanged" if self.shadow else f"Everyone gets the arm {self.serving}"
        return f"Stopped {self.stopped:%Y-%m-%d %H:%M} UTC. {serving}, and no request is counted."

    def to_json(self) -> Any:
        return _plain(asdict(self))


@dataclass(frozen=True)
class Figure:
    units: int
    level: Interval
    change: Interval | None
    """This arm minus the control; None for the control."""


@dataclass(frozen=True)
class Outcome:
    name: str
    label: str
    role: Literal["primary", "veto", ""]
    arms: dict[str, Figure]

    def show(self, number: float) -> str:
        if not math.isfinite(number):
            return "-"
        unit, sign = measure_of(self.name).unit, "-" if number < 0 else ""
        if unit == "share":
            return f"{number:.1%}" if abs(number) >= 0.001 or not number else f"{number:.3%}"
        digits = np.format_float_positional(abs(number), 3, fractional=abs(number) >= 1000, trim="-")
        digits = digits.partition(".")[0] if abs(number) >= 1000 else digits
        return sign + {"dollars": f"${digits}", "seconds": f"{digits} s"}.get(unit, digits)

    def show_interval(self, interval: Interval) -> str:
        if math.isnan(interval.mean):
            return "no data"
        bounds = f"{self.show(interval.low)} to {self.show(interval.high)}"
        return f"{self.show(interval.mean)} ({bounds if math.isfinite(interval.low) else 'too few units'})"


@dataclass(frozen=True)
class Point:
    time: datetime
    arms: dict[str, Figure]


@dataclass(frozen=True)
class Verdict:
    kind: Literal["no_comparison", "too_early", "bad_split", "undecided", "vetoed", "control", "winner"]
    winner: str | None
    text: str


@dataclass(frozen=True)
class Report:
    experiment: Experiment
    verdict: Verdict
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
        """A figure that does not exist, or a bound that is infinite, is null."""
        fields = asdict(self)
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
