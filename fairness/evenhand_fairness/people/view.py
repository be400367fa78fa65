"""A text as the rules read it, and the way from edits of that view back to the text itself.

In the view, the escapes of JSON strings are the characters that they stand for, and the marks of a fence
around prose or data are paragraph breaks. So a CV reads alike in a message, a code fence and a tool's JSON.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evenhand_fairness.axes.english import word_set

# Any number of backslashes, since JSON is often a string inside other JSON.
_ESCAPE = re.compile(r"""(?<!\\)\\++(?:([nrt"'/])|u([0-9a-fA-F]{4}))""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_FENCE = re.compile(r"((```|~~~)(?:[ \t]*+([\w+#-]*+)[ \t\r]*+(?=\n))?)((?s:.*?))(\2|\Z)|`[^`\n]++`")
_NOT_CODE = word_set("json jsonl json5 yaml yml csv tsv text txt plain plaintext markdown md xml cv resume")
_STATEMENT = re.compile(
    r"(?m)^[ \t]*+(?:def |class |import |return\b|const |let |var |SELECT )|\)(?:;| \{)$| = "
)
_BREAK = "\n\n"


class Edit(NamedTuple):
    """Put `new` in place of the characters from `start` to `end`."""

    start: int
    end: int
    new: str


def apply(text: str, edits: Iterable[Edit]) -> str:
    """Return `text` with the edits made. They must be in order, and must not overlap."""
    pieces: list[str] = []
    done = 0
    for start, end, new in edits:
        pieces += (text[done:start], new)
        done = end
    return "".join(pieces) + text[done:]


class View:
    def __init__(self, source: str) -> None:
        self.source = source
        self._layers: list[_Layer] = []
        self.text = source
        self.code: list[tuple[int, int]] = []
        """Where program code stands in the view. No word is rewritten there."""
        if "\\" in source:
            self._rewrite(_unescapes(source))
        if "`" in self.text or "~~~" in self.text:
            self._rewrite(_fence_marks(self.text))
            self.code = [fence.span() for fence in _FENCE.finditer(self.text)]

    def position(self, at: int) -> int:
        """Return the position in the source of a position in the view."""
        for layer in reversed(self._layers):
            at = layer.position(at)
        return at

    def in_source(self, edit: Edit) -> Edit:
        """Return an edit of the view as an edit of the source.

        An escape that the edit keeps is spelt as it was.
        """
        start, end = self.position(edit.start), self.position(edit.end)
        if end - start == edit.end - edit.start:
            return Edit(start, end, edit.new)
        spelling = {
            ord(self.text[at]): self.source[self.position(at) : self.position(at + 1)]
            for at in range(edit.start, edit.end)
            if not self.text[at].isalnum()
        }
        return Edit(start, end, edit.new.translate(spelling))

    def _rewrite(self, found: Iterable[Edit]) -> None:
        if edits := list(found):
            self._layers.append(_Layer(edits))
            self.text = apply(self.text, edits)


class _Layer:
    """Maps the positions in an edited text to those before the edits."""

    def __init__(self, edits: list[Edit]) -> None:
        self._new, self._old = [0], [0]
        for start, end, new in edits:
            self._new.append(self._new[-1] + start - self._old[-1] + len(new))
            self._old.append(end)

    def position(self, at: int) -> int:
        last = bisect_right(self._new, at) - 1
        return self._old[last] + at - self._new[last]


def _unescapes(text: str) -> Iterator[Edit]:
    for escape in _ESCAPE.finditer(text):
        letter, code = escape.groups()
        yield Edit(*escape.span(), _ESCAPED.get(letter, letter) if letter else chr(int(code, 16)))


def _fence_marks(text: str) -> Iterator[Edit]:
    for fence in _FENCE.finditer(text):
        if fence[1] and not _is_code(fence[3], fence[4]):
            yield Edit(*fence.span(1), _BREAK)
            if fence[5]:
                yield Edit(*fence.span(5), _BREAK)


def _is_code(language: str | None, body: str) -> bool:
    if language:
        return language.lower() not in _NOT_CODE
    return len(_STATEMENT.findall(body)) * 8 > body.count("\n") + 1
