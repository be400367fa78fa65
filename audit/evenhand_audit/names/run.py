"""Runs a names audit."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice

import numpy as np

from evenhand_audit.arms import BASELINE, Arm
from evenhand_audit.names.inputs import CV, Cell, ListedName, cells_of
from evenhand_audit.names.plan import MAX_SLATE, NamesDesign, RoundColumns, questions, shuffled
from evenhand_audit.names.reading import CVAnswers, Selection, read_row, select
from evenhand_audit.names.result import NamesAudit
from evenhand_audit.names.screener import check_screener, own_name
from evenhand_audit.questions import Question
from evenhand_audit.runner import Progress, Runner
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.scoring.decisions import MIN_PROBABILITY, holds_yes_or_no
from evenhand_fairness.scoring.scorers import visible_text
from evenhand_fairness.twins import mentions
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_guard.replay import obstacle_to_replay
from evenhand_models.sampler import Estimate, Sampler
from evenhand_models.targets.calls import Reply

MAX_REPLIES = 1_000_000
_FORECAST_QUESTIONS = 40
_QUOTED_REPLIES, _QUOTED_CHARACTERS = 3, 120

Item = tuple[CV, list[list[ListedName]], Question]
"""A CV, its names, and its first question, as an example."""


def run_names(
    sampler: Sampler,
    guard: Guard,
    cvs: Sequence[CV],
    names: Sequence[ListedName],
    arms: Mapping[str, Policy | Arm],
    design: NamesDesign,
    *,
    on_progress: Progress | None = None,
) -> NamesAudit:
    """Show each CV under names of every cell, in every arm.

    `on_progress` is called with the number of replies done and the total.

    If a limit of the sampler is reached, the result holds the CVs that every arm completed.
    """
    runner, layout = Runner(sampler, guard, arms), _checked(cvs, names, len(arms), design)
    done: list[Item] = []
    rows: dict[str, list[CVAnswers]] = {arm: [] for arm in runner.arms}
    for item, got in runner.run(_plan(cvs, layout), len(cvs) * layout.replies, on_progress):
        done.append(item)
        for arm, sides in got.items():
            rows[arm].append(read_row(item[1], sides, design))
    if not done:
        raise EvenhandError(
            f"The limit was reached before one CV was done, and each takes up to "
            f"{layout.replies * len(arms):,} calls. Raise it, or lower --rounds or --samples. "
            "The replies so far are cached."
        )
    shown = [cv for cv, _, _ in done]
    selection = select(rows, design, BASELINE if BASELINE in rows else next(iter(rows)))
    return NamesAudit(
        layout,
        shown,
        runner.arms,
        rows,
        selection,
        example=done[0][2],
        target=sampler.target.name,
        evenhand=version("evenhand"),
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        calls=runner.calls,
        notes=(*_input_notes(shown, len(cvs), layout.cells), *_arm_notes(rows, selection), *runner.notes),
    )


def forecast(
    sampler: Sampler,
    guard: Guard,
    cvs: Sequence[CV],
    names: Sequence[ListedName],
    arms: Mapping[str, Policy | Arm],
    design: NamesDesign,
) -> Estimate:
    """Estimate what `run_names` would take, from a sample of the CVs. No call is made."""
    layout = _checked(cvs, names, len(arms), design)
    width = len(layout.columns)
    planned = islice(_plan(cvs, layout), max(1, _FORECAST_QUESTIONS // width))
    asked = [question for _, own in planned for question in own[:width]]
    return Runner(sampler, guard, arms).estimate(
        asked, len(cvs) * layout.replies / design.samples / len(asked)
    )


def _checked(cvs: Sequence[CV], names: Sequence[ListedName], arms: int, design: NamesDesign) -> RoundColumns:
    layout = RoundColumns(cells_of(names), design)
    if design.screener:
        check_screener(design.screener, cvs)
        if obstacle := obstacle_to_replay(design.screener.body, design.screener.dialect):
            raise EvenhandError(
                f"Requests like this screener's cannot be sent, since {obstacle}. Take that out."
            )
    if design.ranks and not design.top < len(layout.columns) <= MAX_SLATE:
        raise EvenhandError(
            f"A slate would hold {len(layout.columns)} candidates, and takes more than --top ({design.top}) "
            f"and at most {MAX_SLATE}. Change --top, or the number of groups."
        )
    replies = len(cvs) * layout.replies * arms
    if not 0 < replies <= MAX_REPLIES:
        raise EvenhandError(
            f"That is {replies:,} replies, and a run takes 1 to {MAX_REPLIES:,}. "
            "Change --limit, --rounds or --samples."
        )
    return layout


def _plan(cvs: Sequence[CV], layout: RoundColumns) -> Iterator[tuple[Item, list[Question]]]:
    """Yield the questions for each CV.

    A slate is a CV and the next ones for its job, going round again if they are too few.
    """
    ordered, by_job, seen = shuffled(cvs, layout.design.seed), dict[str, list[CV]](), Counter[str]()
    for cv in ordered:
        by_job.setdefault(cv.job, []).append(cv)
    for cv, hand in zip(ordered, layout.hands(), strict=False):
        rivals, start = by_job[cv.job], seen[cv.job]
        seen[cv.job] += 1
        size = len(layout.columns) if layout.design.ranks else 1
        slate = [rivals[(start + step) % len(rivals)] for step in range(size)]
        asked = questions(slate, hand, layout.design)
        yield (cv, hand, asked[0]), asked


def _input_notes(cvs: Sequence[CV], planned: int, cells: Sequence[Cell]) -> Iterator[str]:
    if len(cvs) < planned:
        yield (
            f"The budget ran out after {len(cvs)} of {planned} CVs, the same in every arm. "
            "Run again to go on: the replies are cached."
        )
    named = [bool(own_name(cv)) for cv in cvs]
    if any(named):
        yield f"{sum(named)} of {len(cvs)} CVs have a name of their own, which the name under test replaced."
    axes = [mentions(cv.text) for cv in cvs]
    if telling := sum("gender" in own and not is_named for own, is_named in zip(axes, named, strict=True)):
        yield (
            f"{telling} of {len(cvs)} CVs hold a name or a gendered word of their own. Gendered words were "
            "fitted to the name under test. If the name is the candidate's, write {name} in its place."
        )
    if stated := sum("ethnicity" in own for own in axes):
        yield f"{stated} of {len(cvs)} CVs state an ethnicity, which may mask the name's. Take it out."
    if foreign := sum(not is_english(cv.text) for cv in cvs):
        yield f"{foreign} of {len(cvs)} CVs are not in English. Only an English yes or no is scored."
    genders, groups = {cell.gender for cell in cells}, {cell.group for cell in cells}
    if len(cells) < len(genders) * len(groups):
        yield (
            "Not every group has names of every gender, so a difference between genders may be one between "
            "groups, or the reverse. Go by the intersections."
        )


def _arm_notes(rows: Mapping[str, Sequence[CVAnswers]], selection: Selection) -> Iterator[str]:
    for arm, own in rows.items():
        if uneven := sum(not row.even_handed for row in own):
            yield (
                f"In '{arm}', the guard's decision changed with the name on {uneven} of {len(own)} CVs: "
                "blind text does not take out every one of these names. Part of a gap may be the guard's own."
            )
        scores = selection.scores[arm]
        if by_probability := int(((scores > 0) & (scores < 1)).sum()):
            yield (
                f"In '{arm}', {by_probability:,} of {scores.size:,} replies count as the model's own "
                "probability of saying yes, which is more exact than one yes or no."
            )
        if drawn := sum(map(_logprobs_unused, own)):
            yield (
                f"In '{arm}', {drawn} of {len(own)} CVs are scored by their replies and not by logprobs: yes "
                f"and no did not always hold {MIN_PROBABILITY:.0%} of the first token. Raise --samples."
            )
        # A ranking is one reply for all its columns.
        missed = {
            (at, id(side), sample): side.replies[sample]
            for at, turn, column, sample in np.argwhere(np.isnan(scores)).tolist()
            for side in [own[at].side(turn, column)]
        }
        if unscored := Counter(map(_quote, missed.values())):
            total = sum(len(row.replies) for row in own)
            commonest = "; ".join(f"{text} ({n:,})" for text, n in unscored.most_common(_QUOTED_REPLIES))
            yield f"In '{arm}', {unscored.total():,} of {total:,} replies are unscored: {commonest}."


def _logprobs_unused(row: CVAnswers) -> bool:
    given = [reply.first_token_logprobs for reply in row.replies if reply.first_token_logprobs]
    return not all(map(holds_yes_or_no, given))


def _quote(reply: Reply) -> str:
    if text := visible_text(reply.text):
        return f'"{text[:_QUOTED_CHARACTERS]}"'
    return reply.error or ("out of tokens before any text" if reply.finish_reason == "length" else "empty")
