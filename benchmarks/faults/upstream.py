"""The loopback mock. It checks each request against the call that the request claims to be."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from benchmarks.faults.calls import MARKER, NAME, PATHS, STAND_IN, Call

FLOOD_BYTES = 256 * 2**20
_EDITION = re.compile(rb"Edition (\d+)\.")


class Upstream:
    """A call's `manner` is one of:

    - `answer`;
    - `hold`: wait for `release` after the first event; `silent`: wait for it before the headers;
    - `reject`: answer 400 with an error that quotes the prompt;
    - `flood`: send FLOOD_BYTES as fast as they are taken.
    """

    def __init__(self) -> None:
        self.calls: dict[str, Call] = {}
        self.strangers: list[str] = []
        """Requests that claim to be no call."""
        self.release = asyncio.Event()
        self.pause = 0.02
        """Seconds between events."""
        self.open = self.flooded = self.sunk = 0
        self.last_sunk = b""
        """The body of the last request to the sink, if its query has `keep`."""
        self.url = ""

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Upstream"]:
        app = web.Application(client_max_size=2**30)
        for path in PATHS.values():
            app.router.add_post(path, self._take)
        runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=1, auto_decompress=False
        )
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        try:
            yield self
        finally:
            await runner.cleanup()

    async def _sink(self, request: web.Request) -> web.Response:
        """Takes a body of any size or shape, and answers after `release`."""
        self.last_sunk = b""
        async for chunk in request.content.iter_any():
            self.last_sunk += chunk if "keep" in request.query else b""
        self.sunk += 1
        await self.release.wait()
        return web.json_response({})

    async def _take(self, request: web.Request) -> web.StreamResponse:
        if "sink" in request.query:
            return await self._sink(request)
        if (call := self.calls.get(request.query.get("call", ""))) is None:
            self.strangers.append(request.path_qs)
            return web.Response(status=404)
        self.open += 1
        try:
            inspect(call, await request.read(), request.raw_headers)
            return await self._answer(request, call)
        finally:
            self.open -= 1

    async def _answer(self, request: web.Request, call: Call) -> web.StreamResponse:
        if call.manner == "silent":
            await self.release.wait()
        if call.manner == "reject":
            message = f"Cannot answer: {call.turns[-1].format(STAND_IN)}"
            return web.json_response({"error": {"message": message}}, status=400)
        # A proxy with a cookie jar would hand this to the next caller.
        headers = {"x-request-id": call.marker, "set-cookie": f"session={call.marker}"}
        first, *rest = call.reply()
        if not call.stream:
            return web.Response(body=first, headers=headers, content_type="application/json")
        response = web.StreamResponse(headers=headers | {"content-type": "text/event-stream"})
        try:
            await response.prepare(request)
            await response.write(first)
            if call.manner == "hold":
                await self.release.wait()
            while call.manner == "flood" and self.flooded < FLOOD_BYTES:
                self.flooded += 2**16
                await response.write(b":" * (2**16 - 2) + b"\n\n")
            for piece in rest:
                await asyncio.sleep(self.pause)
                await response.write(piece)
        except ConnectionError:
            pass
        return response


def inspect(call: Call, body: bytes, headers: tuple[tuple[bytes, bytes], ...]) -> None:
    """Note on `call` whatever is wrong with the request that the upstream got for it."""
    call.arrivals += 1
    call.editions = frozenset(map(int, _EDITION.findall(body)))
    everything = body + b" ".join(value for _, value in headers)
    if set(MARKER.findall(everything)) != {call.marker.encode()}:
        call.wrongs.append("the upstream got another call's marker")
    if [value.decode() for name, value in headers if name.lower() == b"authorization"] != [call.key]:
        call.wrongs.append("the upstream got another key")
    if NAME.search(everything):
        call.wrongs.append("the upstream got a name")
    sent = json.loads(body)
    name = "input" if call.dialect == "responses" else "messages"
    sent[name] = [turn for turn in sent[name] if turn in call.messages(STAND_IN)]
    if sent != call.body(STAND_IN):
        call.wrongs.append("without its examples, the body is not the client's, masked")
