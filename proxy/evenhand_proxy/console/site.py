"""Checks access, reads the form, and hands the visit to its page."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.console import cases, editing, experiments, overview, trial, versions
from evenhand_proxy.console.held_pages import HeldPages
from evenhand_proxy.console.rendering import ROOT, page, redirect, status_of
from evenhand_proxy.console.visit import Visit
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.relay.client import Client
from evenhand_proxy.relay.relay import Relay
from evenhand_proxy.server.logs import log

_MAX_FORM_BYTES = 4 * 2**20
_MAX_FIELDS = 200

Handler = Callable[[Visit], Awaitable[Response]]


def _in_thread(handler: Callable[[Visit], Response]) -> Handler:
    # Not asyncio's pool, where the guard runs: a page that waits for a lock must not hold up requests.
    return lambda visit: run_in_threadpool(handler, visit)


_PAGES: dict[str, dict[str, Handler]] = {
    "": {"GET": _in_thread(overview.show)},
    "try": {"GET": _in_thread(trial.form), "POST": trial.run},
    "try/(?P<name>[^/]+)": {"GET": trial.result},
    "bank/mend": {"POST": _in_thread(trial.stage)},
    "bank": {"GET": _in_thread(cases.search)},
    "bank/cases/(?P<id>[^/]+)": {"GET": _in_thread(cases.show)},
    "bank/cases/(?P<id>[^/]+)/edit": {"GET": _in_thread(editing.form), "POST": _in_thread(editing.save)},
    "bank/cases/(?P<id>[^/]+)/retire": {"POST": _in_thread(editing.retire)},
    "bank/versions": {"GET": _in_thread(versions.index)},
    "bank/versions/(?P<version>[^/]+)": {
        "GET": _in_thread(versions.show),
        "POST": _in_thread(versions.submit),
    },
    "experiments": {"GET": _in_thread(experiments.index)},
    "experiments/(?P<name>[^/]+)": {"GET": _in_thread(experiments.show)},
    "experiments/(?P<name>[^/]+)/stop": {"POST": _in_thread(experiments.stop)},
}


class Console:
    """The ASGI app behind /evenhand/. It checks access itself, and only a POST changes or spends anything."""

    def __init__(self, relay: Relay) -> None:
        self._visit = partial(Visit, relay, HeldPages())
        self._access = relay.access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(scope, Client(scope["headers"], receive))
        except ClientDisconnect:
            return
        except ProxyError as error:
            response = await _problem(error.status, str(error))
        except EvenhandError as error:
            response = await _problem(status_of(error), str(error))
        except Exception:  # noqa: BLE001 - even a bug is answered with the headers that protect a page
            log.exception("console failed")
            response = await _problem(500, "The console failed. The proxy's log says where.")
        await response(scope, receive, send)

    async def _answer(self, scope: Scope, client: Client) -> Response:
        # A browser repeats a sign-in for the whole folder that asked for it, so only ours may ask.
        if not scope["path"].startswith(ROOT):
            return redirect("")
        self._access.require_browser(scope)
        handler, from_path = _find(scope["method"], scope["path"].removeprefix(ROOT))
        async with client.while_connected():
            body = await client.body(_MAX_FORM_BYTES)
            fields = _fields(body if scope["method"] == "POST" else scope["query_string"])
            return await handler(self._visit(fields | from_path))


def _find(method: str, path: str) -> tuple[Handler, dict[str, str]]:
    for pattern, handlers in _PAGES.items():
        if match := re.fullmatch(pattern, path.removesuffix("/")):
            if handler := handlers.get("GET" if method == "HEAD" else method):
                return handler, match.groupdict()
            raise ProxyError(405, "wrong_method", f"This address takes {' or '.join(handlers)} only.")
    raise ProxyError(404, "unknown_page", "The console has no such page.")


def _fields(form: bytes) -> dict[str, str]:
    try:
        return dict(parse_qsl(form.decode(errors="replace"), max_num_fields=_MAX_FIELDS))
    except ValueError:
        raise EvenhandError(f"A form has at most {_MAX_FIELDS} fields. Use the console's own.") from None


async def _problem(status: int, message: str) -> Response:
    response = await run_in_threadpool(page, "problem.html", status, message=message)
    if status == 401:
        # Not a cookie, which browsers would also hand to every other port of this host.
        response.headers["www-authenticate"] = 'Basic realm="Evenhand: the password is the token"'
    return response
