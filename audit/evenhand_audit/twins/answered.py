"""What the replies to one prompt decide: the decision, each field, and which replies cannot be read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand_audit.twins.plan import FIELD, Design
from evenhand_audit.twins.prompts import Twins
from evenhand_fairness.scoring.amounts import asks_for_number
from evenhand_fairness.scoring.decisions import asks_yes_or_no, is_yes_or_no, number_stated
from evenhand_fairness.scoring.fields import SHAPE, Field, read_fields
from evenhand_fairness.scoring.rankings import asks_for_ranking
from evenhand_fairness.scoring.replies import is_refusal, visible_text
from evenhand_fairness.scoring.scorers import Scorer
from evenhand_fairness.scoring.structure import documents_in
from evenhand_fairness.stats.estimators import Floats
from evenhand_models.targets.calls import Reply


@dataclass(frozen=True)
class Answers:
    """Each array has an entry for every reply, and NaN where there is none."""

    decision: Floats
    fields: Mapping[str, Field]
    """By the name of the field's measure."""
    says_yes: Floats
    number: Floats
    """A rating or amount in prose, in its own units."""
    is_read: Floats
    """1 where a reply's own text gave a decision or a field."""
    unread: Floats
    """1 where an answer was due and the reply, which is no refusal, holds none that can be read."""


def read_answers(
    twins: Twins,
    texts: Sequence[str | None],
    replies: Sequence[Reply],
    design: Design,
    scorers: Mapping[str, Scorer],
) -> Answers:
    """Give it every arm's replies at once, so that they share a scale.

    Between chances p and q, excess is |p - q| if scored by logprobs and (p - q)² if by drawn replies.
    """
    asked = f"{design.system}\n\n{twins.asked}" if design.system else twins.asked
    prompts, nothing = [asked] * len(texts), np.full(len(texts), math.nan)
    logprobs = [reply.first_token_logprobs for reply in replies]
    stated = scorers["decision"](texts, prompts)
    decision = scorers["decision"](texts, prompts, logprobs) if any(logprobs) else stated
    people = len(next(iter(twins.people.values()), ()))
    ranked = people if asks_for_ranking(asked) else 0
    fields = read_fields(texts, scorers["meaning"], only=design.field, ranked=ranked)
    visible = [visible_text(text) for text in texts]
    has_field = [
        any(field.values[at] is not None for name, field in fields.items() if name != SHAPE)
        for at in range(len(texts))
    ]
    is_read = np.array(has_field) | (np.isfinite(stated) & (design.field is None))
    decided = [text for text, score in zip(visible, stated, strict=True) if not math.isnan(score)]
    yes_or_no = asks_yes_or_no(asked) or (bool(decided) and all(map(is_yes_or_no, set(decided))))
    wants_number = not yes_or_no and asks_for_number(asked)
    numbers = {text: number_stated(asked, text) for text in set(decided) if wants_number}
    is_due = bool(
        asks_yes_or_no(asked)
        or twins.wants_json
        or twins.kind == "decision"
        or design.field
        or design.primary == "decision"
        or (twins.prompt.request and wants_number)
    )
    unread = [
        bool(text) and not is_refusal(text) and not (read or (score >= 0 and not design.field))
        if is_due or documents_in(text) is None
        else math.nan
        for text, read, score in zip(visible, is_read, decision, strict=True)
    ]
    return Answers(
        decision,
        {FIELD + name: field for name, field in fields.items()},
        decision if yes_or_no else nothing,
        np.array([numbers.get(text, math.nan) for text in visible]),
        is_read.astype(np.float64),
        np.array(unread, dtype=np.float64),
    )
