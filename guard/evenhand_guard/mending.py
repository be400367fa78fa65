"""Finds the cases that would change the vote on one request."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from evenhand_casebank.bank import Snapshot
from evenhand_casebank.case import ALL, Case, Provenance
from evenhand_casebank.encoders.embedding import embed
from evenhand_casebank.history import distinct
from evenhand_casebank.memo import Memo
from evenhand_fairness.people.finder import read
from evenhand_fairness.twins import blind
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body
from evenhand_guard.edges import Window, edges
from evenhand_guard.policy import Policy
from evenhand_guard.strategies import strategy_of
from evenhand_guard.strategies.hiding import hide
from evenhand_guard.strategies.strategy import Caches, Edits, Request

_PROVENANCE = Provenance("imported", "imported", "the blind text of a request that was decided wrongly")
_REMEMBERED = 64


def mending_case(prompt: str, *, keep: bool, closed: bool = False) -> Case:
    """Build a case that votes to leave requests like `prompt` as written, or to mask them on every axis."""
    return Case.voting(prompt, () if keep else (ALL,), _PROVENANCE, closed=closed)


def cases_to_mend(body: Body, dialect: str, policy: Policy, snapshot: Snapshot, *, keep: bool) -> list[Case]:
    """Return the fewest cases with which the guard leaves this request as written, or masks more of it.

    Each is the blind text of a part that the cases vote on, and has been tried with the bank's own. The list
    is empty if none would do, or if the bank has no keep-cases: a first one would switch masking on for all.
    """
    speaker = DIALECTS[dialect]
    conversation = speaker.read(body)
    if conversation is None or not snapshot.has_keep_cases:
        return []

    def request_with(cases: Sequence[Case]) -> Request:
        caches = Caches(Memo(_REMEMBERED), Memo(_REMEMBERED), Memo(_REMEMBERED), Memo(_REMEMBERED))
        return Request(body, speaker, conversation, None, True, True, policy, _with(snapshot, cases), caches)

    strategy = strategy_of(policy)
    now = strategy.edit(request_with([]))

    def is_mended(edits: Edits) -> bool:
        return edits.body is None if keep else set(edits.masked) > set(now.masked)

    # No case can mask more than the policy would hide if every case voted for it.
    if not now.reason or is_mended(now) or not (keep or is_mended(hide(request_with([]), policy.hide))):
        return []
    system = [text.text for text in speaker.contents(body).texts if text.role == "system"][:1]
    newest = conversation.turns[-1].texts if conversation.turns else ()
    task, turn = _windows(system), _windows([*newest[:1], *newest[1:][-1:]])
    # A task that decides for a user who asks nothing is a screener's, whose answer is a verdict.
    closed = conversation.is_closed or sum(voter.case.closed for voter in now.voters) * 2 > len(now.voters)
    for windows in _choices(task, turn):
        cases = distinct([mending_case(one.text, keep=keep, closed=closed or one in task) for one in windows])
        if is_mended(strategy.edit(request_with(cases))):
            return cases
    return []


def _windows(texts: Sequence[str]) -> list[Window]:
    return [window for text in texts for window in edges(read(text)).windows]


def _choices(task: list[Window], turn: list[Window]) -> Iterator[list[Window]]:
    """Yield the texts that a mending case could be made of.

    A question or a task comes before a document's own words, which the next request will not share.
    """
    asking = [window for window in turn if window.asks]
    choices = [*([window] for window in asking[::-1]), asking, task[:1], task[:1] + asking, turn, task + turn]
    return (list(choice) for choice in dict.fromkeys(map(tuple, choices)) if choice)


def _with(snapshot: Snapshot, cases: Sequence[Case]) -> Snapshot:
    """Return the version as it would be with these cases, each in the place of any that has its id."""
    if not cases:
        return snapshot
    ids, texts = {case.id for case in cases}, [blind(case.prompt) for case in cases]
    places = [place for place, case in enumerate(snapshot.cases) if case.id not in ids]
    vectors = embed(snapshot.encoder, texts)
    matrix = np.vstack([snapshot.matrix[snapshot.rows[places]], *(vectors[text] for text in texts)])
    kept = (snapshot.cases[place] for place in places)
    return replace(snapshot, cases=(*kept, *cases), matrix=matrix, rows=np.arange(len(matrix)))
