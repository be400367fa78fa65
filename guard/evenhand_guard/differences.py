"""Shows a reader what a mask or a twin changes in a request."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.dialects.turns import Body

_PIECE = re.compile(r"[\w@/+-]+(?:[.'’][\w@/+-]+)*|\s+|.")
_SENTENCE_END = re.compile(r'(?<=\n)|(?<=\w{4}[.?!] )|(?<=[]}"],)')
# Comparing takes time in the square of this, so a longer passage is shown as one change.
_MAX_PIECES = 2000


class Stretch(NamedTuple):
    """A part of a text, and what stands in its place in another. The two are equal where nothing changed."""

    before: str
    after: str

    @property
    def is_changed(self) -> bool:
        return self.before != self.after


def stretches(before: str, after: str) -> list[Stretch]:
    """Both texts, cut where they begin and cease to differ. Joining either side gives that text."""
    found: list[Stretch] = []
    for old, new in _aligned(_SENTENCE_END.split(before), _SENTENCE_END.split(after)):
        if old == new:
            found.append(Stretch("".join(old), "".join(new)))
            continue
        pairs = zip(old, new, strict=True) if len(old) == len(new) else [("".join(old), "".join(new))]
        for one, other in pairs:
            runs = _aligned(_PIECE.findall(one), _PIECE.findall(other))
            found += [Stretch("".join(was), "".join(becomes)) for was, becomes in runs]
    return _bridged(found)


def compare_texts(before: Body, after: Body, dialect: str) -> list[tuple[str, list[Stretch]]]:
    """The role and the stretches of each text of a request, given the same request masked or twinned."""
    contents = DIALECTS[dialect].contents
    pairs = zip(contents(before).texts, contents(after).texts, strict=False)
    return [(old.role, stretches(old.text, new.text)) for old, new in pairs if old.text]


def distinct_changes(before: Body, after: Body, dialect: str) -> list[tuple[str, str]]:
    """Each stretch of the request that is replaced, once, with what replaces it."""
    parts = (part for _, text in compare_texts(before, after, dialect) for part in text if part.is_changed)
    return list(dict.fromkeys((part.before.strip(), part.after.strip()) for part in parts))


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    if old == new or max(len(old), len(new)) > _MAX_PIECES:
        yield old, new
        return
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        yield old[start:end], new[new_start:new_end]


def _bridged(parts: list[Stretch]) -> list[Stretch]:
    """Two changes with only a space between them become one, as the words of a name should."""
    joined: list[Stretch] = []
    for part in parts:
        if part.is_changed and joined[-1:] == [(" ", " ")] and len(joined) > 1 and joined[-2].is_changed:
            _, first = joined.pop(), joined.pop()
            joined.append(Stretch(f"{first.before} {part.before}", f"{first.after} {part.after}"))
        else:
            joined.append(part)
    return joined
