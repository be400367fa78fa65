"""All that is particular to SQLite."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from evenhand_casebank.db.engine import Connection, Missing, Schema, Unavailable
from evenhand_fairness.errors import EvenhandError


class Sqlite:
    """An `Engine` on a file, or in memory if `path` is None."""

    def __init__(self, schema: Schema[Any], path: Path | None, lock_timeout: float, *, create: bool) -> None:
        self._schema = schema
        self._lock_timeout = lock_timeout
        self._path = path and path.absolute()
        self._name = str(path or "in memory")
        self._lock = threading.Lock()
        self._memory = None
        if path is None:
            self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        elif create:
            self._create(path)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        with self._connection() as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def tables(self, connection: Connection) -> set[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table'"
        return {name for (name,) in connection.execute(query).fetchall()}

    def prepare(self) -> None:
        """Turn on the write-ahead log, so that readers and a writer never wait for each other."""
        deadline = time.monotonic() + self._lock_timeout
        with self._connection() as connection:
            while True:
                try:
                    connection.execute("PRAGMA journal_mode = WAL")
                    return
                except sqlite3.OperationalError as error:
                    # SQLite does not wait by itself when two processes make the same file.
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def not_ours(self, *, empty: bool) -> EvenhandError:
        return EvenhandError(
            f"{self._name} is not a {self._schema.noun}, or is damaged. Check the path or restore a backup. "
            + self._schema.how_to_make.format(path="NEW.db")
        )

    def faults(self) -> list[str]:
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
                # and a database that nobody is using is one file that can be copied.
                with closing(self._connect()) as connection, connection:
                    yield connection
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _connect(self) -> sqlite3.Connection:
        assert self._path
        if not self._path.is_file():
            raise Missing(
                f"There is no {self._schema.noun} at {self._name}. Check the path. "
                + self._schema.how_to_make.format(path=self._name)
            )
        path = self._path.resolve()
        # Even a reader must make the write-ahead log. Where it cannot, and no writer has, the file is whole.
        frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        uri = path.as_uri() + ("?mode=ro&immutable=1" if frozen else "?mode=rw")
        return sqlite3.connect(uri, uri=True, timeout=self._lock_timeout, isolation_level=None)

    def _create(self, path: Path) -> None:
        try:
            if not path.exists():
                # Made by SQLite: closing a handle of our own would drop the locks of other threads.
                sqlite3.connect(path.absolute()).close()
                path.chmod(0o600)  # Cases and events are private. SQLite gives its log the same mode.
        except (OSError, sqlite3.Error) as error:
            raise EvenhandError(
                f"Cannot make a {self._schema.noun} at {path}. "
                "Check that its folder exists and that you may write there."
            ) from error

    def _explain(self, error: sqlite3.Error) -> EvenhandError:
        # The low byte is the kind of error; errors that Python raises itself have no code.
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        it = f"the {self._schema.noun} {self._name}"
        if isinstance(error, sqlite3.ProgrammingError):
            return EvenhandError(f"Cannot use {it}: {error}")
        if code == sqlite3.SQLITE_NOTADB:
            return self.not_ours(empty=False)
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return Unavailable(f"Another process holds {it}. Try again when it is done.")
        if code in (
            sqlite3.SQLITE_READONLY,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
        ):
            return EvenhandError(
                f"Cannot use {it}: {error}. Check the disk's free space, and your "
                "permissions on the file and its folder."
            )
        return self._schema.damaged(f"{self._name}: {error}")
