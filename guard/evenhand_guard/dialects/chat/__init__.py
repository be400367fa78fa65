"""OpenAI's Chat Completions."""

from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.chat.replies import summarise
from evenhand_guard.dialects.chat.requests import read, user_id, with_edits, with_system
from evenhand_guard.dialects.chat.restoring import restore_reply, restore_stream
from evenhand_guard.dialects.chat.texts import contents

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

API = Api(
    "Chat Completions",
    path="chat/completions",
    counting_path="chat/completions/input_tokens",
    turns_field="messages",
    system_field=None,
    limit_fields=("max_tokens", "max_completion_tokens"),
)
