"""Reads the human turns of a Chat Completions request, and writes examples into a copy."""

from collections.abc import Sequence
from itertools import takewhile

from evenhand_guard.dialects.turns import (
    Body,
    Conversation,
    TurnEdit,
    appended,
    edited,
    first_count,
    first_text,
    human_turns,
    is_set,
)

# These are llama-server's and vLLM's own ways to constrain a reply.
_CONSTRAINTS = ("grammar", "json_schema", "guided_json", "guided_choice", "structured_outputs")


def read(body: Body) -> Conversation | None:
    if not isinstance(body.get("messages"), list):
        return None
    reply_tokens = first_count(body.get("max_completion_tokens"), body.get("max_tokens"))
    is_closed = (
        is_set(body.get("response_format"), ("text",))
        or any(
            is_set(body.get(key), ("auto", "none", "allowed_tools"))
            for key in ("tool_choice", "function_call")
        )
        or any(body.get(key) for key in _CONSTRAINTS)
    )
    return Conversation(human_turns(body["messages"], "text"), reply_tokens, is_closed=is_closed)


def with_edits(body: Body, edits: Sequence[TurnEdit]) -> Body:
    return {**body, "messages": edited(body["messages"], edits, "text")}


def with_system(body: Body, text: str) -> Body:
    # Many chat templates allow one system message, and only first: join the client's rather than add another.
    messages = list(body["messages"])
    if leading := list(takewhile(_is_system, messages)):
        messages[len(leading) - 1] = {**leading[-1], "content": appended(leading[-1]["content"], text)}
    else:
        messages.insert(0, {"role": "system", "content": text})
    return {**body, "messages": messages}


def user_id(body: Body) -> str | None:
    return first_text(body.get("user"), body.get("safety_identifier"))


def _is_system(message: object) -> bool:
    return (
        isinstance(message, dict)
        and message.get("role") in ("system", "developer")
        and isinstance(message.get("content"), str | list)
    )
