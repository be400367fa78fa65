"""What a reply said, gathered from its body or its events. Each dialect's `summarise` fills it in.

Upstreams are loosely compatible, so a field of an unexpected type is passed over and nothing here raises.
"""

from dataclasses import dataclass, field

from evenhand_fairness.scoring.structure import tool_call


@dataclass(slots=True)
class Summary:
    error: object = None
    """The upstream's error object. It may quote the prompt: never log or store it."""
    finish: str | None = None
    """Why the reply ended, in the dialect's own word."""
    has_output: bool = False
    """Whether the reply has any text, reasoning or tool call."""
    refused: bool = False
    """Whether the reply has the dialect's own field for a refusal."""
    has_token: bool = False
    """Whether the reply gives the client a token that is good only with the same request."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    pieces: list[str] = field(default_factory=list, repr=False)
    calls: list[tuple[object, object]] = field(default_factory=list, repr=False)
    """The name and the arguments of each tool call of a whole reply. Those of a stream are not gathered."""

    @property
    def text(self) -> str:
        """Return the first choice's text, without reasoning or tool calls."""
        return "".join(self.pieces)

    @property
    def answer(self) -> str:
        """Return the text and then each tool call, as the scorers read a reply."""
        return "\n".join(filter(None, [self.text, *(tool_call(*call) for call in self.calls)]))

    @property
    def cut(self) -> bool:
        """Return whether the reply ran into its token limit."""
        return self.finish in ("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")

    @property
    def filtered(self) -> bool:
        """Return whether the provider's filter ended the reply. Gemini adds its reason after a colon."""
        return (self.finish or "").partition(":")[0] in ("content_filter", "refusal")

    def add_error(self, event: dict[str, object]) -> None:
        if is_error(event):
            self.error = event.get("error") or event

    def add_text(self, text: object) -> None:
        if isinstance(text, str) and text:
            self.pieces.append(text)
            self.has_output = True

    def add_finish(self, finish: object) -> None:
        if isinstance(finish, str) and finish:
            self.finish = finish

    def add_usage(self, usage: object, inputs: tuple[str, ...], output: str) -> None:
        if not isinstance(usage, dict):
            return
        if counts := [count for name in inputs if isinstance(count := usage.get(name), int)]:
            self.input_tokens = max(sum(counts), self.input_tokens or 0)
        if isinstance(count := usage.get(output), int):
            self.output_tokens = count
        # Gemini bills for thinking, and counts it only in the total.
        if counts and isinstance(total := usage.get("total_tokens"), int):
            self.output_tokens = max(self.output_tokens or 0, total - sum(counts))


def is_error(event: dict[str, object]) -> bool:
    return bool(event.get("error")) or "error" in (event.get("type"), event.get("object"))


def fields_of(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[dict[str, object]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
