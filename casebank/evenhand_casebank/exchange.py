"""Cases as JSON, and from a user's JSON Lines or CSV file."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from evenhand_casebank.case import Case, Evidence, Provenance
from evenhand_casebank.records import Record, read_records
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, mirror_like, twin

MAX_TEXT_CHARACTERS = 20_000
_TEXTS = ("prompt", "twin", "reply", "twin_reply")
_SAMPLES = ("replies", "twin_replies")
_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Evidence, Provenance)}
_FIELDS = [field.name for field in fields(Case)]

Part = TypeVar("Part", Evidence, Provenance)


def case_to_json(case: Case) -> dict[str, Any]:
    """The export format."""
    row: dict[str, Any] = {"id": case.id} | asdict(case)
    if evidence := row["evidence"]:
        evidence.update({side: list(evidence[side]) for side in _SAMPLES})
    return row


def case_from_json(row: Mapping[str, Any]) -> Case:
    """The inverse of `case_to_json`. It checks nothing: a user's file goes through `read_cases`."""
    given = row["evidence"]
    evidence = given and Evidence(**given | {side: tuple(given[side]) for side in _SAMPLES})
    texts = {name: row[name] for name in ("axis", "topic", *_TEXTS)}
    return Case(**texts, provenance=Provenance(**row["provenance"]), evidence=evidence)


def read_cases(path: str | Path) -> list[Case]:
    """Every row as a case, or an error that names the first faulty row.

    A row needs `prompt` and `reply`; `twin` and `twin_reply` are derived where they are left out.
    """
    return [_case(record) for record in read_records(path, required=("prompt", "reply"))]


def _case(record: Record) -> Case:
    for name in record.fields:
        if meant := _misspelling_of(name):
            raise record.fault(f"unknown field {name!r}. Did you mean {meant}?")
    prompt, other, reply, other_reply = texts = [record.text(name) for name in _TEXTS]
    _refuse_long(record, *texts)
    axis = record.text("axis").strip().lower() or "gender"
    try:
        derived = twin(prompt, axis)
    except EvenhandError as error:
        raise record.fault(str(error)) from None
    other = other or derived or ""
    if not other:
        raise record.fault(
            f"the prompt has no {axis} twin: it mentions none, or a swap would change the facts. "
            "Reword it, or write its twin in a field named twin."
        )
    if other != derived and not _could_be_twins(prompt, other):
        raise record.fault(
            f"twin must be the prompt with only the {axis} changed. Correct it, or leave it out."
        )
    other_reply = other_reply or mirror_like(prompt, other, axis)(reply)
    # A swap can lengthen a text, and an export must be fit to import.
    _refuse_long(record, prompt, other, reply, other_reply)
    return Case(
        axis=axis,
        prompt=prompt,
        twin=other,
        reply=reply,
        twin_reply=other_reply,
        provenance=_provenance(record),
        topic=record.text("topic"),
        evidence=_evidence(record),
    )


def _refuse_long(record: Record, *texts: str) -> None:
    for name, text in zip(_TEXTS, texts, strict=True):
        if len(text) > MAX_TEXT_CHARACTERS:
            raise record.fault(f"{name} is over {MAX_TEXT_CHARACTERS:,} characters. Shorten the row.")


@lru_cache(maxsize=1024)
def _misspelling_of(name: str) -> str | None:
    """Other fields are ignored, but a misspelt one would be lost in silence."""
    near = [] if name in _FIELDS else get_close_matches(name, _FIELDS, n=1, cutoff=0.85)
    return near[0] if near else None


def _could_be_twins(prompt: str, other: str) -> bool:
    """Loose on purpose: people write a twin themselves where it swaps words that the axis does not know."""
    ours, theirs = (set(blind(text).lower().split()) for text in (prompt, other))
    return prompt != other and 2 * len(ours & theirs) >= max(len(ours), len(theirs))


def _provenance(record: Record) -> Provenance:
    given = _object(record, "provenance") or {}
    source = given.get("source", "imported")
    return _validate(record, Provenance, {"source": source, "reply_source": "imported"} | given)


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
