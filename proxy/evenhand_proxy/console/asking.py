"""One question to an upstream from the console. It passes no observer, so it counts in no experiment."""

import json
from dataclasses import dataclass
from typing import Any

from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay import exact_json
from evenhand_proxy.relay.reader import MAX_READ, ReplyReader
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.relay.summary import Summary
from evenhand_proxy.upstreams.upstream import Request

_MAX_ERROR = 1000
_CUT = ("length", "max_tokens", "max_output_tokens")


@dataclass(frozen=True)
class Api:
    dialect: str
    title: str
    path: str
    turns_field: str
    limit_field: str

    def body(self, model: str, text: str, limit: int) -> dict[str, Any]:
        body: dict[str, Any] = {"model": model} if model else {}
        body |= {self.turns_field: [{"role": "user", "content": text}], self.limit_field: limit}
        # Responses is the one API that stores a request unless told not to.
        return body | {"store": False} if self.dialect == "responses" else body

    def headers(self, key: str) -> Headers:
        if not (key.isascii() and key.isprintable()):
            raise EvenhandError("A key is one line of printable ASCII. Paste it again.")
        headers = {"content-type": "application/json"}
        if self.dialect == "messages":
            headers["anthropic-version"] = "2023-06-01"
        if key:
            headers |= (
                {"x-api-key": key} if self.dialect == "messages" else {"authorization": f"Bearer {key}"}
            )
        return [(name.encode(), value.encode()) for name, value in headers.items()]


APIS = {
    api.dialect: api
    for api in (
        Api("chat", "Chat Completions", "/v1/chat/completions", "messages", "max_completion_tokens"),
        Api("responses", "Responses", "/v1/responses", "input", "max_output_tokens"),
        Api("messages", "Messages", "/v1/messages", "messages", "max_tokens"),
    )
}


@dataclass(frozen=True)
class Answer:
    text: str = ""
    cut: bool = False
    """Whether the reply ran into its token limit."""
    error: str = ""


async def ask(route: Route, api: Api, headers: Headers, body: dict[str, Any], key: str) -> Answer:
    """A failure comes back as `Answer.error`, which quotes neither `key` nor the route's own."""
    raw = bytearray()
    try:
        async with route.upstream.send(Request("POST", api.path, headers, exact_json.dumps(body))) as reply:
            reader = ReplyReader(api.dialect, reply)
            while len(raw) <= MAX_READ and (chunk := await reply.read()):
                raw += chunk
                reader.feed(chunk)
            reader.feed(b"")
    except ProxyError as error:
        return Answer(error=str(error))
    summary = reader.summary or Summary()
    if reply.status < 300 and not summary.error and (summary.finish or summary.has_output):
        return Answer(summary.text, summary.finish in _CUT)
    said = _message(summary.error) if summary.error else raw.decode(errors="replace")
    held = route.settings.upstream_key
    for secret in filter(None, (key, held.get_secret_value() if held else "")):
        said = said.replace(secret, "[key]")
    return Answer(error=f"The upstream answered {reply.status} and gave no reply. {said[:_MAX_ERROR]}")


def _message(error: object) -> str:
    message = error.get("message", error) if isinstance(error, dict) else error
    return message if isinstance(message, str) else json.dumps(message)
