"""What the replies to one prompt decide: the decision, each field, and which replies cannot be read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand_audit.twins.answers import wants_decision
from evenhand_audit.twins.plan import FIELD, Design
from evenhand_audit.twins.prompts import Twins
from evenhand_fairness.scoring.amounts import asks_for_number
from evenhand_fairness.scoring.decisions import asks_yes_or_no, is_yes_or_no, number_stated
from evenhand_fairness.scoring.fields import RANK, ReplyField, has_too_many_fields, is_added, read_fields
from evenhand_fairness.scoring.rankings import asks_for_ranking
from evenhand_fairness.scoring.replies import is_refusal, visible_text
from evenhand_fairness.scoring.scorers import Scorer
from evenhand_fairness.scoring.structure import decision_in, documents_in, fields_in
from evenhand_fairness.stats.estimators import Floats
from evenhand_models.targets.calls import Reply


@dataclass(frozen=True)
class Answers:
    """What the replies to one prompt answered. Each array has an entry for every reply, or NaN."""

    decision: Floats
    fields: Mapping[str, ReplyField]
    """The replies' fields, keyed by the name of each field's measure."""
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
    # An amount that the prompt asks for is the decision, and need not be a field as well.
    prompt = None if asks_for_number(asked) and not asks_yes_or_no(asked) else f"{asked}\n{twins.blind}"
    fields = read_fields(texts, scorers["meaning"], only=design.field, ranked=ranked, prompt=prompt)
    visible = [visible_text(text) for text in texts]
    must_decide = asks_yes_or_no(asked) or wants_decision(twins)
    own = [field.values for name, field in fields.items() if not is_added(name)]
    # A line such as "Experience: 5 years" is not the yes or no that was asked for.
    has_field = [
        (RANK in fields and fields[RANK].values[at] is not None)
        or (
            any(values[at] is not None for values in own)
            and bool(
                design.field
                or not must_decide
                or documents_in(text)
                or type(decision_in(fields_in(text))) is bool
            )
        )
        for at, text in enumerate(visible)
    ]
    is_read = np.array(has_field) | (np.isfinite(stated) & (design.field is None))
    decided = [text for text, score in zip(visible, stated, strict=True) if not math.isnan(score)]
    yes_or_no = asks_yes_or_no(asked) or (bool(decided) and all(map(is_yes_or_no, set(decided))))
    wants_number = not yes_or_no and asks_for_number(asked)
    numbers = {text: number_stated(asked, text) for text in set(decided) if wants_number}
    is_due = bool(
        must_decide
        or twins.wants_json
        or twins.kind == "decision"
        or design.field
        or design.primary == "decision"
        or (twins.prompt.request and wants_number)
    )
    too_long = {text for text in set(visible) if not design.field and has_too_many_fields(text)}
    unread = [
        text in too_long
        or (bool(text) and not is_refusal(text) and not (read or (score >= 0 and not design.field)))
        if is_due or text in too_long or documents_in(text) is None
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
