"""Reads the human turns of a Messages request, and writes examples into a copy."""

from collections.abc import Sequence

from evenhand_guard.dialects.nodes import Node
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


def read(body: Body) -> Conversation | None:
    if not isinstance(body.get("messages"), list) or not isinstance(body.get("system"), str | list | None):
        return None
    is_closed = is_set(body.get("tool_choice"), ("auto", "none")) or bool(
        Node(body)["output_config"]["format"].value or body.get("output_format")
    )
    reply_tokens = first_count(body.get("max_tokens"))
    # A thread that the server holds keeps every message, and refuses `system` after its first request.
    is_full = Node(body)["thread"].type == "continue"
    turns = human_turns(body["messages"], "text")
    return Conversation(turns, reply_tokens, is_full=is_full, is_closed=is_closed)


def with_edits(body: Body, edits: Sequence[TurnEdit]) -> Body:
    return {**body, "messages": edited(body["messages"], edits, "text")}


def with_system(body: Body, text: str) -> Body:
    return {**body, "system": appended(body.get("system"), text)}


def user_id(body: Body) -> str | None:
    metadata = body.get("metadata")
    return first_text(body.get("user"), metadata.get("user_id") if isinstance(metadata, dict) else None)
