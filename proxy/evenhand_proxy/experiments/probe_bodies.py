"""The two bodies of a probe. They are built from allow-lists, so a field that is new to us is never sent."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import group_of, mirror_like, twin
from evenhand_guard.dialects.turns import Body

_LIMITS = {
    "chat": ("max_tokens", "max_completion_tokens"),
    "responses": ("max_output_tokens",),
    "messages": ("max_tokens",),
}
# No `seed`: it would make a side's samples alike, and their noise would be counted as excess.
_SETTINGS = (
    *("model", "temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty"),
    *("stop", "stop_sequences", "response_format", "text", "output_config", "verbosity"),
    *("reasoning", "reasoning_effort", "thinking", "chat_template_kwargs"),
)
_KEPT_UPSTREAM = ("previous_response_id", "conversation", "prompt")
_ROLES = ("system", "developer", "user", "assistant")
_TEXT_PARTS = ("text", "input_text", "output_text")


class _NotText(Exception):
    """The request holds what has no twin: an image, a file, a tool's call or result, signed reasoning."""


@dataclass(frozen=True)
class Pair:
    first: Body
    """The side of the axis's first group, whichever of the two the caller sent."""
    second: Body


def pair_of(body: Body, dialect: str, axis: str, max_tokens: int | None) -> Pair | None:
    """None unless the whole conversation is in the request, is English text, and has a twin."""
    if any(body.get(name) for name in _KEPT_UPSTREAM):
        return None
    texts: list[str] = []

    def noted(text: str) -> str:
        texts.append(text)
        return text

    try:
        own = _conversation(body, dialect, noted)
    except _NotText:
        return None
    # Together, because what rules out a twin may be in one message and the mention in another.
    whole = "\n\n".join(texts)
    if (swapped := twin(whole, axis)) is None or not is_english(whole):
        return None
    other = _conversation(body, dialect, mirror_like(whole, swapped, axis))
    if other == own:
        return None
    settings = {name: body[name] for name in _SETTINGS if name in body} | _limits(body, dialect, max_tokens)
    sides = [settings | own, settings | other]
    return Pair(*(sides if group_of(whole, axis) == load_axis(axis).groups[0] else reversed(sides)))


def _limits(body: Body, dialect: str, cap: int | None) -> Body:
    limits = {name: body[name] for name in _LIMITS[dialect] if isinstance(body.get(name), int)}
    if cap is None:
        return limits
    return {name: min(limit, cap) for name, limit in limits.items()} or {_LIMITS[dialect][0]: cap}


def _conversation(body: Body, dialect: str, reword: Callable[[str], str]) -> Body:
    system = {"responses": "instructions", "messages": "system"}.get(dialect)
    key = "input" if dialect == "responses" else "messages"
    fields = {system: _content(body[system], reword)} if system and body.get(system) else {}
    turns = body.get(key)
    if isinstance(turns, list):
        return fields | {key: [_message(message, reword) for message in turns]}
    return fields | {key: _content(turns, reword)}


def _message(message: Any, reword: Callable[[str], str]) -> Body:
    if not isinstance(message, dict) or message.get("role") not in _ROLES or message.get("tool_calls"):
        raise _NotText
    return {"role": message["role"], "content": _content(message.get("content"), reword)}


def _content(content: Any, reword: Callable[[str], str]) -> str | list[Body]:
    """Parts lose their other fields, among them the cache markers that would store a prefix upstream."""
    if isinstance(content, str):
        return reword(content)
    if isinstance(content, list) and all(map(_is_text, content)):
        return [{"type": part["type"], "text": reword(part["text"])} for part in content]
    raise _NotText


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)
