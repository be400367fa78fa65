"""Reading and stopping experiments, from any process that can reach the store of events."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evenhand_casebank.db.database import Database
from evenhand_casebank.db.engine import Missing
from evenhand_casebank.db.location import Location
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.stats.sequences import Band, Moments, change, level, split_is_off
from evenhand_proxy.experiments.design import Design
from evenhand_proxy.experiments.measures import MEASURES, measure_of
from evenhand_proxy.experiments.report import Experiment, Figure, Outcome, Point, Report
from evenhand_proxy.experiments.store import EVENTS, Store, as_time
from evenhand_proxy.experiments.sums import Sums, Units
from evenhand_proxy.experiments.verdict import cautions, judge

_REPORT_SECONDS = 600
_BAD_SPLIT = (
    "The split is off: the arms' numbers of units ({}) do not fit their weights. Look for replicas with "
    "other settings, and for events that are lost in one arm."
)


@dataclass(frozen=True)
class Results:
    """Every method blocks, and raises `EvenhandError`. A name of None is the newest experiment."""

    path: Location

    def experiments(self) -> list[Experiment]:
        """The newest first; none if there is no store yet."""
        try:
            with self._open() as database, database.read() as store:
                return store.experiments()
        except Missing:
            return []

    def report(self, name: str | None = None, plotted: str | None = None) -> Report:
        """`plotted` is the outcome to follow over time, if not the primary."""
        with self._open() as database, database.read() as store:
            return _report(store, self._find(store, name), plotted)

    def stop(self, name: str, serve: str | None = None) -> Experiment:
        """Give everyone the arm `serve`, or the control. Stopping again can only change that arm."""
        with self._open() as database, database.write() as store:
            experiment = self._find(store, name)
            arm = serve or experiment.serving or experiment.control
            if arm not in experiment.arms:
                raise EvenhandError(f"{name} has no arm {arm!r}. Serve one of: {', '.join(experiment.arms)}.")
            store.stop(name, arm)
            return self._find(store, name)

    def _open(self) -> AbstractContextManager[Database[Store]]:
        return closing(Database(EVENTS, self.path, work_timeout=_REPORT_SECONDS))

    def _find(self, store: Store, name: str | None) -> Experiment:
        experiments = store.experiments()
        for experiment in experiments:
            if name in (None, experiment.name):
                return experiment
        known = ", ".join(experiment.name for experiment in experiments) or "none"
        raise EvenhandError(f"There is no such experiment in {self.path}. It has: {known}.")


def _report(store: Store, experiment: Experiment, plotted: str | None) -> Report:
    designs = store.designs(experiment.name)
    *earlier, design = designs.values()
    changed = any(other.ranges != design.ranges for other in earlier)
    units = Units(store, experiment.name, weights_changed=changed)
    kept: Counter[str] = Counter()
    for _, arm, moved, count in units.counts():
        kept[arm] += 0 if moved else count
    left_out = sum(count for _, _, moved, count in units.counts() if moved)

    sums = defaultdict(list)
    for name, part in units.sums():
        sums[name].append(part)
    outcomes = {
        name: Outcome(
            name,
            measure_of(name).label,
            _role(design, name),
            _figures(name, sums[name], designs, 1)[0],
        )
        for name in dict.fromkeys([design.primary, *MEASURES, *sorted(sums)])
        if name in sums
    }
    plotted = plotted or design.primary
    timeline: tuple[Point, ...] = ()
    if plotted in outcomes:
        ends, steps = units.over_time(plotted)
        timeline = tuple(map(Point, map(as_time, ends), _figures(plotted, steps, designs, len(ends))))

    counts = {arm: kept[arm] for arm in _arms(design)}
    split_ok = _split_is_sound(units, designs)
    warnings = [] if split_ok else [_BAD_SPLIT.format(", ".join(f"{a} {n:,}" for a, n in counts.items()))]
    warnings += cautions(experiment, list(designs.values()), left_out, outcomes.get("unscored"))
    verdict = judge(design, outcomes, split_ok)
    return Report(
        experiment,
        verdict,
        (*warnings,),
        split_ok,
        counts,
        left_out,
        (*outcomes.values(),),
        plotted,
        timeline,
    )


def _role(design: Design, outcome: str) -> Literal["primary", "veto", ""]:
    if len(design.ranges) == 1:
        return ""
    return "primary" if outcome == design.primary else "veto" if outcome in design.veto else ""


def _arms(design: Design) -> list[str]:
    return sorted(design.ranges, key=lambda arm: arm != design.control)


def _figures(
    outcome: str, sums: Sequence[Sums], designs: Mapping[int, Design], steps: int
) -> list[dict[str, Figure]]:
    """Each arm's figure after each step. Units are compared with those that came under the same design."""
    *_, design = designs.values()
    strata = {number: at for at, number in enumerate(designs)}
    added = {arm: np.zeros((4, len(strata), steps)) for arm in _arms(design)}
    for part in sums:
        if part.arm in added:
            added[part.arm][:, strata[part.design], part.step] += part[3:]
    arms = {arm: Moments(*values.cumsum(axis=2)) for arm, values in added.items()}
    # An arm that was tried and taken out was still a chance to find a winner.
    comparisons = len({arm for tried in designs.values() for arm in tried.ranges}) - 1
    unit = measure_of(outcome).unit
    least, most = (-np.inf if unit == "number" else 0), (1 if unit == "share" else np.inf)
    # An arm that has seen only zeros takes its scale from the others, or a cost would be in whole dollars.
    means = (abs(values[2].sum()) / (values[0].sum() or 1) for values in added.values())
    size = 1 if unit == "share" else max(means)
    levels = {arm: _cut(level(moments, size or 1), least, most) for arm, moments in arms.items()}
    changes = {
        arm: _cut(change(arms[arm], arms[design.control], comparisons), -most, most) for arm in list(arms)[1:]
    }
    return [
        {
            arm: Figure(
                int(moments.units[:, step].sum()),
                levels[arm].at(step),
                changes[arm].at(step) if arm in changes else None,
            )
            for arm, moments in arms.items()
        }
        for step in range(steps)
    ]


def _cut(band: Band, least: float, most: float) -> Band:
    """Keep finite bounds to the values that are possible."""
    low, high = (np.where(np.isinf(bound), bound, bound.clip(least, most)) for bound in (band.low, band.high))
    return Band(band.mean, low, high)


def _split_is_sound(units: Units, designs: Mapping[int, Design]) -> bool:
    entered: Counter[tuple[int, str]] = Counter()
    for number, arm, _, count in units.counts():
        entered[number, arm] += count
    arms = sorted({arm for design in designs.values() for arm in design.ranges})
    counts = np.array([[entered[number, arm] for arm in arms] for number in designs], dtype=float)
    shares = np.array([[design.shares.get(arm, 0.0) for arm in arms] for design in designs.values()])
    return not split_is_off(counts, shares)
