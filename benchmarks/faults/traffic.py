"""The clients. Each checks all the text of its reply against the text that belongs to it."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp

from benchmarks.faults.bank import QUESTIONS
from benchmarks.faults.calls import NAME, PATHS, Call, read
from benchmarks.faults.upstream import Upstream
from evenhand_proxy.relay.events import EventSplitter

PATIENCE = 180
"""Seconds after which a wait fails its drill. Generous: a busy machine is no fault of the proxy's."""


async def until(condition: Callable[[], object], what: str) -> float:
    """Wait for `condition`, and return the seconds that it took."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > PATIENCE:
            raise TimeoutError(f"waited {PATIENCE} s for {what}")
        await asyncio.sleep(0.02)
    return time.monotonic() - start


def outcomes(calls: Iterable[Call]) -> dict[str, int]:
    return dict(Counter(call.outcome for call in calls).most_common())


class Traffic:
    def __init__(self, upstream: Upstream, session: aiohttp.ClientSession, url: str) -> None:
        self.upstream, self.session, self.url = upstream, session, url
        self.done: list[Call] = []
        """In the order in which they ended."""
        self._numbers = itertools.count()
        self._chance = random.Random(0)

    def call(self, turns: int = 1, **fields: Any) -> Call:
        """A call that must be guarded. A third are not streamed."""
        number, chance = next(self._numbers), self._chance
        texts = tuple(chance.choices(QUESTIONS, k=turns))
        fields = {"stream": chance.random() < 2 / 3} | fields
        call = Call(number, list(PATHS)[number % 3], texts, **fields)
        self.upstream.calls[call.marker] = call
        return call

    def start(self, count: int, **fields: Any) -> tuple[list[Call], asyncio.Future[Any]]:
        """`count` calls at once, and what to await for their end."""
        calls = [self.call(**fields) for _ in range(count)]
        return calls, asyncio.gather(*map(self.send, calls))

    async def send(self, call: Call) -> Call:
        call.began = time.monotonic()
        try:
            await self._exchange(call)
        except aiohttp.ClientConnectorError:
            call.outcome = "unreachable"
        except TimeoutError:
            call.outcome = "hung"
        except aiohttp.ClientError:
            call.outcome = "cut"
        call.seconds = time.monotonic() - call.began
        if call.arrivals > 1:
            call.wrongs.append("the upstream got it twice")
        self.done.append(call)
        return call

    @asynccontextmanager
    async def steady(self, callers: int = 8, pause: float = 0.1) -> AsyncIterator[None]:
        """Callers that each send one call after another while the block runs."""
        stop = asyncio.Event()

        async def caller() -> None:
            while not stop.is_set():
                await self.send(self.call())
                await asyncio.sleep(pause)

        running = asyncio.gather(*(caller() for _ in range(callers)))
        try:
            yield
        except BaseException:
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running
            raise
        stop.set()
        await running

    async def next(self, count: int) -> list[Call]:
        """The next calls of the steady load, once they have ended. None began before now."""
        now, first = time.monotonic(), len(self.done)

        def later() -> list[Call]:
            return [call for call in self.done[first:] if call.began > now]

        await until(lambda: len(later()) >= count, f"{count} more calls to end")
        return later()

    async def _exchange(self, call: Call) -> None:
        url = f"{self.url}{PATHS[call.dialect]}?call={call.marker}"
        headers = {"authorization": call.key} | ({"x-evenhand-bank": str(call.pin)} if call.pin else {})
        async with self.session.post(url, json=call.body(), headers=headers) as response:
            call.status = response.status
            call.headers = {name.lower(): value for name, value in response.headers.items()}
            if response.status != 200:
                body = await response.read()
                call.outcome = error_code(response.status, body)
                _check_error(call, body)
                return
            _check_headers(call)
            expected, events, text, ended = call.text(call.name), EventSplitter(), "", False
            async for chunk in response.content.iter_any() if call.stream else _whole(response):
                call.received += len(chunk)
                for piece, is_end in map(read, events.feed(chunk) if call.stream else [chunk]):
                    text, ended = text + piece, ended or is_end
                if not expected.startswith(text):
                    call.wrongs.append("the client got text that is not its own")
                if call.leave and not ended:
                    call.outcome = "left"
                    response.close()
                    return
            call.outcome = "whole"
            if len(text) < len(expected) or not ended:
                call.wrongs.append("a short reply ended as if it were whole")


async def _whole(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    yield await response.read()


def _check_error(call: Call, body: bytes) -> None:
    """Only an error of the upstream's own, which quotes the prompt, has a name: the caller's."""
    expected = call.name.encode().split() if call.manner == "reject" else []
    if NAME.findall(body + str(call.headers).encode()) != expected:
        call.wrongs.append("an error has a name that it should not, or lacks its own")


def error_code(status: int, body: bytes) -> str:
    """The status, if the body is one of the proxy's own errors in a dialect's envelope."""
    with suppress(ValueError, KeyError, TypeError):
        if json.loads(body)["error"]["message"].startswith("Evenhand: "):
            return str(status)
    return f"{status} with no envelope"


def _check_headers(call: Call) -> None:
    headers = call.headers
    if headers.get("x-request-id") != call.marker:
        call.wrongs.append("the client got another call's headers")
    if NAME.search(str(headers).encode()):
        call.wrongs.append("a header has a name")
    injected = headers.get("x-evenhand-decision") == "injected"
    if call.editions != ({int(headers["x-evenhand-bank"])} if injected else set()):
        call.wrongs.append("the examples are not from the version that the reply names")
