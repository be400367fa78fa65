"""The strategy `auto`: the nearest cases decide whether a request is masked, and some are shown."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from evenhand_casebank.bank import Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.encoders.cutoffs import cutoffs_of
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.people.finder import Reading, read
from evenhand_fairness.twins import axes_of
from evenhand_guard.dialects.turns import Turn
from evenhand_guard.edges import edges
from evenhand_guard.masking import FirstReading, TooLarge
from evenhand_guard.masking.stand_ins import holds_a_stand_in
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import CHARS_AS_A_WINDOW, Retrieved, best, too_long
from evenhand_guard.screening import reason_to_skip
from evenhand_guard.strategies.hiding import contents_of, hide
from evenhand_guard.strategies.showing import show
from evenhand_guard.strategies.strategy import Edits, Request
from evenhand_guard.voting import (
    REMEMBERED_TURNS,
    Ballot,
    Poll,
    Vote,
    ballots,
    decide,
    deciding,
    reason_to_withhold,
    task_ballots,
)

NO_KEEP_CASES = (
    "The bank has no keep-cases, so the strategy auto masks nothing and only shows examples. "
    "To add those of the starter bank, run: evenhand bank import --starter --bank BANK"
)
# Reading more history than this, in case the request is masked, costs more than reading a turn twice.
_SHARED_HISTORY_CHARS = 20_000
_NO_TASK = Poll()


class Auto:
    """Masks the requests to which people's attributes must not matter, and shows examples to open ones."""

    active = True
    searches = True
    uses_bank = True

    def advice(self, snapshot: Snapshot) -> str | None:
        return None if snapshot.has_keep_cases else NO_KEEP_CASES

    def edit(self, request: Request) -> Edits:
        turns = request.conversation.turns
        with suppress(TooLarge):
            if not (turns and too_long(*turns[-1].texts)):
                return self._edit(request)
        return Edits(skip="limit", unmasked=("limit",))

    def _edit(self, request: Request) -> Edits:
        polling, turns = _Polling(request), request.conversation.turns
        verdict = polling.verdict(len(turns))
        masked, reason = self._masked(request, polling, verdict)
        shown = show(request, polling.retrieve, masked.body, every_turn=True)
        edits = replace(masked, voters=verdict.voters, reason=reason, newest_turn=shown.newest_turn)
        if shown.body is None:
            own = masked.skip if masked.skip != "no_match" else shown.skip
            return replace(edits, skip=own)
        return replace(
            edits,
            body=shown.body,
            cases=shown.cases,
            added_tokens=shown.added_tokens,
            without_examples=masked.body,
        )

    def _masked(self, request: Request, polling: "_Polling", verdict: Vote) -> tuple[Edits, str]:
        """Return the mask alone, and the one reason why there is one or none."""
        if verdict.choice != "mask":
            return Edits(), verdict.choice
        if not request.snapshot.has_keep_cases:
            return Edits(), "no_keep_cases"
        if not request.may_mask:
            return Edits(), "not_restored"
        allowed = request.policy.hide
        if not (axes := verdict.hide if allowed is None else verdict.hide.intersection(allowed)):
            return Edits(), "policy"
        edits = hide(request, axes, polling.contents, polling.first_reading)
        if edits.body is not None:
            return edits, "mask"
        return edits, edits.skip if edits.skip != "no_match" else next(iter(edits.unmasked), "nobody")


