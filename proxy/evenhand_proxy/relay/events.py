"""Server-sent events, from bytes that may be cut anywhere."""

from codecs import BOM_UTF8


class FrameSplitter:
    def __init__(self) -> None:
        self._line = bytearray()
        self._lines: list[bytes] = []
        self._after_cr = False
        self._first_line = True
        self.pending = 0
        """The bytes held for an event that has not ended."""

    def feed(self, chunk: bytes) -> list[list[bytes]]:
        """Return the lines of each event or comment that `chunk` completes."""
        if not chunk:
            return []
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        frames = []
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
            if line:
                self._lines.append(line)
            else:
                if self._lines:
                    frames.append(self._lines)
                self._lines, self.pending = [], 0
        return frames


class EventSplitter:
    def __init__(self) -> None:
        self._frames = FrameSplitter()

    @property
    def pending(self) -> int:
        """Return the bytes held for an event that has not ended."""
        return self._frames.pending

    def feed(self, chunk: bytes) -> list[bytes]:
        """Return the data of each event that `chunk` completes."""
        return [data for frame in self._frames.feed(chunk) if (data := data_of(frame)) is not None]


def data_of(frame: list[bytes]) -> bytes | None:
    lines = [line[5:].removeprefix(b" ") for line in frame if line.startswith(b"data:")]
    return b"\n".join(lines) if lines else None
