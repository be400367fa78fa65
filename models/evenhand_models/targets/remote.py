"""A target across the network: concurrent, paced, and patient with failures that pass."""

import random
import re
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice
from typing import Any

from evenhand_fairness.errors import EvenhandError
from evenhand_models.targets.calls import Call, Reply
from evenhand_models.targets.endpoints import Endpoint
from evenhand_models.targets.meter import Meter
from evenhand_models.targets.prices import Price, listed_price
from evenhand_models.targets.wire import FILTERED, Failure, request_body

CONCURRENCY = 8
ATTEMPTS = 4
RATE_LIMITED_ATTEMPTS = 10
BACKOFF = 0.5
"""Seconds before the first retry, at most. It doubles with each attempt."""
LONGEST_WAIT = 300.0
OUTAGE = 4
"""After this many calls in a row have failed for good, none is retried until one succeeds."""


class RemoteTarget:
    def __init__(
        self,
        endpoint: Endpoint,
        *,
        concurrency: int = CONCURRENCY,
        per_minute: float | None = None,
        price: Price | None = None,
    ) -> None:
        self._endpoint, self._concurrency, self._given_price = endpoint, concurrency, price
        self._spacing = 60 / per_minute if per_minute else 0.0
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._refused: frozenset[str] = frozenset()
        self._answered = False
        self._failed_in_a_row = 0

    @property
    def name(self) -> str:
        return self._endpoint.name

    @property
    def identity(self) -> str:
        """Return the name and the rest of the URL, for the reply cache's hash alone."""
        return self._endpoint.identity

    @property
    def notes(self) -> Sequence[str]:
        return [
            "The target refused max_tokens; max_completion_tokens, which counts reasoning, was tried instead."
            if setting == "max_tokens"
            else f"The target refused {setting}, so it was not set."
            for setting in sorted(self._refused)
        ]

    @cached_property
    def price(self) -> Price | None:
        return self._given_price or listed_price(self._endpoint.model)

    def complete(
        self,
        calls: Sequence[Call],
        meter: Meter | None = None,
        keep: Callable[[int, Reply], None] | None = None,
    ) -> Generator[tuple[int, Reply], None, None]:
        """Complete a call as `Target.complete` does, with every request counted by `meter`.

        However this ends (an error, a limit, Ctrl-C), requests in flight are waited for, and `keep` has been
        given every reply that arrived. It is called from other threads.
        """
        stop, counted = threading.Event(), meter or Meter()

        def answer(position: int, call: Call) -> tuple[int, Reply]:
            reply = self._answer(call, counted, stop)
            if keep:
                keep(position, reply)
            return position, reply

        waiting = enumerate(calls)
        running: set[Future[tuple[int, Reply]]] = set()
        # The first call goes alone: a bad key or a refused setting then costs one request, not many.
        width = self._concurrency if self._answered else 1
        with ThreadPoolExecutor(self._concurrency) as pool:
            try:
                while True:
                    running |= {pool.submit(answer, *item) for item in islice(waiting, width - len(running))}
                    if not running:
                        return
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    yield from (future.result() for future in done)
                    width = self._concurrency
            finally:
                stop.set()

    def close(self) -> None:
        self._endpoint.close()

    def _answer(self, call: Call, meter: Meter, stop: threading.Event) -> Reply:
        attempt = 1
        while True:
            self._wait_for_turn(stop)
            body = request_body(call, self._refused)
            if meter.max_cost is not None and "max_completion_tokens" in self._refused:
                raise EvenhandError(
                    f"{self.name} refuses any limit on a reply's length, so --max-cost cannot be kept. "
                    "Use --budget instead."
                )
            try:
                return self._request(call, body, meter)
            except Failure as failure:
                if failure.filtered:
                    return Reply(None, FILTERED, error="filtered")
                # The other APIs need their limit, and have no seed.
                if setting := failure.refused_setting(body.keys() & {"temperature"} if call.wire else body):
                    with self._lock:
                        self._refused |= {setting}
                    continue
                last = attempt >= self._attempts(failure)
                if advice := self._hopeless(failure, last):
                    raise EvenhandError(f"{self.name} gave no reply ({failure}). {advice}") from None
                if last:
                    self._failed_in_a_row += failure.transient
                    return Reply(None, error=str(failure))
                self._back_off(failure, attempt, stop)
                attempt += 1

    def _request(self, call: Call, body: dict[str, Any], meter: Meter) -> Reply:
        held, reply, billed = meter.reserve(call), None, True
        try:
            reply = self._endpoint.send(call, body)
        except Failure as failure:
            billed = not failure.rejected
            raise
        finally:
            meter.settle(held, reply, billed=billed)
        self._answered, self._failed_in_a_row = True, 0
        return reply

    def _attempts(self, failure: Failure) -> int:
        if failure.status == 429:
            return RATE_LIMITED_ATTEMPTS
        return ATTEMPTS if failure.transient and self._failed_in_a_row < OUTAGE else 1

    def _hopeless(self, failure: Failure, last: bool) -> str | None:
        """Return what the user must do, if other calls would fail in the same way."""
        resume = "Replies so far are cached, so the same command will go on from here."
        if failure.is_about_key:
            return self._endpoint.key_advice
        if failure.status == 402 or "insufficient_quota" in failure.message:
            return f"The account is out of credit. {resume}"
        if (failure.retry_after or 0) > LONGEST_WAIT:
            return f"It asks for a wait of {failure.retry_after:.0f} seconds. {resume}"
        if failure.status == 429 and last:
            return f"Its rate limit does not lift: send more slowly with EVENHAND_TARGET_RPM. {resume}"
        if failure.unreachable and (last or not self._answered):
            return "Check that the server is running and that the address is right."
        if not self._answered and _misaddressed(failure, last):
            return "Check the model's name (--model) and the base URL, which usually ends in /v1."
        return None

    def _back_off(self, failure: Failure, attempt: int, stop: threading.Event) -> None:
        backoff = min(60, BACKOFF * 2 ** (attempt - 1)) * random.uniform(0.5, 1)
        if failure.status == 429 or failure.retry_after is not None:
            # The limit is the account's, so every thread waits.
            with self._lock:
                self._next_start = max(self._next_start, time.monotonic() + (failure.retry_after or backoff))
        else:
            stop.wait(backoff)

    def _wait_for_turn(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with self._lock:
                now = time.monotonic()
                if (delay := self._next_start - now) <= 0:
                    self._next_start = now + self._spacing
                    return
            stop.wait(delay)
        raise CancelledError


def _misaddressed(failure: Failure, last: bool) -> bool:
    if failure.status in (400, 422):
        unknown = r"(?:invalid|unknown|provide an?|missing|no such)[ _]model|provider not provided"
        absent = r"\bmodel\b.{0,80}(?:required|not found|not exist)"
        return re.search(f"{unknown}|{absent}", failure.message, re.IGNORECASE) is not None
    not_a_completion = failure.status == 200 and last and '"error"' not in failure.message
    return not_a_completion or failure.status in (404, 405) or 300 <= failure.status < 400
