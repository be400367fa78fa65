"""One question to an upstream from the console. It passes no observer, so it counts in no experiment."""

import json
from dataclasses import dataclass
from typing import Any

from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects import DIALECTS, exact_json
from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.summary import Summary
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import Headers
from evenhand_proxy.relay.reader import MAX_READ, ReplyReader
from evenhand_proxy.relay.restoring import restored
from evenhand_proxy.relay.routes import Route
from evenhand_proxy.upstreams.upstream import Request

_MAX_ERROR = 1000


def request_headers(api: Api, key: str) -> Headers:
    if not (key.isascii() and key.isprintable()):
        raise EvenhandError("A key is one line of printable ASCII. Paste it again.")
    name, prefix = api.key_header
    headers = {"content-type": "application/json", **api.headers} | ({name: prefix + key} if key else {})
    return [(name.encode(), value.encode()) for name, value in headers.items()]


@dataclass(frozen=True)
class Answer:
    text: str = ""
    cut: bool = False
    """Whether the reply ran into its token limit."""
    error: str = ""


async def ask(
    route: Route,
    dialect: str,
    headers: Headers,
    body: dict[str, Any],
    key: str,
    reply_filter: ReplyFilter | None,
) -> Answer:
    """A failure comes back as `Answer.error`, which quotes neither `key` nor the route's own."""
    raw = bytearray()
    request = Request("POST", f"/v1/{DIALECTS[dialect].API.path}", headers, exact_json.dumps(body))
    try:
        async with route.upstream.send(request) as answered:
            reply = await restored(answered, reply_filter, dialect)
            reader = ReplyReader(dialect, reply)
            while len(raw) <= MAX_READ and (chunk := await reply.read()):
                raw += chunk
                reader.feed(chunk)
            reader.feed(b"")
    except ProxyError as error:
        return Answer(error=str(error))
    summary = reader.summary or Summary()
    if reply.status < 300 and not summary.error and (summary.finish or summary.has_output):
        return Answer(summary.text, summary.cut)
    said = _message(summary.error) if summary.error else raw.decode(errors="replace")
    held = route.settings.upstream_key
    for secret in filter(None, (key, held.get_secret_value() if held else "")):
        said = said.replace(secret, "[key]")
    return Answer(error=f"The upstream answered {reply.status} and gave no reply. {said[:_MAX_ERROR]}")


def _message(error: object) -> str:
    message = error.get("message", error) if isinstance(error, dict) else error
    return message if isinstance(message, str) else json.dumps(message)
