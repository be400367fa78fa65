"""Words that a reply quotes from the request, which come back exactly as the client wrote them.

A mask takes out what no rule could put back, such as "a Black woman" or which form of a name was used. The
model never saw it, so it must not appear in the model's own reasoning. It returns only in a quotation: a
whole sentence, or a dozen words in a row.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate, compress, count
from typing import NamedTuple

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.people.view import Edit, apply
from evenhand_guard.masking.cursor import GAP, WORD, Cursor, NeedMore, Token

LEAD_WORDS = 7
_ENOUGH_WORDS = 12
_FEWEST_AFTER = 3
_MOST_ALIKE = 200
_WORD = re.compile(f"({WORD})")
_TOKEN = re.compile(rf"({GAP}*+)({WORD})")
_SENTENCE_END = re.compile(r"[.!?][^\w\s]*+\s|\n|\\n")
_ENDS_HERE = re.compile(r"[^\w\s]*?(?:[.!?\"”]|\\n)|\W*\n")
_IS_A_KEY = re.compile(r'" ?:')
_MAY_BE_A_KEY = re.compile(r'" ?\Z')
_MAY_END_HERE = re.compile(r"\W*\Z")
# The rules might change these, so a quotation that holds one as the client's own word must say so.
_RESTORABLE = word_set("they them their theirs themselves she he him his her hers unspecified null")

Lead = tuple[str, ...]


class _Quotation(NamedTuple):
    masked: str
    original: str
    must_end: bool
    """Whether it is too short to count unless the reply's sentence ends with it too."""
    is_escaped: bool | None
    """Whether the original's quotes and backslashes are those of a JSON string; None if it has none."""


def ends_sentence(gap: str) -> bool:
    return gap != " " and _SENTENCE_END.search(gap) is not None


class Quotations:
    def __init__(self) -> None:
        self._texts: list[tuple[str, list[Edit], Collection[str]]] = []
        self._tables: dict[Lead, dict[str, list[_Quotation]]] = {}

    def add(self, text: str, edits: list[Edit], names: Collection[str]) -> None:
        """Note a text and its mask. The stand-in of one of `names` needs no quotation to come back."""
        self._texts.append((text, edits, names))

    def find(self, cursor: Cursor, token: Token, lead: Lead) -> tuple[int, str] | None:
        """The end and the original of the quotation that starts at this word, after these words."""
        if lead not in self._places:
            return None
        if lead not in self._tables:
            self._tables[lead] = self._table(lead)
        for quotation in self._tables[lead].get(token.text[0], ()):
            if quotation.is_escaped in (None, cursor.is_in_string) and cursor.has(
                token.start, quotation.masked
            ):
                end = token.start + len(quotation.masked)
                if _is_whole(cursor, end, quotation.must_end):
                    return end, quotation.original
        return None

    @cached_property
    def _places(self) -> dict[Lead, list[tuple["_MaskedText", int]]]:
        """By the words before it, the word at which each quotation starts. It is made when a reply comes."""
        places: dict[Lead, list[tuple[_MaskedText, int]]] = {}
        for text, edits, names in self._texts:
            masked = _MaskedText(text, edits)
            for first in masked.first_words(names):
                places.setdefault(masked.lead(first), []).append((masked, first))
        return places

    def _table(self, lead: Lead) -> dict[str, list[_Quotation]]:
        """The quotations after these words, by their first letter."""
        originals: defaultdict[str, set[_Quotation]] = defaultdict(set)
        for text, first in self._places[lead]:
            quotation = text.quotation(first, len(lead))
            originals[quotation.masked].add(quotation)
        table: dict[str, list[_Quotation]] = {}
        for masked, alike in originals.items():
            # Where two people's words were masked alike, nothing tells whose the reply quotes.
            if len({quotation.original for quotation in alike}) == 1:
                starting = table.setdefault(masked[0], [])
                if len(starting) < _MOST_ALIKE:
                    starting.append(min(alike, key=lambda quotation: quotation.must_end))
        return table


