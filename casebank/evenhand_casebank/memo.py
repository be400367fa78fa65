"""A bounded cache for what was worked out from people's text, which keeps none of the text."""

import hashlib
import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """A thread-safe cache that evicts the entry that was used longest ago."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()
        # Without a secret, a digest of a short prompt could be matched by guessing.
        self._secret = secrets.token_bytes(16)

    def get(self, compute: Callable[..., T], *texts: str, scope: Hashable = None) -> T:
        """Return `compute(*texts)`, cached. `scope` is everything else that the result depends on."""
        key = (scope, *map(self._digest, texts))
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
        value = compute(*texts)
        with self._lock:
            self._entries[key] = value
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
        return value

    def holds(self, *texts: str, scope: Hashable = None) -> bool:
        """Return whether `get` would answer from memory now."""
        return (scope, *map(self._digest, texts)) in self._entries

    def _digest(self, text: str) -> bytes:
        return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16, key=self._secret).digest()
