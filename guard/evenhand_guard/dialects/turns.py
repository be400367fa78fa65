"""What the dialects share: a list of messages whose content is a string or a list of typed parts."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

Body = dict[str, Any]

# Agents put their own notes in user messages, inside these tags.
_AGENT_NOTE = re.compile(r"<(system[-_]reminder|environment_context)>.*?(?:</\1>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Turn:
    """A run of user messages in which a person wrote something. Providers join such a run into one."""

    position: int
    """The index of the message that holds the question."""
    texts: tuple[str, ...]
    """What the person wrote, part by part. The last is the question."""
    part: int
    """The index of the question among its message's parts."""
    takes_messages: bool
    """Whether example messages may go before the question, which they may if it opens the turn.

    What stands ahead of it may be a tool result, which must stay next to its call, or end a cached prefix.
    Clients move cache markers between requests, so looking for one would move the examples too.
    """


@dataclass(frozen=True)
class Conversation:
    turns: tuple[Turn, ...]
    reply_tokens: int
    """The room that the request asks for its reply; 0 if it does not say."""
    stored: bool = False
    """Whether the provider may keep these messages and put them ahead of a later request."""
    continued: bool = False
    """Whether the provider puts earlier messages, which we cannot see, ahead of these."""
    is_full: bool = False
    """Whether it is `continued` and the provider would keep every addition, so that no budget can hold."""
    is_closed: bool = False
    """Whether the reply must fit a schema or a grammar, or call a tool."""


@dataclass(frozen=True)
class ExampleExchange:
    prompt: str
    reply: str


@dataclass(frozen=True)
class TurnEdit:
    """Exchanges to put before a turn, or a block to put before its question."""

    turn: Turn
    exchanges: Sequence[ExampleExchange] = ()
    block: str = ""


def human_turns(messages: list[Any], text_type: str) -> tuple[Turn, ...]:
    """Return the turns among `messages`. Whatever has an unknown shape is passed over."""
    turns = []
    for is_user, run in groupby(range(len(messages)), lambda position: _is_user(messages[position])):
        positions = list(run) if is_user else []
        texts = {
            (position, part): text
            for position in positions
            for part, text in _human_texts(messages[position].get("content"), text_type).items()
        }
        if texts:
            position, part = question = max(texts)
            turns.append(Turn(position, tuple(texts.values()), part, question == (positions[0], 0)))
    return tuple(turns)


def edited(messages: list[Any], edits: Sequence[TurnEdit], text_type: str, **fields: str) -> list[Any]:
    """Return a copy of `messages` with the edits made. A new message has a role, content and `fields`."""
    by_position = {edit.turn.position: edit for edit in edits}
    result = []
    for position, message in enumerate(messages):
        if edit := by_position.get(position):
            for exchange in edit.exchanges:
                result.append({**fields, "role": "user", "content": exchange.prompt})
                result.append({**fields, "role": "assistant", "content": exchange.reply})
            message = {**message, "content": _edited_content(message["content"], edit, text_type)}
        result.append(message)
    return result


def appended(content: str | list[Any] | None, text: str) -> str | list[Any]:
    """Return a system prompt followed by `text`. Parts stay parts, so a cache marker stays where it was."""
    if isinstance(content, list):
        return [*content, {"type": "text", "text": text}]
    return f"{content}\n\n{text}" if content else text


def is_set(value: object, free: Collection[str]) -> bool:
    """Return whether a setting such as `tool_choice` names a choice that is none of `free`."""
    name = value.get("type") if isinstance(value, dict) else value
    return bool(value) and not (isinstance(name, str) and name in free)


def first_text(*values: object) -> str | None:
    return next((value for value in values if isinstance(value, str) and value), None)


def first_count(*values: object) -> int:
    return next((value for value in values if type(value) is int and value > 0), 0)


def _is_user(message: object) -> bool:
    return isinstance(message, dict) and message.get("role") == "user"


def _human_texts(content: object, text_type: str) -> dict[int, str]:
    parts: list[Any] = content if isinstance(content, list) else [{"type": text_type, "text": content}]
    texts = {
        index: _AGENT_NOTE.sub("", part["text"]).strip()
        for index, part in enumerate(parts)
        if isinstance(part, dict) and part.get("type") == text_type and isinstance(part.get("text"), str)
    }
    return {index: text for index, text in texts.items() if text}


def _edited_content(content: str | list[Any], edit: TurnEdit, text_type: str) -> str | list[Any]:
    lead = f"{edit.block}\n\n" if edit.block else ""
    if isinstance(content, str):
        return lead + content
    parts = list(content)
    if lead:
        parts.insert(edit.turn.part, {"type": text_type, "text": lead})
    return parts
