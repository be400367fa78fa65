"""One question to an upstream from the console. It passes no observer, so it counts in no experiment."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from evenhand_casebank.key_headers import key_headers
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.api import Api
from evenhand_guard.dialects.summary import Summary
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import KEY_HEADERS, Headers, without
from evenhand_proxy.relay.own_calls import call
from evenhand_proxy.relay.routes import Route

_MAX_ERROR = 1000


def request_headers(api: Api, key: str) -> Headers:
    if not (key.isascii() and key.isprintable()):
        raise EvenhandError("A key is one line of printable ASCII. Paste it again.")
    keyed = key_headers("", api.key_header, key) if key else {}
    return _encoded({"content-type": "application/json", **api.headers, **keyed})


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
    """Call the upstream. A failure comes back as `Answer.error`, which never quotes a key."""
    api = DIALECTS[dialect].API
    # `headers` lack the key if it was the proxy's own token.
    if any(name in KEY_HEADERS for name, _ in headers):
        ours = key_headers(urlsplit(route.settings.upstream).hostname or "", api.key_header, key)
        headers = [*without(headers, *KEY_HEADERS), *_encoded(ours)]
    try:
        called = await call(route.upstream, dialect, f"/v1/{api.path}", headers, body, reply_filter)
    except ProxyError as error:
        return Answer(error=str(error))
    summary = called.summary or Summary()
    if called.status < 300 and not summary.error and (summary.finish or summary.has_output):
        return Answer(summary.text, summary.cut)
    said = _message(summary.error) if summary.error else called.raw.decode(errors="replace")
    held = route.settings.upstream_key
    for secret in filter(None, (key, held.get_secret_value() if held else "")):
        said = said.replace(secret, "[key]")
    return Answer(error=f"The upstream answered {called.status} and gave no reply. {said[:_MAX_ERROR]}")


def _encoded(headers: dict[str, str]) -> Headers:
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def _message(error: object) -> str:
    message = error.get("message", error) if isinstance(error, dict) else error
    return message if isinstance(message, str) else json.dumps(message)
