"""The events' writes and small reads, in SQL that SQLite and PostgreSQL share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Any

from evenhand_casebank.database import Schema
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.experiments.design import SHADOW_SUFFIX, Design
from evenhand_proxy.experiments.migrations import MIGRATIONS
from evenhand_proxy.experiments.report import Experiment
from evenhand_proxy.experiments.rows import Event, Score, id_prefix, now

_ROWS_AN_INSERT = 1000
_ROWS_A_DELETE = 20_000


@dataclass(frozen=True)
class Store:
    """The events inside one transaction."""

    connection: Connection

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def register(self, design: Design) -> dict[str, int]:
        """Make `design` its experiment's current one, and give its arms' numbers."""
        name, document = design.experiment, json.dumps(asdict(design), sort_keys=True)
        if known := self.rows("SELECT number FROM designs WHERE document = ?", document):
            number = known[0][0]
        else:
            number = self._next_number("designs")
            self.rows("INSERT INTO designs VALUES (?, ?, ?, 0)", number, name, document)
            arms = enumerate(design.ranges.items(), self._next_number("arms"))
            self._insert("arms", [(arm, number, called, *ends) for arm, (called, ends) in arms], "DO NOTHING")
        self.rows(
            "INSERT INTO experiments (name, design, started) VALUES (?, ?, ?) "
            "ON CONFLICT (name) DO UPDATE SET design = excluded.design",
            *(name, number, now()),
        )
        return dict(self.rows("SELECT name, number FROM arms WHERE design = ?", number))

    def add(self, name: str, arms: Mapping[str, int], rows: Sequence[Event | Score], dropped: int) -> None:
        """`arms` is what `register` gave. A score replaces an earlier one of the same id and name."""
        events = [(*row[:3], arms[row.arm], *row[4:]) for row in rows if isinstance(row, Event)]
        scores = {row[:2]: row for row in rows if isinstance(row, Score)}
        self._insert("events", events, "DO NOTHING")
        self._insert(
            "scores",
            list(scores.values()),
            "(id, name) DO UPDATE SET time = excluded.time, value = excluded.value "
            "WHERE excluded.time >= scores.time",
        )
        self.rows(
            "UPDATE experiments SET requests = requests + ?, dropped = dropped + ? WHERE name = ?",
            *(len(events), dropped, name),
        )
        last = max((event[1] for event in events), default=0)
        self.rows(
            "UPDATE designs SET last_event = ? "
            "WHERE last_event < ? AND number = (SELECT design FROM arms WHERE number = ?)",
            *(last, last, min(arms.values())),
        )

    def spend(self, name: str, calls: int, budget: int) -> bool:
        """Take `calls` from the probes' budget, or nothing if they do not fit."""
        query = "UPDATE experiments SET probe_calls = probe_calls + ? WHERE name = ? AND probe_calls <= ?"
        return self.connection.execute(query, (calls, name, budget - calls)).rowcount == 1

    def forget_before(self, moment: int) -> bool:
        """Delete some of the rows from before `moment`, few enough to keep no writer waiting. True if all."""
        query = "DELETE FROM {0} WHERE id IN (SELECT id FROM {0} WHERE id < ? LIMIT ?)"
        deleted = [
            self.connection.execute(query.format(table), (id_prefix(moment), _ROWS_A_DELETE)).rowcount
            for table in ("events", "scores")
        ]
        return max(deleted) < _ROWS_A_DELETE

    def stop(self, name: str, serving: str) -> None:
        query = "UPDATE experiments SET stopped = COALESCE(stopped, ?), serving = ? WHERE name = ?"
        self.rows(query, now(), serving, name)

    def serving(self, name: str) -> str | None:
        """The arm that everyone gets, if the experiment has been stopped."""
        return next(
            (arm for (arm,) in self.rows("SELECT serving FROM experiments WHERE name = ?", name)), None
        )

    def experiments(self) -> list[Experiment]:
        rows = self.rows(
            "SELECT document, started, stopped, serving, requests, probe_calls, dropped "
            "FROM experiments JOIN designs ON designs.number = design ORDER BY started DESC, name"
        )
        return [_experiment(Design(**json.loads(document)), *rest) for document, *rest in rows]

    def designs(self, name: str) -> dict[int, Design]:
        """Those that have had traffic, and last the current one."""
        rows = self.rows(
            "SELECT number, document FROM designs JOIN experiments ON name = experiment "
            "WHERE name = ? AND (last_event > 0 OR number = design) ORDER BY number = design, number",
            name,
        )
        return {number: Design(**json.loads(document)) for number, document in rows}

    def _next_number(self, table: str) -> int:
        return int(self.rows(f"SELECT COALESCE(MAX(number), 0) + 1 FROM {table}")[0][0])

    def _insert(self, table: str, rows: Sequence[Sequence[object]], on_conflict: str) -> None:
        # Not executemany, which gives up the interpreter's lock for each row and starves beside a busy loop.
        for start in range(0, len(rows), _ROWS_AN_INSERT):
            some = rows[start : start + _ROWS_AN_INSERT]
            marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            values = (value for row in some for value in row)
            self.rows(f"INSERT INTO {table} VALUES {marks} ON CONFLICT {on_conflict}", *values)


EVENTS = Schema(
    noun="store of events",
    migrations=MIGRATIONS,
    ledger="evenhand_event_migrations",
    store=Store,
    damaged=lambda cause: EvenhandError(f"The store of events is damaged ({cause}). Restore a backup."),
    how_to_make="`evenhand serve` makes one when the settings have [experiment] or `events`.",
)


def as_time(moment: int) -> datetime:
    return datetime.fromtimestamp(moment / 1000, UTC)


def _experiment(
    design: Design, started: int, stopped: int | None, serving: str | None, *counts: int
) -> Experiment:
    return Experiment(
        design.experiment,
        as_time(started),
        None if stopped is None else as_time(stopped),
        serving,
        design.experiment.endswith(SHADOW_SUFFIX),
        design.shares,
        design.control,
        design.primary,
        *counts,
    )
