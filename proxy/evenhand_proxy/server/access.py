"""Who may spend the operator's upstream keys and reach /evenhand/."""

import base64
import binascii
import hmac
import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.types import Scope

from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.headers import KEY_HEADERS, Headers, value_of
from evenhand_proxy.settings import ProxySettings

_TOKEN_HEADERS = (b"x-evenhand-token", *KEY_HEADERS)
# What reverse proxies, tunnels and CDNs add. SDKs and browsers send none of these.
_FORWARDING_HEADER = re.compile(
    rb"via$|cdn-loop$|(?:.*-)?(?:forwarded|(?:real|client|connecting|remote|originating)-?(?:ip|addr))"
    rb"|x-(?:original|envoy|azure|arr|amz-cf|amzn-oidc|appengine|varnish|proxyuser|scheme|url-scheme)\b"
    rb"|(?:cf-(?:ray|visitor)|cloudfront|tailscale|ngrok-(?:trace|auth)|front-end-https)\b"
)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    def __init__(self, settings: ProxySettings) -> None:
        """Refuse settings that would let anyone on the network spend a key."""
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        self._loopback = is_loopback(settings.host)
        holds_key = settings.upstream_key or any(route.holds_key for route in settings.all_routes().values())
        if holds_key and not (self._token or self._loopback):
            raise EvenhandError(
                f"On {settings.host}, anyone who can reach the proxy could spend your upstream key. "
                "Set EVENHAND_TOKEN to a long random secret and give it to clients as their API key, "
                "or serve on 127.0.0.1."
            )

    def require(self, scope: Scope) -> None:
        """Raise unless the caller has the token or, where there is none, is a program on this machine."""
        headers = scope["headers"]
        if self._token:
            if not any(self._is_token(*header) for header in headers):
                raise ProxyError(
                    401, "invalid_token", "Send the proxy's token as the API key, or in x-evenhand-token."
                )
        elif not self._loopback:
            raise ProxyError(403, "token_needed", "Off loopback this needs a token. Set EVENHAND_TOKEN.")
        elif _is_forwarded(scope):
            raise ProxyError(
                403,
                "token_needed",
                "This request came through another proxy, so its caller may be anyone. "
                "Set EVENHAND_TOKEN and send it.",
            )
        elif not _is_from_this_site(headers):
            raise ProxyError(
                403,
                "cross_site",
                "This request names another host or comes from another site's page. "
                "Call the proxy as localhost, or set EVENHAND_TOKEN and send it.",
            )

    def require_browser(self, scope: Scope) -> None:
        """Check access to the console, where the token may also be the password of a browser's sign-in.

        A browser adds that to what any page asks of us, so another site's page is refused even with it.
        """
        headers = scope["headers"]
        if not self._token:
            self.require(scope)
        elif not _is_from_our_page(headers):
            raise ProxyError(403, "cross_site", "This request comes from another site's page.")
        elif not any(self._carries_token(*header) for header in headers):
            raise ProxyError(
                401, "invalid_token", "Sign in with any user name, and the proxy's token as the password."
            )

    def without_token(self, headers: Headers) -> Headers:
        """Remove the token from the headers, so that a client that sends it as its key does not leak it."""
        return [header for header in headers if not self._carries_token(*header)] if self._token else headers

    def _carries_token(self, name: bytes, value: bytes) -> bool:
        if self._token and name == b"authorization" and value[:6].lower() == b"basic ":
            with suppress(binascii.Error):
                return hmac.compare_digest(base64.b64decode(value[6:]).partition(b":")[2], self._token)
        return self._is_token(name, value)

    def _is_token(self, name: bytes, value: bytes) -> bool:
        if self._token is None or name not in _TOKEN_HEADERS:
            return False
        return hmac.compare_digest(
            value[7:].lstrip() if value[:7].lower() == b"bearer " else value, self._token
        )


def _is_forwarded(scope: Scope) -> bool:
    """Detect a front proxy.

    A bare `proxy_pass` in nginx adds no header, but no SDK or browser speaks as it does.

    It sends HTTP/1.0, or else begins with `Host` and `Connection: close`. If it keeps its connections, the
    only sign is in a request with a body, whose length it puts right after `Host`.
    """
    headers: Headers = scope["headers"]
    second = headers[1] if len(headers) > 2 and headers[0][0] == b"host" else (b"", b"")
    return (
        scope["http_version"] == "1.0"
        or second == (b"connection", b"close")
        # httpx, too, puts a length of 0 there.
        or (second[0] in (b"content-length", b"transfer-encoding") and second[1] != b"0")
        or any(_FORWARDING_HEADER.match(name.replace(b"_", b"-")) for name, _ in headers)
    )


def _is_from_this_site(headers: Headers) -> bool:
    """Check that no other site made the request.

    Host shows a name rebound to loopback, Origin a script or form, and Sec-Fetch-Site an image or link.
    """
    host = value_of(headers, b"host")
    try:
        name = urlsplit("//" + host.decode("latin-1")).hostname
    except ValueError:
        return False
    return (
        is_loopback(name or "")
        and value_of(headers, b"origin") in (b"", b"http://" + host)
        and value_of(headers, b"sec-fetch-site") in (b"", b"none", b"same-origin")
    )


def _is_from_our_page(headers: Headers) -> bool:
    """Check that our own page made the request.

    This holds under any name, and behind a reverse proxy that ends TLS or rewrites Host.
    """
    if site := value_of(headers, b"sec-fetch-site"):
        return site in (b"none", b"same-origin")
    # Over plain HTTP to another machine, browsers send no Sec-Fetch-Site, but a POST has its Origin.
    host = value_of(headers, b"host")
    return value_of(headers, b"origin") in (b"", b"http://" + host, b"https://" + host)
