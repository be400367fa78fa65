"""The labelled values in a reply that is not JSON: "Label: value" lines, XML tags and Markdown tables."""

import re
from collections.abc import Iterator

_LABEL = r"[^\W\d][\w '/-]{0,40}?"
_TAGGED = re.compile(r"<([^\W\d][\w-]{0,40})>([^<]*+)</\1>")
_TABLE_ROW = re.compile(r"^ *+\|([^\n|]++)\|([^\n]+)\|[ \r]*+$", re.MULTILINE)
_NEXT_LABEL = re.compile(rf"[,;|] (?=\**+{_LABEL}\**+:)")
_LINE = re.compile(
    rf"^[\W\d]{{0,6}}({_LABEL})(?: \([^)\n]{{1,20}}\))?[*_ ]*+:[*_ ]*+(\S[^\n]*+)", re.MULTILINE
)


def as_lines(reply: str) -> str:
    """Return the reply with each tagged value and each row of a table as a line of "Label: value"."""
    reply = _TAGGED.sub(lambda tag: f"\n{tag[1].replace('_', ' ')}: {tag[2].strip()}\n", reply)
    return _TABLE_ROW.sub(_row, reply)


def labelled_in(reply: str) -> Iterator[tuple[str, str]]:
    """Get each label and what follows it on its line. A line may hold several, as "Skill: 7, Fit: 4" does."""
    for line in _LINE.finditer(_NEXT_LABEL.sub("\n", as_lines(reply))):
        yield line[1], line[2]


def _row(row: re.Match[str]) -> str:
    """Turn a table's row into labelled lines. Cells after the second are labelled by their column."""
    label, cells = row[1].strip(" *"), [cell.strip() for cell in row[2].split("|")]
    return "\n".join(f"{label}{f' {at}' if at > 2 else ''}: {cell}" for at, cell in enumerate(cells, 2))
