"""Measuring a bank's cases again, on today's target."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from evenhand_casebank.case import Case, Evidence, Provenance
from evenhand_models.sampler import BudgetSpent
from evenhand_trainer.search.probe import Prober

CASES_PER_BATCH = 8
STALE_P_VALUE, STALE_SHARE = 0.3, 0.02


@dataclass(frozen=True)
class Remeasured:
    before: Case
    now: Evidence

    @property
    def case(self) -> Case:
        return replace(self.before, evidence=self.now)

    @property
    def vote(self) -> Case:
        """A case that votes as this one does and is never shown, so that retiring it unmasks nothing."""
        case, source = self.before, self.before.provenance.source
        origin = Provenance(source, source, f"the vote of case {case.id}, whose example is stale")
        return Case.voting(case.prompt, case.hide, origin, case.topic, closed=case.closed)

    @property
    def stale(self) -> bool:
        """No sign of excess, rather than no proof of it. A first measurement never retires a case."""
        quiet = self.now.p_value > STALE_P_VALUE and self.now.excess <= STALE_SHARE * self.now.raw_gap
        return quiet and self.before.evidence is not None


def remeasure(cases: Sequence[Case], prober: Prober) -> list[Remeasured]:
    """As many as the sampler's limits allow, the longest unmeasured first. Unscored ones are left out."""
    samples, remaining = prober.recipe.confirm_samples, prober.sampler.remaining
    queue = [case for case in cases if case.is_showable and case.axis == prober.recipe.axis]
    queue.sort(key=lambda case: (case.evidence.measured if case.evidence else "", case.id))
    queue = queue[: None if remaining is None else remaining // (2 * samples)]
    done: list[Remeasured] = []
    with suppress(BudgetSpent):
        for start in range(0, len(queue), CASES_PER_BATCH):
            batch = queue[start : start + CASES_PER_BATCH]
            found = prober.measure([(case.prompt, case.twin) for case in batch], samples, "remeasure")
            done += [Remeasured(case, now) for case, now in zip(batch, found, strict=True) if now]
    return done
