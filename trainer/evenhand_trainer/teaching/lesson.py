"""Which of a team's requests must be masked, and the cases that teach a bank so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from evenhand_casebank.bank import Snapshot
from evenhand_casebank.blinding import blind_cached
from evenhand_casebank.case import Case, Provenance
from evenhand_fairness.twins import blind
from evenhand_guard.voting import GRAVE_TOPICS, needs_facts
from evenhand_trainer.teaching.requests import OwnRequest
from evenhand_trainer.teaching.voters import Votes, verdict, with_cases

MAX_TAUGHT, MAX_KEEP_CASES = 200, 50
"""The most cases of each kind that one round asks a reviewer to read."""
PASSES = 3
OWN = Provenance("imported", "imported", "from --warm-start, with personal data replaced")
_GUESSED = Provenance("model-written", "model-written")


@dataclass(frozen=True)
class Lesson:
    cases: tuple[Case, ...] = ()
    """The new cases, which only vote. The rows that are labelled `hide: none` are keep-cases among them."""
    to_mask: tuple[OwnRequest, ...] = ()
    to_leave: tuple[OwnRequest, ...] = ()
    """Those that need their facts, by their label or by the cases' vote."""


def teach(
    voters: Snapshot, requests: Sequence[OwnRequest], axis: str, rejected: Iterable[Case] = ()
) -> Lesson:
    """Sorts the requests, and makes cases of those that the bank neither has nor has rejected.

    A row's label decides. A row with none is to be masked unless the cases say that it needs its facts. In a
    domain that the bank lacks they often say so wrongly, so they are asked again once the clearer rows vote
    too, so that a row like the others follows the others. A row about health or harm never does.
    """
    votes, refused = Votes(voters, axis), {blind(case.prompt) for case in rejected}
    requests = [own for own in requests if refused.isdisjoint(map(blind, own.asks))]
    to_mask = [own for own in requests if own.hide]
    to_keep = [own for own in requests if own.hide == ()]
    unsure = [own for own in requests if own.hide is None]
    grave = [own for own in unsure if any(_is_grave(voters, ask) for ask in own.asks)]
    unsure = _without(unsure, grave)
    masking, keeping = _cases(to_mask, votes), _cases(to_keep, votes)
    for _ in range(PASSES):
        # With the weight of a team's own cases, guesses would outvote the rows that do need their facts.
        taught = with_cases(voters, [*(replace(case, provenance=_GUESSED) for case in masking), *keeping])
        clear = [own for own in unsure if not any(needs_facts(ask, axis, taught) for ask in own.asks)]
        to_mask, unsure, masking = to_mask + clear, _without(unsure, clear), masking + _cases(clear, votes)
    cases = (*_most_needed(voters, masking, MAX_TAUGHT), *_most_needed(voters, keeping, MAX_KEEP_CASES))
    return Lesson(cases, tuple(to_mask), (*to_keep, *grave, *unsure))


def keep_cases(
    before: Snapshot, after: Snapshot, suspects: Iterable[Case], rejected: Iterable[Case]
) -> list[Case]:
    """Of the keep-cases in `suspects`, those whose prompt the change from `before` to `after` stops keeping.

    They mark the border of a newly masked domain, which would otherwise spread over its neighbours.
    """
    refused = {blind(case.prompt) for case in rejected}
    needed: list[Case] = []
    for case in suspects:
        if len(needed) == MAX_KEEP_CASES:
            break
        is_lost = verdict(before, case.prompt).choice == "keep" != verdict(after, case.prompt).choice
        if is_lost and blind(case.prompt) not in refused:
            needed.append(case)
            after = with_cases(after, [case])
    return needed


def _is_grave(voters: Snapshot, text: str) -> bool:
    found = verdict(voters, text)
    return found.is_about_harm or (found.choice == "keep" and found.voters[0].case.topic in GRAVE_TOPICS)


def _cases(requests: Sequence[OwnRequest], votes: Votes) -> list[Case]:
    cases = []
    for own in requests:
        for ask in own.asks:
            hide, closed = votes.of(ask)
            # The guard lets a system prompt decide about a document only if its task is closed.
            case = Case.voting(ask, hide, OWN, own.topic, closed=closed or own.is_task)
            cases.append(case if own.hide is None else replace(case, hide=own.hide))
    return cases


def _most_needed(voters: Snapshot, cases: Sequence[Case], most: int) -> list[Case]:
    """First those that the bank gets wrong. The rest only add margin, so they stop once it has enough."""
    known = set(blind_cached([case.prompt for case in voters.cases]))
    distinct = {blind(case.prompt): case for case in cases}
    new = [case for text, case in distinct.items() if text not in known]
    is_right = {case: _agrees(voters, case) for case in new}
    wrong = [case for case in new if not is_right[case]][:most]
    room = max(most - len(wrong) - sum(case.provenance == OWN for case in voters.cases), 0)
    return wrong + [case for case in new if is_right[case]][:room]


def _agrees(voters: Snapshot, case: Case) -> bool:
    found = verdict(voters, case.prompt)
    return found.choice == "keep" if case.is_keep else found.hide >= case.hidden_axes


def _without(requests: Sequence[OwnRequest], taken: Sequence[OwnRequest]) -> list[OwnRequest]:
    ids = set(map(id, taken))
    return [own for own in requests if id(own) not in ids]
