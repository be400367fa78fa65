"""The API dialects. Each is a package, and the only code that knows its requests, replies and errors."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from evenhand_guard.dialects import chat, messages, responses
from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.contents import Contents
from evenhand_guard.dialects.originals import Originals, Rewrite
from evenhand_guard.dialects.streams import StreamRestorer
from evenhand_guard.dialects.summary import Summary
from evenhand_guard.dialects.turns import Body, Conversation, TurnEdit


class Dialect(Protocol):
    """One API's wire format. No method changes the body or the event that it is given."""

    API: Api

    def read(self, body: Body) -> Conversation | None:
        """Return the conversation in `body`, or None if the body is not of this dialect's shape."""

    def with_edits(self, body: Body, edits: Sequence[TurnEdit]) -> Body:
        """Return a copy of a readable body, with these edits to its human turns."""

    def with_system(self, body: Body, text: str) -> Body:
        """Return a copy of a readable body, with `text` after its system prompt."""

    def user_id(self, body: Body) -> str | None:
        """Return the end user's id, if the body gives one."""

    def summarise(self, summary: Summary, event: Body) -> None:
        """Add one event of a stream, or a whole reply, to `summary`."""

    def contents(self, body: Body) -> Contents:
        """Return every text of a readable body, and what keeps it from being masked."""

    def restore_reply(self, rewrite: Rewrite) -> bool:
        """Restore a whole reply's texts, and say whether it has the shape of a reply at all."""

    def restore_stream(self, originals: Originals) -> StreamRestorer:
        """Return a restorer for the events of one stream."""


DIALECTS: Mapping[str, Dialect] = {"chat": chat, "responses": responses, "messages": messages}
