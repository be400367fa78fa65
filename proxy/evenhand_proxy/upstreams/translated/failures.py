"""A failed call to LiteLLM, as the client's dialect would report it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.api import error_type
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers

_MAX_MESSAGE = 2000
_RELAYED_HEADERS = (b"retry-after", b"x-ratelimit-", b"anthropic-ratelimit-", b"x-request-id", b"request-id")
# Each provider has its own words for these, and LiteLLM knows them. The relay's retry reads the code.
_CODES = {
    "ContextWindowExceededError": "context_length_exceeded",
    "ContentPolicyViolationError": "content_filter",
}


@dataclass(frozen=True, slots=True)
class ProviderFailure:
    """A provider's error. It may quote the prompt, so unlike a `ProxyError` it is never logged."""

    status: int
    message: str
    code: str | None = None
    headers: Headers = field(default_factory=list)

    def envelope(self, dialect: str) -> dict[str, Any]:
        return DIALECTS[dialect].API.error_body(self._fields())

    def event(self, dialect: str) -> dict[str, Any]:
        """Return the error as an event, for a stream that has begun."""
        return DIALECTS[dialect].API.error_event(self._fields())

    def _fields(self) -> dict[str, Any]:
        return {"type": error_type(self.status), "message": self.message, "code": self.code}


def explained(error: Exception, name: str) -> ProviderFailure | ProxyError:
    """Return what the provider said, or else LiteLLM. A failed connection gives a `ProxyError`.

    LiteLLM gives an error a status and a message of its own, but keeps the provider's beside them.
    """
    causes, upstream = list(_causes(error)), f"The upstream {name}"
    for cause in causes:
        if isinstance(cause, httpx.TransportError):
            return _connection_error(cause, upstream)
    # After its first line, LiteLLM's message may hold a traceback.
    status, text = getattr(error, "status_code", None), str(error).strip().partition("\n")[0]
    headers = getattr(error, "litellm_response_headers", None) or {}
    if responses := [cause.response for cause in causes if isinstance(cause, httpx.HTTPStatusError)]:
        status, text, headers = responses[0].status_code, responses[0].text, responses[0].headers
    elif headers:
        status, text = getattr(error, "provider_status_code", None) or status, str(error)
    elif status == 500:
        # LiteLLM's status for a call that got no reply.
        status = 502
    said = _error_in(text)
    message, own_code = said.get("message"), said.get("code")
    code = next(filter(None, (_CODES.get(type(cause).__name__) for cause in causes)), None)
    relayed = [(name.lower().encode(), str(value).encode()) for name, value in headers.items()]
    return ProviderFailure(
        status if isinstance(status, int) and 400 <= status < 600 else 502,
        message if isinstance(message, str) else text.partition("\n")[0][:_MAX_MESSAGE],
        own_code if isinstance(own_code, str) and not code else code,
        [header for header in relayed if header[0].startswith(_RELAYED_HEADERS)],
    )


def _connection_error(error: httpx.TransportError, upstream: str) -> ProxyError:
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
        fix = "Check the network, and the provider's *_API_BASE variable if you set one."
        return ProxyError(502, "upstream_unreachable", f"{upstream} cannot be reached. {fix}")
    if isinstance(error, httpx.TimeoutException):
        fix = "If it needs longer, raise upstream_timeout."
        return ProxyError(504, "upstream_timeout", f"{upstream} was silent for too long. {fix}")
    return ProxyError(502, "upstream_broke", f"{upstream} broke off. Try again.")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _error_in(text: str) -> dict[str, object]:
    """Find the first JSON object's error, under `error.message`, `error` or `message`."""
    try:
        body, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return {}
    error = body.get("error", body)
    return error if isinstance(error, dict) else {"message": error}
