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


def speaks_anthropic(path: str, headers: list[tuple[bytes, bytes]]) -> bool:
    return path.startswith("/v1/messages") or any(name == b"anthropic-version" for name, _ in headers)


class ProxyError(Exception):
    """The proxy answers by itself. The message goes to the caller and the log: it holds no text of theirs."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def response(self, scope: Scope) -> Response:
        message = f"Evenhand: {self}"
        kind = "invalid_request_error" if self.status < 500 else "api_error"
        body: dict[str, object]
        if speaks_anthropic(scope["path"], scope["headers"]):
            body = {
                "type": "error",
                "error": {"type": _ANTHROPIC_TYPES.get(self.status, kind), "message": message},
            }
        else:
            body = {"error": {"message": message, "type": kind, "param": None, "code": self.code}}
        headers = {"www-authenticate": "Bearer"} if self.status == 401 else None
        return Response(json.dumps(body), self.status, headers, "application/json")
