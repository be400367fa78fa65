"""Sums over an experiment's units. The database adds them up, so few rows come back however many it holds."""

from collections.abc import Iterator
from typing import NamedTuple

from evenhand_proxy.experiments.measures import OF_REQUESTS
from evenhand_proxy.experiments.store import EventStore

STEPS = 40

_ARM_NUMBERS = 1_000_000
_OWN_ARMS = "SELECT arms.number FROM arms JOIN designs ON designs.number = design WHERE experiment = ?"
_SCORES = f"scores JOIN events USING (id) WHERE arm IN ({_OWN_ARMS})"


class Sums(NamedTuple):
    """Sums over the means of the units that entered one arm under one design, as added by one step."""

    design: int
    arm: str
    step: int
    units: int
    observations: int
    total: float
    squares: float


class Units:
    """An experiment's units, in a temporary table that lasts as long as the store's transaction."""

    def __init__(self, store: EventStore, experiment: str, *, weights_changed: bool) -> None:
        self._store, self._experiment = store, experiment
        columns = {name: store.column(name) for name in OF_REQUESTS}
        means = ", ".join(
            f"AVG({sql}) AS {name}, COUNT({sql}) AS {name}_count" for name, sql in columns.items()
        )
        # A unit is moved whether or not it came back. Leaving out only those that did would leave the arm
        # that lost them with fewer regular users than the others.
        moved = f"""EXISTS (
            SELECT 1 FROM arms other JOIN designs ON designs.number = other.design
            WHERE experiment = (SELECT experiment FROM designs WHERE number = own.design)
            AND last_event >= entry / {_ARM_NUMBERS} AND other.name <> own.name
            AND unit >= other.low AND unit < other.high)"""
        # `entry` packs a time and an arm into one number, so that its minimum gives the first event's arm.
        store.rows(
            f"""CREATE TEMPORARY TABLE units AS
            SELECT means.*, own.design, own.name AS arm, {moved if weights_changed else "FALSE"} AS moved
            FROM (
                SELECT unit, MIN(time * {_ARM_NUMBERS} + arm) AS entry, {means}
                FROM events WHERE arm IN ({_OWN_ARMS}) GROUP BY unit
            ) means JOIN arms own ON own.number = entry % {_ARM_NUMBERS}""",
            experiment,
        )
        # The planner knows nothing of a temporary table's size, and would scan it once for each row joined.
        store.rows("CREATE UNIQUE INDEX units_by_hash ON units (unit)")
        sums = ", ".join(
            f"COUNT({name}), SUM({name}_count), SUM({name}), SUM({name} * {name})" for name in OF_REQUESTS
        )
        self._groups = store.rows(f"SELECT design, arm, moved, COUNT(*), {sums} FROM units GROUP BY 1, 2, 3")
        self._scores = store.rows(
            f"""SELECT name, MAX(graded), design, arm, 0, COUNT(*), SUM(seen), SUM(mean), SUM(mean * mean)
            FROM (
                SELECT unit, name, AVG(value) AS mean, COUNT(*) AS seen,
                    MAX(CASE WHEN value IN (0, 1) THEN 0 ELSE 1 END) AS graded
                FROM {_SCORES} GROUP BY 1, 2
            ) means JOIN units USING (unit) WHERE NOT moved GROUP BY 1, 3, 4""",
            experiment,
        )

    def counts(self) -> list[tuple[int, str, bool, int]]:
        """Count the units that first came to each design and arm. Moved units are counted separately."""
        return [group[:4] for group in self._groups]

    def sums(self) -> Iterator[tuple[str, Sums]]:
        """Return each outcome's name with its sums for one design and arm, over all time as step 0."""
        for design, arm, moved, _, *columns in self._groups:
            for at, name in enumerate(OF_REQUESTS):
                if columns[4 * at] and not moved:
                    yield name, Sums(design, arm, 0, *columns[4 * at : 4 * at + 4])
        for name, _, *sums in self._scores:
            yield name, Sums(*sums)

    def yes_or_no_scores(self) -> set[str]:
        """Return the names of the scores whose every value is 0 or 1."""
        return {row[0] for row in self._scores} - {name for name, graded, *_ in self._scores if graded}

    def pace(self, outcome: str) -> tuple[int, int]:
        """Return the requests and the milliseconds from the first request until the outcome's last value."""
        seen, values = self._values_of(outcome)
        [(end,)] = self._store.rows(f"SELECT MAX(time) FROM (SELECT {seen}) seen", *values)
        [(requests, start)] = self._store.rows(
            f"SELECT COUNT(*), MIN(time) FROM events WHERE arm IN ({_OWN_ARMS}) AND time <= ?",
            self._experiment,
            end,
        )
        return requests, end - (start or end)

    def over_time(self, outcome: str) -> tuple[list[int], list[Sums]]:
        """Return the time at which each step ends, and what each added. The outcome must have data."""
        seen, values = self._values_of(outcome)
        [(start, end)] = self._store.rows(f"SELECT MIN(time), MAX(time) FROM (SELECT {seen}) seen", *values)
        width = (end - start) // STEPS + 1
        rows = self._store.rows(
            f"""WITH steps AS (
                SELECT unit, (time - ?) / ? AS step, COUNT(*) AS seen, SUM(value) AS total
                FROM (SELECT {seen}) seen GROUP BY 1, 2
            ), running AS (
                SELECT *, SUM(seen) OVER so_far AS all_seen, SUM(total) OVER so_far AS all_total
                FROM steps WINDOW so_far AS (PARTITION BY unit ORDER BY step ROWS UNBOUNDED PRECEDING)
            ), means AS (
                SELECT unit, step, seen, CASE WHEN seen = all_seen THEN 1 ELSE 0 END AS entered,
                    1.0 * all_total / all_seen AS mean,
                    COALESCE(1.0 * (all_total - total) / NULLIF(all_seen - seen, 0), 0) AS was
                FROM running
            )
            SELECT design, arm, step, SUM(entered), SUM(seen), SUM(mean - was), SUM(mean * mean - was * was)
            FROM means JOIN units USING (unit) WHERE NOT moved GROUP BY 1, 2, 3""",
            *(start, width, *values),
        )
        return [*range(start + width, end + 1, width), end], [Sums(*row) for row in rows]

    def _values_of(self, outcome: str) -> tuple[str, tuple[str, ...]]:
        """Return what follows SELECT in a query for each value's unit and time, and its parameters."""
        if outcome in OF_REQUESTS:
            events = f"events WHERE arm IN ({_OWN_ARMS}) AND {outcome} IS NOT NULL"
            return f"unit, time, {outcome} AS value FROM {events}", (self._experiment,)
        return f"unit, scores.time, value FROM {_SCORES} AND name = ?", (self._experiment, outcome)
