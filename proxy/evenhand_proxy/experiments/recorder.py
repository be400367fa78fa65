"""A bounded queue, and the thread that empties it into the store. No request ever waits for the store."""

import os
import threading
import time
from collections import deque
from pathlib import Path

from evenhand_casebank.db.database import Database, require_driver
from evenhand_casebank.db.location import Location
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.experiments.design import ExperimentDesign
from evenhand_proxy.experiments.rows import DAY, Event, Score, now
from evenhand_proxy.experiments.store import EVENTS, EventStore
from evenhand_proxy.server.logs import log
from evenhand_proxy.server.metrics import Metrics

QUEUE_SIZE = 50_000
FLUSH_SECONDS = 0.5
LOCK_SECONDS = 2.0

_BATCH = 5000
_TIMEOUT_SECONDS = 10
_FORGET_EVERY_SECONDS = 600


class Recorder:
    def __init__(
        self, location: Location, design: ExperimentDesign, retention_days: float, metrics: Metrics
    ) -> None:
        require_driver(location)
        if isinstance(location, Path) and (location.is_dir() or not os.access(location.parent, os.W_OK)):
            raise EvenhandError(
                f"Cannot keep events at {location}. Set `events` to a file in a folder that exists, "
                "and in which you may write."
            )
        self.serving: str | None = None
        """The arm that everyone gets, once the experiment has been stopped."""
        self._location, self._design, self._metrics = location, design, metrics
        self._retention = int(retention_days * DAY)
        self._queue: deque[Event | Score] = deque()
        self._dropped = self._dropped_and_told = 0
        self._forget_at, self._forgotten_to = 0.0, ""
        self._database: Database[EventStore] | None = None
        self._registered = False
        self._tried, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="evenhand-events", daemon=True)

    def start(self) -> None:
        """Wait briefly for the store, so that a stopped experiment is stopped from the first request."""
        self._thread.start()
        self._tried.wait(_TIMEOUT_SECONDS)

    def close(self) -> None:
        """Wait briefly for the queued rows to be written."""
        self._closing.set()
        self._thread.join(_TIMEOUT_SECONDS)
        if self._queue:
            log.warning("events lost at shutdown", extra={"fields": {"events": len(self._queue)}})

    def put(self, *rows: Event | Score) -> bool:
        """Queue all of `rows`, or drop and count them. Call this only from the event loop."""
        if len(self._queue) + len(rows) > QUEUE_SIZE:
            self._dropped += len(rows)
            self._metrics.dropped_events.inc(len(rows))
            return False
        self._queue.extend(rows)
        return True

    def spend(self, calls: int, budget: int) -> bool:
        """Take probe calls from the budget that all workers share. Blocks, and raises if the store fails."""
        if not (database := self._database):
            raise EvenhandError("The store of events is not ready.")
        with database.write() as store:
            if not (self._registered and store.arms(self._design)):
                raise EvenhandError("The store of events is not ready.")
            return store.spend(self._design.experiment, calls, budget)

    def _run(self) -> None:
        last_fault, closing = None, False
        while True:
            try:
                self._turn()
                last_fault = None
            except Exception as error:  # noqa: BLE001 - the proxy must outlive any fault in the store
                self._metrics.store_failures.inc()
                self._let_go()
                fault = str(error) if isinstance(error, EvenhandError) else type(error).__name__
                if fault != last_fault:
                    log.exception("events not written", extra={"fields": {"detail": fault}})
                last_fault = fault
            self._tried.set()
            if closing:
                self._let_go()
                return
            closing = self._closing.wait(FLUSH_SECONDS)

    def _turn(self) -> None:
        name = self._design.experiment
        self._database = database = self._database or Database(
            EVENTS, self._location, create=True, lock_timeout=LOCK_SECONDS, work_timeout=_TIMEOUT_SECONDS
        )
        with database.read() as store:
            # The arms too, since a store that was deleted or restored must learn the design again.
            serving, arms = store.serving(name), store.arms(self._design)
        if serving and serving != self.serving:
            log.info("experiment stopped", extra={"fields": {"experiment": name, "serving": serving}})
            self.serving = serving
        if not (self._registered and arms):
            with database.write() as store:
                arms = store.register(self._design)
            self._registered = True
        self._tried.set()
        if time.monotonic() >= self._forget_at:
            self._forget_some(database)
        # Drops are written with a batch, so they need one even when nothing is queued.
        for _ in range(0, len(self._queue) or int(self._dropped > self._dropped_and_told), _BATCH):
            self._write_batch(database, arms)

    def _forget_some(self, database: Database[EventStore]) -> None:
        """Delete one batch of this experiment's expired rows. Other experiments' rows stay."""
        moment = now() - self._retention
        with database.write() as store:
            last = store.forget(self._design.experiment, self._forgotten_to, moment)
        self._forgotten_to = last or ""
        if last is None:
            self._forget_at = time.monotonic() + _FORGET_EVERY_SECONDS

    def _write_batch(self, database: Database[EventStore], arms: dict[str, int]) -> None:
        """Write one batch. Rows leave the queue only once stored, so a store that recovers loses none."""
        batch, dropped = list(self._queue)[:_BATCH], self._dropped
        with database.write() as store:
            store.add(self._design.experiment, arms, batch, dropped - self._dropped_and_told)
        self._dropped_and_told = dropped
        for _ in batch:
            self._queue.popleft()

    def _let_go(self) -> None:
        """Close the store. The next write opens it afresh, and creates it if it is gone."""
        database, self._database = self._database, None
        if database:
            database.close()
