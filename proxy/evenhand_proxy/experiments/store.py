"""The events' writes and small reads, in SQL that SQLite and PostgreSQL share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from evenhand_casebank.db.engine import Connection, Schema, insert
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.experiments.design import SHADOW_SUFFIX, ExperimentDesign
from evenhand_proxy.experiments.migrations import ADD_MASKED, MIGRATIONS
from evenhand_proxy.experiments.report import Experiment
from evenhand_proxy.experiments.rows import Event, Score, id_prefix, now

_ROWS_A_DELETE = 20_000
# A report squares values, and PostgreSQL fails a query in which a product underflows.
_NEGLIGIBLE = 1e-100


@dataclass(frozen=True)
class EventStore:
    """The queries on events, inside one transaction."""

    connection: Connection

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()

    def column(self, outcome: str) -> str:
        """Return the SQL for an outcome. A store last written by release 0.1.0 lacks one of the columns."""
        if outcome == "masked" and not self.rows(f"SELECT 1 FROM {EVENTS.ledger} WHERE name = ?", ADD_MASKED):
            return "CAST(NULL AS INTEGER)"
        return outcome

    def register(self, design: ExperimentDesign) -> dict[str, int]:
        """Make `design` its experiment's current one, and give its arms' numbers."""
        name, document = design.experiment, json.dumps(asdict(design), sort_keys=True)
        if number := self._number_of(design):
            self.rows("UPDATE designs SET document = ? WHERE number = ?", document, number)
        else:
            number = self._next_number("designs")
            self.rows("INSERT INTO designs VALUES (?, ?, ?, 0)", number, name, document)
            arms = enumerate(design.ranges.items(), self._next_number("arms"))
            insert(self.connection, "arms", [(arm, number, called, *ends) for arm, (called, ends) in arms])
        self.rows(
            "INSERT INTO experiments (name, design, started) VALUES (?, ?, ?) "
            "ON CONFLICT (name) DO UPDATE SET design = excluded.design",
            *(name, number, now()),
        )
        return self.arms(design)

    def arms(self, design: ExperimentDesign) -> dict[str, int]:
        """Return the numbers of an experiment's arms, or none if it is not registered."""
        return dict(self.rows("SELECT name, number FROM arms WHERE design = ?", self._number_of(design)))

    def add(self, name: str, arms: Mapping[str, int], rows: Sequence[Event | Score], dropped: int) -> None:
        """Store rows, with the `arms` that `register` returned. A score replaces one of the same id and name.

        Rows that are added again, as after a commit whose answer was lost, count once.
        """
        events = [
            (*row[:3], arms[row.arm], *map(_flushed, row[4:])) for row in rows if isinstance(row, Event)
        ]
        scores = {row[:2]: (*row[:3], _flushed(row.value)) for row in rows if isinstance(row, Score)}
        added = insert(self.connection, "events", events, "DO NOTHING")
        insert(
            self.connection,
            "scores",
            scores.values(),
            "(id, name) DO UPDATE SET time = excluded.time, value = excluded.value "
            "WHERE excluded.time >= scores.time",
        )
        self.rows(
            "UPDATE experiments SET requests = requests + ?, dropped = dropped + ? WHERE name = ?",
            *(added, dropped, name),
        )
        last = max((row.time for row in rows if isinstance(row, Event)), default=0)
        self.rows(
            "UPDATE designs SET last_event = ? "
            "WHERE last_event < ? AND number = (SELECT design FROM arms WHERE number = ?)",
            *(last, last, min(arms.values())),
        )

    def spend(self, name: str, calls: int, budget: int) -> bool:
        """Take `calls` from the probes' budget, or nothing if they do not fit."""
        query = "UPDATE experiments SET probe_calls = probe_calls + ? WHERE name = ? AND probe_calls <= ?"
        return self.connection.execute(query, (calls, name, budget - calls)).rowcount == 1

    def forget(self, name: str, after: str, moment: int) -> str | None:
        """Delete an experiment's events from before `moment`, with their scores and any that have no event.

        Looks only at ids past `after`, and at few enough to keep no writer waiting. Returns the last id that
        it looked at, or None once it has reached `moment`.
        """
        query = "SELECT id FROM {} WHERE id > ? AND id < ? ORDER BY id LIMIT 1 OFFSET ?"
        ends = [
            last
            for table in ("events", "scores")
            for (last,) in self.rows(query.format(table), after, id_prefix(moment), _ROWS_A_DELETE - 1)
        ]
        span = (after, min(ends, default=id_prefix(moment)))
        self.rows(
            "DELETE FROM events WHERE id > ? AND id <= ? AND arm IN "
            "(SELECT arms.number FROM arms JOIN designs ON designs.number = design WHERE experiment = ?)",
            *(*span, name),
        )
        self.rows(
            "DELETE FROM scores WHERE id > ? AND id <= ? "
            "AND NOT EXISTS (SELECT 1 FROM events WHERE events.id = scores.id)",
            *span,
        )
        return min(ends, default=None)

    def stop(self, name: str, serving: str) -> None:
        query = "UPDATE experiments SET stopped = COALESCE(stopped, ?), serving = ? WHERE name = ?"
        self.rows(query, now(), serving, name)

    def serving(self, name: str) -> str | None:
        """Return the arm that everyone gets, if the experiment has been stopped."""
        return next(
            (arm for (arm,) in self.rows("SELECT serving FROM experiments WHERE name = ?", name)), None
        )

    def experiments(self) -> list[Experiment]:
        rows = self.rows(
            "SELECT document, started, stopped, serving, requests, probe_calls, dropped "
            "FROM experiments JOIN designs ON designs.number = design ORDER BY started DESC, name"
        )
        return [_experiment(ExperimentDesign(**json.loads(document)), *rest) for document, *rest in rows]

    def designs(self, name: str) -> dict[int, ExperimentDesign]:
        """Return the designs that have had traffic, with the current one last."""
        rows = self.rows(
            "SELECT number, document FROM designs JOIN experiments ON name = experiment "
            "WHERE name = ? AND (last_event > 0 OR number = design) ORDER BY number = design, number",
            name,
        )
        return {number: ExperimentDesign(**json.loads(document)) for number, document in rows}

    def _next_number(self, table: str) -> int:
        return int(self.rows(f"SELECT COALESCE(MAX(number), 0) + 1 FROM {table}")[0][0])

    def _number_of(self, design: ExperimentDesign) -> int:
        """Return an experiment's number, or 0 if it has none."""
        # As it would be read back, with lists for tuples.
        wanted = ExperimentDesign(**json.loads(json.dumps(asdict(design))))
        rows = self.rows(
            "SELECT number, document FROM designs WHERE experiment = ? ORDER BY 1", design.experiment
        )
        return next(
            (number for number, document in rows if ExperimentDesign(**json.loads(document)) == wanted), 0
        )


EVENTS = Schema(
    noun="store of events",
    migrations=MIGRATIONS,
    ledger="evenhand_event_migrations",
    namespace="evenhand_events",
    store=EventStore,
    damaged=lambda cause: EvenhandError(f"The store of events is damaged ({cause}). Restore a backup."),
    how_to_make="`evenhand serve` makes one when the settings have [experiment] or `events`.",
    deferred=frozenset([ADD_MASKED]),
)


def as_time(moment: int) -> datetime:
    return datetime.fromtimestamp(moment / 1000, UTC)


def _flushed(value: float | None) -> float | None:
    return 0.0 if value and abs(value) < _NEGLIGIBLE else value


def _experiment(
    design: ExperimentDesign, started: int, stopped: int | None, serving: str | None, *counts: int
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
