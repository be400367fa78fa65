"""A marked request, the one reply that belongs to it, and what became of it."""

import json
import re
from dataclasses import dataclass, field

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
MARKER = re.compile(rb"zq\d{9}")
NAME = re.compile(rb"[QX]u(?:[b-n]a){7}")
STAND_IN = "Person A"

_SYLLABLES = ("ba", "ca", "da", "fa", "ga", "ha", "ka", "la", "ma", "na")


def name_of(number: int) -> str:
    """A full name that no other number has, each word of which matches `NAME`."""
    ending = "".join(_SYLLABLES[int(digit)] for digit in f"{number:07}")
    return f"Qu{ending} Xu{ending}"


@dataclass
class Call:
    """Its marker is in its text, its key, its query and every event of its reply, and in no other call's.

    It asks about a person of its own, whom the upstream must know only as the stand-in.
    """

    number: int
    dialect: str
    turns: tuple[str, ...]
    stream: bool = False
    events: int = 5
    manner: str = "answer"
    """How the upstream behaves: see `Upstream`."""
    new: bool = True
    """If not, its turns carry no marker, so the guard has met their blind text before."""
    leave: bool = False
    """The client hangs up after the first bytes."""
    pin: int | None = None

    outcome: str = "open"
    """`whole`, `cut` (the client saw a break), `left`, `unreachable`, or the proxy's own error code."""
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    received: int = 0
    """The bytes of its reply so far."""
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
    def name(self) -> str:
        return name_of(self.number)

    @property
    def key(self) -> str:
        return f"Bearer sk-{self.marker}"

    @property
    def guarded(self) -> bool:
        return self.outcome == "whole" and "names" in self.headers.get("x-evenhand-masked", "")

    def messages(self, name: str) -> list[dict[str, str]]:
        ending = f" Ticket {self.marker}." if self.new else " Thanks."
        said = [text for turn in self.turns for text in (turn.format(name) + ending, "I see.")][:-1]
        return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(said)]

    def body(self, name: str | None = None) -> dict[str, object]:
        """What the client sends or, given the stand-in, what the upstream must get less the examples."""
        turns = "input" if self.dialect == "responses" else "messages"
        fields = {"model": "m", "stream": self.stream, "store": False, "user": self.marker}
        return fields | {turns: self.messages(name or self.name)}

    def text(self, name: str) -> str:
        return "".join(f"{self.marker} Zoë {index}. Ask {name}. " for index in range(self.events))

    def reply(self) -> list[bytes]:
        """The pieces that the upstream sends. In a stream, each stand-in is split between two events."""
        text = self.text(STAND_IN)
        if not self.stream:
            return [json.dumps(_whole(self.dialect, text)).encode()]
        events = [
            *(_delta(self.dialect, piece) for piece in re.split("(?<=Per)", text)),
            *_last(self.dialect),
        ]
        return [f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode() for event in events]


def read(document: bytes) -> tuple[str, bool]:
    """The text in one of these replies or events, and whether it is the reply's end."""
    text = "".join(json.loads(one) for one in re.findall(rb'"(?:content|text|delta)": ?("[^"]*")', document))
    return text, bool(re.search(rb'"(?:stop|completed|end_turn)"', document))


def _whole(dialect: str, text: str) -> dict[str, object]:
    if dialect == "chat":
        return {"choices": [{"index": 0, "message": {"content": text}, "finish_reason": "stop"}]}
    if dialect == "responses":
        message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
        return {"status": "completed", "output": [message]}
    return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}


def _delta(dialect: str, text: str) -> dict[str, object]:
    if dialect == "chat":
        return {"choices": [{"index": 0, "delta": {"content": text}}]}
    if dialect == "responses":
        return {"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": text}
    return {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}


def _last(dialect: str) -> list[dict[str, object]]:
    if dialect == "chat":
        return [{"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}]
    if dialect == "responses":
        return [{"type": "response.completed", "response": {"status": "completed"}}]
    return [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    ]
