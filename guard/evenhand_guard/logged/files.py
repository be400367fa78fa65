"""Reads a file of requests."""

import json
from collections.abc import Iterator
from pathlib import Path

from evenhand_casebank.records import OnFault, Record, field_name, read_records, read_text, refuse
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.logged.bodies import Logged, request_in
from evenhand_guard.logged.template import Template, read_template

_LISTS = ("requests", "data")
_PICK = "Pick one with --column NAME."


def read_requests(
    path: str | Path,
    *,
    column: str | None = None,
    template: str | Path | None = None,
    on_fault: OnFault = refuse,
) -> list[Logged]:
    """Read every request in a file, in order. A file with none raises `EvenhandError`.

    Args:
        path: JSON Lines or JSON with request bodies in any dialect, bare or as the rows of a log, of an
            OpenAI or Anthropic batch, or of a fine-tuning file. Or prompts, as text, JSON Lines or CSV.
        column: The column or field that holds each prompt or body.
        template: A file with `{placeholders}`, which each row of `path` fills.
        on_fault: Is given the error of each bad row, which names its line. If it returns, reading goes on.
    """
    path, column = Path(path), field_name(column) if column else None
    if template and column:
        raise EvenhandError("A template names its own columns. Leave out --column.")
    if template:
        return list(_filled(read_template(template), template, path, on_fault))
    found = []
    for record in _records(path, column, on_fault):
        try:
            found.append(request_in(record, column))
        except EvenhandError as error:
            on_fault(error)
    if not found:
        raise EvenhandError(f"{path} has no request that can be read. Give it at least one.")
    return found


def _filled(template: Template, source: str | Path, path: Path, on_fault: OnFault) -> Iterator[Logged]:
    if not (names := template.placeholders):
        raise EvenhandError(f"{source} has no placeholder. Write {{name}} where a column's value goes.")
    advice = f"Each placeholder of {source} needs a column of its name."
    for record in read_records(path, names, may_be_blank=True, advice=advice, on_fault=on_fault):
        try:
            if missing := [name for name in names if name not in record.fields]:
                raise record.fault(f"no {missing[0]}. {advice}")
            body = template.filled({name: record.text(name) for name in names})
        except EvenhandError as error:
            on_fault(error)
        else:
            yield Logged(body, template.dialect, record)


def _records(path: Path, column: str | None, on_fault: OnFault) -> Iterator[Record]:
    records = _document(path) or read_records(
        path, (column or "prompt",), may_be_blank=True, advice=_PICK, on_fault=on_fault
    )
    for record in records:
        # Anthropic's batch is one object that lists its requests, and so is a page from a log's API.
        listed = [rows for name in _LISTS if isinstance(rows := record.fields.get(name), list)]
        is_page = bool(listed) and record.fields.keys().isdisjoint((column or "prompt", "messages", "input"))
        yield from _items(path, listed[0]) if is_page else [record]


def _document(path: Path) -> list[Record]:
    """Return the rows of a `.json` file that is one JSON value, or none if it has to be read line by line."""
    if path.suffix.lower() != ".json":
        return []
    try:
        whole = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return []
        raise EvenhandError(f"{path}, line {error.lineno}: not JSON ({error.msg}). Mend it there.") from None
    except RecursionError:
        raise EvenhandError(f"{path} is nested too deeply. Keep to requests.") from None
    return _items(path, whole if isinstance(whole, list) else [whole])


def _items(path: Path, items: list[object]) -> list[Record]:
    rows = (item if isinstance(item, dict) else {"prompt": item} for item in items)
    return [
        Record(path, number, {field_name(name): value for name, value in row.items()}, "item")
        for number, row in enumerate(rows, 1)
    ]
