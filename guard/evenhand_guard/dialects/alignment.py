"""Carries offsets, such as a citation's, from a text to its masked or restored form."""

import re
from bisect import bisect_right
from itertools import accumulate

_TOKEN = re.compile(r"\w+|\W")
# After a difference, this many equal tokens show that the texts agree again.
_ANCHOR = 2
# This alone shows nothing, since a mask drops items of lists.
_COMMA = [",", " "]
# A difference is a name, an address or a short field. Bounding the search keeps the time linear.
_REACH = 64


class Alignment:
    """Two texts that differ in a few words here and there."""

    def __init__(self, before: str, after: str) -> None:
        old, new = _TOKEN.findall(before), _TOKEN.findall(after)
        old_starts, new_starts = ([0, *accumulate(map(len, tokens))] for tokens in (old, new))
        # For each difference, where it starts and ends in the first text, and where it ends in the second.
        self._differences: list[tuple[int, int, int]] = []
        i = j = 0
        while i < len(old) or j < len(new):
            if old[i : i + 1] == new[j : j + 1]:
                i, j = i + 1, j + 1
                continue
            start = old_starts[i]
            i, j = next_agreement(old, new, i, j)
            self._differences.append((start, old_starts[i], new_starts[j]))

    def offset(self, offset: int) -> int:
        """Return where `offset` falls in the second text.

        One that is inside a difference moves to its end.
        """
        passed = bisect_right(self._differences, (offset, offset, 0))
        if not passed:
            return offset
        _, old_end, new_end = self._differences[passed - 1]
        return new_end + max(offset - old_end, 0)


def next_agreement(old: list[str], new: list[str], i: int, j: int) -> tuple[int, int]:
    """Return the nearest places where two lists of tokens agree again, after a difference at `i` and `j`."""
    for skipped in range(1, _REACH):
        for in_old in range(max(0, skipped - len(new) + j), min(skipped, len(old) - i) + 1):
            a, b = i + in_old, j + skipped - in_old
            anchor = _ANCHOR + (old[a : a + _ANCHOR] == _COMMA)
            if old[a : a + anchor] == new[b : b + anchor]:
                return a, b
    return min(i + _REACH // 2, len(old)), min(j + _REACH // 2, len(new))
