"""Every response of the console, with the headers that keep it from other sites."""

import base64
import hashlib
from functools import cache, partial
from urllib.parse import quote, urlencode

from starlette.responses import HTMLResponse, RedirectResponse, Response

from evenhand_casebank.bank import BankChanged
from evenhand_casebank.db.engine import Unavailable
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.invisible import spell_out
from evenhand_fairness.pages import templates
from evenhand_fairness.twins import blind
from evenhand_guard.reasons import explain
from evenhand_proxy.console.visit import MAX_NAME

ROOT = "/evenhand/"


def url(path: str, **query: object) -> str:
    """Return the address of a page. Values that are None or empty are left out."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return ROOT + quote(path) + (f"?{given}" if given else "")


_TEMPLATES = templates("evenhand_proxy.console", "templates")
_TEMPLATES.globals |= {"url": url, "zip": zip, "explain": explain, "max_name": MAX_NAME}
_TEMPLATES.filters["blind"] = blind
_TEMPLATES.filters["spell_out"] = partial(spell_out, keep="\n\t")


def page(template: str, status: int = 200, /, **values: object) -> Response:
    html = _TEMPLATES.get_template(template).render(values, status=status, style=_style())
    return HTMLResponse(html.encode(errors="backslashreplace"), status, _headers())


def status_of(error: EvenhandError | None) -> int:
    """Return the status of a page that reports `error`. A page that was out of date gets 409."""
    if error is None:
        return 200
    return 503 if isinstance(error, Unavailable) else 409 if isinstance(error, BankChanged) else 400


def redirect(path: str, **query: object) -> Response:
    """Answer a change with a redirect, so that reloading the page does not repeat it."""
    return RedirectResponse(url(path, **query), 303, _headers())


@cache
def _style() -> str:
    return "\n".join(_TEMPLATES.get_template(name).render() for name in ("page.css", "console.css"))


@cache
def _headers() -> dict[str, str]:
    digest = base64.b64encode(hashlib.sha256(_style().encode()).digest()).decode()
    return {
        "content-security-policy": f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
        "cache-control": "no-store",
        "cross-origin-opener-policy": "same-origin",
        "cross-origin-resource-policy": "same-origin",
        # With no-referrer, browsers would send our own forms with `Origin: null`.
        "referrer-policy": "same-origin",
        "x-content-type-options": "nosniff",
        "x-frame-options": "DENY",
    }
