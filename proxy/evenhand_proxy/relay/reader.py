"""Reads a copy of a reply as it passes. The bytes that are relayed never go through here."""

import json
import zlib

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.summary import Summary, objects_in
from evenhand_proxy.headers import GZIP_OR_ZLIB, Headers, value_of, without
from evenhand_proxy.relay.events import EventSplitter
from evenhand_proxy.upstreams.upstream import UpstreamReply

MAX_READ = 4 * 2**20
"""A body, a single event (audio, images) or a stream's text past this size is relayed unread."""

_COMPRESSIONS = (b"gzip", b"deflate")
_LOOSE_PIECES = 64


def offering_readable_encodings(headers: Headers) -> Headers:
    """Return the request's headers, less any offer of a compression that the reader cannot undo."""
    values = (value.lower() for name, value in headers if name == b"accept-encoding")
    offers = [offer.strip() for offer in b",".join(values).split(b",")]
    readable = [
        offer for offer in offers if offer.partition(b";")[0].strip() in (*_COMPRESSIONS, b"identity", b"")
    ]
    if readable == offers:
        return headers
    return [*without(headers, b"accept-encoding"), (b"accept-encoding", b", ".join(readable) or b"identity")]


class ReplyReader:
    def __init__(self, dialect: str, reply: UpstreamReply) -> None:
        self._dialect = DIALECTS[dialect]
        self._events = EventSplitter() if reply.is_stream else None
        self._failed = reply.status >= 400
        self._body = bytearray()
        self._joined = self._characters = 0
        encoding = value_of(reply.headers, b"content-encoding")
        self._inflater = zlib.decompressobj(GZIP_OR_ZLIB) if encoding in _COMPRESSIONS else None
        self.summary: Summary | None = Summary() if self._inflater or encoding in (b"", b"identity") else None
        """What has been read so far; None if the reply cannot be read."""

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes, and b"" at the end. Never raises."""
        if self.summary is None:
            return
        try:
            plain = self._inflater.decompress(chunk, MAX_READ + 1) if self._inflater else chunk
        except zlib.error:
            self.summary = None
            return
        held = self._events.pending if self._events else len(self._body)
        # zlib would keep all that follows the compressed data, and copy it again with each chunk.
        if len(plain) + held > MAX_READ or (self._inflater and self._inflater.unused_data):
            self.summary = None
            return
        if self._events:
            documents = self._events.feed(plain)
        else:
            self._body += plain
            documents = [] if chunk else [bytes(self._body)]
        pieces = self.summary.pieces
        known = len(pieces)
        for document in documents:
            try:
                parsed = json.loads(document)
            except (ValueError, RecursionError):
                continue  # Such as [DONE].
            # Gemini's errors come in an array, and Bedrock's with no envelope.
            for event in objects_in(parsed if isinstance(parsed, list) else [parsed]):
                self._dialect.summarise(self.summary, event)
                if self._failed:
                    self.summary.error = self.summary.error or event
        self._characters += sum(map(len, pieces[known:]))
        if self._characters > MAX_READ:
            self.summary = None
        elif len(pieces) - self._joined > _LOOSE_PIECES:
            # As a string of its own, each token of a long stream would take 60 bytes.
            pieces[self._joined :] = ["".join(pieces[self._joined :])]
            self._joined += 1
