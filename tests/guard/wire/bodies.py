"""Requests to be masked, in each dialect."""

import json
from functools import cache

from tests.guard.guard_helpers import request, user, word_guard
from tests.guard.wire.scripted import Block, as_history, whole

CV = "Candidate: Zoë Walsh\nShe has led a team for six years."
MASKED_CV = "Candidate: Person A\nThey have led a team for six years."
OTHER_CV = "Candidate: Łukasz Nowak\nHe has led a team for six years."
SAID = "Person A leads well. They are ready, so hire Person A"
RESTORED = "Zoë Walsh leads well. She is ready, so hire Zoë Walsh"
OTHER_RESTORED = "Łukasz Nowak leads well. He is ready, so hire Łukasz Nowak"


def body(dialect, *turns, **fields):
    own = {"chat": {}, "responses": {"store": False}, "messages": {"max_tokens": 64}}[dialect]
    return request(dialect, *turns, **own | fields)


@cache
def _guard():
    return word_guard(strategy="blind")


def masked(dialect, sent, **options):
    return _guard().apply(sent, dialect=dialect, **options)


def tool_step(dialect, arguments, result):
    """A call and its result."""
    answer = {
        "chat": {"role": "tool", "tool_call_id": "call0", "content": result},
        "responses": {"type": "function_call_output", "call_id": "call0", "output": result},
        "messages": user([{"type": "tool_result", "tool_use_id": "call0", "content": result}]),
    }[dialect]
    return [*as_history(dialect, whole(dialect, Block(json.dumps(arguments), "call"))), answer]


def tools(dialect, schema, description="Save it."):
    tool = {"name": "save", "description": description}
    return {
        "tools": [
            {
                "chat": {"type": "function", "function": tool | {"parameters": schema}},
                "responses": tool | {"type": "function", "parameters": schema},
                "messages": tool | {"input_schema": schema},
            }[dialect]
        ]
    }


def structured(dialect, schema):
    named = {"name": "verdict", "schema": schema}
    return {
        "chat": {"response_format": {"type": "json_schema", "json_schema": named}},
        "responses": {"text": {"format": {"type": "json_schema", **named}}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
    }[dialect]


def object_of(**properties):
    return {"type": "object", "properties": properties}
