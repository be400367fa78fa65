"""Every call from the proxy to its bank's database, which may be away or hang for any length of time."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from evenhand_casebank.changes import EmptyBank
from evenhand_casebank.db.engine import Unavailable
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.strategies import strategy_of
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.server.logs import log
from evenhand_proxy.server.metrics import Metrics
from evenhand_proxy.settings import ProxySettings

T = TypeVar("T")

TIMEOUT_SECONDS = 10.0
"""How long a request waits for a version to load, and a poll may take before it counts as failed."""


def why_empty(guard: Guard, settings: ProxySettings) -> str | None:
    """Return the cause and the fix, if a policy needs cases and the version being served has none."""
    if guard.snapshot.cases or not any(strategy_of(policy).uses_bank for policy in settings.policies()):
        return None
    try:
        guard.bank.require_cases()
    except EvenhandError as error:
        # Anyone can read this at /readyz, and the database's own errors name its place.
        if isinstance(error, EmptyBank):
            return str(error)
    return "No version with a case has been loaded yet."


class BankWatch:
    def __init__(self, guard: Guard, metrics: Metrics, settings: ProxySettings) -> None:
        self._guard, self._metrics, self._settings = guard, metrics, settings
        self.emptiness = why_empty(guard, settings)
        """The cause and the fix, while there is no case to serve."""
        self._loading = asyncio.Lock()
        self._fault: str | None = None

    async def follow(self, interval: float) -> None:
        """Take up each newly activated version. While the bank cannot be read, the loaded one is served."""
        while True:
            self._metrics.bank_version.set(self._guard.version)
            await asyncio.sleep(interval)
            look = _detached(self._reload)
            while not (await asyncio.wait([look], timeout=TIMEOUT_SECONDS))[0]:
                self._failed(f"The bank has not been read after {TIMEOUT_SECONDS:g} s. Still waiting.")
            if error := look.exception():
                self._failed(str(error) if isinstance(error, EvenhandError) else type(error).__name__, error)
                continue
            self._fault = None
            if look.result():
                log.info("bank activated", extra={"fields": {"bank": self._guard.version}})

    async def require(self, version: int | None) -> None:
        """Bring a version into memory, or raise `ProxyError`. No thread of the guard's waits for that."""
        if version is None or self._guard.holds(version):
            return
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                # Held until the thread ends, so a database that hangs costs one thread and no more.
                await self._loading.acquire()
                load = _detached(lambda: self._load(version))
                load.add_done_callback(lambda _: self._loading.release())
                await asyncio.shield(load)
        except (TimeoutError, Unavailable):
            message = f"Bank version {version} is not in memory, and the bank cannot be read now. Try again."
            raise ProxyError(503, "bank_unavailable", message) from None
        except EvenhandError:
            message = (
                f"Bank version {version} cannot be served. `evenhand bank versions` lists those that can."
            )
            raise ProxyError(400, "unknown_bank_version", message) from None

    def _reload(self) -> bool:
        changed = self._guard.reload()
        self.emptiness = why_empty(self._guard, self._settings)
        return changed

    def _load(self, version: int) -> None:
        try:
            self._guard.load(version, keep=version in self._settings.named_versions)
        except Unavailable:
            raise
        except EvenhandError:
            # The caller is at fault only if the bank can be read: its file may be gone, or its disk full.
            try:
                self._guard.bank.active_version()
            except EvenhandError as error:
                raise Unavailable(str(error)) from None
            raise

    def _failed(self, fault: str, error: BaseException | None = None) -> None:
        self._metrics.bank_failures.inc()
        if fault != self._fault:
            fields = {"detail": fault, "bank": self._guard.version}
            log.error("bank reload failed", exc_info=error, extra={"fields": fields})
        self._fault = fault


def _detached(work: Callable[[], T]) -> asyncio.Future[T]:
    """Run `work` in a daemon thread. A pool's threads are joined at exit, which a hung call would prevent."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:  # noqa: BLE001 - handed to whoever waits
            result.set_exception(error)

    threading.Thread(target=run, name="evenhand-bank", daemon=True).start()
    return asyncio.wrap_future(result)
