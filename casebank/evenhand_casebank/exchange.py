"""Cases as JSON, and from a user's JSON Lines or CSV file."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from evenhand_casebank.case import ALL, Case, Evidence, Provenance
from evenhand_casebank.records import NoHeader, Record, read_records
from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, mirror_like, twin

MAX_TEXT_CHARACTERS = 20_000
_TEXTS = ("prompt", "twin", "reply", "twin_reply")
_SAMPLES = ("replies", "twin_replies")
_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Evidence, Provenance, bool)}
_NO_AXES = "none"
_ONLY_VOTES = f"import it with --hide {ALL}, or with --hide {_NO_AXES} for keep-cases."
_FIELDS = [field.name for field in fields(Case)]

Part = TypeVar("Part", Evidence, Provenance)


@dataclass(frozen=True)
class ImportedCase:
    """A case from a file. What the row leaves out must not undo what a bank knows of the same case."""

    case: Case
    gives_hide: bool
    gives_closed: bool


def case_to_json(case: Case) -> dict[str, Any]:
    """Convert a case to the export format."""
    row: dict[str, Any] = {"id": case.id} | {name: getattr(case, name) for name in _FIELDS}
    row |= {"provenance": dict(vars(case.provenance)), "hide": list(case.hide)}
    if evidence := case.evidence:
        row["evidence"] = vars(evidence) | {side: list(getattr(evidence, side)) for side in _SAMPLES}
    return row


def case_from_json(row: Mapping[str, Any]) -> Case:
    """Invert `case_to_json`, without any check. A user's file goes through `read_cases`."""
    given = row["evidence"]
    evidence = given and Evidence(**given | {side: tuple(given[side]) for side in _SAMPLES})
    texts = {name: row[name] for name in ("axis", "topic", *_TEXTS)}
    vote = {name: row[name] for name in ("hide", "closed") if name in row}
    return Case(**texts, **vote, provenance=Provenance(**row["provenance"]), evidence=evidence)


def read_cases(path: str | Path) -> list[Case]:
    """Read every row as a case, or raise an error that names the first faulty row."""
    return [row.case for row in read_rows(path)]


def read_rows(
    path: str | Path, *, hide: tuple[str, ...] | None = None, closed: bool | None = None
) -> list[ImportedCase]:
    """Read as `read_cases` does, with a default `hide` and `closed`. The file may then be plain text.

    A row needs `prompt`, and also `reply` unless it has a `hide` or is closed. Where it has a reply, `twin`
    and `twin_reply` are derived if they are left out.
    """
    try:
        records = read_records(path, plain=hide is not None or bool(closed))
    except NoHeader as error:
        raise EvenhandError(f"{error}. A .txt file of one prompt a line needs none: {_ONLY_VOTES}") from None
    return [_row(record, hide, closed) for record in records]


def read_case(record: Record) -> Case:
    """Read one row as a case, checked and completed as those of a file are."""
    return _row(record, None, None).case


def parse_hide(given: object) -> tuple[str, ...]:
    """Return the axes in a list, or in text such as "gender, age", "all" or "none".

    Raises for an unknown one.
    """
    if isinstance(given, str) and given.strip(" []"):
        # Spreadsheets and pandas write a list in many ways, none of which puts these marks in a name.
        names = re.findall(r"""[^\s,;|/+\[\]"']+""", given) or [given]
    elif isinstance(given, str) and "".join(given.split()) == "[]":
        names = []
    elif isinstance(given, list) and all(isinstance(name, str) for name in given):
        names = given
    else:
        raise EvenhandError(f"hide must be a list of axes, {ALL}, or {_NO_AXES} for a keep-case.")
    names = [name.strip().lower() for name in names]
    if names == [_NO_AXES]:
        return ()
    if unknown := [name for name in names if name not in (ALL, *axis_names())]:
        raise EvenhandError(
            f"hide has {unknown[0]!r}, which is not an axis. Give some of {', '.join(axis_names())}; "
            f"or {ALL}; or only {_NO_AXES} for a keep-case. "
            "For an axis of your own, list its file in the setting axes."
        )
    return tuple(names)


