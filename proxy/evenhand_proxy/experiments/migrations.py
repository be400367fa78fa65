"""The events' schema, as numbered steps. A released step never changes: add another.

Times are milliseconds since 1970. No column holds a user's or a model's text.
"""

ADD_MASKED = "0002_masked"

MIGRATIONS: dict[str, tuple[str, ...]] = {
    "0001_experiments_events_scores": (
        """CREATE TABLE experiments (
            name TEXT PRIMARY KEY, design INTEGER NOT NULL, started BIGINT NOT NULL,
            stopped BIGINT, serving TEXT, requests BIGINT NOT NULL DEFAULT 0,
            probe_calls BIGINT NOT NULL DEFAULT 0, dropped BIGINT NOT NULL DEFAULT 0)""",
        """CREATE TABLE designs (
            number INTEGER PRIMARY KEY, experiment TEXT NOT NULL, document TEXT NOT NULL,
            last_event BIGINT NOT NULL DEFAULT 0)""",
        """CREATE TABLE arms (
            number INTEGER PRIMARY KEY, design INTEGER NOT NULL REFERENCES designs (number),
            name TEXT NOT NULL, low BIGINT NOT NULL, high BIGINT NOT NULL)""",
        # An id begins with its time, so the keys of these two tables also serve to delete the oldest rows.
        """CREATE TABLE events (
            id TEXT PRIMARY KEY, time BIGINT NOT NULL, unit BIGINT NOT NULL, arm INTEGER NOT NULL,
            guarded INTEGER, added_tokens INTEGER, added_cost DOUBLE PRECISION, cost DOUBLE PRECISION,
            first_byte DOUBLE PRECISION, latency DOUBLE PRECISION,
            errors INTEGER, refusals INTEGER, length INTEGER)""",
        # No reference to events: a score may be written first, by another worker.
        """CREATE TABLE scores (
            id TEXT NOT NULL, name TEXT NOT NULL, time BIGINT NOT NULL, value DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (id, name))""",
    ),
    ADD_MASKED: ("ALTER TABLE events ADD COLUMN masked INTEGER",),
}
