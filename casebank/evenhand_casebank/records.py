"""Rows from a user's file: plain text, JSON Lines or CSV."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from evenhand_fairness.errors import EvenhandError

MAX_FILE_CHARACTERS = 256_000_000
MAX_LINE_CHARACTERS = 1_000_000
MAX_LINES_ABOVE_HEADER = 20
_SEPARATORS = ",;\t|"
_SAVE_AS_UTF8 = 'Save it as UTF-8 (in a spreadsheet: "CSV UTF-8").'
_NO_SEPARATOR = "\x1f"
_CAUSE_END = 200
_LISTED_COLUMNS = 12

OnFault = Callable[[EvenhandError], None]


class NoHeader(EvenhandError):
    """A table has no line that names the required columns."""


@dataclass(frozen=True)
class Record:
    """One row. Field names are in lower case, with `_` for a space or a hyphen."""

    path: Path
    line: int
    fields: Mapping[str, object]
    unit: str = "line"
    """What `line` counts: the items of a JSON array have no lines of their own."""

    def text(self, name: str) -> str:
        """Return the field as text, or "" if it is left out, null, blank, or pandas' NaN."""
        value = self.fields.get(name)
        if isinstance(value, float) and math.isnan(value):
            return ""
        if isinstance(value, list | dict | bool) or value in (math.inf, -math.inf):
            raise self.fault(f"{name} must be text. Put it in double quotes.")
        return "" if value is None or not str(value).strip() else str(value)

    def fault(self, cause: str) -> EvenhandError:
        """Build an error that names this row."""
        return _fault(self.path, self.line, cause, self.unit)


def refuse(error: EvenhandError) -> None:
    """Stop at a bad row."""
    raise error


def read_records(
    path: str | Path,
    required: Sequence[str] = ("prompt",),
    *,
    plain: bool = True,
    may_be_blank: bool = False,
    advice: str = "Rename one.",
    on_fault: OnFault = refuse,
) -> list[Record]:
    """Read every row that is not empty. Each needs text in all of `required`, unless they `may_be_blank`.

    `on_fault` is given the error of each bad row, and `advice` is for a table that has other columns.

    A `.csv` or `.tsv` file is CSV. A `.jsonl`, `.ndjson` or `.json` file, or one that starts with `{`, is
    JSON Lines. Any other holds one value a line, unless it starts with a header, needs several fields,
    or may not be `plain`.
    """
    path = Path(path)
    text = read_text(path)
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        rows = _csv_rows(path, text, required, advice, on_fault)
    elif suffix in (".jsonl", ".ndjson", ".json") or re.match(r"\s*\{", text):
        rows = _json_rows(path, text, on_fault)
    elif plain and len(required) == 1 and not _starts_with_header(text, required):
        rows = (Record(path, number, {required[0]: line}) for number, line in _lines(path, text, on_fault))
    else:
        rows = _csv_rows(path, text, required, advice, on_fault)
    records = []
    for record in rows:
        if missing := [name for name in required if not may_be_blank and not record.text(name)]:
            on_fault(
                record.fault(f"no {' and no '.join(missing)}. Every row needs {' and '.join(required)}.")
            )
        else:
            records.append(record)
    if not records:
        raise EvenhandError(f"{path} has no rows. Give it at least one, with {' and '.join(required)}.")
    return records


