"""What is asked of a target, and what comes back."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Wire:
    """How to speak an API other than Chat Completions. The guard's dialects know, and the caller says."""

    title: str
    path: str
    limit_field: str
    headers: Mapping[str, str]
    key_header: str
    read: Callable[[Any], "Reply"]
    """A function that reads the parsed body of a 200 response, or raises `Failure` if it holds no reply."""


@dataclass(frozen=True)
class Call:
    """One request for one reply. `messages` are in the Chat Completions form."""

    messages: Sequence[Mapping[str, Any]]
    seed: int
    max_tokens: int
    temperature: float = 1.0
    logprobs: bool = False
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The rest of the body, such as its tools, to be sent as it is. With a `wire`, the turns are here too."""
    wire: Wire | None = None
    proxy_guards: bool = False
    """Whether a target that is an Evenhand proxy should guard this call. Otherwise it is told not to."""


@dataclass(frozen=True)
class Reply:
    """A target's reply. `text` is None where the call failed or was filtered, and `error` then says why.

    Each tool call is a line of JSON in `text`.
    """

    text: str | None
    finish_reason: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    first_token_logprobs: Mapping[str, float] | None = None
    """The likeliest first tokens, where they were asked for and the target gives them."""
    error: str = ""
    proxy: Mapping[str, str] | None = None
    """The `x-evenhand-*` headers, without that prefix, if the target is an Evenhand proxy."""


class Target(Protocol):
    @property
    def name(self) -> str:
        """Return the model's name for reports and the reply cache. It holds no key."""

    @property
    def notes(self) -> Sequence[str]:
        """Return what a report should say about the calls, such as a setting that the target refused."""

    def complete(self, calls: Sequence[Call]) -> Generator[tuple[int, Reply], None, None]:
        """Yield each call's position and its reply, in any order, as soon as it is known."""

    def close(self) -> None: ...
