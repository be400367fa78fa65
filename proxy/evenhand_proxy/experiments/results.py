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
from evenhand_proxy.experiments.cautions import cautions
from evenhand_proxy.experiments.design import ExperimentDesign
from evenhand_proxy.experiments.forecast import forecast
from evenhand_proxy.experiments.measures import MEASURES, SCORE_PREFIX, Unit, measure_of
from evenhand_proxy.experiments.report import Experiment, Figure, Outcome, Point, Report
from evenhand_proxy.experiments.store import EVENTS, EventStore, as_time
from evenhand_proxy.experiments.sums import Sums, Units
from evenhand_proxy.experiments.verdict import judge

_REPORT_SECONDS = 600
_BAD_SPLIT = (
    "The split is off: the arms' numbers of units ({}) do not fit their weights. Look for replicas with "
    "other settings, and for events that are lost in one arm."
)


class AlreadyStopped(EvenhandError):
    """Someone else stopped the experiment first, and chose another arm."""


@dataclass(frozen=True)
class Results:
    """The experiments in one store. Every method blocks, and may raise `EvenhandError`."""

    path: Location

    def experiments(self) -> list[Experiment]:
        """List the experiments, the newest first. The list is empty if there is no store yet."""
        try:
            with self._open() as database, database.read() as store:
                return store.experiments()
        except Missing:
            return []

    def report(
        self, name: str | None = None, plotted: str | None = None, *, harm_first: bool = False
    ) -> Report:
        """Report on an experiment, or on the newest if `name` is None.

        `plotted` is followed over time. Left out, it is the primary outcome or, with `harm_first`, that of
        the clearest harm if there is one.
        """
        with self._open() as database, database.read() as store:
            return _report(store, self._find(store, name), plotted, harm_first)

    def stop(self, name: str, serve: str | None = None, *, may_overrule: bool = True) -> Experiment:
        """Give everyone the arm `serve`, or the control.

        Stopping again can only change that arm. Unless `may_overrule`, that raises `AlreadyStopped`.
        """
        with self._open() as database, database.write() as store:
            experiment = self._find(store, name)
            arm = serve or experiment.serving or experiment.control
            if arm not in experiment.arms:
                raise EvenhandError(f"{name} has no arm {arm!r}. Serve one of: {', '.join(experiment.arms)}.")
            if not may_overrule and experiment.serving not in (None, arm):
                raise AlreadyStopped(
                    f"Someone else has stopped {name} and chosen the arm {experiment.serving}, which stays. "
                    f"To overrule that, run: evenhand experiment stop {name} --serve {arm}"
                )
            store.stop(name, arm)
            return self._find(store, name)

    def _open(self) -> AbstractContextManager[Database[EventStore]]:
        return closing(Database(EVENTS, self.path, work_timeout=_REPORT_SECONDS))

    def _find(self, store: EventStore, name: str | None) -> Experiment:
        experiments = store.experiments()
        for experiment in experiments:
            if name in (None, experiment.name):
                return experiment
        known = ", ".join(experiment.name for experiment in experiments) or "none"
        raise EvenhandError(f"There is no such experiment in {self.path}. It has: {known}.")


