"""OpenAI's Responses. Its system prompt, `instructions`, is not carried over to a chained request."""

from evenhand_guard.dialects.api import Api, openai_error
from evenhand_guard.dialects.responses.replies import summarise
from evenhand_guard.dialects.responses.requests import read, user_id, with_edits, with_system
from evenhand_guard.dialects.responses.restoring import restore_reply, restore_stream
from evenhand_guard.dialects.responses.texts import contents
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


def _error_event(error: Body) -> Body:
    # OpenAI documents a flat error event for Responses, and its SDKs raise on a nested one.
    return error | {"param": None} | openai_error(error) | {"type": "error"}


API = Api(
    "Responses",
    path="responses",
    counting_path="responses/input_tokens",
    turns_field="input",
    system_field="instructions",
    limit_fields=("max_output_tokens",),
    least_limit=16,
    stores_by_default=True,
    fails_in_stream=True,
    error_event=_error_event,
)
