"""How much work one worker takes on. Past a limit, a request is refused at once, before it costs more."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from evenhand_proxy.errors import ProxyError
from evenhand_proxy.settings import ProxySettings

T = TypeVar("T")

# The encoder runs without the interpreter's lock. More threads than this only contend for it.
_THREADS = 4


def overloaded(cause: str, fix: str) -> ProxyError:
    return ProxyError(503, "overloaded", f"{cause} Try again, add workers, or raise {fix}.")


class Capacity:
    """For the event loop alone, so it needs no lock."""

    def __init__(self, settings: ProxySettings) -> None:
        self._settings = settings
        # A body of the largest size must fit an idle worker.
        self.room = int(max(settings.max_held_mb, settings.max_body_mb) * 2**20)
        self.requests = self.held = 0
        self._threads = ThreadPoolExecutor(_THREADS, "evenhand-guard")
        self._queued_at: dict[object, float] = {}

    def admit(self) -> "Share":
        if self.requests >= self._settings.max_requests:
            raise overloaded(f"This worker has {self.requests} requests open.", "max_requests")
        return Share(self)

    async def in_thread(self, work: Callable[..., T], *arguments: object) -> T:
        """Work that has not begun is dropped if its caller is cancelled."""
        queue, now = self._queued_at, time.monotonic()
        if len(queue) >= self._settings.max_guard_queue:
            raise overloaded(f"{len(queue)} requests are waiting for the guard.", "max_guard_queue")
        # The first few are running, and one slow request is no sign of a backlog.
        if now - next(islice(queue.values(), _THREADS, None), now) > self._settings.max_guard_wait:
            raise overloaded(f"The guard is {self._settings.max_guard_wait:g} s behind.", "max_guard_wait")
        result = asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        queue[result] = now
        try:
            return await result
        finally:
            del queue[result]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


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
        # Alone, a request is bounded by the limits on one body, and trying again could never help it.
        if capacity.held + size > capacity.room and capacity.held > self._held:
            raise overloaded("This worker holds all the request bodies that it may.", "max_held_mb")

    def hold(self, size: int) -> None:
        self.require_room(size)
        self._held += size
        self._capacity.held += size
