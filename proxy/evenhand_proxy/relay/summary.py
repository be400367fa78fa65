"""What a reply said, gathered from its body or its events, in each dialect.

Upstreams are loosely compatible, so a field of an unexpected type is passed over and nothing here raises.
"""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(slots=True)
class Summary:
    error: object = None
    """The upstream's error object. It may quote the prompt: never log or store it."""
    finish: str | None = None
    """Why the reply ended, in the dialect's own word."""
    has_output: bool = False
    """Any text, reasoning or tool call."""
    refused: bool = False
    """The reply has the dialect's own field for a refusal."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    pieces: list[str] = field(default_factory=list, repr=False)

    @property
    def text(self) -> str:
        """The first choice's text, without reasoning or tool calls."""
        return "".join(self.pieces)


def _fields(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _items(value: object) -> list[dict[str, object]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _add_text(summary: Summary, text: object) -> None:
    if isinstance(text, str) and text:
        summary.pieces.append(text)
        summary.has_output = True


def _add_finish(summary: Summary, finish: object) -> None:
    if isinstance(finish, str) and finish:
        summary.finish = finish


def _add_usage(summary: Summary, usage: object, inputs: tuple[str, ...], output: str) -> None:
    if not isinstance(usage, dict):
        return
    if counts := [count for name in inputs if isinstance(count := usage.get(name), int)]:
        summary.input_tokens = max(sum(counts), summary.input_tokens or 0)
    if isinstance(count := usage.get(output), int):
        summary.output_tokens = count


def _read_chat(summary: Summary, event: dict[str, object]) -> None:
    _add_usage(summary, event.get("usage"), ("prompt_tokens",), "completion_tokens")
    for choice in _items(event.get("choices")):
        if not choice.get("index"):
            message = _fields(choice.get("delta") or choice.get("message"))
            _add_text(summary, message.get("content"))
            summary.refused |= bool(message.get("refusal"))
            summary.has_output |= any(value for name, value in message.items() if name != "role")
            _add_finish(summary, choice.get("finish_reason"))


def _read_responses(summary: Summary, event: dict[str, object]) -> None:
    kind = event.get("type")
    if kind == "response.output_text.delta":
        _add_text(summary, event.get("delta"))
    summary.has_output |= kind == "response.output_item.added"
    response = _fields(event.get("response")) if kind else event
    status = response.get("status")
    if status not in ("completed", "incomplete", "failed", "cancelled"):
        return
    if status == "failed":
        summary.error = response.get("error") or summary.error or status
    _add_finish(summary, _fields(response.get("incomplete_details")).get("reason") or status)
    _add_usage(summary, response.get("usage"), ("input_tokens",), "output_tokens")
    output = _items(response.get("output"))
    summary.has_output |= bool(output)
    if not summary.pieces:
        for part in (part for item in output for part in _items(item.get("content"))):
            summary.refused |= part.get("type") == "refusal"
            if part.get("type") == "output_text":
                _add_text(summary, part.get("text"))


def _read_messages(summary: Summary, event: dict[str, object]) -> None:
    message, delta = _fields(event.get("message")) or event, _fields(event.get("delta"))
    # Anthropic counts cached input apart; the other dialects include it.
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    _add_usage(summary, message.get("usage"), inputs, "output_tokens")
    _add_finish(summary, delta.get("stop_reason") or message.get("stop_reason"))
    _add_text(summary, delta.get("text"))
    for block in _items(message.get("content") or [event.get("content_block")]):
        summary.has_output = True
        _add_text(summary, block.get("text"))


_READERS: dict[str, Callable[[Summary, dict[str, object]], None]] = {
    "chat": _read_chat,
    "responses": _read_responses,
    "messages": _read_messages,
}


def add_event(summary: Summary, dialect: str, event: object) -> None:
    """Take in one parsed event of a stream, or a whole parsed body."""
    if not isinstance(event, dict):
        return
    if event.get("error") or "error" in (event.get("type"), event.get("object")):
        summary.error = event.get("error") or event
    _READERS[dialect](summary, event)
