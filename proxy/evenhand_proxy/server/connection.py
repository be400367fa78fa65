"""One caller's connection: what uvicorn's own protocol leaves unbounded."""

import asyncio
import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from evenhand_proxy.errors import ProxyError

MAX_HEAD = 2**17
"""The most bytes in a request's line and headers."""

_H2C_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    """Cuts off a caller that never finishes its headers, or stops reading its reply."""

    _head_size = 0
    _head_deadline: asyncio.TimerHandle | None = None
    _write_deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # /readyz reads here whether the drain has begun.
        self.app_state["server"] = self.server_state
        self._head_deadline = self._cut_off_later()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self._head_deadline)
        _cancel(self._write_deadline)
        # uvicorn leaves this timer running after a reset, and it keeps the connection in memory.
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # Whether or not the last reply has ended: a caller may have all of it a moment before that.
        between_requests = self.cycle is None or not self.cycle.more_body
        if between_requests:
            # Java's HttpClient offers HTTP/2 on plain connections, and httptools then drops the body.
            head, gap, body = data.partition(b"\r\n\r\n")
            self._head_size += len(head)
            if self._head_size > MAX_HEAD:
                self._refuse_head()
                return
            data = _H2C_OFFER.sub(b"", head + gap) + body
        super().data_received(data)
        # Bytes that begin no request have stopped uvicorn's own timer: half a head, or a refused body's rest.
        if self.cycle is None or self.cycle.response_complete:
            self._head_deadline = self._head_deadline or self._cut_off_later()

    def on_headers_complete(self) -> None:
        _cancel(self._head_deadline)
        self._head_size, self._head_deadline = 0, None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        # uvicorn leaves this set when the reply came first, and the next head would pass for more body.
        self.cycle.more_body = False

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_deadline = self._cut_off_later()

    def resume_writing(self) -> None:
        _cancel(self._write_deadline)
        super().resume_writing()

    def _cut_off_later(self) -> asyncio.TimerHandle:
        return self.loop.call_later(self.app_state["client_timeout"], self.transport.abort)

    def _refuse_head(self) -> None:
        if self.cycle and not self.cycle.response_complete:
            # A refusal would land in the middle of the reply before it.
            self.transport.abort()
            return
        message = f"The request's headers are over {MAX_HEAD // 1024} KiB. Send less in them."
        body = ProxyError(431, "headers_too_large", message).body(anthropic=False)
        head = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
        self.transport.write(b"%sconnection: close\r\ncontent-length: %d\r\n\r\n%s" % (head, len(body), body))
        self.transport.close()


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
