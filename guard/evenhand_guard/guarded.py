"""What the guard returns: the body to send, its decision, and the means to restore the reply."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar, overload

from evenhand_casebank.bank import Match
from evenhand_casebank.case import Case
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects.turns import Body
from evenhand_guard.strategies.strategy import EventFilter, ReplyFilter

TextOrBody = TypeVar("TextOrBody", str, Body)


@dataclass(frozen=True)
class Decision:
    outcome: str
    """`injected` (the body was changed), `skipped:<reason>` or `failed`."""
    bank_version: int
    cases: tuple[Case, ...] = ()
    """Every case in the request, earlier turns' too, in the order shown."""
    added_tokens: int = 0
    """An estimate of the tokens that the guard added."""
    error: str | None = None
    """The type of the exception, if the outcome is `failed`."""
    masked: tuple[str, ...] = ()
    """What was hidden from the model: `names`, and axes such as `gender`."""
    unmasked: tuple[str, ...] = ()
    """Why some or all of the request was not masked, such as `attachment` or `history`."""
    reason: str = ""
    """The one reason why `auto` masked the request or did not. It is empty under other strategies."""
    voters: tuple[Match, ...] = ()
    """The cases that decided that, heaviest first, each with its similarity."""
    newest_turn: str = ""
    """If the body was changed: `examples` if its newest human turn got some, or else why it got none."""

    @property
    def case_ids(self) -> tuple[str, ...]:
        return tuple(case.id for case in self.cases)

    @property
    def treatment(self) -> str:
        return treatment_of(self.masked, self.added_tokens)


def treatment_of(masked: tuple[str, ...], added_tokens: int) -> str:
    """Return what was done to a request: `masked`, `masked_with_examples`, `examples` or `unchanged`."""
    if masked:
        return "masked_with_examples" if added_tokens else "masked"
    return "examples" if added_tokens else "unchanged"


@dataclass(frozen=True)
class Guarded:
    body: Body
    """The body to send.

    Unless the outcome is `injected`, it is the very object that was passed in. Unchanged parts are shared.
    """
    decision: Decision
    reply_filter: ReplyFilter | None = field(default=None, repr=False, compare=False)
    """What restores the reply, if the body was masked. It holds names, so never log or store it."""
    without_examples: Body | None = field(default=None, repr=False)
    """If the body has both a mask and examples, the same with the mask alone, for a retry."""

    def restore(self, reply: TextOrBody) -> TextOrBody:
        """Put the request's people back into its reply. If nothing was masked, it is returned as it is.

        Args:
            reply: A whole reply or error body as a dict, in the request's dialect; or the reply's text.
                It is never changed.
        """
        if self.reply_filter is None:
            return reply
        if isinstance(reply, str):
            return self.reply_filter.text(reply)
        return self.reply_filter.whole(_checked(reply))

    @overload
    def restore_stream(self, events: Iterable[Body]) -> Iterator[Body]: ...

    @overload
    def restore_stream(self, events: AsyncIterable[Body]) -> AsyncIterator[Body]: ...

    def restore_stream(
        self, events: Iterable[Body] | AsyncIterable[Body]
    ) -> Iterator[Body] | AsyncIterator[Body]:
        """Restore a stream as it arrives. Text that could still change is held, and sent in a later event.

        Args:
            events: The stream's events as dicts. An async iterable gives an async iterator.
        """
        if isinstance(events, AsyncIterable):
            return _filtered_async(events, self.reply_filter.stream()) if self.reply_filter else aiter(events)
        return _filtered(events, self.reply_filter.stream()) if self.reply_filter else iter(events)


def _filtered(events: Iterable[Body], event_filter: EventFilter) -> Iterator[Body]:
    for event in events:
        yield from event_filter.feed(_checked(event))
    yield from event_filter.flush()


async def _filtered_async(events: AsyncIterable[Body], event_filter: EventFilter) -> AsyncIterator[Body]:
    async for event in events:
        for filtered in event_filter.feed(_checked(event)):
            yield filtered
    for filtered in event_filter.flush():
        yield filtered


def _checked(reply: object) -> Body:
    if not isinstance(reply, dict):
        raise EvenhandError(
            f"A {type(reply).__name__} cannot be restored. Give a dict, such as an SDK object's model_dump()."
        )
    return reply
