"""The starter bank: the cases that ship in this folder, and a store that reads them.

A file is one that `evenhand bank import` reads, without the fields that are empty or at their default. At
start it is read with no checks and nothing derived, which is quicker and keeps ids apart from today's twins.
"""

import json
from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from evenhand_casebank.case import Case, Evidence
from evenhand_casebank.db.database import Database
from evenhand_casebank.exchange import case_from_json, case_to_json
from evenhand_casebank.history import Review, Verdicts, Version, distinct
from evenhand_casebank.store import BANK, Store
from evenhand_fairness.twins import mirror_like

_EMPTY = {"axis": "", "twin": "", "reply": "", "topic": "", "evidence": None, "closed": False}
_NO_SAMPLES: dict[str, Any] = {"replies": [], "twin_replies": []}


@cache
def starter_cases() -> tuple[Case, ...]:
    files = sorted(Path(__file__).parent.glob("*.jsonl"))
    return tuple(distinct([case for file in files for case in read_starter_file(file)]))


def read_starter_file(path: Path) -> list[Case]:
    return [_case(json.loads(line)) for line in path.read_bytes().splitlines()]


def write_starter_file(path: Path, cases: Iterable[Case]) -> None:
    """Write cases in the compact form that `read_starter_file` reads."""
    lines = (json.dumps(_row(case), ensure_ascii=False, separators=(",", ":")) + "\n" for case in cases)
    path.write_bytes("".join(lines).encode())


def starter_database() -> Database[Store]:
    """Return a database in memory whose active version, 1, is the starter bank."""
    database: Database[Store] = Database(replace(BANK, store=_StarterStore), None)
    with database.write() as store:
        version = store.add_version((), parent=0, staged=False, note="the starter bank", author="evenhand")
        store.add_activation(version, "evenhand")
    return database


class _StarterStore(Store):
    """A store that reads the starter cases from their files, since filling tables would slow each start."""

    def versions(self) -> dict[int, Version]:
        return {
            number: replace(made, size=len(starter_cases())) for number, made in super().versions().items()
        }

    def cases(self, version: int) -> tuple[Case, ...]:
        return starter_cases() if version else ()

    def checksums(self) -> dict[int, str]:
        return {1: "starter"}

    def find(self, case_id: str, up_to: int | None = None) -> tuple[int, Case] | None:
        return next(((1, case) for case in starter_cases() if case.id == case_id), None)

    def verdicts(self) -> Verdicts:
        """Allow every case to be served, though no review is on record."""
        keys = (case.review_key for case in starter_cases())
        return Verdicts(Review(case_id, 1, "approved", "", "", vote) for case_id, vote in keys)


def _case(row: dict[str, Any]) -> Case:
    row = _EMPTY | {"twin_reply": row.get("reply", "")} | row
    row["provenance"] = {"reply_source": row["provenance"]["source"]} | row["provenance"]
    row["evidence"] = row["evidence"] and _NO_SAMPLES | row["evidence"]
    return case_from_json(row)


def _row(case: Case) -> dict[str, Any]:
    row = case_to_json(case)
    implied: dict[str, Any] = {"id": case.id, "hide": [case.axis] if case.reply else None}
    if not case.reply or mirror_like(case.prompt, case.twin, case.axis)(case.reply) == case.reply:
        implied["twin_reply"] = case.reply
    unused = {} if case.reply else {"reply_source": case.provenance.source}
    row["provenance"] = _without(row["provenance"], {"detail": ""} | unused)
    defaults = {field.name: field.default for field in fields(Evidence)} | _NO_SAMPLES
    row["evidence"] = row["evidence"] and _without(row["evidence"], defaults)
    return _without(row, _EMPTY | implied)


def _without(row: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in defaults or value != defaults[name]}