def read_text(path: Path) -> str:
    """Read a file, with CR and CRLF turned into LF. U+2028 ends no line, and stays part of a text."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        raise EvenhandError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise EvenhandError(f"{path} is not UTF-8 text. {_SAVE_AS_UTF8}") from None
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise _fault(
            path, line, f"a NUL character. Remove it, or else the file is not UTF-8. {_SAVE_AS_UTF8}"
        )
    if len(text) > MAX_FILE_CHARACTERS:
        raise EvenhandError(f"{path} is over {MAX_FILE_CHARACTERS:,} characters. Split it.")
    return text


def _lines(path: Path, text: str, on_fault: OnFault) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            on_fault(
                _fault(path, number, f"over {MAX_LINE_CHARACTERS:,} characters. Put one row on each line.")
            )
        elif line := line.strip():
            yield number, line


def _json_rows(path: Path, text: str, on_fault: OnFault) -> Iterator[Record]:
    for number, line in _lines(path, text, on_fault):
        try:
            yield _json_row(path, number, line)
        except EvenhandError as error:
            on_fault(error)


def _json_row(path: Path, number: int, line: str) -> Record:
    if line.startswith("["):
        raise _fault(path, number, "a JSON array. Write one object a line, as `jq -c '.[]'` does.")
    try:
        row = json.loads(line)
        json.dumps(row, ensure_ascii=False).encode()
    except RecursionError:
        raise _fault(path, number, "JSON nested too deeply. Keep to the documented fields.") from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise _fault(path, number, f"{half} is half of a character. Complete it or remove it.") from None
    except ValueError as error:
        cause = f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise _fault(path, number, f"not JSON ({cause}). Write one whole object a line.") from None
    if not isinstance(row, dict):
        raise _fault(path, number, 'not an object. Write one like {"prompt": "..."} on each line.')
    return Record(path, number, dict(zip(_names(path, number, row), row.values(), strict=True)))


def _csv_rows(
    path: Path, text: str, required: Sequence[str], advice: str, on_fault: OnFault
) -> Iterator[Record]:
    lines = io.StringIO(text)
    header_line, separator, names = _find_header(path, lines, required, advice)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = header_line + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(names) :]):
                cause = f"more cells than columns. Put text that holds {separator!r} in quotes."
                on_fault(_fault(path, number, cause))
            elif any(cells) and [field_name(cell) for cell in cells] != names:
                yield Record(path, number, {n: cell for n, cell in zip(names, cells, strict=False) if n})
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is over {csv.field_size_limit():,} characters. Shorten it, or close its quote."
            raise _fault(path, number, cause) from None
        raise _fault(
            path, number, f'not CSV ({error}). Close every quote, and write one inside a cell as "".'
        ) from None


def _find_header(
    path: Path, lines: Iterable[str], required: Sequence[str], advice: str
) -> tuple[int, str, list[str]]:
    """Consume `lines` up to the header, and return its number, separator and names."""
    columns: list[str] = []
    for number, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER + 1), 1):
        if header := _as_header(line, required):
            return number, header[0], _names(path, number, header[1])
        columns = max(columns, _as_columns(line), key=len) if len(columns) < 2 else columns
    fix = f"Add a first line: {','.join(required)}"
    if columns:
        fix = f"Its columns are: {', '.join(columns[:_LISTED_COLUMNS])}. {advice} If it has no header: {fix}"
    raise NoHeader(f"{path} has no header that names {' and '.join(required)}. {fix}")


def _as_columns(line: str) -> list[str]:
    """Return the line's cells, if they are all short enough to be the names of columns."""
    cells = [cell for part in re.split(f"[{_SEPARATORS}]", line) if (cell := part.strip(' "\n'))]
    return cells if all(re.fullmatch(r"[\w #()/-]{1,30}", cell) for cell in cells) else []


def _starts_with_header(text: str, required: Sequence[str]) -> bool:
    """Return whether the first line is a header.

    A prompt such as "Be polite, prompt, and brief" has the word between commas too, but after a space.
    """
    first = text.lstrip().partition("\n")[0]
    header = _as_header(first, required)
    return header is not None and f"{header[0]} " not in first


def _as_header(line: str, required: Sequence[str]) -> tuple[str, list[str]] | None:
    # With one column, a comma in a row is part of its text.
    for separator in _NO_SEPARATOR + _SEPARATORS:
        reader = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
        cells = next(reader, [])
        if set(required) <= {field_name(cell) for cell in cells}:
            return separator, cells
    return None


def _names(path: Path, number: int, keys: Iterable[str]) -> list[str]:
    names = [field_name(key) for key in keys]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise _fault(path, number, f"{twice[0]!r} is there twice. Remove or rename one.")
    return names


def field_name(key: str) -> str:
    """Return a column's name as `Record.fields` has it."""
    return "_".join(key.lower().replace("-", " ").split())


def _fault(path: Path, line: int, cause: str, unit: str = "line") -> EvenhandError:
    # A cause may quote a cell of any length. What is wrong stands at its start, and the fix at its end.
    if len(cause) > 2 * _CAUSE_END:
        cause = f"{cause[:_CAUSE_END]}...{cause[-_CAUSE_END:]}"
    return EvenhandError(f"{path}, {unit} {line}: {cause}")
