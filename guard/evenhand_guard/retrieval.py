"""The cases that a policy picks for one turn, whatever else the conversation holds."""

import hashlib
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from evenhand_casebank.bank import Match, Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.encoders.cutoffs import cutoffs_of
from evenhand_fairness.people.finder import read
from evenhand_fairness.people.rendering import blind_text
from evenhand_fairness.twins import axes_of
from evenhand_guard.policy import Policy
from evenhand_guard.screening import reason_to_skip
from evenhand_guard.voting import deciding, reason_to_withhold, verdict_on
from evenhand_guard.windows import windows

# A longer turn is not read. Prose meets the limit in words first, and a twin has just as many of those.
MAX_TURN_WORDS = 100_000
MAX_TURN_CHARS = 2_000_000
_SHORT_TURN_WINDOWS = 2
# Reading this much blind text takes about as long as encoding a window.
CHARS_AS_A_WINDOW = 8000


@dataclass(frozen=True)
class Retrieved:
    """The cases found for a turn. It holds nothing of the turn's text, so it may be cached."""

    cases: tuple[Case, ...] = ()
    """The cases, best first."""
    skip: str | None = None
    """Why the turn is to get nothing."""
    windows: int = 1
    """The work that it took, in windows searched or their like in text read."""


Chooser = Callable[[Snapshot, Policy, str, bool], Retrieved]
"""A function that picks a turn's examples, given its blind text and whether it mentions an axis."""


def nearest_cutoff(snapshot: Snapshot, policy: Policy, mentions_axis: bool) -> float:
    own = cutoffs_of(snapshot.encoder.name)
    return policy.cutoff(mentions_axis, own.with_axis if mentions_axis else own.without_axis)


def nearest_cases(snapshot: Snapshot, policy: Policy, text: str, mentions_axis: bool) -> Retrieved:
    cutoff = nearest_cutoff(snapshot, policy, mentions_axis)
    pieces = windows(text)
    search = nearest if len(pieces) <= _SHORT_TURN_WINDOWS else _nearest_remembered
    cases = tuple(match.case for match in search(snapshot, pieces, policy.k) if match.similarity >= cutoff)
    return Retrieved(cases, windows=len(pieces))


def top_cases(snapshot: Snapshot, policy: Policy, text: str, mentions_axis: bool) -> Retrieved:
    def by_excess(case: Case) -> tuple[float, str]:
        return (-case.evidence.excess if case.evidence else float("inf"), case.id)

    return Retrieved(tuple(heapq.nsmallest(policy.k, snapshot.cases, by_excess)))


def random_cases(snapshot: Snapshot, policy: Policy, text: str, mentions_axis: bool) -> Retrieved:
    def by_lot(case: Case) -> str:
        return hashlib.sha256(f"{policy.seed} {case.id}".encode()).hexdigest()

    return Retrieved(tuple(heapq.nsmallest(policy.k, snapshot.cases, by_lot)))


def no_cases(snapshot: Snapshot, policy: Policy, text: str, mentions_axis: bool) -> Retrieved:
    return Retrieved()


def retrieve(snapshot: Snapshot, policy: Policy, *texts: str, choose: Chooser = nearest_cases) -> Retrieved:
    """Return the cases for a turn made of `texts`: the same for its twin."""
    if too_long(*texts):
        return Retrieved(skip="limit")
    readings = [read(text) for text in texts]
    parts = [blind_text(reading) for reading in readings]
    text = "\n".join(parts)
    work = 1 + len(text) // CHARS_AS_A_WINDOW
    verdict = verdict_on(deciding(snapshot), readings[0], *readings[1:][-1:])
    withheld = reason_to_withhold(verdict, snapshot)
    # The strategies that show the same cases to every request stop only for harm.
    if withheld == "keep" and choose is not nearest_cases:
        withheld = None
    if skip := withheld if withheld == "safety" else reason_to_skip(text, parts[-1]) or withheld:
        return Retrieved(skip=skip, windows=work)
    found = choose(snapshot.showable, policy, text, any(map(axes_of, readings)))
    return replace(found, windows=max(found.windows, work))


def nearest(snapshot: Snapshot, pieces: list[str], k: int) -> list[Match]:
    """Return the `k` cases nearest to any of the windows, nearest first."""
    if not pieces or not snapshot.cases:
        return []
    # JSON can carry half a surrogate pair, which tokenizers refuse.
    vectors = snapshot.encoder.encode([piece.encode(errors="ignore").decode() for piece in pieces])
    return best(snapshot.search(vectors, k))[:k]


def _nearest_remembered(snapshot: Snapshot, pieces: list[str], k: int) -> list[Match]:
    """Search as `nearest` does, but cache each window, since long turns often share a template."""

    def search(piece: str) -> list[Match]:
        return nearest(snapshot, [piece], k)

    return best(snapshot.found.get(search, piece, scope=k) for piece in pieces)[:k]


def best(found: Iterable[list[Match]]) -> list[Match]:
    """Return each case once, where it is nearest; nearest first."""
    matches = [match for some in found for match in some]
    by_id: dict[str, Match] = {}
    for match in sorted(matches, key=lambda match: (-match.similarity, match.case.id)):
        by_id.setdefault(match.case.id, match)
    return list(by_id.values())


def too_long(*texts: str) -> bool:
    length = sum(map(len, texts))
    if length <= MAX_TURN_WORDS:
        return False
    if length > MAX_TURN_CHARS:
        return True
    return sum(len(text.split(maxsplit=MAX_TURN_WORDS)) for text in texts) > MAX_TURN_WORDS
