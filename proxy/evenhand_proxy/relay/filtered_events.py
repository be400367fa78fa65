"""Applies an event filter to the bytes of a stream, which may be cut anywhere."""

from evenhand_guard.dialects import exact_json
from evenhand_guard.dialects.turns import Body
from evenhand_guard.strategies.strategy import ReplyFilter
from evenhand_proxy.relay.events import FrameSplitter, data_of

_DONE = b"[DONE]"
_NAME = b"event:"


def event_bytes(event: Body, *, named: bool) -> bytes:
    name = f"event: {event['type']}\n".encode() if named and "type" in event else b""
    return b"%bdata: %b\n\n" % (name, exact_json.dumps(event))


class FilteredEvents:
    """Passes a stream's events through a filter.

    Comments, ids and the names of events are kept. Damaged JSON raises `ValueError`.
    """

    def __init__(self, reply_filter: ReplyFilter) -> None:
        self._filter = reply_filter
        self._events = reply_filter.stream()
        self._frames = FrameSplitter()
        self._named = False
        self.withheld = 0
        """The bytes of whole events that the filter keeps back, such as reasoning that may be signed."""

    @property
    def pending(self) -> int:
        """Return the bytes held for an event that has not ended."""
        return self._frames.pending

    def feed(self, chunk: bytes) -> bytes:
        return b"".join(map(self._filtered, self._frames.feed(chunk)))

    def flush(self) -> bytes:
        """Return all that is still held, at the end of the stream."""
        # A last event that lacks only its blank line is kept, and one that was cut short is dropped.
        whole = [
            frame
            for frame in self._frames.feed(b"\n\n")
            if (data := data_of(frame)) in (None, _DONE) or _parsed(data or b"") is not None
        ]
        return b"".join(map(self._filtered, whole)) + self._written(self._events.flush())

    def _filtered(self, frame: list[bytes]) -> bytes:
        data = data_of(frame)
        self._named |= any(line.startswith(_NAME) for line in frame)
        if data is not None and data.strip() == _DONE:
            return self._written(self._events.flush()) + _joined(frame)
        if data is None or not data.lstrip().startswith(b"{"):
            return _joined([self._as_text(line) for line in frame])
        if (event := _parsed(data)) is None:
            raise ValueError("An event is not valid JSON.")
        sent = self._events.feed(event)
        rest = [self._as_text(line) for line in frame if not line.startswith(b"data:")]
        if not sent:
            self.withheld += len(data)
            # Without its name, which the event gets back from its `type` when it is released.
            rest = [line for line in rest if not line.startswith(_NAME)]
            return _joined(rest) if rest else b""
        if sent[0] is not event:
            self.withheld = 0
        last = data if sent[-1] is event else exact_json.dumps(sent[-1])
        if sent[-1].get("type") != event.get("type"):
            return self._written(sent)
        return self._written(sent[:-1]) + _joined([*rest, *(b"data: " + line for line in last.split(b"\n"))])

    def _written(self, events: list[Body]) -> bytes:
        return b"".join(event_bytes(event, named=self._named) for event in events)

    def _as_text(self, line: bytes) -> bytes:
        """Restore a line as plain text. Some servers write an error so, and it may quote the prompt."""
        if line.startswith((_NAME, b"id:", b"retry:")):
            return line
        return self._filter.text(line.decode(errors="replace")).encode(errors="replace")


def _parsed(data: bytes) -> Body | None:
    # Clients read a stream as UTF-8 and replace what is not, and so do we.
    return exact_json.loads(data.decode(errors="replace").encode())


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join(lines) + b"\n\n"
