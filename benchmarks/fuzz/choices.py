"""A fuzzer's bytes as a series of choices, so that a small change to them is a small change to the input."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

AWKWARD = "a \t\n\r\0\"'\\,;|{}[]:<>\x1f\x7f\x85\xa0é\u0301İß\u200b\u2028’\ufeff姉👩\ud83e"


class Choices:
    """Once the bytes run out, every choice is the first one and every list ends."""

    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def below(self, limit: int) -> int:
        number = next(self._bytes, 0)
        return (number if limit <= 256 else number + 256 * next(self._bytes, 0)) % limit

    def one_in(self, odds: int) -> bool:
        return self.below(odds) == odds - 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def some(self, make: Callable[[], T], most: int) -> list[T]:
        return [make() for _ in range(self.below(most + 1))]

    def text(self, alphabet: Sequence[str] = AWKWARD, most: int = 6) -> str:
        return "".join(self.some(lambda: self.pick(alphabet), most))

    def rest(self) -> bytes:
        return bytes(self._bytes)

    def shape(self, words: Sequence[str], depth: int = 4) -> Any:
        """JSON of any shape, whose keys and strings are among `words`."""
        kind = self.below(5 if depth else 2)
        if kind == 0:
            return self.pick(words)
        if kind == 1:
            return self.pick([None, True, False, 0, 7, -1, 1.5, 10**30, ""])
        if kind == 2:
            return self.some(lambda: self.shape(words, depth - 1), 3)
        return dict(self.some(lambda: (self.pick(words), self.shape(words, depth - 1)), 4))

    def damaged(self, value: Any, words: Sequence[str]) -> Any:
        """A copy of a sound JSON value, in which a few parts have any shape."""
        if self.one_in(12):
            return self.shape(words, 2)
        if isinstance(value, dict):
            return {key: self.damaged(item, words) for key, item in value.items()}
        return [self.damaged(item, words) for item in value] if isinstance(value, list) else value