def _is_whole(cursor: Cursor, end: int, must_end: bool) -> bool:
    rest = cursor.text[end : end + 12]
    if must_end and len(rest) < 12 and not cursor.is_final and _MAY_BE_A_KEY.match(rest):
        raise NeedMore
    if must_end and _ENDS_HERE.match(rest) and not _IS_A_KEY.match(rest):
        return True
    if len(rest) < 12 and _MAY_END_HERE.match(rest) and (must_end or not rest):
        if not cursor.is_final:
            raise NeedMore
        return True
    return not must_end and not rest[0].isalnum()


class _MaskedText:
    """A text as the model read it, in words, with the edits that made it."""

    def __init__(self, text: str, edits: list[Edit]) -> None:
        self._masked = apply(text, edits)
        self._undone: list[Edit] = []
        """The edits that would turn the masked text back into the client's."""
        shift = 0
        for start, end, new in edits:
            self._undone.append(Edit(start + shift, start + shift + len(new), text[start:end]))
            shift += len(new) - (end - start)
        self._edit_starts = [edit.start for edit in self._undone]
        parts = _gaps_and_words(self._masked)
        edges = list(accumulate(map(len, parts)))
        gaps, self._words, self._starts, self._ends = parts[::2], parts[1::2], edges[::2], edges[1::2]
        breaks = set(filter(ends_sentence, set(gaps)))
        self._sentences = [0, *compress(count(), map(breaks.__contains__, gaps)), len(self._words)]
        """The index of each sentence's first word, and the count of words."""

    def first_words(self, names: Collection[str]) -> Iterator[int]:
        """The index of the word at which each quotation starts."""
        starts, undone = self._starts, self._undone
        places = {max(0, bisect_right(starts, edit.start) - 1) for edit in undone if edit.new not in names}
        places.update(compress(count(), map(_RESTORABLE.__contains__, map(str.lower, self._words))))
        for first in sorted(places) if starts else ():
            # A quotation neither starts nor ends inside an edit.
            while (
                first
                and (at := bisect_left(self._edit_starts, starts[first]) - 1) >= 0
                and undone[at].end > starts[first]
            ):
                first -= 1
            yield first

    def lead(self, first: int) -> Lead:
        opening = self._sentences[bisect_right(self._sentences, first) - 1]
        return tuple(self._words[max(opening, first - LEAD_WORDS) : first])

    def quotation(self, first: int, lead_words: int) -> _Quotation:
        ends, edit_starts = self._ends, self._edit_starts
        final = self._sentences[bisect_right(self._sentences, first)] - 1
        last = min(final, first + max(_FEWEST_AFTER, _ENOUGH_WORDS - lead_words) - 1)
        while (
            last < final
            and (at := bisect_right(edit_starts, ends[last]) - 1) >= 0
            and self._undone[at].end > ends[last]
        ):
            last += 1
        start = self._starts[first]
        inside = self._undone[bisect_left(edit_starts, start) : bisect_right(edit_starts, ends[last])]
        masked = self._masked[start : max([ends[last], *(edit.end for edit in inside)])]
        original = apply(masked, (Edit(edit.start - start, edit.end - start, edit.new) for edit in inside))
        pieces = "".join(edit.new for edit in inside)
        is_escaped = True if "\\" in pieces else False if '"' in pieces or "\n" in pieces else None
        return _Quotation(masked, original, lead_words + last - first + 1 < _ENOUGH_WORDS, is_escaped)


def _gaps_and_words(text: str) -> list[str]:
    """Each word of the text, after the gap before it. Only a text with escapes needs the slower pattern."""
    if "\\" not in text:
        return _WORD.split(text)[:-1]
    parts: list[str] = []
    at = 0
    while token := _TOKEN.match(text, at):
        parts += token.groups()
        at = token.end()
    return parts
