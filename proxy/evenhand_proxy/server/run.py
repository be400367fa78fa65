"""Running the app on a socket, in one process or several."""

import gc
import logging.config
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from evenhand_fairness.axes.axis import add_axes, axis_files
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_proxy.server.access import is_loopback
from evenhand_proxy.server.app import create_app
from evenhand_proxy.server.connection import HttpConnection
from evenhand_proxy.server.logs import log, log_config
from evenhand_proxy.server.metrics import SHARED_FOLDER_VARIABLE
from evenhand_proxy.server.workers import STOP_SIGNALS, has_started, supervise
from evenhand_proxy.settings import ProxySettings

_BACKLOG = 2048
# Longer than load balancers keep an idle connection (up to 600 s), so that they close it first.
_KEEP_ALIVE_SECONDS = 650
# Time for a load balancer to see /readyz fail. On loopback there is none to wait for.
_DRAIN_NOTICE_SECONDS = 5
_REOPEN_SECONDS = 2
# While a thread guards a long document, the event loop waits this long for the interpreter's lock, many times
# for each request. Python's default is 5 ms.
_SWITCH_SECONDS = 0.00005


def listen(host: str, port: int) -> socket.socket:
    """Take the port now, before anything slow. Early callers wait in the queue."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise EvenhandError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another with --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def allow_many_sockets() -> None:
    """Raise the limit on open files. A stream takes two, and many systems allow only 256 or 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2**16 if hard == resource.RLIM_INFINITY else hard
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def server_config(
    settings: ProxySettings, factory: Callable[[], FastAPI], *, logs: bool = True
) -> uvicorn.Config:
    """Configure uvicorn. With `logs` off, the process's logging is left as it is."""
    usual_notice = 0 if is_loopback(settings.host) else _DRAIN_NOTICE_SECONDS
    return uvicorn.Config(
        factory,
        factory=True,
        workers=1,
        http=HttpConnection,
        ws="none",
        lifespan="on",
        backlog=_BACKLOG,
        # uvicorn's access log prints queries; the upstream's own date and server headers are relayed.
        access_log=False,
        date_header=False,
        server_header=False,
        proxy_headers=False,
        log_config=log_config(settings.log_level) if logs else None,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_lame_duck=usual_notice if settings.drain_notice is None else settings.drain_notice,
        timeout_graceful_shutdown=settings.drain_timeout,
    )


def run(settings: ProxySettings, guard: Guard, listener: socket.socket) -> None:
    """Serve until SIGTERM or SIGINT, then let open replies finish. Several workers each open a guard."""
    allow_many_sockets()
    if settings.workers == 1:
        _serve(settings, guard, listener)
        return
    logging.config.dictConfig(log_config(settings.log_level))
    # The metrics are mapped files, and a write to one on a full disk kills the worker with SIGBUS.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="evenhand-metrics-", dir=in_memory) as folder:
        os.environ[SHARED_FOLDER_VARIABLE] = folder
        supervise(partial(_serve_as_worker, settings, axis_files()), listener, settings.workers)


def _serve(settings: ProxySettings, guard: Guard, listener: socket.socket) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    uvicorn.Server(server_config(settings, partial(_settled_app, settings, guard))).run([listener])


def _settled_app(settings: ProxySettings, guard: Guard) -> FastAPI:
    """Build the app. uvicorn calls this once its own signal handlers are in place."""
    has_started.set()
    app = create_app(settings, guard)

    def drain(then: object, *arguments: object) -> None:
        app.state.draining = True
        if callable(then):
            then(*arguments)

    for stop in STOP_SIGNALS:
        signal.signal(stop, partial(drain, signal.getsignal(stop)))
    # A full collection would walk every module and case while requests wait.
    gc.freeze()
    return app


def _serve_as_worker(settings: ProxySettings, axes: Sequence[Path], listener: socket.socket) -> None:
    logging.config.dictConfig(log_config(settings.log_level))
    try:
        add_axes(axes)
        _serve(settings, _guard_once_readable(settings), listener)
    except EvenhandError:
        sys.exit(2)


def _guard_once_readable(settings: ProxySettings) -> Guard:
    """Open the guard, retrying until the bank can be read.

    The parent has opened this bank, so a fault is an outage. To give up would stop the other workers.
    """
    while True:
        try:
            return Guard(settings.bank, settings.policy)
        except EvenhandError as error:
            log.error("worker waits for the bank", extra={"fields": {"detail": str(error)}})
            time.sleep(_REOPEN_SECONDS)
