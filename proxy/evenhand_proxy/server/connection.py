"""One caller's connection: what uvicorn's own protocol leaves unbounded.

This overrides only the callbacks of `asyncio.Protocol` and of httptools' parser, and reads none of uvicorn's
attributes, so it keeps its own account of where a request stands.
"""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from evenhand_proxy.errors import ProxyError

MAX_HEAD = 2**17
"""The most bytes in a request's line and headers."""

_H2C_OFFER = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.IGNORECASE)


class HttpConnection(HttpToolsProtocol):
    """An HTTP connection that cuts off a caller who never finishes the headers, or stops reading.

    The app finds it in the ASGI state as `connection`, and calls `request_ended` after each request.
    """

    def __init__(self, *, app_state: dict[str, Any], **options: Any) -> None:
        self.__state: dict[str, Any] = app_state | {"connection": self}
        super().__init__(app_state=self.__state, **options)
        self.__head_size = self.__open_requests = 0
        self.__in_body = self.__has_stray_bytes = False
        self.__head_deadline: asyncio.TimerHandle | None = None
        self.__write_deadline: asyncio.TimerHandle | None = None

    def request_ended(self) -> None:
        self.__open_requests -= 1
        self.__watch_stray_bytes()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.__transport = transport
        self.__head_deadline = self.__cut_off_later()

    def connection_lost(self, exc: Exception | None) -> None:
        _cancel(self.__head_deadline)
        _cancel(self.__write_deadline)
        del self.__state["connection"]
        # Told of an error, uvicorn leaves a timer running, which keeps the connection in memory.
        super().connection_lost(None)

    def data_received(self, data: bytes) -> None:
        if not self.__in_body:
            # Java's HttpClient offers HTTP/2 on plain connections, and httptools then drops the body.
            head, gap, body = data.partition(b"\r\n\r\n")
            self.__head_size += len(head)
            if self.__head_size > MAX_HEAD:
                self.__refuse_head()
                return
            data = _H2C_OFFER.sub(b"", head + gap) + body
        self.__has_stray_bytes = True
        super().data_received(data)
        self.__watch_stray_bytes()

    def on_headers_complete(self) -> None:
        _cancel(self.__head_deadline)
        self.__head_size, self.__head_deadline, self.__in_body = 0, None, True
        # If uvicorn finds the request's target malformed, this raises, and the app is not called.
        super().on_headers_complete()
        self.__open_requests += 1

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.__in_body, self.__has_stray_bytes = False, not self.__open_requests

    def pause_writing(self) -> None:
        super().pause_writing()
        self.__write_deadline = self.__cut_off_later()

    def resume_writing(self) -> None:
        _cancel(self.__write_deadline)
        super().resume_writing()

    def __watch_stray_bytes(self) -> None:
        """Keep a deadline after half a head or a refused body's rest, which stop uvicorn's idle timer."""
        is_idle = not (self.__open_requests or self.__transport.is_closing())
        if is_idle and (self.__has_stray_bytes or self.__in_body) and not self.__head_deadline:
            self.__head_deadline = self.__cut_off_later()

    def __cut_off_later(self) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self.__state["client_timeout"], self.__transport.abort)

    def __refuse_head(self) -> None:
        transport = self.__transport
        if self.__open_requests:
            # A refusal would land in the middle of the reply before it.
            transport.abort()
            return
        message = f"The request's headers are over {MAX_HEAD // 1024} KiB. Send less in them."
        body = ProxyError(431, "headers_too_large", message).body(anthropic=False)
        head = b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
        transport.write(b"%sconnection: close\r\ncontent-length: %d\r\n\r\n%s" % (head, len(body), body))
        transport.close()


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
