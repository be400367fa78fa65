"""The tokens of a reply's logprobs spell its stand-ins, and a real name has no probability to give."""

from collections import deque
from typing import Any

from evenhand_guard.dialects.nodes import Node
from evenhand_guard.masking import Restorer

# Some servers give a token as the tokenizer spells it, with one of these for a space.
_SPACES = str.maketrans("▁Ġ", "  ")


class LogprobFilter:
    """Passes on tokens up to the first that restoring changes, so a leading "Yes" keeps its probability."""

    def __init__(self, restorer: Restorer) -> None:
        self._restorer = restorer
        self._waiting: deque[tuple[int, Any]] = deque()
        self._unchecked = ""
        self._unchanged = 0
        self._ended = False

    def feed(self, entries: Node) -> list[Any]:
        if self._ended:
            return []
        tokens = [(entry["token"].text.translate(_SPACES), entry.value) for entry in entries]
        self._waiting += [(len(token), entry) for token, entry in tokens]
        text = "".join(token for token, _ in tokens)
        self._unchecked += text
        return self._release(self._restorer.feed(text))

    def flush(self) -> list[Any]:
        return [] if self._ended else self._release(self._restorer.flush())

    def _release(self, restored: str) -> list[Any]:
        pairs = list(zip(self._unchecked, restored, strict=False))
        same = next((at for at, (old, new) in enumerate(pairs) if old != new), len(pairs))
        self._unchecked, self._ended = self._unchecked[same:], same < len(restored)
        self._unchanged += same
        released = []
        while self._waiting and self._waiting[0][0] <= self._unchanged:
            length, entry = self._waiting.popleft()
            self._unchanged -= length
            released.append(entry)
        return released
