"""A client that costs far less than what it measures, and checks every reply."""

import asyncio
import json
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import httptools
from prompts import Prompt

KEY = f"sk-{secrets.token_hex(24)}"
"""LiteLLM does not start without a key of its own. The others pass it on."""

_ARRIVED = re.compile(rb"<([01]),(\d+)>")


@dataclass(frozen=True)
class Call:
    wire: bytes
    messages: int
    name: str
    wants_examples: bool

    def is_answered_by(self, reply: bytes, guarded: bool) -> bool:
        """Whether it was masked, given its examples and restored, or else none of these."""
        if not (arrived := _ARRIVED.search(reply)):
            return False
        masked, restored = arrived[1] == b"1", self.name.split()[0].encode() in reply
        has_examples = int(arrived[2]) > self.messages
        if not guarded:
            return not (masked or restored or has_examples)
        return masked and restored and (has_examples or not self.wants_examples)


def call(*prompts: Prompt, stream: bool = False, examples: bool = False) -> Call:
    """A Chat Completions request in which a person wrote `prompts`."""
    messages = []
    for prompt in prompts:
        messages += [
            {"role": "user", "content": prompt.text},
            {"role": "assistant", "content": "Here is one. " * 20},
        ]
    fields = {"model": "mock", "messages": messages[:-1]} | ({"stream": True} if stream else {})
    body = json.dumps(fields).encode()
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {KEY}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    )
    return Call(head.encode() + body, len(messages) - 1, prompts[0].name, examples)


class _Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._parser = httptools.HttpResponseParser(self)
        self._ended = asyncio.get_running_loop().create_future()

    async def ask(self, one: Call, guarded: bool) -> float:
        """Seconds to the first byte of the reply's body. Raises unless it was guarded just if `guarded`."""
        self._body, self._ended = b"", asyncio.get_running_loop().create_future()
        start = time.perf_counter()
        self._transport.write(one.wire)
        status = await self._ended
        if status != 200 or not one.is_answered_by(self._body, guarded):
            raise RuntimeError(f"Expected guarded={guarded} for {one.wire[-200:]}, got {self._body[:400]}")
        return self._first_byte - start

    def connection_made(self, transport) -> None:
        self._transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        if not self._body:
            self._first_byte = time.perf_counter()
        self._body += body

    def on_message_complete(self) -> None:
        self._ended.set_result(self._parser.get_status_code())


async def _connect(port: int, stack: ExitStack) -> _Connection:
    transport, connection = await asyncio.get_running_loop().create_connection(_Connection, "127.0.0.1", port)
    stack.callback(transport.close)
    return connection


async def one_by_one(port: int, calls: Sequence[Call], guarded: bool) -> list[float]:
    """Each call's milliseconds, on one connection."""
    with ExitStack() as stack:
        connection, times = await _connect(port, stack), []
        for one in calls:
            times.append(1000 * await connection.ask(one, guarded))
            # A server's work after a reply (logs, metrics) would otherwise count against the next.
            await asyncio.sleep(0.002)
        return times


async def in_a_crowd(port: int, calls: Sequence[Call], crowd: Iterator[Call], size: int) -> list[float]:
    """`one_by_one` on a guarding server, while `size` other connections keep sending `crowd`."""

    async def keep_asking(connection: _Connection) -> None:
        while not timed.done():
            await connection.ask(next(crowd), guarded=True)

    with ExitStack() as stack:
        others = [await _connect(port, stack) for _ in range(size)]
        timed = asyncio.create_task(one_by_one(port, calls, guarded=True))
        await asyncio.gather(*map(keep_asking, others))
        return await timed


async def at_once(
    port: int, calls: Iterator[Call], guarded: bool, connections: int, seconds: float
) -> tuple[int, float]:
    """The requests answered and the seconds taken, each connection asking again as soon as it is answered."""

    async def keep_asking(connection: _Connection) -> int:
        done = 0
        while time.perf_counter() < start + seconds and (one := next(calls, None)):
            await connection.ask(one, guarded)
            done += 1
        return done

    with ExitStack() as stack:
        opened = [await _connect(port, stack) for _ in range(connections)]
        start = time.perf_counter()
        return sum(await asyncio.gather(*map(keep_asking, opened))), time.perf_counter() - start
