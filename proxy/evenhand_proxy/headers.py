"""Which headers cross the proxy, and what ours mean."""

import re
import zlib
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from urllib.parse import unquote

from evenhand_proxy.errors import ProxyError

Headers = list[tuple[bytes, bytes]]
"""A list of headers, with names in lower case. Order and repeats are kept."""

KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")

GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
"""The setting with which zlib reads a content-encoding of gzip or of deflate."""
ABOUT_THE_BYTES = (b"content-length", b"content-encoding", b"content-md5", b"content-digest", b"digest")

_OURS = b"x-evenhand-"
# A token or a query under a misspelt name is no more meant for the upstream than under the right one.
_MEANT_FOR_US = re.compile(rb"(?:x[-_]?)?even[-_]?hand")
_KNOWN = ("guard", "policy", "query", "bank", "unit", "route", "token")
_HOP_BY_HOP = frozenset(
    [
        b"connection",
        b"keep-alive",
        b"proxy-authenticate",
        b"proxy-authorization",
        b"proxy-connection",
        b"te",
        b"trailer",
        b"transfer-encoding",
        b"upgrade",
        # Not hop-by-hop in the standard, but each is about one server, and the proxy is another.
        b"alt-svc",
        b"expect",
        b"host",
    ]
)


def end_to_end(headers: Headers) -> Headers:
    """Return the headers that are meant for the far side: none about this connection, and none of ours."""
    dropped = _HOP_BY_HOP.union(
        token.strip().lower()
        for name, value in headers
        if name == b"connection"
        for token in value.split(b",")
    )
    return [header for header in headers if header[0] not in dropped and not _MEANT_FOR_US.match(header[0])]


def without(headers: Headers, *names: bytes) -> Headers:
    return [header for header in headers if header[0] not in names]


def value_of(headers: Headers, name: bytes) -> bytes:
    """Return the first such header's value in lower case, or an empty one."""
    for key, value in headers:
        if key == name:
            return value.lower()
    return b""


def misspelling(headers: Headers) -> str | None:
    """Return what to tell a caller whose header looks like one of ours and is not."""
    for name, _ in headers:
        if prefix := _MEANT_FOR_US.match(name):
            spelt = name[:64].decode(errors="replace")
            if not (name.startswith(_OURS) and spelt[len(_OURS) :] in _KNOWN):
                nearest = get_close_matches(spelt[prefix.end() :], _KNOWN, n=1, cutoff=0)[0]
                return f"{spelt} is unknown and was ignored. Did you mean x-evenhand-{nearest}?"
    return None


@dataclass(frozen=True, slots=True)
class Options:
    """What the caller asked of the guard."""

    off: bool = False
    query: str | None = None
    bank_version: int | None = None
    unit: str | None = None
    policy: str | None = None
    """The name of one of the settings' `arms`."""


def read_options(headers: Headers, policies: Collection[str] = ()) -> Options:
    """Read the caller's `x-evenhand-*` headers.

    `policies` are the names that `x-evenhand-policy` may give.
    """
    ours = {
        name[len(_OURS) :]: value.decode(errors="replace")
        for name, value in headers
        if name.startswith(_OURS)
    }
    guard = ours.get(b"guard", "").lower()
    if guard not in ("", "on", "off"):
        raise ProxyError(400, "invalid_header", "x-evenhand-guard must be 'on' or 'off'.")
    version = ours.get(b"bank", "")
    if version and not (version.isascii() and version.isdigit() and len(version) < 10):
        raise ProxyError(400, "invalid_header", "x-evenhand-bank must be a version number, such as 3.")
    policy = ours.get(b"policy") or None
    if policy and policy not in policies:
        known = f"Give one of: {', '.join(policies)}, or add" if policies else "Add"
        message = f"x-evenhand-policy names no policy. {known} an [arms.NAME] table to the settings."
        raise ProxyError(400, "unknown_policy", message)
    return Options(
        off=guard == "off",
        # Most clients refuse to send a header that is not ASCII.
        query=unquote(ours.get(b"query", "")) or None,
        bank_version=int(version) if version else None,
        unit=ours.get(b"unit") or None,
        policy=policy,
    )
