"""Transactions on a SQLite bank. All that is particular to SQLite is here."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from evenhand_casebank.store import Damaged, Store
from evenhand_fairness.errors import EvenhandError

LOCK_TIMEOUT_SECONDS = 60


class Database:
    """A file, or memory if `path` is None. Safe from many threads and processes."""

    def __init__(self, path: Path | None, *, create: bool = False) -> None:
        self._path = path and path.absolute()
        self._name = str(path or "in memory")
        self._lock = threading.Lock()
        self._memory = None
        if path is None:
            self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        elif create:
            self._create(path)
        with self.read() as store:
            tables = self._tables(store)
            if "evenhand_migrations" not in tables and (tables or not (create or path is None)):
                raise self._not_a_bank()
            behind = not tables or store.migrations_due()
        if not tables:
            self._use_wal()
        if behind:
            with self.write() as store:
                store.migrate()

    @contextmanager
    def read(self) -> Iterator[Store]:
        """Sees the bank as it was at one moment."""
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield Store(connection)

    @contextmanager
    def write(self) -> Iterator[Store]:
        """All or nothing, one writer at a time."""
        with self._connection() as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE")
            yield Store(connection)

    def faults(self) -> list[str]:
        """What SQLite itself finds wrong with the file."""
        with self._connection() as connection:
            pages = [row[0] for row in connection.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]
            links = {(row[0], row[2]) for row in connection.execute("PRAGMA foreign_key_check")}
        return pages + [f"rows of {child} refer to {parent} that are gone" for child, parent in sorted(links)]

    def close(self) -> None:
        with self._lock:
            if self._memory:
                self._memory.close()

    def __del__(self) -> None:
        self.close()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._memory:
                with self._lock, self._memory:
                    yield self._memory
            else:
                # A connection for each transaction: nothing is shared between threads or across a fork,
                # and a bank that nobody is using is one file that can be copied.
                with closing(self._connect()) as connection, connection:
                    yield connection
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _connect(self) -> sqlite3.Connection:
        assert self._path
        if not self._path.is_file():
            raise EvenhandError(
                f"There is no bank at {self._name}. Check the path, or make one there: "
                f"evenhand bank import --starter --bank {self._name}"
            )
        path = self._path.resolve()
        # Even a reader must make the write-ahead log. Where it cannot, and no writer has, the file is whole.
        frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        uri = path.as_uri() + ("?mode=ro&immutable=1" if frozen else "?mode=rw")
        return sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)

    def _create(self, path: Path) -> None:
        try:
            if not path.exists():
                # Made by SQLite: closing a handle of our own would drop the locks of other threads.
                sqlite3.connect(path.absolute()).close()
        except sqlite3.Error as error:
            raise EvenhandError(
                f"Cannot make a bank at {path}. Check that its folder exists and that you may write there."
            ) from error

    def _use_wal(self) -> None:
        """So that readers and a writer never wait for each other. The file remembers it."""
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        with self._connection() as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    # SQLite does not wait by itself when two processes make the same bank.
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    @staticmethod
    def _tables(store: Store) -> set[str]:
        return {
            row[0] for row in store.connection.execute("SELECT name FROM sqlite_master WHERE type='table'")
        }

    def _not_a_bank(self) -> EvenhandError:
        return EvenhandError(
            f"{self._name} is not a bank, or is damaged. Check the path or restore a backup. "
            "To make a bank from a file of cases: evenhand bank import FILE --bank NEW.db"
        )

    def _explain(self, error: sqlite3.Error) -> EvenhandError:
        # The low byte is the kind of error; errors that Python raises itself have no code.
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if isinstance(error, sqlite3.ProgrammingError):
            return EvenhandError(f"Cannot use the bank {self._name}: {error}")
        if code == sqlite3.SQLITE_NOTADB:
            return self._not_a_bank()
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return EvenhandError(f"Another process holds the bank {self._name}. Try again when it is done.")
        if code in (
            sqlite3.SQLITE_READONLY,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
        ):
            return EvenhandError(
                f"Cannot use the bank {self._name}: {error}. Check the disk's free space, and your "
                "permissions on the file and its folder."
            )
        return Damaged(f"{self._name}: {error}")
