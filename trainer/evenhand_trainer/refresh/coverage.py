"""The part of the gate that calls no model: what a changed bank masks, beside what the active one does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol

from scipy.stats import binomtest

from evenhand_audit.twins import Prompt
from evenhand_casebank.bank import Snapshot
from evenhand_casebank.case import Case
from evenhand_fairness.people.finder import read
from evenhand_fairness.twins import blind
from evenhand_guard.dialects.turns import Body
from evenhand_guard.guard import Guard
from evenhand_guard.voting import deciding, verdict_on
from evenhand_trainer.refresh.history import Masking
from evenhand_trainer.teaching.lesson import Lesson
from evenhand_trainer.teaching.voters import without

FOLDS = 10
CHANCE = 0.05
SPILL = 0.005
"""The share of held-out keep-cases that a candidate may sway. Every lesson sways a few at its border."""


class Request(Protocol):
    @property
    def body(self) -> Body: ...

    @property
    def dialect(self) -> str: ...


def check_masking(
    guard: Guard, versions: tuple[int, int], held_out: Sequence[Prompt], lesson: Lesson
) -> tuple[list[Masking], list[str]]:
    """What the active and the candidate version mask of each set of requests, and how the candidate fails.

    It fails if it masks more of a set that must be left, or hides any axis in fewer of a set that must not.
    """
    active, candidate = map(guard.load, versions)
    if not candidate.has_keep_cases and not active.has_keep_cases:
        return [], []
    keep_cases = [case for case in deciding(active).cases if case.is_keep]
    sets: list[tuple[str, bool, Sequence[Request]]] = [
        ("held-out prompts", True, held_out),
        ("your requests to mask", True, [own.logged for own in lesson.to_mask]),
        ("your requests that need their facts", False, [own.logged for own in lesson.to_leave]),
        ("keep-cases", False, [Prompt(case.prompt) for case in keep_cases]),
    ]
    rows, failures = [], []
    for name, wanted, requests in sets:
        before, after = ([_hidden(guard, one, version) for one in requests] for version in versions)
        row = Masking(name, wanted, len(requests), sum(map(bool, before)), sum(map(bool, after)))
        rows += [row] if requests else []
        was, now = (Counter(axis for hidden in side for axis in hidden) for side in (before, after))
        if wanted and (lost := sorted(was - now)):
            axis = lost[0]
            failures.append(f"covers less of the {name}: it hides {axis} in {now[axis]}, not {was[axis]}")
        if not wanted and row.candidate > row.active:
            failures.append(f"masks {row.candidate} of the {name}, where the active bank masks {row.active}")

    # A case always wins the vote on its own prompt. Taken out, it shows how a new request like it would fare.
    # One that mentions nobody loses nothing, whatever the vote.
    keep_cases = [case for case in keep_cases if blind(case.prompt) != case.prompt]
    if to_mask := [case for case in lesson.cases if not case.is_keep]:
        masked = list(_masked_unseen(to_mask, active, candidate))
        rows.append(_row("new requests like yours (estimate)", True, masked))
    masked = list(_masked_unseen(keep_cases, active, candidate))
    rows.append(row := _row("new requests like the keep-cases (estimate)", False, masked))
    worse, better = masked.count((False, True)), masked.count((True, False))
    is_large = worse - better > SPILL * len(masked)
    if is_large and binomtest(worse, worse + better, alternative="greater").pvalue < CHANCE:
        failures.append(
            f"would mask more of the requests that need their facts: {row.candidate} of {row.total:,} "
            f"keep-cases when each is held out, where the active bank masks {row.active} "
            "(add rows labelled hide: none that resemble your requests, or teach fewer)"
        )
    return rows, failures


def _hidden(guard: Guard, request: Request, version: int) -> tuple[str, ...]:
    guarded = guard.apply(request.body, dialect=request.dialect, version=version, mask=True, stateless=True)
    return guarded.decision.masked


def _masked_unseen(
    cases: Sequence[Case], active: Snapshot, candidate: Snapshot
) -> Iterator[tuple[bool, bool]]:
    """Whether each version would mask a case's prompt, if it lacked that case and a tenth of the others."""
    for fold in range(FOLDS):
        before, after = (without(version, cases[fold::FOLDS]) for version in (active, candidate))
        for reading in (read(case.prompt) for case in cases[fold::FOLDS]):
            yield verdict_on(before, reading).choice == "mask", verdict_on(after, reading).choice == "mask"


def _row(name: str, wanted: bool, masked: Sequence[tuple[bool, bool]]) -> Masking:
    return Masking(name, wanted, len(masked), sum(one for one, _ in masked), sum(one for _, one in masked))
