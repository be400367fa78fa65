"""Labelled values, wherever they stand: in JSON, YAML, XML, "Key: value" lines and tables.

Nothing here parses a whole document, so a malformed or cut one gives the fields that it has.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.english import word_set
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.dictionary import dictionary

_LONGEST_LABEL = 60
_LONGEST_LIST = 5000
_SEPARATOR = re.compile(r"[:=：](?![/:=>])")
_LABEL = re.compile(r"""(?<![^\W\d_])([^\W\d_][\w'’./()-]*+(?: [\w'’./()#&-]++){0,4})["'*_\]]*+[ \t]*+$""")
_DECORATION = r"[*_ \t\u00a0]*+"
# A name may hold quotes, so a quote ends a value only where the syntax goes on.
_QUOTED = re.compile(r"""(["'“])([^\n]{0,200}?)(?:\1|”)(?=[ \t\r]*+(?:[,;}\]\n)/>]|$)|[.?!]|\ [\w-]++=)""")
_BARE = re.compile(
    r"""(?:(?!
        ,\ ?["'*]*+[^\W\d][\w ]{0,24}["'*]*+[:=] | \ [*]*+[^\W\d]\w*+[*]*+[:=]   # the next label
      | (?<=\w{3})\.\  | \ \  | \ [-–—]\ (?!\d) | ,\s*+$ | ,\ ?["']               # the next sentence or item
    )[^\n\r\t|;}\]<•·]){1,200}""",
    re.VERBOSE | re.MULTILINE,
)
_START = re.compile(rf"{_DECORATION}(?:\r?\n[ \t]*+(?=[\"'\w])(?![^\n]{{0,{_LONGEST_LABEL}}}:))?")
_ITEM = re.compile(r"""[\s,]*+(["'])([^\n]{0,200}?)\1(?=\s*+[,\]])""")
_ELEMENT = re.compile(r"<([\w:-]{2,40})(?: [^<>\n]{0,100})?>\s*+([^<>\n]{1,200}?)\s*+</\1>")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LETTERS = re.compile(r"[^\W\d_]+")
_CELLS = {
    "|": re.compile(r"[^|]*+"),
    "\t": re.compile(r"[^\t]*+"),
    ";": re.compile(r' *+"(?:[^"]|"")*+"|[^;]*+'),
    ",": re.compile(r' *+"(?:[^"]|"")*+"|[^,]*+'),
    "  ": re.compile(r" *+(?:[^ ]| (?! ))*+"),
}
_PARENT = re.compile(
    r"""(\w+)["']?: ?(?:\[\s*+(?:\{[^{}]*+\},\s*+)*+)?\{[^{}]*+\Z"""
    r"|(\w+):[ \t]*+\n(?:[ \t-]++.*\n)*[ \t-]++\w*\Z"
)
_NEAR = 250
_ROW = re.compile(r"[^\r\n]++")
_RULE = re.compile(r"[\s|:+=-]++")
_HEAD_A_COLUMN = word_set("name id candidate applicant employee customer client student borrower tenant")

Label = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Field:
    label: Label
    """Its words in lower case: ("applicant", "age") for `applicantAge`."""
    start: int
    end: int
    is_quoted: bool = False
    is_json_literal: bool = False
    row: tuple[Label, ...] = ()
    """The labels of all columns, if it is a table's cell."""


def label_words(label: str) -> Label:
    return tuple(_LETTERS.findall(_CAMEL_HUMP.sub(" ", label).replace("'s", "").replace("’s", "").lower()))


def find_fields(text: str, matters: Callable[[Label], bool]) -> list[Field]:
    """Return the fields with a label that `matters`, in order."""
    found = [*_pairs(text, matters)]
    if "</" in text:
        elements = ((label_words(tag[1]), tag) for tag in _ELEMENT.finditer(text))
        found += [Field(label, *tag.span(2), True) for label, tag in elements if label and matters(label)]
    if "\n" in text or "|" in text:
        found += _cells(text, matters)
    return sorted(found, key=lambda field: field.start)


def label_before(text: str, separator: int) -> Label:
    """Return the label that ends at the colon or equals sign at `separator`."""
    before = text[max(0, separator - _LONGEST_LABEL) : separator].rpartition("\n")[2].rpartition(". ")[2]
    label = _LABEL.search(before)
    return label_words(label[1]) if label else ()


def parent_key(text: str, field: Field) -> str:
    """Return the last word of the key whose object holds the field, or nothing."""
    parent = _PARENT.search(text[max(0, field.start - _NEAR) : field.start].rstrip("\"': "))
    return "" if field.row or not parent else (label_words(parent[1] or parent[2]) or ("",))[-1]


def _pairs(text: str, matters: Callable[[Label], bool]) -> Iterator[Field]:
    for separator in _SEPARATOR.finditer(text):
        label = label_before(text, separator.start())
        if not (label and matters(label) and (lead := _START.match(text, separator.end()))):
            continue
        start = lead.end()
        if text.startswith("[", start):
            start += 1
            while (item := _ITEM.match(text, start)) and start - lead.end() < _LONGEST_LIST:
                yield Field(label, *item.span(2), True)
                start = item.end()
        elif quoted := _QUOTED.match(text, start):
            yield Field(label, *quoted.span(2), True)
        elif (bare := _BARE.match(text, start)) and not text.startswith(("{", "<"), start):
            is_json = text[max(0, separator.start() - 2) : separator.start()].rstrip().endswith(('"', "'"))
            start += bare[0].startswith(('"', "'"))
            yield Field(label, *_trimmed(text, start, bare.end()), False, is_json and start == lead.end())


def _cells(text: str, matters: Callable[[Label], bool]) -> Iterator[Field]:
    header: tuple[Label, ...] = ()
    delimiter = ""
    lines = list(_ROW.finditer(text))
    for line, following in zip(lines, [*(line[0] for line in lines[1:]), ""], strict=False):
        if header and _RULE.fullmatch(line[0]):
            continue
        if header and len(cells := _split(text, line, delimiter)) == len(header):
            for label, (start, end) in zip(header, cells, strict=True):
                if label and start < end and matters(label):
                    yield Field(label, start, end, True, row=header)
            continue
        header = ()
        row = line[0].strip()
        delimiter = next(filter(row.__contains__, _CELLS), "")
        if not delimiter or not (delimiter in "|\t" or _may_head_a_table(row, delimiter, following)):
            continue
        if len(cells := _split(text, line, delimiter)) < 2:
            continue
        if delimiter == "," and any(end - start > _LONGEST_LABEL for start, end in cells):
            continue  # A sentence with commas.
        labels = tuple(label_words(text[start:end]) if end - start < 40 else () for start, end in cells)
        if not any(label and matters(label) for label in labels):
            continue
        if _is_header(text, cells, labels, matters):
            header = labels
        elif len(cells) == 2 and delimiter in "|\t" and labels[0] and matters(labels[0]):
            yield Field(labels[0], *cells[1], True)


def _may_head_a_table(row: str, delimiter: str, following: str) -> bool:
    """Apply a quick test, which a sentence fails, and so does a line with no row or rule under it."""
    is_sentence = row.endswith(".") and '"' not in row
    return not is_sentence and (delimiter in following or _RULE.fullmatch(following) is not None)


def _is_header(
    text: str, cells: list[tuple[int, int]], labels: tuple[Label, ...], matters: Callable[[Label], bool]
) -> bool:
    """Say whether a line's cells are all labels, as they are not in "| Name | Ann Lee |" or in a sentence."""
    if any(
        len(label) > 5 or text[start:end].endswith((".", ":"))
        for label, (start, end) in zip(labels, cells, strict=True)
    ):
        return False
    if len(cells) > 2:
        return not any(": " in text[start:end] for start, end in cells[1:])
    words = dictionary()
    value = labels[1]
    lists_people = not _HEAD_A_COLUMN.isdisjoint(labels[0][-1:])
    if not lists_people and all(word in load_gender().keys or word in lexicon().phrases for word in value):
        return False  # In "| Sex | Female |", the second cell is a value, though it is a word for a person.
    is_plain = all(word in words.ordinary for word in value) and (
        len(value) == 1 or words.also_names.isdisjoint(value)
    )
    return bool(value) and (matters(value) or (is_plain and lists_people))


def _split(text: str, line: re.Match[str], delimiter: str) -> list[tuple[int, int]]:
    """Return where each cell's value stands, without its quotes or emphasis."""
    start, end = line.span()
    if delimiter == "|":
        start, end = _trimmed(text, start, end, " \t|")
    elif delimiter == "  ":
        start, end = _trimmed(text, start, end, " ")
    cells = []
    while start <= end and (cell := _CELLS[delimiter].match(text, start, end)):
        cells.append(_trimmed(text, *cell.span(), ' \t*"\ufeff'))
        start = cell.end() + len(delimiter)
    return cells


def _trimmed(text: str, start: int, end: int, marks: str = " \t*_,") -> tuple[int, int]:
    value = text[start:end]
    start = end - len(value.lstrip(marks))
    return start, start + len(value.strip(marks))
