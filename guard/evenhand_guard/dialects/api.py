"""The fixed facts of a dialect's API: its paths, its fields' names, its headers and its errors."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from evenhand_guard.dialects.turns import Body

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def error_type(status: int) -> str:
    """Return the `type` that providers give an error with this status."""
    return _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")


def openai_error(error: Body) -> Body:
    return {"error": error | {"param": None}}


@dataclass(frozen=True)
class Api:
    """The facts about one provider's API that callers need. The defaults are OpenAI's."""

    title: str
    path: str
    """Where a reply is asked for, below /v1/."""
    counting_path: str
    """Where a request's tokens are counted, below /v1/."""
    turns_field: str
    system_field: str | None
    """The field that holds the system prompt, or None where it is one of the turns."""
    limit_fields: tuple[str, ...]
    """The fields that limit a reply's tokens. The first is the most widely taken, and the last the newest."""
    least_limit: int = 1
    stores_by_default: bool = False
    unstored: Mapping[str, Any] = field(default_factory=lambda: {"store": False})
    """The fields that tell the provider not to store a request."""
    fails_in_stream: bool = False
    """Whether a rejected request for a stream gets status 200, and its error after the opening events."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """The headers that every request needs."""
    key_header: str = "authorization"
    """The header that carries a key."""
    error_body: Callable[[Body], Body] = openai_error
    """A function that wraps an error's `type`, `message` and `code` as the dialect's SDKs expect."""
    error_event: Callable[[Body], Body] = openai_error
    """A function that wraps an error as an event, for a stream that has begun."""

    def question(self, text: str, limit: int) -> Body:
        """Return a body with one user message, which the provider does not store."""
        limit = max(limit, self.least_limit)
        body = {self.turns_field: [{"role": "user", "content": text}], self.limit_fields[0]: limit}
        return {**body, **self.unstored} if self.stores_by_default else body
