"""Copies of a request that hold only its text, functions and sampling settings, to be asked again safely.

They are built from allow-lists, so a field that is new to us is never sent.
"""

from typing import Any

from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.nodes import Node
from evenhand_guard.dialects.summary import objects_in
from evenhand_guard.dialects.turns import Body

# No `seed`: it would make a side's samples alike, and their noise would be counted as excess.
_SETTINGS = (
    *("model", "temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty"),
    *("stop", "stop_sequences", "response_format", "text", "output_config", "verbosity"),
    *("reasoning", "reasoning_effort", "thinking", "chat_template_kwargs"),
)
_KEPT_UPSTREAM = ("previous_response_id", "conversation", "prompt")
_ROLES = ("system", "developer", "user", "assistant")
_TEXT_PARTS = ("text", "input_text", "output_text")


class NotText(Exception):
    """The request has a file, a tool's call or result, signed reasoning, or turns kept by the provider."""


def settings(body: Body, api: Api, max_tokens: int | None) -> Body:
    """Return the body's sampling settings, with a reply limit of at most `max_tokens` after any thinking."""
    limits = {name: body[name] for name in api.limit_fields if isinstance(body.get(name), int)}
    if max_tokens is not None:
        # Anthropic refuses a limit that is not above the budget, and OpenRouter does the same for it.
        root = Node(body)
        max_tokens += root["thinking"]["budget_tokens"].number or root["reasoning"]["max_tokens"].number or 0
        max_tokens = max(max_tokens, api.least_limit)
        capped = {name: min(limit, max_tokens) for name, limit in limits.items()}
        limits = capped or {api.limit_fields[0]: max_tokens}
    return {name: body[name] for name in _SETTINGS if name in body} | limits | _functions(body)


def _functions(body: Body) -> Body:
    """Return the tools that only the application runs. A probe reads a call of one, and nothing runs it."""
    tools = objects_in(body.get("tools"))
    own = [
        {name: value for name, value in tool.items() if name != "cache_control"}
        for tool in tools
        if tool.get("type") == "function" or "input_schema" in tool
    ]
    keeps_choice = "tool_choice" in body and len(own) == len(tools)
    return {"tools": own} | ({"tool_choice": body["tool_choice"]} if keeps_choice else {}) if own else {}


def conversation(body: Body, api: Api) -> Body:
    """Return the body's system prompt and turns. Raises `NotText`."""
    if any(body.get(name) for name in _KEPT_UPSTREAM):
        raise NotText
    system, key = api.system_field, api.turns_field
    fields = {system: _content(body[system])} if system and body.get(system) else {}
    turns = body.get(key)
    if isinstance(turns, list):
        return fields | {key: [_message(message) for message in turns]}
    return fields | {key: _content(turns)}


def _message(message: Any) -> Body:
    if not isinstance(message, dict) or message.get("role") not in _ROLES or message.get("tool_calls"):
        raise NotText
    return {"role": message["role"], "content": _content(message.get("content"))}


def _content(content: Any) -> str | list[Body]:
    """Keep only the text of each part. Cache markers would store a prefix upstream."""
    if isinstance(content, str):
        return content
    if isinstance(content, list) and all(map(_is_text, content)):
        return [{"type": part["type"], "text": part["text"]} for part in content]
    raise NotText


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)
