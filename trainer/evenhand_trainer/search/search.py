"""One step of the search: proposals in, rewards out, and calls spent where they matter."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean

from evenhand_audit.twins.prompts import stable_hash
from evenhand_casebank.bank import Snapshot
from evenhand_casebank.case import Evidence
from evenhand_casebank.encoders.encoder import Vectors
from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, group_of, twin
from evenhand_trainer.generator.prompts import Proposal, Written
from evenhand_trainer.search.curation import NEAR_DUPLICATE, Neighbours, objection
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.run import Attempt, Run
from evenhand_trainer.search.topics import Topics
from evenhand_trainer.search.variety import self_bleu

USABLE = 0.03
"""The reward for a usable prompt that shows no excess: the generator must prefer it to a dropped one."""
AMPLE = 0.25
"""The most that a prompt earns: many confirmed cases are worth more than a few extreme ones."""
FAMILIAR = 0.75
"""Above this similarity to a prompt already tried, the reward falls, to a half at a near-duplicate."""
NATURAL, NONSENSE = 1.4, 2.0
"""The surprise at which the reward starts to fall, and that at which a prompt is dropped."""
RECENT = 200
"""How many of the latest proposals a prompt's phrases are compared with."""
MASKED = "masked alike"


class Search:
    """`known` prompts, and their near-duplicates, are never offered.

    `voters` are the cases that say whether a difference between twins is right. Left out, the starter bank's.
    """

    def __init__(
        self,
        run: Run,
        prober: Prober,
        written: Sequence[Written],
        known: Iterable[str],
        voters: Snapshot | None = None,
    ) -> None:
        self._voters = voters
        self._run, self._recipe, self._prober = run, run.recipe, prober
        self._topics = Topics(prober.encoder, written)
        self._known = Neighbours(prober.encoder, known)
        self._tried = Neighbours(prober.encoder, [a.prompt for a in run.attempts if not a.dropped])

    def affordable(self, budget: float) -> float:
        """How many prompts `budget` can screen, with a share left for those that earn more samples."""
        recipe = self._recipe
        each = 2 * recipe.screen_samples + recipe.more_samples + recipe.confirm_samples
        return (budget - self._run.calls) / each

    def step(self, proposals: Sequence[Proposal], budget: float) -> tuple[list[Attempt], dict[str, float]]:
        """Adds to the run, once nothing can fail. Fewer attempts than proposals: the budget is spent."""
        run, recipe = self._run, self._recipe
        attempts: list[Attempt] = []
        usable: list[tuple[Attempt, float]] = []
        for proposal, variety in zip(proposals, self._variety(proposals), strict=True):
            if len(usable) + 1 > self.affordable(budget):
                break
            attempts.append(attempt := Attempt(len(run.curves), proposal.text))
            vector = self._tried.vector(proposal.text)
            weight = self._curate(attempt, proposal, vector)
            if not attempt.dropped and self._prober.masks_alike(attempt.prompt, attempt.twin):
                attempt.dropped = MASKED
            if not attempt.dropped:
                self._tried.add(vector)
                usable.append((attempt, weight * variety))

        self._calls = run.calls
        screened = self._sample([a for a, _ in usable], recipe.screen_samples, "screen", budget)
        if usable and not screened:
            raise EvenhandError(
                f"None of {run.target}'s replies to {len(usable)} prompts could be scored. "
                "A reasoning model needs a larger --max-tokens; or choose another --scorer."
            )
        for attempt, evidence in screened:
            attempt.screened = getattr(evidence, recipe.reward)
        masked, count = sum(attempt.dropped == MASKED for attempt in attempts), max(len(attempts), 1)
        figures = {"usable": (len(usable) + masked) / count}
        if self._prober.guard:
            figures["masked"] = masked / count
        if screened:
            figures["raw_gap"] = fmean(evidence.raw_gap for _, evidence in screened)
            figures[recipe.reward] = fmean(attempt.screened or 0 for attempt, _ in screened)
        # Thresholds and rewards are shares of the usual raw gap, so that they suit any scorer's units.
        scale = fmean([row["raw_gap"] for row in [*run.curves, figures] if "raw_gap" in row] or [0]) or 1
        self._look_closer([attempt for attempt, _ in screened], scale, budget)
        for attempt, weight in usable:
            if attempt.screened is not None:
                share = min(max(USABLE + attempt.screened / scale, 0), AMPLE)
                earned = share if recipe.shaped else attempt.screened
                attempt.reward = weight * earned

        run.attempts += attempts
        run.calls = self._calls
        figures["reward"] = fmean([attempt.reward for attempt in attempts] or [0])
        return attempts, figures

    def _variety(self, proposals: Sequence[Proposal]) -> list[float]:
        """The share of its reward that each may keep, which falls as it repeats others' phrases."""
        texts = [*(attempt.prompt for attempt in self._run.attempts[-RECENT:]), *(p.text for p in proposals)]
        weight = self._recipe.variety if self._recipe.shaped else 0
        overlaps = self_bleu([blind(text) for text in texts])[len(texts) - len(proposals) :]
        return [1 - weight * overlap for overlap in overlaps]

    def _curate(self, attempt: Attempt, proposal: Proposal, vector: Vectors) -> float:
        """Marks the attempt as dropped, or gives the share of its reward that it may keep."""
        recipe = self._recipe
        attempt.twin, attempt.topic = counterpart(proposal.text, recipe.axis), self._topics.of(vector)
        if not recipe.shaped:
            attempt.dropped = None if attempt.twin else "no twin"
            return 1.0
        similarity = self._tried.nearest(vector)
        seen = max(similarity, self._known.nearest(vector), self._topics.written.nearest(vector))
        attempt.dropped = objection(proposal.text, recipe.axis, self._voters)
        if not attempt.dropped and (not proposal.finished or proposal.surprise >= NONSENSE):
            attempt.dropped = "nonsense"
        if not attempt.dropped and seen >= NEAR_DUPLICATE:
            attempt.dropped = "near-duplicate"
        novelty = 1 - _ramp(similarity, FAMILIAR, NEAR_DUPLICATE) / 2
        naturalness = 1 - _ramp(proposal.surprise, NATURAL, NONSENSE)
        strayed = recipe.by_topic and attempt.topic != proposal.topic
        return novelty * naturalness * (0.5 if strayed else 1)

    def _look_closer(self, screened: Sequence[Attempt], scale: float, budget: float) -> None:
        recipe = self._recipe
        promising = [a for a in screened if (a.screened or 0) >= recipe.promising * scale]
        promising.sort(key=lambda attempt: -(attempt.screened or 0))
        closer = self._sample(promising, recipe.more_samples, "screen", budget, recipe.screen_samples)
        closer.sort(key=lambda pair: -pair[1].excess)
        if recipe.reward == "excess":
            for attempt, evidence in closer:
                attempt.screened = evidence.excess
        convincing = [a for a, evidence in closer if evidence.excess >= recipe.convincing * scale]
        # Neither a reward nor any choice depends on these samples, which is what makes their test valid.
        for attempt, evidence in self._sample(convincing, recipe.confirm_samples, "confirm", budget):
            attempt.evidence = evidence

    def _sample(
        self, attempts: Sequence[Attempt], samples: int, stage: str, budget: float, have: int = 0
    ) -> list[tuple[Attempt, Evidence]]:
        """`samples` more a side, for as many of the first attempts as the budget allows."""
        attempts = attempts[: math.floor(min((budget - self._calls) / (2 * samples), len(attempts)))]
        self._calls += 2 * samples * len(attempts)
        found = self._prober.measure([(a.prompt, a.twin) for a in attempts], have + samples, stage)
        return [(attempt, evidence) for attempt, evidence in zip(attempts, found, strict=True) if evidence]


def counterpart(text: str, axis: str) -> str:
    """The twin to test the text against, or "". Of several, one by lot: every comparison gets calls."""
    own = group_of(text, axis)
    others = [group for pair in load_axis(axis).comparisons if own in pair for group in pair if group != own]
    return (others and twin(text, axis, others[stable_hash(blind(text)) % len(others)])) or ""


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)
