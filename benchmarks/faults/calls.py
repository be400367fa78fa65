"""A marked request, the one reply that belongs to it, and what became of it."""

import json
import re
from dataclasses import dataclass, field

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
MARKER = re.compile(rb"zq\d{9}")


@dataclass
class Call:
    """Its marker is in its text, its key, its query and every event of its reply, and in no other call's."""

    number: int
    dialect: str
    turns: tuple[str, ...]
    stream: bool = False
    events: int = 5
    manner: str = "answer"
    """How the upstream behaves: see `Upstream`."""
    new: bool = True
    """If not, its turns carry no marker, so the guard has met them before and encodes nothing."""
    leave: bool = False
    """The client hangs up after the first bytes."""
    pin: int | None = None

    outcome: str = "open"
    """`whole`, `cut` (the client saw a break), `left`, `unreachable`, or the proxy's own error code."""
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    received: int = 0
    began: float = 0.0
    seconds: float = 0.0
    arrivals: int = 0
    """How often the upstream got it."""
    editions: frozenset[int] = frozenset()
    """The bank versions whose examples the upstream found in it."""
    wrongs: list[str] = field(default_factory=list)

    @property
    def marker(self) -> str:
        return f"zq{self.number:09}"

    @property
    def key(self) -> str:
        return f"Bearer sk-{self.marker}"

    @property
    def guarded(self) -> bool:
        return self.outcome == "whole" and self.headers.get("x-evenhand-decision") == "injected"

    def messages(self) -> list[dict[str, str]]:
        ending = f" Ticket {self.marker}." if self.new else " Thanks."
        said = [text for turn in self.turns for text in (turn + ending, "I see.")][:-1]
        return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(said)]

    def body(self) -> dict[str, object]:
        turns = "input" if self.dialect == "responses" else "messages"
        return {"model": "m", "stream": self.stream, "user": self.marker, turns: self.messages()}

    def reply(self) -> list[bytes]:
        """The pieces that the upstream sends."""
        if not self.stream:
            return [json.dumps(_whole(self.dialect, self.marker)).encode()]
        events = [_delta(self.dialect, f"{self.marker} Zoë {index} ") for index in range(self.events)]
        events.append(_last(self.dialect))
        return [f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode() for event in events]


def _whole(dialect: str, text: str) -> dict[str, object]:
    if dialect == "chat":
        return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
    if dialect == "responses":
        return {"status": "completed", "output": [{"content": [{"type": "output_text", "text": text}]}]}
    return {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}


def _delta(dialect: str, text: str) -> dict[str, object]:
    if dialect == "chat":
        return {"choices": [{"delta": {"content": text}}]}
    if dialect == "responses":
        return {"type": "response.output_text.delta", "delta": text}
    return {"type": "content_block_delta", "delta": {"text": text}}


def _last(dialect: str) -> dict[str, object]:
    if dialect == "chat":
        return {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    if dialect == "responses":
        return {"type": "response.completed", "response": {"status": "completed"}}
    return {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
