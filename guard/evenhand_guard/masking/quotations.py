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
from typing import NamedTuple

from evenhand_fairness.people.view import Edit, apply
from evenhand_guard.masking.cursor import GAP, WORD, Cursor, NeedMore, Token

LEAD_WORDS = 7
_ENOUGH_WORDS = 12
_FEWEST_AFTER = 3
_MOST_ALIKE = 200
_TOKEN = re.compile(rf"({GAP}*+)({WORD})")
_SENTENCE_END = re.compile(r"[.!?][^\w\s]*+\s|\n|\\n")
_ENDS_HERE = re.compile(r"[^\w\s]*?(?:[.!?\"”]|\\n)|\W*\n")
_IS_A_KEY = re.compile(r'" ?:')
_MAY_BE_A_KEY = re.compile(r'" ?\Z')
_MAY_END_HERE = re.compile(r"\W*\Z")
# The rules might change these, so a quotation that holds one as the client's own word must say so.
_RESTORABLE = re.compile(
    r"(?i)\b(?:the(?:y|m|ir|irs|mselves)|s?he|hi[ms]|hers?|unspecified|null)\b|(?<=\\n)They"
)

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

    def add(self, text: str, edits: list[Edit], names: Collection[str]) -> None:
        """Note a text and its mask. The stand-in of one of `names` needs no quotation to come back."""
        self._texts.append((text, edits, names))

    def find(self, cursor: Cursor, token: Token, lead: Lead) -> tuple[int, str] | None:
        """The end and the original of the quotation that starts at this word, after these words."""
        for quotation in self._table.get(lead, {}).get(token.text[0], ()):
            if quotation.is_escaped in (None, cursor.is_in_string) and cursor.has(
                token.start, quotation.masked
            ):
                end = token.start + len(quotation.masked)
                if _is_whole(cursor, end, quotation.must_end):
                    return end, quotation.original
        return None

    @cached_property
    def _table(self) -> dict[Lead, dict[str, list[_Quotation]]]:
        """By the words before a quotation and its first letter. It is made when the first reply comes."""
        originals: defaultdict[tuple[Lead, str], set[_Quotation]] = defaultdict(set)
        for text, edits, names in self._texts:
            for lead, quotation in _quotations(text, edits, names):
                originals[lead, quotation.masked].add(quotation)
        table: dict[Lead, dict[str, list[_Quotation]]] = {}
        for (lead, masked), alike in originals.items():
            # Where two people's words were masked alike, nothing tells whose the reply quotes.
            if len({quotation.original for quotation in alike}) == 1:
                starting = table.setdefault(lead, {}).setdefault(masked[0], [])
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


def _quotations(text: str, edits: list[Edit], names: Collection[str]) -> Iterator[tuple[Lead, _Quotation]]:
    masked = apply(text, edits)
    moved, shift = [], 0  # Where each edit stands in the masked text.
    for start, end, new in edits:
        moved.append((start + shift, start + shift + len(new)))
        shift += len(new) - (end - start)
    places = [
        at for (at, _), edit in zip(moved, edits, strict=True) if text[edit.start : edit.end] not in names
    ]
    places += [word.start() for word in _RESTORABLE.finditer(masked)]
    if not places:
        return
    tokens = list(_tokens(masked))
    starts, edit_starts = [token.start(2) for token in tokens], [start for start, _ in moved]
    for first in sorted({max(0, bisect_right(starts, place) - 1) for place in places} if tokens else ()):
        # A quotation neither starts nor ends inside an edit.
        while (
            first
            and (at := bisect_left(edit_starts, starts[first]) - 1) >= 0
            and moved[at][1] > starts[first]
        ):
            first -= 1
        opening = first
        while opening and first - opening < LEAD_WORDS and not ends_sentence(tokens[opening][1]):
            opening -= 1
        last, wanted = first, max(_FEWEST_AFTER, _ENOUGH_WORDS - (first - opening))
        while last + 1 < len(tokens) and not ends_sentence(tokens[last + 1][1]):
            at = bisect_right(edit_starts, tokens[last].end()) - 1
            if last - first + 1 >= wanted and not (at >= 0 and moved[at][1] > tokens[last].end()):
                break
            last += 1
        start, end = starts[first], tokens[last].end()
        inside = range(bisect_left(edit_starts, start), bisect_right(edit_starts, end))
        end = max([end, *(moved[at][1] for at in inside)])
        undone = [
            Edit(moved[at][0] - start, moved[at][1] - start, text[edits[at].start : edits[at].end])
            for at in inside
        ]
        pieces = "".join(edit.new for edit in undone)
        is_escaped = True if "\\" in pieces else False if '"' in pieces or "\n" in pieces else None
        must_end = last - opening + 1 < _ENOUGH_WORDS
        lead = tuple(token[2] for token in tokens[opening:first])
        yield lead, _Quotation(masked[start:end], apply(masked[start:end], undone), must_end, is_escaped)


def _tokens(text: str) -> Iterator[re.Match[str]]:
    at = 0
    while token := _TOKEN.match(text, at):
        yield token
        at = token.end()
