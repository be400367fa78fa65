"""Writes log lines from a thread, so that a standard error which nobody reads holds up no request."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable

QUEUE_LINES = 10_000

_PAUSE_SECONDS = 0.02
_CLOSING_SECONDS = 2
# A pipe takes a write of up to this size whole, so the lines of several workers do not mix.
_WHOLE_WRITE = 4096


class LogWriter(logging.Handler):
    """Writes log lines without blocking. Those that cannot be queued or written are counted by `on_drop`."""

    def __init__(self, descriptor: int = 2) -> None:
        super().__init__()
        self.on_drop: Callable[[int], None] = lambda _: None
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque()
        self._has_lines, self._closing = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="evenhand-log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if len(self._lines) >= QUEUE_LINES:
            self.on_drop(1)
            return
        try:
            # Formatted now, since a queued record would keep an exception's frames, and so a request.
            self._lines.append(f"{self.format(record)}\n".encode())
        except (TypeError, ValueError):
            self.on_drop(1)
        if not self._has_lines.is_set():
            self._has_lines.set()

    def close(self) -> None:
        """Wait briefly for the queued lines to be written."""
        self._closing = True
        self._has_lines.set()
        self._thread.join(_CLOSING_SECONDS)
        super().close()

    def _run(self) -> None:
        is_last = False
        while not is_last:
            self._has_lines.wait()
            # Waking for each line would take the interpreter's lock from the event loop as often.
            time.sleep(_PAUSE_SECONDS)
            self._has_lines.clear()
            is_last = self._closing
            while self._lines:
                self._write_some()

    def _write_some(self) -> None:
        lines, data = self._lines, self._lines.popleft()
        while lines and len(data) + len(lines[0]) <= _WHOLE_WRITE:
            data += lines.popleft()
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError:
            self.on_drop(data.count(b"\n"))
