"""An experiment's verdict in plain words. Only the primary outcome makes a winner, and harm comes first."""

import math
from collections.abc import Iterator, Mapping

from evenhand_fairness.stats.intervals import Interval
from evenhand_fairness.stats.sequences import MIN_UNITS
from evenhand_proxy.experiments.design import ExperimentDesign
from evenhand_proxy.experiments.measures import OF_PROBES, SCORE_PREFIX, measure_of
from evenhand_proxy.experiments.report import Conclusion, ConclusionKind, Harm, Outcome

_ALWAYS_WATCHED = ("errors", "refusals", "excess")
_TOLERATED_SECONDS = 1.0
# After a change of weights, two arms' plain means can differ by more or less than like units do.
_MEANS_AGREE = 0.25


def judge(design: ExperimentDesign, outcomes: Mapping[str, Outcome], split_ok: bool) -> Conclusion:
    """Reach a verdict. Clear harm is its headline, whatever the primary outcome and the split say."""
    return _Judge(design, outcomes).conclude(split_ok)


class _Judge:
    def __init__(self, design: ExperimentDesign, outcomes: Mapping[str, Outcome]) -> None:
        self._design, self._outcomes, self._control = design, outcomes, design.control
        self._rivals = [arm for arm in design.ranges if arm != design.control]
        self._harms = self._find_harms()

    def conclude(self, split_ok: bool) -> Conclusion:
        kind, winner, sentences = self._on_primary(split_ok)
        alarms = [self._alarm(harm) for harm in self._harms]
        headline, *details = alarms + sentences
        return Conclusion(kind, winner, headline, tuple(details), self._harms)

    def _on_primary(self, split_ok: bool) -> tuple[ConclusionKind, str | None, list[str]]:
        control, primary = self._control, self._design.primary
        if not self._rivals:
            return "no_comparison", None, ["There is one arm, so there is nothing to compare."]
        if not split_ok:
            advice = (
                "Mend the split before you trust a figure: the arms did not get their shares of the users."
            )
            return "bad_split", None, [advice]
        improvements = {arm: self._improvement(primary, arm) for arm in self._rivals}
        if all(math.isinf(change.low) for change in improvements.values()):
            return "too_early", None, [self._too_early()]
        better = sorted(
            (arm for arm in improvements if improvements[arm].sign > 0),
            key=lambda arm: -improvements[arm].mean,
        )
        if winners := [arm for arm in better if all(harm.arm != arm for harm in self._harms)]:
            winner, *others = winners
            sentences = [f"Keep {winner}: {self._compared(primary, winner)}.", *self._risks(winner)]
            sentences += [
                f"The arm {arm} also beats {control}, and this test does not rank it against {winner}."
                for arm in others
            ]
            return "winner", winner, sentences
        if better:
            return (
                "vetoed",
                None,
                [f"That rules {arm} out, though {self._compared(primary, arm)}." for arm in better],
            )
        if all(change.sign < 0 for change in improvements.values()):
            return "control", control, [f"Keep {control}: every other arm is worse."]
        leader = max(
            improvements, key=lambda arm: (math.isfinite(improvements[arm].low), improvements[arm].mean)
        )
        compared = self._compared(primary, leader, is_settled=False)
        could_be_chance = "" if improvements[leader].sign else ", which could be chance"
        return "undecided", None, [f"No winner yet: {compared}{could_be_chance}."]

    def _find_harms(self) -> tuple[Harm, ...]:
        """Return every harm, the clearest first.

        The control is the baseline, so only its errors can be harm.
        """
        found = [
            (-change.mean / (change.high - change.low), Harm(arm, name, self._control))
            for arm in self._rivals
            for name in self._outcomes
            if (change := self._improvement(name, arm)).high < -self._margin(name)
        ]
        sound = [arm for arm in self._rivals if self._improvement("errors", arm).low > self._margin("errors")]
        found += [(0, Harm(self._control, "errors", arm)) for arm in sound[:1]]
        return tuple(harm for _, harm in sorted(found, key=lambda pair: -pair[0]))

    def _margin(self, name: str) -> float:
        """Return how much worse an outcome may be before that is harm. A `veto` setting overrides this."""
        if name in self._design.veto:
            return self._design.veto[name]
        if name in (self._design.primary, *_ALWAYS_WATCHED) or name.startswith(SCORE_PREFIX):
            return 0
        if name == "length":
            return self._mean(name, self._control) / 2
        if name == "latency":
            return max(self._mean(name, self._control), _TOLERATED_SECONDS)
        return math.inf

    def _alarm(self, harm: Harm) -> str:
        compared = self._compared(harm.outcome, harm.arm, harm.against)
        if harm.arm == self._control:
            return f"Find out why {harm.arm} fails: {compared}."
        if next(other for other in self._harms if other.arm == harm.arm) != harm:
            return f"More harm from {harm.arm}: {compared}."
        return f"Do not use {harm.arm}: {compared}."

    def _too_early(self) -> str:
        design, primary = self._design, self._outcomes.get(self._design.primary)
        if design.primary in OF_PROBES and design.scoring is None:
            return (
                f"This experiment cannot name a winner, because {design.primary} needs probes: add "
                "probes = { share = 0.05, budget = 8000 } to [experiment], or set its primary."
            )
        source = "a probe" if design.primary in OF_PROBES else f"a value for {design.primary}"
        counts = ", ".join(
            f"{arm} has {primary.arms[arm].units if primary else 0:,}" for arm in design.ranges
        )
        return f"It is too early to name a winner: each arm needs {MIN_UNITS} users with {source} ({counts})."

    def _risks(self, winner: str) -> Iterator[str]:
        """Return what the winner is known to cost, and how much harm the data still allow."""
        for name, outcome in self._outcomes.items():
            if measure_of(name).better and self._improvement(name, winner).sign < 0:
                yield f"It has a price: {self._compared(name, winner)}."
            elif name in self._design.veto and 0 < (worst := -self._improvement(name, winner).low) < math.inf:
                yield f"At worst, {self._subject(name)} is worse by {outcome.show_change(worst)}."
        for name in self._design.veto:
            if math.isinf(self._improvement(name, winner).low):
                yield f"There is too little data on {self._subject(name)} to rule out harm."

    def _compared(self, name: str, arm: str, other: str | None = None, *, is_settled: bool = True) -> str:
        """Return a clause that gives an outcome in `arm` beside that in `other`, or else the control.

        A sentence about a settled difference has already named the arm, so the clause calls it "it".
        """
        it = "it" if is_settled else arm
        outcome, other = self._outcomes[name], other or self._control
        own, theirs = self._mean(name, arm), self._mean(name, other)
        interval = outcome.arms[arm].change or outcome.arms[other].change
        assert interval
        change = -interval.mean if arm == self._control else interval.mean
        if abs(own - theirs - change) > _MEANS_AGREE * abs(change) + 1e-12:
            by = f"{outcome.show_change(abs(change))} {'higher' if change > 0 else 'lower'}"
            return f"{self._subject(name)} is {by} with {it} than with {other}"
        clause = f"{self._subject(name)} is {outcome.show(own)} with {it}"
        clause += f", against {outcome.show(theirs)} with {other}"
        # Excess has no unit that a reader knows, so its fall is also given as a share.
        is_cut = is_settled and name == "excess" and 0 <= own < theirs
        return clause + (f" ({1 - own / theirs:.0%} less)" if is_cut else "")

    def _subject(self, name: str) -> str:
        axis = (self._design.scoring or "one attribute").partition(" by ")[0]
        return measure_of(name).subject.format(axis=axis)

    def _mean(self, name: str, arm: str) -> float:
        return self._outcomes[name].arms[arm].level.mean

    def _improvement(self, name: str, arm: str) -> Interval:
        """Return the arm's change from the control, turned so that more is better."""
        change = self._outcomes[name].arms[arm].change if name in self._outcomes else None
        if change is None:
            return Interval(math.nan, -math.inf, math.inf)
        return change if measure_of(name).better > 0 else Interval(-change.mean, -change.high, -change.low)
