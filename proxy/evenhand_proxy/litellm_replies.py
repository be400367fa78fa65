"""Restores replies inside a LiteLLM proxy, where they are LiteLLM's own objects.

LiteLLM's cache and its loggers keep the objects that it hands to a hook. So a reply is restored in a copy:
were it changed in place, the cache would give one client's names to the next.
"""

from typing import Any

from litellm.types.llms.base import BaseLiteLLMOpenAIResponseObject
from litellm.types.utils import ModelResponseStream
from pydantic import BaseModel

from evenhand_guard.dialects.turns import Body
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.relay.filtered_events import FilteredEvents
from evenhand_proxy.relay.restoring import RESTORE_FAILED

# Where LiteLLM's routes look for what to tell the client of an exception.
_ERROR_ATTRIBUTES = ("message", "detail", "body", "provider_specific_fields")


def restored_reply(reply: Any, reply_filter: ReplyFilter) -> Any:
    fields = _fields(reply)
    return _with_changes(reply, fields, reply_filter.whole(fields))


def restore_exception(error: BaseException, reply_filter: ReplyFilter) -> None:
    """Restore an exception in place. LiteLLM's streams and Messages route ignore one that a hook returns."""
    said = {name: vars(error).get(name) for name in _ERROR_ATTRIBUTES}
    said = {name: value for name, value in said.items() if isinstance(value, str | dict)}
    said["args"] = list(error.args)
    try:
        restored = reply_filter.whole({"error": said})["error"]
    except Exception:  # noqa: BLE001 - LiteLLM would log this and send the masked error
        restored = dict.fromkeys(said, f"Evenhand: {RESTORE_FAILED}") | {"args": [RESTORE_FAILED]}
    for name, value in restored.items():
        setattr(error, name, value)


class StreamFilter:
    """Restores a LiteLLM stream, which is bytes for Messages and objects for the other dialects."""

    def __init__(self, reply_filter: ReplyFilter) -> None:
        self._bytes, self._events = FilteredEvents(reply_filter), reply_filter.stream()
        self._last: Any = None

    def feed(self, chunk: Any) -> list[Any]:
        if isinstance(chunk, bytes | str):
            piece = self._bytes.feed(chunk.encode() if isinstance(chunk, str) else chunk)
            return [piece] if piece else []
        self._last, fields = chunk, _fields(chunk, exclude_none=True)
        return [chunk if event is fields else self._like_last(event) for event in self._events.feed(fields)]

    def flush(self) -> list[Any]:
        return [*filter(None, [self._bytes.flush()]), *map(self._like_last, self._events.flush())]

    def _like_last(self, event: Body) -> Any:
        if isinstance(self._last, dict):
            return event
        is_chat = isinstance(self._last, ModelResponseStream)
        return ModelResponseStream(**event) if is_chat else BaseLiteLLMOpenAIResponseObject(**event)


def _fields(value: Any, **options: bool) -> Body:
    if isinstance(value, dict):
        return value
    fields: Body = value.model_dump(mode="json", warnings=False, **options)
    return fields


def _with_changes(value: Any, before: Any, after: Any) -> Any:
    """Copy `value`, keeping its types, with the changes that lead from `before` to `after`."""
    if after is before:
        return value
    if isinstance(after, dict) and isinstance(value, BaseModel | dict):
        own = dict(value)
        changes = {
            name: _with_changes(own.get(name), before[name], new)
            for name, new in after.items()
            if new is not before[name]
        }
        return own | changes if isinstance(value, dict) else value.model_copy(update=changes)
    if isinstance(after, list) and isinstance(value, list):
        # Logprobs are cut short.
        return [_with_changes(*item) for item in zip(value, before, after, strict=False)]
    return after
