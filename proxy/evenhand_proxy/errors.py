"""The proxy's own errors, in the envelope that the caller's SDK expects."""

import json

from starlette.responses import Response
from starlette.types import Scope

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    504: "timeout_error",
}
# The proxy's own passing conditions. SDKs wait as long as Retry-After says, then send the request again.
_WORTH_RETRYING = ("overloaded", "bank_unavailable", "shutting_down")


def speaks_anthropic(path: str, headers: list[tuple[bytes, bytes]]) -> bool:
    return path.startswith("/v1/messages") or any(name == b"anthropic-version" for name, _ in headers)


class ProxyError(Exception):
    """The proxy answers by itself. The message goes to the caller and the log: it holds no text of theirs."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def body(self, *, anthropic: bool) -> bytes:
        message = f"Evenhand: {self}"
        kind = "invalid_request_error" if self.status < 500 else "api_error"
        body: dict[str, object]
        if anthropic:
            kind = (
                "overloaded_error" if self.code == "overloaded" else _ANTHROPIC_TYPES.get(self.status, kind)
            )
            body = {"type": "error", "error": {"type": kind, "message": message}}
        else:
            body = {"error": {"message": message, "type": kind, "param": None, "code": self.code}}
        return json.dumps(body).encode()

    def response(self, scope: Scope) -> Response:
        headers = {"www-authenticate": "Bearer"} if self.status == 401 else {}
        if self.code in _WORTH_RETRYING:
            headers["retry-after"] = "1"
        if self.status == 408:
            headers["connection"] = "close"
        body = self.body(anthropic=speaks_anthropic(scope["path"], scope["headers"]))
        return Response(body, self.status, headers, "application/json")