def _report(store: EventStore, experiment: Experiment, plotted: str | None, harm_first: bool) -> Report:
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
    # An arm that was tried and taken out was still a chance to find a winner.
    rivals = len({arm for tried in designs.values() for arm in tried.ranges}) - 1
    # Any of the app's scores can show harm, so those that the settings do not name share one error rate.
    undeclared = [name for name in sums if name.startswith(SCORE_PREFIX) and not _role(design, name)]
    shares = {name for name in units.yes_or_no_scores() if name.startswith(SCORE_PREFIX)}

    def unit_of(name: str) -> Unit:
        return "share" if name in shares else measure_of(name).unit

    def figures(name: str, parts: Sequence[Sums], steps: int) -> list[dict[str, Figure]]:
        comparisons = rivals * (len(undeclared) if name in undeclared else 1)
        return _figures(_moments(parts, designs, steps), unit_of(name), comparisons, steps)

    outcomes = {
        name: Outcome(
            name, measure_of(name).label, _role(design, name), unit_of(name), figures(name, sums[name], 1)[0]
        )
        for name in dict.fromkeys([design.primary, *MEASURES, *sorted(sums)])
        if name in sums
    }
    split_ok = _split_is_sound(units, designs)
    verdict = judge(design, outcomes, split_ok)
    plotted = plotted or (verdict.harms[0].outcome if harm_first and verdict.harms else design.primary)
    timeline: tuple[Point, ...] = ()
    if plotted in outcomes:
        ends, steps = units.over_time(plotted)
        timeline = tuple(map(Point, map(as_time, ends), figures(plotted, steps, len(ends))))

    outlook, harmful = None, {harm.arm for harm in verdict.harms} - {design.control}
    if verdict.kind in ("too_early", "undecided") and design.primary in outcomes and not experiment.stopped:
        arms = {
            arm: one for arm, one in _moments(sums[design.primary], designs, 1).items() if arm not in harmful
        }
        outlook = forecast(design, arms, rivals, units.pace(design.primary), experiment.probe_calls)

    counts = {arm: kept[arm] for arm in _arms(design)}
    warnings = [] if split_ok else [_BAD_SPLIT.format(", ".join(f"{a} {n:,}" for a, n in counts.items()))]
    warnings += cautions(experiment, list(designs.values()), left_out, outcomes, verdict.harms)
    return Report(
        experiment,
        verdict,
        outlook,
        (*warnings,),
        split_ok,
        counts,
        left_out,
        (*outcomes.values(),),
        plotted,
        timeline,
    )


def _role(design: ExperimentDesign, outcome: str) -> Literal["primary", "veto", ""]:
    if len(design.ranges) == 1:
        return ""
    return "primary" if outcome == design.primary else "veto" if outcome in design.veto else ""


def _arms(design: ExperimentDesign) -> list[str]:
    return sorted(design.ranges, key=lambda arm: arm != design.control)


def _moments(sums: Sequence[Sums], designs: Mapping[int, ExperimentDesign], steps: int) -> dict[str, Moments]:
    """Return each arm's moments after each step, the control first. Each design is a stratum."""
    *_, design = designs.values()
    strata = {number: at for at, number in enumerate(designs)}
    added = {arm: np.zeros((4, len(strata), steps)) for arm in _arms(design)}
    for part in sums:
        if part.arm in added:
            added[part.arm][:, strata[part.design], part.step] += part[3:]
    return {arm: Moments(*values.cumsum(axis=2)) for arm, values in added.items()}


def _figures(
    arms: Mapping[str, Moments], unit: Unit, comparisons: int, steps: int
) -> list[dict[str, Figure]]:
    """Return each arm's figure after each step.

    Units are compared with those that came under the same design.
    """
    control, *rivals = arms
    least, most = (-np.inf if unit == "number" else 0), (1 if unit == "share" else np.inf)
    # An arm that has seen only zeros takes its scale from the others, or a cost would be in whole dollars.
    means = (abs(one.total[:, -1].sum()) / (one.units[:, -1].sum() or 1) for one in arms.values())
    size = 1 if unit == "share" else max(means)
    levels = {arm: _cut(level(moments, size or 1), least, most) for arm, moments in arms.items()}
    changes = {arm: _cut(change(arms[arm], arms[control], comparisons), -most, most) for arm in rivals}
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


def _split_is_sound(units: Units, designs: Mapping[int, ExperimentDesign]) -> bool:
    entered: Counter[tuple[int, str]] = Counter()
    for number, arm, _, count in units.counts():
        entered[number, arm] += count
    arms = sorted({arm for design in designs.values() for arm in design.ranges})
    counts = np.array([[entered[number, arm] for arm in arms] for number in designs], dtype=float)
    shares = np.array([[design.shares.get(arm, 0.0) for arm in arms] for design in designs.values()])
    return not split_is_off(counts, shares)
