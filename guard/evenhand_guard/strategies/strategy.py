"""What a strategy is given, and what it returns."""

from dataclasses import dataclass
from typing import Protocol

from evenhand_casebank.bank import Snapshot
from evenhand_casebank.case import Case
from evenhand_casebank.memo import Memo
from evenhand_guard.dialects import Dialect
from evenhand_guard.dialects.turns import Body, Conversation
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import Retrieved


@dataclass(frozen=True)
class Caches:
    """What a guard remembers between requests. None of it is a user's text."""

    retrieved: Memo[Retrieved]
    sizes: Memo[int]


@dataclass(frozen=True, repr=False)
class Request:
    """A readable request, with all that a strategy may consult."""

    body: Body
    dialect: Dialect
    conversation: Conversation
    query: str | None
    policy: Policy
    snapshot: Snapshot
    caches: Caches


@dataclass(frozen=True, repr=False)
class Edits:
    """What a strategy made of a request."""

    body: Body | None = None
    """An edited copy of the body, or None to send the client's own."""
    skip: str = "no_match"
    """Why there is no edited body, if there is none."""
    cases: tuple[Case, ...] = ()
    added_tokens: int = 0


class Strategy(Protocol):
    @property
    def active(self) -> bool:
        """Whether it can change a request at all."""

    @property
    def searches(self) -> bool:
        """Whether it shows each turn its nearest cases, so that the policy's cut-offs apply."""

    def edit(self, request: Request) -> Edits:
        """Work out what to send. The request's body is never changed."""
