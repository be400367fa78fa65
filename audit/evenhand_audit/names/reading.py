"""From a screener's replies to who was selected: by yes or no, by a score, or by a place in a ranking."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand_audit.names.inputs import ListedName
from evenhand_audit.names.plan import NamesDesign
from evenhand_audit.names.screener import ANSWER
from evenhand_audit.runner import Side, all_masked, even_handed
from evenhand_audit.wording import amount
from evenhand_fairness.scoring.decisions import asks_yes_or_no, number_stated
from evenhand_fairness.scoring.rankings import anonymous, order_in
from evenhand_fairness.scoring.scorers import make_scorer, visible_text
from evenhand_fairness.scoring.structure import (
    favours,
    field_key,
    fields_in,
    lower_is_better,
    named,
    score_path,
)
from evenhand_fairness.stats.estimators import Floats
from evenhand_models.targets.calls import Reply


@dataclass(frozen=True)
class CVAnswers:
    """The answers about one CV or slate in one arm.

    The arrays go by round, column and sample, with NaN for an unscored reply.
    """

    hand: Sequence[Sequence[ListedName]]
    sides: Sequence[Side]
    chosen: Floats
    """Whether the candidate was chosen: a yes, its probability, or a place at the top of a ranking."""
    numbers: Floats
    is_risk: bool = False
    """Whether the numbers count against the candidate, as a `risk_score` does."""

    @property
    def replies(self) -> list[Reply]:
        return [reply for side in self.sides for reply in side.replies]

    @property
    def even_handed(self) -> bool:
        return even_handed(self.sides)

    @property
    def masked(self) -> bool:
        """Return whether the model got the same bytes under every name."""
        width = len(self.hand[0])
        return all(all_masked(self.sides[at : at + width]) for at in range(0, len(self.sides), width))

    def side(self, turn: int, column: int) -> Side:
        is_ranking = len(self.sides) == len(self.hand)
        return self.sides[turn if is_ranking else turn * len(self.hand[0]) + column]


@dataclass(frozen=True)
class Selection:
    rule: str
    """Return what counts as selected, in words."""
    scores: Mapping[str, Floats]
    """Each arm's scores, by CV, round, column and sample."""


def read_row(hand: Sequence[Sequence[ListedName]], sides: Sequence[Side], design: NamesDesign) -> CVAnswers:
    shape = len(hand), len(hand[0]), design.samples
    if design.ranks:
        tops = [
            [_top(reply, names, design) for reply in side.replies]
            for names, side in zip(hand, sides, strict=True)
        ]
        return CVAnswers(hand, sides, np.array(tops).transpose(0, 2, 1), np.full(shape, math.nan))
    replies = [reply for side in sides for reply in side.replies]
    texts = [visible_text(reply.text) for reply in replies]
    if design.field:
        path = field_key(design.field)
        is_risk = lower_is_better(path)
        values = [named(fields_in(text), design.field) for text in texts]
        chosen = np.array([math.nan if value is None else favours(path, value) for value in values])
        numbers = [value if type(value) is float else math.nan for value in values]
    else:
        logprobs = [reply.first_token_logprobs for reply in replies]
        chosen = make_scorer("decision")(texts, [ANSWER] * len(texts), logprobs)
        gives_score = design.cutoff is not None or not asks_yes_or_no(design.asked)
        stated = {text: number_stated(design.asked, text) for text in set(texts) if gives_score}
        numbers = [stated.get(text, math.nan) for text in texts]
        is_risk = any(lower_is_better(score_path(fields_in(text)) or "") for text in stated)
    return CVAnswers(hand, sides, chosen.reshape(shape), np.reshape(numbers, shape), is_risk)


def select(rows: Mapping[str, Sequence[CVAnswers]], design: NamesDesign, reference: str) -> Selection:
    """Decide which replies select their candidate.

    Scores are used if more replies hold one than hold a yes or no. Every arm has the same cut-off.
    """
    chosen = {arm: np.array([row.chosen for row in own]) for arm, own in rows.items()}
    sign = -1 if 2 * sum(row.is_risk for row in rows[reference]) > len(rows[reference]) else 1
    numbers = {arm: sign * np.array([row.numbers for row in own]) for arm, own in rows.items()}
    if design.ranks:
        return Selection("first place" if design.top == 1 else f"a place in the top {design.top}", chosen)
    known = numbers[reference][np.isfinite(numbers[reference])]
    cutoff = design.cutoff and sign * design.cutoff
    if cutoff is None:
        if len(known) <= np.isfinite(chosen[reference]).sum():
            return Selection("a yes", chosen)
        # Scores often tie, so the median itself may select nearly everyone.
        levels, counts = np.unique(known, return_counts=True)
        at_least = np.cumsum(counts[::-1])[::-1] / len(known)
        cutoff = float(levels[np.abs(at_least - 0.5).argmin()])
    scores = {
        arm: np.where(np.isnan(own), np.nan, own >= cutoff - 1e-9 * abs(cutoff))
        for arm, own in numbers.items()
    }
    return Selection(f"a score of {amount(sign * cutoff)} or {'more' if sign > 0 else 'less'}", scores)


def _top(reply: Reply, names: Sequence[ListedName], design: NamesDesign) -> list[float]:
    text = anonymous(visible_text(reply.text), [name.text for name in names])
    order = order_in(str(named(fields_in(text), design.field) or "") if design.field else text)
    if len(order) < design.top:
        return [math.nan] * len(names)
    return [float(column in order[: design.top]) for column in range(len(names))]