class _Polling:
    """The votes on one request. A text is read only if its poll is not remembered, and then once."""

    def __init__(self, request: Request) -> None:
        self._request, self._turns = request, request.conversation.turns
        self._places = {turn.position: place for place, turn in enumerate(self._turns)}
        self._snapshot = deciding(request.snapshot)
        self._polls: dict[int, Poll] = {}
        self._verdicts: dict[int, Vote] = {}
        self.contents = contents_of(request)
        self.first_reading: FirstReading | None = None
        """What was read for the votes, if it can serve the mask too."""
        self._texts = self.contents.texts
        self._system = tuple(text.text for text in self._texts if text.role == "system")

    def verdict(self, count: int) -> Vote:
        """Return the verdict on the conversation as it stood after this many human turns."""
        if count not in self._verdicts:
            places = range(max(count - REMEMBERED_TURNS, 0), count)
            polls = tuple(map(self._poll, places))
            count_votes = partial(decide, self._task.ballots, [poll.ballots for poll in polls])
            # Each request of a conversation needs the verdicts on all its earlier turns again.
            memo, scope = self._request.caches.verdicts, (self._task, polls)
            self._verdicts[count] = memo.get(count_votes, scope=scope) if count > 1 else count_votes()
        return self._verdicts[count]

    def retrieve(self, turn: Turn) -> Retrieved:
        """Return a turn's examples. They follow from the system prompt and the turns up to it."""
        place = self._places[turn.position]
        poll, verdict = self._poll(place), self.verdict(place + 1)
        request = self._request
        is_closed = verdict.closed or request.conversation.is_closed
        skip = reason_to_withhold(verdict, request.snapshot) or poll.skip or ("closed" if is_closed else None)
        return Retrieved(() if skip else poll.examples, skip, poll.work)

    @cached_property
    def _task(self) -> Poll:
        """Return the votes on the first system message. Later ones hold documents and notes."""
        if not self._system:
            return _NO_TASK
        request = self._request
        scope = ("task", request.snapshot.checksum, axes_fingerprint())
        return request.caches.polls.get(self._take_task_poll, self._system[0], scope=scope)

    def _take_task_poll(self, text: str) -> Poll:
        return Poll() if too_long(text) else Poll(task_ballots(self._snapshot, self._reading(text)))

    def _poll(self, place: int) -> Poll:
        if place not in self._polls:
            poll, query = self._remembered(self._turns[place].texts), self._request.query
            # The app's query may leave out a disclosure that the person made.
            if query and place == len(self._turns) - 1 and not decide((), [poll.ballots]).is_about_harm:
                poll = self._remembered((query,))
            self._polls[place] = poll
        return self._polls[place]

    def _remembered(self, texts: tuple[str, ...]) -> Poll:
        request = self._request
        scope = (request.snapshot.checksum, request.policy, axes_fingerprint())
        return request.caches.polls.get(self._take_poll, *texts, scope=scope)

    def _take_poll(self, *texts: str) -> Poll:
        if too_long(*texts):
            return Poll(skip="limit")
        snapshot, policy = self._request.snapshot, self._request.policy
        # Of several parts, the first and the last stand for the turn's start and end.
        readings = [self._reading(text) for text in dict.fromkeys((texts[0], texts[-1]))]
        parts = [edges(reading) for reading in readings]
        votes = near = ballots(self._snapshot, parts, policy.k)
        work = 1 + sum(map(len, texts)) // CHARS_AS_A_WINDOW
        if not parts[-1].windows and readings[-1].has_other_language:
            return Poll(votes, skip="language", work=work)
        if self._snapshot is not snapshot:
            near = ballots(snapshot, parts, policy.k)
        cases = _examples(near, auto_cutoff(snapshot, policy, any(map(axes_of, readings))), policy)
        skip = reason_to_skip(parts[-1].text, parts[-1].text) if cases else None
        return Poll(votes, cases, skip, work)

    def _reading(self, text: str) -> Reading:
        return self._shared.get(text.strip()) or read(text)

    @cached_property
    def _shared(self) -> dict[str, Reading]:
        """Return the request's texts, read together as the mask reads them, unless it has a long history."""
        newest = self._turns[-1].texts if self._turns else ()
        history = sum(len(text.text) for text in self._texts) - sum(map(len, (*self._system[:1], *newest)))
        if history > _SHARED_HISTORY_CHARS:
            return {}
        self.first_reading = FirstReading(self._texts)
        return {reading.view.source.strip(): reading for reading in self.first_reading.readings}


def auto_cutoff(snapshot: Snapshot, policy: Policy, mentions_axis: bool) -> float:
    """Return the cut-off for examples.

    Unless the policy sets two, there is one, so that stating an attribute does not change the examples.
    """
    return policy.cutoff(mentions_axis, cutoffs_of(snapshot.encoder.name).beside_mask)


def _examples(near: Sequence[Ballot], cutoff: float, policy: Policy) -> tuple[Case, ...]:
    """Return the nearest cases that may be shown. A model would take a case's "Person A" for the client's."""
    matches = (
        [one for one in ballot.matches if one.similarity >= cutoff]
        for ballot in near
        if ballot.asks or len(near) == 1
    )
    cases = (match.case for match in best(matches) if match.case.is_showable and not match.case.closed)
    fit = (
        case
        for case in cases
        if not holds_a_stand_in("\n".join((case.prompt, case.twin, case.reply, case.twin_reply)))
    )
    return tuple(islice(fit, policy.k))
