"""Reads the human turns of a Responses request, and writes examples into a copy."""

from collections.abc import Sequence
from typing import Any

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
    if not isinstance(body.get("input", []), str | list) or not isinstance(
        body.get("instructions"), str | None
    ):
        return None
    return Conversation(
        human_turns(_items(body), "input_text"),
        first_count(body.get("max_output_tokens")),
        stored=body.get("store") is not False,
        continued=bool(body.get("previous_response_id") or body.get("conversation")),
        is_closed=is_set(Node(body)["text"]["format"].value, ("text",))
        or is_set(body.get("tool_choice"), ("auto", "none", "allowed_tools")),
    )


def with_edits(body: Body, edits: Sequence[TurnEdit]) -> Body:
    items = edited(_items(body), edits, "input_text", type="message")
    still_text = isinstance(body.get("input"), str) and len(items) == 1
    return {**body, "input": items[0]["content"] if still_text else items} if edits else {**body}


def with_system(body: Body, text: str) -> Body:
    return {**body, "instructions": appended(body.get("instructions"), text)}


def user_id(body: Body) -> str | None:
    return first_text(body.get("user"), body.get("safety_identifier"))


def _items(body: Body) -> list[Any]:
    items = body.get("input", [])
    return items if isinstance(items, list) else [{"role": "user", "content": items}]
