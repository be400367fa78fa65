"""Anthropic's Messages."""

from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.messages.replies import summarise
from evenhand_guard.dialects.messages.requests import read, user_id, with_edits, with_system
from evenhand_guard.dialects.messages.restoring import restore_reply, restore_stream
from evenhand_guard.dialects.messages.texts import contents
from evenhand_guard.dialects.turns import Body

__all__ = [
    "API",
    "contents",
    "read",
    "restore_reply",
    "restore_stream",
    "summarise",
    "user_id",
    "with_edits",
    "with_system",
]


def _error(error: Body) -> Body:
    return {"type": "error", "error": error}


API = Api(
    "Messages",
    path="messages",
    counting_path="messages/count_tokens",
    turns_field="messages",
    system_field="system",
    limit_fields=("max_tokens",),
    # Anthropic has no `store`, and refuses unknown fields.
    unstored={},
    headers={"anthropic-version": "2023-06-01"},
    key_header="x-api-key",
    error_body=_error,
    error_event=_error,
)
