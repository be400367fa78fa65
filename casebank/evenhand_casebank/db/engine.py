"""What SQLite and PostgreSQL each provide, so that one schema and one set of queries serve both."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

from evenhand_fairness.errors import EvenhandError

S = TypeVar("S")

# SQLite takes 32,766 values in a statement, and PostgreSQL 65,535.
ROWS_A_STATEMENT = 1000


class Unavailable(EvenhandError):
    """The database cannot be reached, or is held by another process. The same call may work later."""


class Missing(EvenhandError):
    """Nothing has been made at this location yet."""


class DatabaseCursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    """A connection inside a transaction. In a query, each ? stands for a value."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> DatabaseCursor: ...


@dataclass(frozen=True)
class Schema(Generic[S]):
    """One kind of database: its tables, its queries, and the words for its errors."""

    noun: str
    migrations: Mapping[str, tuple[str, ...]]
    ledger: str
    """The table that lists the migrations done, and so tells one kind from another."""
    namespace: str
    """The PostgreSQL schema that holds the tables, so that the database can hold other things too."""
    store: Callable[[Connection], S]
    damaged: Callable[[str], EvenhandError]
    how_to_make: str
    """A sentence that says how to create such a database, with {path} for its location."""
    deferred: frozenset[str] = frozenset()
    """The migrations that a reader can do without. They run with the next write, in its transaction."""


class DatabaseEngine(Protocol):
    """A database back end that many threads and processes can use.

    Whatever its driver raises becomes an `EvenhandError`.
    """

    def transaction(self, *, write: bool) -> AbstractContextManager[Connection]:
        """Open a transaction.

        A reader sees one moment; writers take turns, and each sees all earlier ones.
        """

    def tables(self, connection: Connection) -> set[str]: ...

    def prepare(self) -> None:
        """Make an empty database ready for its first migration. Other processes may be doing the same."""

    def not_ours(self, *, empty: bool) -> EvenhandError:
        """Return the error for a database that lacks the schema's ledger."""

    def faults(self) -> list[str]:
        """Return what the engine itself finds wrong."""

    def close(self) -> None: ...


def insert(
    connection: Connection, table: str, rows: Iterable[Sequence[object]], on_conflict: str = ""
) -> int:
    """Insert rows, and return how many were written."""
    # Not executemany, which gives up the interpreter's lock for each row and starves beside a busy loop.
    written, rows = 0, iter(rows)
    while some := list(islice(rows, ROWS_A_STATEMENT)):
        query = f"INSERT INTO {table} VALUES {','.join([marks(some[0])] * len(some))}"
        query += f" ON CONFLICT {on_conflict}" if on_conflict else ""
        written += connection.execute(query, [value for row in some for value in row]).rowcount
    return written


def marks(values: Sequence[object]) -> str:
    return f"({','.join('?' * len(values))})"
