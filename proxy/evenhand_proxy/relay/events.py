"""Server-sent events, from bytes that may be cut anywhere."""

from codecs import BOM_UTF8


class EventSplitter:
    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []
        self._after_cr = False
        self._first_line = True
        self.pending = 0
        """The bytes held for an event that has not ended."""

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that `chunk` completes."""
        if not chunk:
            return []
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        events = []
        # Unlike text, bytes split only at CR and LF, so U+2028 stays inside its line.
        for piece in rest.splitlines(keepends=True):
            self._line += piece
            self.pending += len(piece)
            if not piece.endswith((b"\n", b"\r")):
                break
            line = bytes(self._line).rstrip(b"\r\n")
            self._line.clear()
            if self._first_line:
                line, self._first_line = line.removeprefix(BOM_UTF8), False
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif not line:
                if self._data:
                    events.append(b"\n".join(self._data))
                self._data, self.pending = [], 0
        return events