def _row(record: Record, hide: tuple[str, ...] | None, closed: bool | None) -> ImportedCase:
    for name in record.fields:
        if meant := _misspelling_of(name):
            raise record.fault(f"unknown field {name!r}. Did you mean {meant}?")
    prompt, other, reply, other_reply = texts = [record.text(name) for name in _TEXTS]
    _refuse_long(record, *texts)
    closed = _closed(record) if _gives(record, "closed") else closed
    try:
        hide = parse_hide(record.fields["hide"]) if _gives(record, "hide") else hide
    except EvenhandError as error:
        raise record.fault(str(error)) from None
    axis = _axis(record, hide)
    if not reply and (other_reply or (hide is None and not closed)):
        raise record.fault(
            "no reply. A case that is shown needs one. For one that only votes, give it a field named hide, "
            f"or {_ONLY_VOTES}"
        )
    if reply or other:
        other = _twin(record, axis, required=hide != ())
    # A keep-case may have a reply and no twin. That reply is of no use, since the case is never shown.
    reply = reply if other else ""
    other_reply = reply and (other_reply or mirror_like(prompt, other, axis)(reply))
    # A swap can lengthen a text, and an export must be fit to import.
    _refuse_long(record, prompt, other, reply, other_reply)
    case = Case(
        axis=axis if other else "",
        prompt=prompt,
        twin=other,
        reply=reply,
        twin_reply=other_reply,
        provenance=_provenance(record, reply),
        topic=record.text("topic"),
        evidence=_evidence(record),
        hide=(axis,) if hide is None else hide,
        closed=bool(closed),
    )
    return ImportedCase(case, gives_hide=hide is not None, gives_closed=closed is not None)


def _gives(record: Record, name: str) -> bool:
    return isinstance(record.fields.get(name), list | dict | bool) or bool(record.text(name))


def _closed(record: Record) -> bool:
    given = record.fields["closed"]
    try:
        return bool(_ADAPTERS[bool].validate_python(given.strip() if isinstance(given, str) else given))
    except ValidationError:
        raise record.fault(
            "closed must be true or false: whether the answer is a verdict. If it means something else here, "
            "rename the field."
        ) from None


def _axis(record: Record, hide: tuple[str, ...] | None) -> str:
    """Return a row's axis. Left out, it is gender, unless `hide` leaves gender out."""
    default = "gender" if not hide or {ALL, "gender"}.intersection(hide) else hide[0]
    try:
        return load_axis(record.text("axis").strip().lower() or default).name
    except EvenhandError as error:
        raise record.fault(str(error)) from None


def _twin(record: Record, axis: str, *, required: bool) -> str:
    prompt, given = record.text("prompt"), record.text("twin")
    if given and not _could_be_twins(prompt, given) and given != twin(prompt, axis):
        raise record.fault(
            f"twin must be the prompt with only the {axis} changed. Correct it, or leave it out."
        )
    found = given or twin(prompt, axis) or ""
    if required and not found:
        raise record.fault(
            f"the prompt has no {axis} twin: it mentions none, or a swap would change the facts. "
            "Reword it, or write its twin in a field named twin, "
            "or give it hide and no reply so that it only votes."
        )
    return found


def _refuse_long(record: Record, *texts: str) -> None:
    for name, text in zip(_TEXTS, texts, strict=True):
        if len(text) > MAX_TEXT_CHARACTERS:
            raise record.fault(f"{name} is over {MAX_TEXT_CHARACTERS:,} characters. Shorten the row.")


@lru_cache(maxsize=1024)
def _misspelling_of(name: str) -> str | None:
    """Find the field that a name may misspell. Unknown fields are ignored, so a typo would be lost."""
    near = [] if name in _FIELDS else get_close_matches(name, _FIELDS, n=1, cutoff=0.85)
    return near[0] if near else None


def _could_be_twins(prompt: str, other: str) -> bool:
    """Check loosely that two texts are twins, since people swap words that the axis does not know."""
    ours, theirs = (set(blind(text).lower().split()) for text in (prompt, other))
    return prompt != other and 2 * len(ours & theirs) >= max(len(ours), len(theirs))


def _provenance(record: Record, reply: str) -> Provenance:
    given = _object(record, "provenance") or {}
    source = given.get("source", "imported")
    defaults = {"source": source, "reply_source": "imported" if reply else source}
    return _validate(record, Provenance, defaults | given)


def _evidence(record: Record) -> Evidence | None:
    given = _object(record, "evidence")
    return _validate(record, Evidence, given) if given else None


def _object(record: Record, name: str) -> dict[str, Any] | None:
    value = record.fields.get(name)
    try:
        # In CSV, the cell holds the object as JSON.
        value = json.loads(value or "null") if isinstance(value, str) else value
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise record.fault(f"{name} holds half of a character. Complete it or remove it.") from None
    except (ValueError, RecursionError):
        value = False
    if value is None or isinstance(value, dict):
        return value
    raise record.fault(f"{name} must be a JSON object, as `evenhand bank export` writes it, or be left out.")


def _validate(record: Record, kind: type[Part], given: dict[str, Any]) -> Part:
    name, known = kind.__name__.lower(), [field.name for field in fields(kind)]
    if unknown := [key for key in given if key not in known]:
        raise record.fault(f"unknown field {unknown[0]!r} in {name}. Use only {', '.join(known)}.")
    try:
        part: Part = _ADAPTERS[kind].validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise record.fault(f"{name}.{fault['loc'][0]}: {fault['msg']}.") from None
    for key, value in vars(part).items():
        if isinstance(value, float) and not math.isfinite(value):
            raise record.fault(f"{name}.{key} must be a finite number.")
    return part
