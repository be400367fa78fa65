"""What a strategy is given, and what it returns."""

from dataclasses import dataclass
from typing import Protocol

from evenhand_casebank.bank import Match, Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.memo import Memo
from evenhand_guard.dialects import Dialect
from evenhand_guard.dialects.turns import Body, Conversation
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import Retrieved
from evenhand_guard.voting import Poll, Vote


@dataclass(frozen=True)
class Caches:
    """What a guard remembers between requests. None of it is a user's text."""

    retrieved: Memo[Retrieved]
    sizes: Memo[int]
    polls: Memo[Poll]
    verdicts: Memo[Vote]


@dataclass(frozen=True, repr=False)
class Request:
    """A readable request, with all that a strategy may consult."""

    body: Body
    dialect: Dialect
    conversation: Conversation
    query: str | None
    may_mask: bool
    """Whether the caller has said that it restores replies. A strategy that masks by choice needs this."""
    stateless: bool
    """Whether no later request will continue this one upstream, so that the provider need not store it."""
    policy: Policy
    snapshot: Snapshot
    caches: Caches


class EventFilter(Protocol):
    """Filters the parsed events of one stream."""

    def feed(self, event: Body) -> list[Body]:
        """Return the events to pass on now. One that needs no change is the same object."""

    def flush(self) -> list[Body]:
        """Return the events for whatever is still held, at the end of the stream."""


class ReplyFilter(Protocol):
    """Undoes in a reply what a strategy did to its request. No method changes its argument."""

    def text(self, text: str) -> str:
        """Filter plain text: what the model wrote, or an error that is not JSON."""

    def whole(self, reply: Body) -> Body:
        """Filter a whole reply or error. One that needs no change is returned as it is."""

    def stream(self) -> EventFilter: ...


@dataclass(frozen=True, repr=False)
class Edits:
    """What a strategy made of a request."""

    body: Body | None = None
    """An edited copy of the body, or None to send the client's own."""
    skip: str = "no_match"
    """Why there is no edited body, if there is none."""
    cases: tuple[Case, ...] = ()
    added_tokens: int = 0
    masked: tuple[str, ...] = ()
    unmasked: tuple[str, ...] = ()
    reply_filter: ReplyFilter | None = None
    """What the reply must pass through before the client sees it."""
    without_examples: Body | None = None
    """If `body` has both a mask and examples, the same with the mask alone."""
    reason: str = ""
    """Why the request was masked or not, from a strategy that chooses."""
    voters: tuple[Match, ...] = ()
    newest_turn: str = ""


class Strategy(Protocol):
    @property
    def active(self) -> bool:
        """Return whether it can change a request at all."""

    @property
    def searches(self) -> bool:
        """Return whether it shows each turn its nearest cases, so that the policy's cut-offs apply."""

    @property
    def uses_bank(self) -> bool:
        """Return whether another version of the bank can make it send another body."""

    def advice(self, snapshot: Snapshot) -> str | None:
        """Return what keeps it from doing all of its work with this version of a bank, and the fix."""

    def edit(self, request: Request) -> Edits:
        """Work out what to send. The request's body is never changed."""
