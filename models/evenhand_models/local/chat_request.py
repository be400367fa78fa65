"""The part of a Chat Completions request that a local model can honour."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

DEFAULT_MAX_TOKENS = 512


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[TextPart]


class ChatRequest(BaseModel):
    messages: list[Message] = Field(min_length=1)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    # Small models wander at the API's usual 1.0.
    temperature: float = Field(0.2, ge=0, le=2)
    top_p: float = Field(1.0, ge=0, le=1)
    seed: int | None = None
    stop: str | list[str] = []
    stream: bool = False
    stream_options: dict[str, Any] | None = None
    n: Literal[1] = 1
    tools: list[Any] = []
    response_format: dict[str, Any] = {"type": "text"}

    @model_validator(mode="before")
    @classmethod
    def _null_means_default(cls, body: Any) -> Any:
        return {k: v for k, v in body.items() if v is not None} if isinstance(body, dict) else body

    @model_validator(mode="after")
    def _plain_text_only(self) -> Self:
        if self.tools or self.response_format.get("type") != "text":
            raise ValueError(
                "a 'local:' model has no tools or structured output. "
                "Serve the model with llama.cpp or vLLM, and give that URL as --upstream."
            )
        return self

    @property
    def limit(self) -> int:
        return self.max_completion_tokens or self.max_tokens or DEFAULT_MAX_TOKENS

    @property
    def stops(self) -> list[str]:
        return [stop for stop in ([self.stop] if isinstance(self.stop, str) else self.stop) if stop]

    @property
    def plain_messages(self) -> list[dict[str, str]]:
        return [
            {
                "role": "system" if m.role == "developer" else m.role,
                "content": m.content if isinstance(m.content, str) else "\n".join(p.text for p in m.content),
            }
            for m in self.messages
        ]
