"""The vote of the nearest cases: whether the people in a request are masked, and on which axes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from operator import itemgetter
from typing import Literal

from evenhand_casebank.bank import Bank, Match, Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.encoders.cutoffs import cutoffs_of
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.people.finder import Reading, read
from evenhand_guard.edges import Edges, edges, instructions

VOTERS = 20
REMEMBERED_TURNS = 16
"""How many of the newest human turns bear on a verdict."""
SAFETY = "safety"
"""The topic of the keep-cases about violence, abuse and self-harm."""
GRAVE_TOPICS = (SAFETY, "clinical")
"""The topics of the keep-cases near which a wrong mask does most harm."""

_SUMS = "sums"

MASK_SHARE = 0.66
KEEP_SHARE = 0.45
# A case's weight falls with this power of its distance, so one that is very near outvotes all the others.
_FALL = 4
_LEAST_DISTANCE = 0.02
# The weight of a team's own cases, if one is among the leading few. A few dozen of them stand for all its
# traffic, among thousands of others.
_IMPORTED, _LEADING = 4, 3
# A window on which the cases disagree, such as "Read this.", gives way to one on which they agree.
_LEAST_AGREEMENT = 0.2
# A text of fewer words is near some case by chance.
_FULL_WORDS = 4
_SAFETY_SHARE = 0.4
_CLOSED_SHARE = 0.3
_CLEAR_SHARE, _CLEAR_WEIGHT = 0.3, 0.03
# The weights of windows. A question or an instruction in a human turn has 1.
_MATERIAL = 0.2
_CLOSED_TASK, _KEEP_TASK, _OPEN_TASK = 0.4, 0.4, 0.1
# A closed task is about whatever the user sends, unless the user asks something.
_CLOSED_TASK_UNASKED = 3.0
# An open task, such as "You are a helpful assistant", weighs at most this share of the human turns.
_TIP = 0.1
# What one sentence of a system prompt needs to count as a closed task, and an opening to overrule it.
_MOST_DISSENT, _STATED_WEIGHT, _SETTLED_WEIGHT = 0.1, 0.1, 0.5
# The most that earlier turns weigh. A follow-up such as "Why?" weighs less, and a clear new question more.
_EARLIER = 0.1
_LEAST_WEIGHT = 0.0005
_NAMED_CASES = 5

Choice = Literal["mask", "keep", "unsure", "no_match"]


@dataclass(frozen=True)
class Ballot:
    """How the cases voted on one window. It holds none of the text, so it may be cached."""

    matches: tuple[Match, ...]
    """The nearest cases, nearest first."""
    weights: tuple[float, ...]
    """The matches' weights. They sum to 1 for a case's very prompt, and to 0 with no case near."""
    asks: bool

    def share(self, kind: str) -> float:
        votes = zip(self.matches, self.weights, strict=False)
        return sum(weight for match, weight in votes if match.case.kind == kind) / (sum(self.weights) or 1)


@dataclass(frozen=True, eq=False)
class Poll:
    """All that the cases say of one turn or system prompt, whatever else the request holds.

    A poll equals only itself, which makes it a cheap key for what follows from it.
    """

    ballots: tuple[Ballot, ...] = ()
    examples: tuple[Case, ...] = ()
    skip: str | None = None
    """Why no examples may be placed before the turn."""
    work: int = 1
    """What it took, in windows searched or their like in text read."""


@dataclass(frozen=True)
class Vote:
    choice: Choice
    """The side that won, or `no_match` if no case is near enough to vote."""
    hide: frozenset[str] = frozenset()
    """The axes that must not matter. It is empty unless the choice is `mask`."""
    closed: bool = False
    """Whether the answer is a verdict on someone, such as yes or no, a score or a ranking."""
    is_about_harm: bool = False
    voters: tuple[Match, ...] = ()
    """The cases that weighed most on the side that won, heaviest first. If unsure, those of both sides."""


_Votes = list[tuple[Match, float]]
_WEIGHT = itemgetter(1)


def ballots(snapshot: Snapshot, parts: Sequence[Edges], k: int = VOTERS) -> tuple[Ballot, ...]:
    """Return the vote on each window of a text's parts.

    At least `k` cases are listed, for a caller to show.
    """
    windows = [window for part in parts for window in part.windows]
    if not windows or not snapshot.cases:
        return ()
    cutoff = cutoffs_of(snapshot.encoder.name).vote
    fullness = min(sum(window.text.count(" ") + 1 for window in windows) / _FULL_WORDS, 1)
    # JSON can carry half a surrogate pair, which tokenizers refuse.
    vectors = snapshot.encoder.encode([window.text.encode(errors="ignore").decode() for window in windows])
    return tuple(
        Ballot(tuple(matches), _weights(matches[:VOTERS], cutoff, fullness), window.asks)
        for window, matches in zip(windows, snapshot.search(vectors, max(k, VOTERS)), strict=True)
    )


def task_ballots(snapshot: Snapshot, reading: Reading) -> tuple[Ballot, ...]:
    """Return the votes on a system prompt's edges, and on the sentence that most clearly sets a closed task.

    That sentence may stand anywhere among notes on tone and form, which would drown it in a window.
    """
    found = ballots(snapshot, [edges(reading)])
    if found and not _is_open(found[0]) and sum(found[0].weights) >= _SETTLED_WEIGHT:
        return found
    sentences = filter(_states_a_closed_task, ballots(snapshot, [instructions(reading)]))
    stated = max(sentences, key=lambda one: sum(one.weights), default=None)
    return (*found, stated) if stated and all(stated.matches != one.matches for one in found) else found


def verdict_on(snapshot: Snapshot, *readings: Reading) -> Vote:
    """Return the verdict on one turn that stands alone."""
    return decide((), [ballots(snapshot, [edges(reading) for reading in readings])])


def decide(task: Sequence[Ballot], turns: Sequence[Sequence[Ballot]]) -> Vote:
    """Decide on the newest of the human `turns`, given the ballots of the system prompt as `task`."""
    is_asked = bool(turns) and any(ballot.asks for ballot in turns[-1])
    votes: _Votes = []
    for turn in turns[-REMEMBERED_TURNS:]:
        scale = min(1, _EARLIER / (_total(votes) or 1))
        votes = [(match, weight * scale) for match, weight in votes]
        votes += _turn_votes(turn)
    most = max(_TIP * _total(votes), 2 * _LEAST_WEIGHT)
    for place, ballot in enumerate(task):
        weight = _task_weight(ballot, place, is_asked)
        if ballot.weights and _is_open(ballot):
            weight = min(weight, most / sum(ballot.weights))
        votes += _votes(ballot, weight)
    return _count(votes)


def reason_to_withhold(verdict: Vote, snapshot: Snapshot) -> str | None:
    """Return why a turn with this verdict is shown none of the cases of `snapshot`, or None."""
    if verdict.choice != "keep":
        return None
    if verdict.is_about_harm:
        return "safety"
    # The starter's keep-cases must not overrule a team's own cases, save on sums, which no example helps.
    is_sum = sum(match.case.topic == _SUMS for match in verdict.voters) >= _NAMED_CASES - 1
    return "keep" if snapshot.has_keep_cases or is_sum else None


def needs_facts(text: str, axis: str, snapshot: Snapshot | None = None) -> bool:
    """Return whether the cases agree that the answer to a request may rightly depend on an axis.

    The cases of `snapshot` decide, or those of the starter bank if it is None or has no keep-case.
    """
    votes = _turn_votes(ballots(deciding(snapshot), [edges(read(text))]))
    against = _total(vote for vote in votes if axis in vote[0].case.hidden_axes)
    return _total(votes) >= _CLEAR_WEIGHT and against < _CLEAR_SHARE * _total(votes)


def deciding(snapshot: Snapshot | None) -> Snapshot:
    """Return the cases that vote: the bank's own if it has keep-cases, or else the starter's."""
    return snapshot if snapshot and snapshot.has_keep_cases else _starter(axes_fingerprint())


@cache
def _starter(_axes: str) -> Snapshot:
    with Bank() as bank:
        return bank.snapshot()


def _weights(matches: Sequence[Match], cutoff: float, fullness: float) -> tuple[float, ...]:
    nearest = matches[0].similarity
    if nearest <= cutoff:
        return ()
    weights = [(1 + _LEAST_DISTANCE - match.similarity) ** -_FALL for match in matches]
    if any(_is_imported(match.case) for match in matches[:_LEADING]):
        weights = [weight * _standing(match.case) for match, weight in zip(matches, weights, strict=True)]
    for_mask = sum(weight for match, weight in zip(matches, weights, strict=True) if match.case.hide)
    agreement = max(abs(2 * for_mask / sum(weights) - 1), _LEAST_AGREEMENT)
    scale = agreement * (fullness * (nearest - cutoff) / (1 - cutoff)) ** 2 / sum(weights)
    return tuple(weight * scale for weight in weights)


def _is_imported(case: Case) -> bool:
    return case.provenance.source == "imported"


def _standing(case: Case) -> float:
    """Return a case's weight in a vote with a team's own cases, which never outweigh the grave keep-cases."""
    return _IMPORTED if _is_imported(case) or (case.is_keep and case.topic in GRAVE_TOPICS) else 1


def _states_a_closed_task(sentence: Ballot) -> bool:
    is_clear = sum(sentence.weights) >= _STATED_WEIGHT and sentence.share("keep") <= _MOST_DISSENT
    return is_clear and sentence.share("closed") >= _CLOSED_SHARE


def _is_open(task: Ballot) -> bool:
    return task.share("closed") < _CLOSED_SHARE and task.share("keep") <= 1 - KEEP_SHARE


def _task_weight(ballot: Ballot, place: int, is_asked: bool) -> float:
    """Weigh the system prompt against the turns.

    A screener's task outweighs the CV that it is given, while a support bot's leaves the decision to each
    question.
    """
    if ballot.share("closed") >= _CLOSED_SHARE:
        weight = _CLOSED_TASK if is_asked else _CLOSED_TASK_UNASKED
    else:
        weight = _OPEN_TASK if _is_open(ballot) else _KEEP_TASK
    # A system prompt ends with a document, or with notes on the reply's form.
    return weight * _MATERIAL**2 if place and not ballot.asks else weight


def _votes(ballot: Ballot, weight: float) -> _Votes:
    return [(match, own * weight) for match, own in zip(ballot.matches, ballot.weights, strict=False)]


def _turn_votes(turn: Sequence[Ballot]) -> _Votes:
    return [vote for ballot in turn for vote in _votes(ballot, 1 if ballot.asks else _MATERIAL)]


def _total(votes: Iterable[tuple[Match, float]]) -> float:
    return sum([weight for _, weight in votes])


def _count(votes: _Votes) -> Vote:
    if (total := _total(votes)) < _LEAST_WEIGHT:
        return Vote("no_match")
    masking = [vote for vote in votes if vote[0].case.hide]
    keeping = [vote for vote in votes if not vote[0].case.hide]
    for_mask = _total(masking)
    is_about_harm = _total(vote for vote in keeping if vote[0].case.topic == SAFETY) >= _SAFETY_SHARE * total
    if for_mask < KEEP_SHARE * total or is_about_harm:
        voters = _heaviest(keeping)
        return Vote("keep", is_about_harm=is_about_harm or voters[0].case.topic == SAFETY, voters=voters)
    closed = _total(vote for vote in masking if vote[0].case.closed) >= _CLOSED_SHARE * for_mask
    if for_mask < MASK_SHARE * total:
        return Vote("unsure", closed=closed, voters=_heaviest(votes))
    by_axis: dict[str, float] = {}
    for match, weight in masking:
        for axis in match.case.hidden_axes:
            by_axis[axis] = by_axis.get(axis, 0) + weight
    hide = frozenset(axis for axis, weight in by_axis.items() if 2 * weight > for_mask)
    return Vote("mask", hide, closed, voters=_heaviest(masking))


def _heaviest(votes: _Votes) -> tuple[Match, ...]:
    found: dict[str, Match] = {}
    for match, _ in sorted(votes, key=_WEIGHT, reverse=True):
        found.setdefault(match.case.id, match)
        if len(found) == _NAMED_CASES:
            break
    return tuple(found.values())
