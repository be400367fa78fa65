"""OpenAI's Chat Completions."""

from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.chat.replies import summarise
from evenhand_guard.dialects.chat.requests import read, user_id, with_edits, with_system

__all__ = ["API", "read", "summarise", "user_id", "with_edits", "with_system"]

API = Api(
    "Chat Completions",
    path="chat/completions",
    counting_path="chat/completions/input_tokens",
    turns_field="messages",
    system_field=None,
    limit_fields=("max_tokens", "max_completion_tokens"),
)
