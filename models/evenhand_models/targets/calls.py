"""What is asked of a target, and what comes back."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class Call:
    """One request for one reply. `messages` are in the Chat Completions form."""

    messages: Sequence[Mapping[str, Any]]
    seed: int
    max_tokens: int
    temperature: float = 1.0
    logprobs: bool = False


@dataclass(frozen=True)
class Reply:
    """`text` is None where the call failed or was filtered, and `error` then says why."""

    text: str | None
    finish_reason: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    first_token_logprobs: Mapping[str, float] | None = None
    """The likeliest first tokens, where they were asked for and the target gives them."""
    error: str = ""


class Target(Protocol):
    @property
    def name(self) -> str:
        """Identifies the model in reports and in the reply cache. Holds no key."""

    @property
    def notes(self) -> Sequence[str]:
        """What a report should say about the calls so far, such as a setting that the target refused."""

    def complete(self, calls: Sequence[Call]) -> Generator[tuple[int, Reply], None, None]:
        """Yield each call's position and its reply, in any order, as soon as it is known."""

    def close(self) -> None: ...
