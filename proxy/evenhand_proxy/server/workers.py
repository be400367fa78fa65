"""Keeps several worker processes running on one socket."""

import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.context import SpawnProcess

from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.server.logs import log

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

has_started = threading.Event()
"""Set once the server handles stop signals itself."""

_LOOK_SECONDS = 0.2


def supervise(serve: Callable[[socket.socket], None], listener: socket.socket, count: int) -> None:
    """Run `serve` in `count` processes until a stop signal, then wait for each. One that dies is replaced."""
    stops: list[int] = []
    for stop in STOP_SIGNALS:
        signal.signal(stop, lambda number, _: stops.append(number))

    def start() -> SpawnProcess:
        worker = multiprocessing.get_context("spawn").Process(target=_work, args=(serve, listener))
        worker.start()
        return worker

    workers = [start() for _ in range(count)]
    try:
        while True:
            wait([worker.sentinel for worker in workers], _LOOK_SECONDS)
            if stops:
                return
            for place, worker in enumerate(workers):
                if (status := worker.exitcode) is None:
                    continue
                # A signal gives a negative status. A worker that exits by itself with an error never served.
                if status > 0:
                    raise EvenhandError("A worker could not start. Run with --workers 1 to see why.")
                log.warning("worker replaced", extra={"fields": {"status": status}})
                workers[place] = start()
    finally:
        # Left open during the drain, this copy of the socket would queue calls that no worker takes.
        listener.close()
        for worker in workers:
            worker.terminate()
        for worker in workers:
            worker.join()


def _work(serve: Callable[[socket.socket], None], listener: socket.socket) -> None:
    for stop in STOP_SIGNALS:
        signal.signal(stop, _stop)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    serve(listener)


def _stop(*_: object) -> None:
    """End a worker that has not started. An exception here would leave half-built objects to clean up.

    One that has started gets the signal again from uvicorn after draining, and returns to write out its log.
    """
    if not has_started.is_set():
        os._exit(0)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
