"""How much work one worker takes on. Past a limit, a request is refused at once, before it costs more."""

import asyncio
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from evenhand_casebank.encoders import static
from evenhand_guard.guard import Guard
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.settings import ProxySettings

T = TypeVar("T")

INLINE_BYTES = 2**11
"""With the default encoder, guarding a body below this size costs little more than handing it to a thread."""
LANE_BYTES = (2**12, 2**17)
"""The sizes of body that part the guard's three queues. No body waits behind one of another queue."""

# Other encoders run without the interpreter's lock. The default one holds it, so threads would only contend.
_ENCODER_THREADS = 4
_READING_THREADS = 2
# Bodies that each take at most the first share of a worker's room have the second share more to themselves.
_SMALL_SHARE, _RESERVE_SHARE = 1 / 1024, 1 / 8


def has_quick_encoder(guard: Guard) -> bool:
    return guard.snapshot.encoder.name == static.NAME


def overloaded(cause: str, fix: str) -> ProxyError:
    return ProxyError(503, "overloaded", f"{cause} Try again, add workers, or raise {fix}.")


class Capacity:
    """A worker's limits on requests, memory and the guard's work. Only the event loop uses it."""

    def __init__(self, settings: ProxySettings, *, quick_encoder: bool = True) -> None:
        self._settings = settings
        # A body of the largest size must fit an idle worker.
        self.room = int(max(settings.max_held_mb, settings.max_body_mb) * 2**20)
        self.requests = self.held = 0
        threads = 1 if quick_encoder else _ENCODER_THREADS
        self._lanes = [
            (_Queue(settings, threads), ThreadPoolExecutor(threads, "evenhand-guard"))
            for _ in range(len(LANE_BYTES) + 1)
        ]
        self._inline, self._turn = _Queue(settings, 1), asyncio.Lock()
        self._readers = ThreadPoolExecutor(_READING_THREADS, "evenhand-read")

    def admit(self) -> "Share":
        if self.requests >= self._settings.max_requests:
            raise overloaded(f"This worker has {self.requests} requests open.", "max_requests")
        return Share(self)

    async def reading(self, work: Callable[..., T], *arguments: object) -> T:
        """Decode or parse a body in a thread. This never waits for the guard, and `room` is its limit."""
        return await asyncio.get_running_loop().run_in_executor(self._readers, work, *arguments)

    async def guarding(self, guard: Guard, size: int, work: Callable[..., T], *arguments: object) -> T:
        """Do the guard's work on `size` bytes. If its caller is cancelled, work not begun is dropped."""
        if size < INLINE_BYTES and has_quick_encoder(guard):
            with self._inline.place():
                # One for each turn of the loop, or a burst would stop the open streams until it had passed.
                async with self._turn:
                    await asyncio.sleep(0)
                    return work(*arguments)
        queue, threads = self._lanes[bisect(LANE_BYTES, size)]
        with queue.place():
            return await asyncio.get_running_loop().run_in_executor(threads, work, *arguments)

    def close(self) -> None:
        for threads in (self._readers, *(threads for _, threads in self._lanes)):
            threads.shutdown(wait=False, cancel_futures=True)


class _Queue:
    """Work that waits for the guard, of which `running` are served at once."""

    def __init__(self, settings: ProxySettings, running: int) -> None:
        self._settings, self._running = settings, running
        self._joined_at: dict[object, float] = {}

    @contextmanager
    def place(self) -> Iterator[None]:
        queue, now = self._joined_at, time.monotonic()
        if len(queue) >= self._settings.max_guard_queue:
            raise overloaded(f"{len(queue)} requests are waiting for the guard.", "max_guard_queue")
        # One slow request that is being served is no sign of a backlog.
        if now - next(islice(queue.values(), self._running, None), now) > self._settings.max_guard_wait:
            raise overloaded(f"The guard is {self._settings.max_guard_wait:g} s behind.", "max_guard_wait")
        queue[ticket := object()] = now
        try:
            yield
        finally:
            del queue[ticket]


class Share:
    """One request's part of a worker's capacity, until the `with` block ends."""

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._held = 0

    def __enter__(self) -> "Share":
        self._capacity.requests += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._capacity.requests -= 1
        self._capacity.held -= self._held

    def require_room(self, size: int) -> None:
        capacity = self._capacity
        is_small = self._held + size <= capacity.room * _SMALL_SHARE
        room = capacity.room * (1 + _RESERVE_SHARE * is_small)
        # Alone, a request is bounded by the limits on one body, and trying again could never help it.
        if capacity.held + size > room and capacity.held > self._held:
            raise overloaded("This worker holds all the request bodies that it may.", "max_held_mb")

    def hold(self, size: int) -> None:
        self.require_room(size)
        self._held += size
        self._capacity.held += size
