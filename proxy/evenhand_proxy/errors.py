"""The proxy's own errors, in the envelope that the caller's SDK expects."""

import json

from starlette.responses import Response
from starlette.types import Scope

from evenhand_guard.dialects import chat, messages
from evenhand_guard.dialects.api import error_type

# The proxy's own passing conditions. SDKs wait as long as Retry-After says, then send the request again.
_WORTH_RETRYING = ("overloaded", "bank_unavailable", "shutting_down")


def speaks_anthropic(path: str, headers: list[tuple[bytes, bytes]]) -> bool:
    return path.startswith("/v1/messages") or any(name == b"anthropic-version" for name, _ in headers)


class ProxyError(Exception):
    """An error that the proxy answers by itself. Its message is logged, so it holds no caller's text."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def fields(self, *, anthropic: bool) -> dict[str, str]:
        """Return the error's fields, without its envelope."""
        message = f"Evenhand: {self}"
        if not anthropic:
            kind = "invalid_request_error" if self.status < 500 else "api_error"
            return {"message": message, "type": kind, "code": self.code}
        kind = "timeout_error" if self.status == 504 else error_type(self.status)
        return {"type": "overloaded_error" if self.code == "overloaded" else kind, "message": message}

    def body(self, *, anthropic: bool) -> bytes:
        api = (messages if anthropic else chat).API
        return json.dumps(api.error_body(self.fields(anthropic=anthropic))).encode()

    def response(self, scope: Scope) -> Response:
        headers = {"www-authenticate": "Bearer"} if self.status == 401 else {}
        if self.code in _WORTH_RETRYING:
            headers["retry-after"] = "1"
        if self.status == 408:
            headers["connection"] = "close"
        body = self.body(anthropic=speaks_anthropic(scope["path"], scope["headers"]))
        return Response(body, self.status, headers, "application/json")
