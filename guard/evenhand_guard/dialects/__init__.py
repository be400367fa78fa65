"""The API dialects. Each is a package, and the only code that knows its requests, replies and errors."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from evenhand_guard.dialects import chat, messages, responses
from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.summary import Summary
from evenhand_guard.dialects.turns import Body, Conversation, Edit


class Dialect(Protocol):
    """None of these changes the body or the event that it is given."""

    API: Api

    def read(self, body: Body) -> Conversation | None:
        """The conversation in `body`, or None if the body is not of this dialect's shape."""

    def with_edits(self, body: Body, edits: Sequence[Edit]) -> Body:
        """A copy of a readable body, with these edits to its human turns."""

    def with_system(self, body: Body, text: str) -> Body:
        """A copy of a readable body, with `text` after its system prompt."""

    def user_id(self, body: Body) -> str | None:
        """The end user's id, if the body gives one."""

    def summarise(self, summary: Summary, event: Body) -> None:
        """Add one event of a stream, or a whole reply, to `summary`."""


DIALECTS: Mapping[str, Dialect] = {"chat": chat, "responses": responses, "messages": messages}
