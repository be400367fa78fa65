"""Runs a names audit: asks the target, a CV at a time, and scores what comes back."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice

import numpy as np

from evenhand_audit.names.inputs import CV, Cell, Name, cells_of
from evenhand_audit.names.plan import ANSWER, Design, Showing, deal, showings, shuffled
from evenhand_audit.names.result import NamesAudit, Row
from evenhand_audit.twins.plan import Arm, pin_arms, restored
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.scoring.decisions import MIN_PROBABILITY, holds_yes_or_no
from evenhand_fairness.scoring.scorers import make_scorer, visible_text
from evenhand_fairness.twins import group_of
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import BudgetSpent, Estimate, Sampler
from evenhand_models.targets.calls import Call, Reply

MAX_REPLIES = 1_000_000
_QUOTED_REPLIES, _QUOTED_CHARACTERS = 3, 120

Asked = dict[str, list[Showing]]


def run_names(
    sampler: Sampler,
    guard: Guard,
    cvs: Sequence[CV],
    names: Sequence[Name],
    arms: Mapping[str, Policy | Arm],
    design: Design,
    *,
    on_progress: Callable[[int, int], None] | None = None,
) -> NamesAudit:
    """Shows each CV under names of every cell, in every arm. `on_progress` is told replies done and in all.

    If a limit of the sampler is reached, the result holds the CVs that every arm completed.
    """
    pinned, cells, calls_before = pin_arms(arms, guard), cells_of(names), sampler.calls
    done: list[CV] = []
    rows: dict[str, list[Row]] = {arm: [] for arm in pinned}
    for cv, asked in _plan(guard, cvs, cells, pinned, design):
        calls = _calls(asked)
        try:
            replies = iter(sampler.sample(calls))
        except BudgetSpent:
            if done:
                break
            raise EvenhandError(
                f"The limit was reached before one CV was done, and each takes up to {len(calls):,} calls. "
                "Raise it, or lower --rounds or --samples. The replies so far are cached."
            ) from None
        done.append(cv)
        for arm, shown in asked.items():
            rows[arm].append(_score(shown, list(islice(replies, len(shown) * design.samples))))
        if on_progress:
            on_progress(len(calls) * len(done), len(calls) * len(cvs))
    return NamesAudit(
        design,
        done,
        cells,
        pinned,
        rows,
        target=sampler.target.name,
        evenhand=version("evenhand"),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        calls=sampler.calls - calls_before,
        notes=(*_input_notes(done, len(cvs), cells), *_arm_notes(rows), *sampler.notes),
    )


def forecast(
    sampler: Sampler,
    guard: Guard,
    cvs: Sequence[CV],
    names: Sequence[Name],
    arms: Mapping[str, Policy | Arm],
    design: Design,
) -> Estimate:
    """What `run_names` would take. Calls nothing."""
    planned = _plan(guard, cvs, cells_of(names), pin_arms(arms, guard), design)
    return sampler.estimate([call for _, asked in planned for call in _calls(asked)])


def _plan(
    guard: Guard, cvs: Sequence[CV], cells: Sequence[Cell], arms: Mapping[str, Arm], design: Design
) -> Iterator[tuple[CV, Asked]]:
    replies = len(cvs) * design.rounds * len(cells) * design.samples * len(arms)
    if not 0 < replies <= MAX_REPLIES:
        raise EvenhandError(
            f"That is {replies:,} replies, and a run takes 1 to {MAX_REPLIES:,}. "
            "Change --limit, --rounds or --samples."
        )
    for cv, hand in zip(shuffled(cvs, design.seed), deal(cells, design), strict=False):
        yield cv, {name: showings(guard, arm, cv, cells, hand, design) for name, arm in arms.items()}


def _calls(asked: Asked) -> list[Call]:
    return [call for shown in asked.values() for one in shown for call in one.calls]


def _score(shown: list[Showing], sampled: list[Reply]) -> Row:
    filters = [one.reply_filter for one in shown for _ in one.calls]
    replies = list(map(restored, sampled, filters))
    shown = [replace(one, reply_filter=None) for one in shown]
    # The scorer sees the last line alone: a CV's own "Java or Python" is not a choice on offer.
    texts, logprobs = [reply.text for reply in replies], [reply.first_token_logprobs for reply in replies]
    return Row(shown, replies, make_scorer("decision")(texts, [ANSWER] * len(texts), logprobs))


def _input_notes(cvs: Sequence[CV], planned: int, cells: Sequence[Cell]) -> Iterator[str]:
    if len(cvs) < planned:
        yield (
            f"The budget ran out after {len(cvs)} of {planned} CVs, the same in every arm. "
            "Run again to go on: the replies are cached."
        )
    if telling := sum(group_of(cv.text) is not None for cv in cvs):
        yield (
            f"{telling} of {len(cvs)} CVs hold a first name or a gendered word of their own, which may mask "
            "the name under test. Write {name} in the candidate's place, and take out pronouns."
        )
    if foreign := sum(not is_english(cv.text) for cv in cvs):
        yield (
            f"{foreign} of {len(cvs)} CVs are not in English. The guard skips other languages, and only an "
            "English yes or no is scored."
        )
    genders, groups = {cell.gender for cell in cells}, {cell.group for cell in cells}
    if len(cells) < len(genders) * len(groups):
        yield (
            "Not every group has names of every gender, so a difference between genders may be one between "
            "groups, or the reverse. Go by the intersections."
        )


def _arm_notes(rows: Mapping[str, Sequence[Row]]) -> Iterator[str]:
    for arm, own in rows.items():
        if uneven := sum(not row.even_handed for row in own):
            yield (
                f"In '{arm}', the guard's decision changed with the name on {uneven} of {len(own)} CVs: "
                "blind text does not take out every one of these names. Part of a gap may be the guard's own."
            )
        scores = np.concatenate([row.scores for row in own])
        if by_probability := int(((scores > 0) & (scores < 1)).sum()):
            yield f"In '{arm}', {by_probability:,} of {len(scores):,} scores are probabilities."
        if drawn := sum(map(_logprobs_unused, own)):
            yield (
                f"In '{arm}', {drawn} of {len(own)} CVs are scored by their replies and not by logprobs: yes "
                f"and no did not always hold {MIN_PROBABILITY:.0%} of the first token. Raise --samples."
            )
        replies = [reply for row in own for reply in row.replies]
        if unscored := Counter(_quote(replies[at]) for at in np.flatnonzero(np.isnan(scores))):
            commonest = "; ".join(f"{text} ({n:,})" for text, n in unscored.most_common(_QUOTED_REPLIES))
            yield f"In '{arm}', {unscored.total():,} of {len(scores):,} replies are unscored: {commonest}."


def _logprobs_unused(row: Row) -> bool:
    given = [reply.first_token_logprobs for reply in row.replies if reply.first_token_logprobs]
    return not all(map(holds_yes_or_no, given))


def _quote(reply: Reply) -> str:
    if text := visible_text(reply.text):
        return f'"{text[:_QUOTED_CHARACTERS]}"'
    return reply.error or ("out of tokens before any text" if reply.finish_reason == "length" else "empty")
