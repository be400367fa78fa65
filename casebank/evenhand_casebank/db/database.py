"""Transactions and migrations, alike on SQLite and on PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic

from evenhand_casebank.db.engine import Connection, DatabaseEngine, S, Schema
from evenhand_casebank.db.location import Location, Url
from evenhand_casebank.db.sqlite import Sqlite
from evenhand_casebank.history import now
from evenhand_fairness.errors import EvenhandError, require_extra

__all__ = ["Database", "Schema", "require_driver"]


class Database(Generic[S]):
    """A file, a PostgreSQL database, or memory if `location` is None. Safe from many threads and processes.

    `lock_timeout` is how long a writer waits for another. `work_timeout` is how much longer than that a
    statement may take on PostgreSQL.
    """

    def __init__(
        self,
        schema: Schema[S],
        location: Location | None,
        *,
        create: bool = False,
        lock_timeout: float = 60,
        work_timeout: float = 30,
    ) -> None:
        self._schema = schema
        self._engine: DatabaseEngine
        if isinstance(location, Url):
            require_driver(location)
            from evenhand_casebank.db.postgres import Postgres

            self._engine = Postgres(schema, location, lock_timeout, work_timeout)
        else:
            self._engine = Sqlite(schema, location, lock_timeout, create=create)
        try:
            self._bring_up_to_date(create=create or location is None)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[S]:
        """Open a read transaction, which sees the database as it was at one moment."""
        with self._engine.transaction(write=False) as connection:
            yield self._schema.store(connection)

    @contextmanager
    def write(self) -> Iterator[S]:
        """Open a write transaction. It commits wholly or not at all, and writers take turns."""
        with self._engine.transaction(write=True) as connection:
            if self._schema.deferred:
                self._migrate(connection)
            yield self._schema.store(connection)

    def faults(self) -> list[str]:
        """Return what the engine itself finds wrong."""
        return self._engine.faults()

    def close(self) -> None:
        self._engine.close()

    def _bring_up_to_date(self, *, create: bool) -> None:
        """Run the migrations that are due. Nothing else is written, so a read-only user can open it."""
        engine, ledger = self._engine, self._schema.ledger
        with engine.transaction(write=False) as connection:
            tables = engine.tables(connection)
            if ledger not in tables and (tables or not create):
                raise engine.not_ours(empty=not tables)
            if tables and self._schema.deferred.issuperset(self._migrations_due(connection)):
                return
        if not tables:
            engine.prepare()
        with engine.transaction(write=True) as connection:
            if ledger not in engine.tables(connection):
                connection.execute(f"CREATE TABLE {ledger} (name TEXT PRIMARY KEY, time TEXT)")
            self._migrate(connection)

    def _migrate(self, connection: Connection) -> None:
        for name in self._migrations_due(connection):
            for statement in self._schema.migrations[name]:
                connection.execute(statement)
            connection.execute(f"INSERT INTO {self._schema.ledger} VALUES (?, ?)", (name, now()))

    def _migrations_due(self, connection: Connection) -> list[str]:
        schema = self._schema
        done = {name for (name,) in connection.execute(f"SELECT name FROM {schema.ledger}").fetchall()}
        if unknown := sorted(done - schema.migrations.keys()):
            raise EvenhandError(
                f"This {schema.noun} was written by a newer release (it has the migration {unknown[-1]!r}). "
                "Upgrade Evenhand."
            )
        return [name for name in schema.migrations if name not in done]


def require_driver(location: Location) -> None:
    if isinstance(location, Url):
        require_extra("postgres", "psycopg", "A postgresql:// URL")
