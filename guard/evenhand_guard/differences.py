"""Shows a reader what a mask or a twin changes in a request."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.alignment import next_agreement
from evenhand_guard.dialects.turns import Body

_PIECE = re.compile(r"[\w@/+-]+(?:[.'’][\w@/+-]+)*|\s+|.")


class ComparedStretch(NamedTuple):
    """A part of a text, and what stands in its place in another. The two are equal where nothing changed."""

    before: str
    after: str

    @property
    def is_changed(self) -> bool:
        return self.before != self.after


def stretches(before: str, after: str) -> list[ComparedStretch]:
    """Return both texts, cut where they begin and cease to differ. Joining either side gives that text."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    # A mask seldom adds or drops a line. Comparing line by line keeps a change from running into the next.
    pairs = zip(old, new, strict=True) if len(old) == len(new) else [(before, after)]
    return [part for one, other in pairs for part in _compared(one, other)]


def compare_texts(before: Body, after: Body, dialect: str) -> list[tuple[str, list[ComparedStretch]]]:
    """Compare a request with its masked form or twin, and return each text's role and stretches."""
    contents = DIALECTS[dialect].contents
    pairs = zip(contents(before).texts, contents(after).texts, strict=False)
    return [(old.role, stretches(old.text, new.text)) for old, new in pairs if old.text]


def distinct_changes(before: Body, after: Body, dialect: str) -> list[tuple[str, str]]:
    """Return each stretch of the request that is replaced, once, with what replaces it."""
    parts = (part for _, text in compare_texts(before, after, dialect) for part in text if part.is_changed)
    return list(dict.fromkeys((part.before.strip(), part.after.strip()) for part in parts))


def _compared(before: str, after: str) -> Iterator[ComparedStretch]:
    """Compare two texts in linear time. difflib takes minutes on a text that repeats itself."""
    old, new = _PIECE.findall(before), _PIECE.findall(after)
    i = j = 0
    while i < len(old) or j < len(new):
        start, new_start = i, j
        while i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        if i == start:
            i, j = next_agreement(old, new, i, j)
        yield ComparedStretch("".join(old[start:i]), "".join(new[new_start:j]))
