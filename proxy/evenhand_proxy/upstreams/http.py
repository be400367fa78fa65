"""An upstream at a URL: the request goes as it is, and the reply comes back as it was sent."""

import asyncio
import errno
import io
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from evenhand_casebank.key_headers import key_headers
from evenhand_proxy.errors import ProxyError, speaks_anthropic
from evenhand_proxy.headers import KEY_HEADERS, Headers, without
from evenhand_proxy.server.access import is_loopback
from evenhand_proxy.server.capacity import overloaded
from evenhand_proxy.upstreams.key_echo import without_key
from evenhand_proxy.upstreams.upstream import UpstreamReply, UpstreamRequest

_CONNECT_TIMEOUT = 10
# Under the 5 s after which uvicorn, llama.cpp and Node close an idle connection, so we never race them.
_IDLE_TIMEOUT = 4
_LARGE_BODY = 2**20
_MAX_HEADER_SIZE = 2**16


class HttpUpstream:
    def __init__(self, base_url: str, key: str | None, timeout: float) -> None:
        """Start a client on the running event loop. `timeout` bounds a silence, never a whole call."""
        base = URL(base_url)
        self._name = base_url
        self._v1 = str(base) if base.path != "/" else f"{base.origin()}/v1"
        self._root = re.sub(r"(?<!/)(/openai)?(/v1)?$", "", self._v1)
        self._host, self._key = base.host or "", key
        self._timeout = timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_TIMEOUT),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT, sock_read=timeout),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_field_size=_MAX_HEADER_SIZE,
            proxy=_outbound_proxy(base),
        )

    @asynccontextmanager
    async def send(self, request: UpstreamRequest) -> AsyncIterator[UpstreamReply]:
        target, body = request.target, request.body
        url = self._v1 + target[3:] if target.startswith("/v1/") else self._root + target
        try:
            response = await self._session.request(
                request.method,
                URL(url, encoded=True),
                headers=[
                    (name.decode(), value.decode(errors="replace")) for name, value in self._keyed(request)
                ],
                # aiohttp writes bytes in one go, and a file in pieces that leave the loop free.
                data=io.BytesIO(body)
                if isinstance(body, bytes) and len(body) > _LARGE_BODY
                else body or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._explained(error) from None
        closed = _closing_of_unframed(response)

        async def read() -> bytes:
            try:
                chunk = await response.content.readany()
                if not chunk and closed is not None and closed.done():
                    closed.result()
            except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError) as error:
                raise self._explained(error) from None
            return chunk

        try:
            headers = [(name.lower(), value) for name, value in response.raw_headers]
            yield await without_key(UpstreamReply(response.status, headers, read), self._key)
        finally:
            # A reply that was read to its end has already given its connection back to the pool.
            response.close()

    async def close(self) -> None:
        await self._session.close()

    def _keyed(self, request: UpstreamRequest) -> Headers:
        if not self._key:
            return request.headers
        name = "x-api-key" if speaks_anthropic(request.target, request.headers) else "authorization"
        ours = key_headers(
            self._host, "api-key" if request.target.startswith("/openai/") else name, self._key
        )
        return [*without(request.headers, *KEY_HEADERS), *((a.encode(), b.encode()) for a, b in ours.items())]

    def _explained(self, error: Exception) -> ProxyError:
        # aiohttp's own messages quote the URL, whose query may hold a key.
        upstream = f"The upstream at {self._name}"
        if isinstance(error.__cause__, ProxyError):
            return error.__cause__  # The caller's upload stalled.
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            return overloaded("This worker has no file descriptor left.", "the hard limit (ulimit -Hn)")
        if isinstance(error, aiohttp.ClientSSLError):
            fix = "Check that it serves https, and point SSL_CERT_FILE at a private authority's certificate."
            return ProxyError(502, "upstream_unreachable", f"{upstream} failed the TLS handshake. {fix}")
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            fix = "Start it, or give the right URL with --upstream or in the route's settings."
            return ProxyError(502, "upstream_unreachable", f"{upstream} cannot be reached. {fix}")
        if isinstance(error, TimeoutError):
            fix = "If it needs longer, raise upstream_timeout."
            return ProxyError(
                504, "upstream_timeout", f"{upstream} was silent for {self._timeout:g} s. {fix}"
            )
        return ProxyError(502, "upstream_broke", f"{upstream} broke off or did not speak HTTP. See its log.")


def _outbound_proxy(base: URL) -> str | None:
    """Read HTTPS_PROXY and its kin once, as the providers' SDKs do. aiohttp would read them on each call."""
    host = base.host or ""
    return None if is_loopback(host) or proxy_bypass(host) else getproxies().get(base.scheme)


def _closing_of_unframed(response: aiohttp.ClientResponse) -> asyncio.Future[None] | None:
    """Watch the connection if only its end ends the body, as aiohttp takes a reset for a clean end."""
    if "content-length" in response.headers or "transfer-encoding" in response.headers:
        return None
    protocol = response.connection.protocol if response.connection else None
    closed = None if protocol is None else protocol.closed
    if closed is not None:
        closed.add_done_callback(lambda future: future.cancelled() or future.exception())
    return closed
