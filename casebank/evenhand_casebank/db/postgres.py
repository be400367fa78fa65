"""All that is particular to PostgreSQL.

Nothing outlives a transaction (no session setting, session lock or prepared statement), so a pooler in
transaction mode may stand in between.
"""

import os
import socket
import threading
import weakref
import zlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import FloatLoader

from evenhand_casebank.db.engine import Connection, Missing, Schema, Unavailable
from evenhand_casebank.db.location import WRONG_URL, Url
from evenhand_fairness.errors import EvenhandError

MAX_CONNECTIONS = 4
ANSWER_SECONDS = 5.0
"""The time allowed for an instant operation, and on top of the server's own limits for others."""

# A URL may set each of these itself.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
    "fallback_application_name": "evenhand",
}

_Link = psycopg.Connection[Any]


@contextmanager
def _answered_within(link: _Link, seconds: float) -> Iterator[None]:
    """Limit the wait on the client's side.

    A frozen server enforces no timeout, and its kernel still answers keep-alives.
    """
    expired = threading.Event()

    def hang_up() -> None:
        expired.set()
        with suppress(OSError):
            wire.shutdown(socket.SHUT_RDWR)

    # A copy of the descriptor, whose number cannot come to mean another socket while the timer runs.
    with socket.fromfd(link.fileno(), socket.AF_INET, socket.SOCK_STREAM) as wire:
        timer = threading.Timer(seconds, hang_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        except psycopg.Error:
            if expired.is_set():
                raise errors.ConnectionTimeout(f"no answer in {seconds:g} s") from None
            raise
        finally:
            timer.cancel()
            timer.join()
            if expired.is_set():
                link.close()


@dataclass(frozen=True)
class _Result:
    rowcount: int
    rows: list[Any]

    def fetchall(self) -> list[Any]:
        return self.rows


@dataclass(frozen=True)
class _Transaction:
    link: _Link
    seconds: float
    """How long the answer to one statement may take."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> _Result:
        if query.startswith(("CREATE TABLE", "ALTER TABLE")):
            # Text sorts by its bytes, as in SQLite, whatever the database's language.
            query = query.replace(" TEXT", ' TEXT COLLATE "C"')
        first, *rest = query.split("?")
        numbered = first + "".join(f"${number}{part}" for number, part in enumerate(rest, 1))
        with _answered_within(self.link, self.seconds), psycopg.RawCursor(self.link) as cursor:
            cursor.execute(numbered.encode(), values)
            return _Result(cursor.rowcount, cursor.fetchall() if cursor.description else [])


class Postgres:
    """An `Engine` that keeps a few connections, and replaces those that are lost."""

    def __init__(self, schema: Schema[Any], url: Url, lock_timeout: float, work_timeout: float) -> None:
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url.secret)
        except (psycopg.Error, UnicodeError):
            self._options = {}
        if not self._options:
            # Raised out here, so that it does not carry libpq's error, which quotes the URL.
            raise EvenhandError(WRONG_URL)
        self._schema, self._url, self._it = schema, url, f"the {schema.noun} {url}"
        self._lock_timeout, self._timeout = lock_timeout, lock_timeout + work_timeout
        self._slots = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._outage: str | None = None
        self._retrying = threading.Lock()
        # By process, since a forked child must not speak on its parent's sockets.
        self._idle: defaultdict[int, deque[_Link]] = defaultdict(deque)
        weakref.finalize(self, _close_idle, self._idle)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Connection]:
        try:
            with self._begun(write=write) as link:
                transaction = _Transaction(link, self._timeout + ANSWER_SECONDS)
                if write:
                    lock = zlib.crc32(self._schema.ledger.encode())
                    transaction.execute("SELECT pg_advisory_xact_lock(?)", [lock])
                yield transaction
                if write:
                    self._commit(link)
        except psycopg.Error as error:
            raise self._explain(error) from None

    def tables(self, connection: Connection) -> set[str]:
        # to_regclass raises for a role that may not use the schema, whose tables would otherwise seem gone.
        query = """SELECT tablename, to_regclass(format('%I.%I', schemaname, tablename))
            FROM pg_tables WHERE schemaname = ?"""
        return {name for name, _ in connection.execute(query, [self._schema.namespace]).fetchall()}

    def prepare(self) -> None:
        name = self._schema.namespace
        with self.transaction(write=True) as connection:
            # IF NOT EXISTS would need the right to make schemas, even where this one was made for us.
            if not connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", [name]).fetchall():
                connection.execute(f"CREATE SCHEMA {name}")

    def not_ours(self, *, empty: bool) -> EvenhandError:
        schema = self._schema
        if empty:
            return Missing(
                f"There is no {schema.noun} at {self._url}. Check the URL. "
                + schema.how_to_make.format(path=self._url)
            )
        return EvenhandError(
            f"The schema {schema.namespace} of {self._url} is not a {schema.noun}, or is damaged. "
            "Check the URL or restore a backup."
        )

    def faults(self) -> list[str]:
        """Report no faults, since the server enforces references and looks after its own pages."""
        return []

    def close(self) -> None:
        _close_idle(self._idle)

    @contextmanager
    def _begun(self, *, write: bool) -> Iterator[_Link]:
        if not self._slots.acquire(timeout=self._lock_timeout):
            raise Unavailable(f"Every connection to {self._it} is busy. Try again.")
        try:
            link = self._begin(write=write)
            try:
                yield link
            finally:
                self._give_back(link)
        finally:
            self._slots.release()

    def _begin(self, *, write: bool) -> _Link:
        # A writer's snapshot must be taken after it has the lock, and READ COMMITTED takes one a statement.
        # The last setting frees the lock of a writer whose machine has frozen or gone.
        limit = round(self._timeout * 1000)
        begin = f"""BEGIN ISOLATION LEVEL {"READ COMMITTED" if write else "REPEATABLE READ"};
            SET LOCAL search_path = {self._schema.namespace};
            SET LOCAL jit = off;
            SET LOCAL lock_timeout = {self._lock_timeout * 1000:.0f};
            SET LOCAL statement_timeout = {limit};
            SET LOCAL idle_in_transaction_session_timeout = {limit if write else 0}""".encode()
        try:
            kept = self._idle[os.getpid()].pop()
        except IndexError:
            return self._connect(begin)
        try:
            with _answered_within(kept, ANSWER_SECONDS):
                kept.execute(begin)
        except psycopg.Error:
            # The server has restarted or dropped it since, and most likely the others too.
            kept.close()
            self.close()
            return self._connect(begin)
        return kept

    def _connect(self, begin: bytes) -> _Link:
        """Connect. In an outage one thread tries and the others fail at once, so that they do not pile up."""
        outage = self._outage
        if outage and not self._retrying.acquire(blocking=False):
            raise Unavailable(outage)
        link = None
        try:
            options: dict[str, Any] = self._options | {"client_encoding": "utf8"}
            link = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
            # A sum or a mean of integers is a decimal here, and a float in SQLite.
            link.adapters.register_loader("numeric", FloatLoader)
            with _answered_within(link, ANSWER_SECONDS):
                link.execute(begin)
        except (psycopg.Error, UnicodeError) as error:
            if link:
                link.close()
            self._outage = (
                f"Cannot connect to {self._it}: {_cause(error)}. "
                "Check that the server is up, and the URL's host, database, user and password."
            )
            raise Unavailable(self._outage) from None
        finally:
            if outage:
                self._retrying.release()
        self._outage = None
        return link

    def _commit(self, link: _Link) -> None:
        try:
            with _answered_within(link, self._timeout + ANSWER_SECONDS):
                link.commit()
        except psycopg.Error as error:
            if not link.closed:
                raise
            # Only the server knows. Writing it again unasked could make the same change twice.
            raise Unavailable(
                f"Lost the connection to {self._it} while committing ({_cause(error)}). "
                "The change was stored either whole or not at all. Look before you repeat it."
            ) from None

    def _give_back(self, link: _Link) -> None:
        """Return a connection to the pool. A read is rolled back too, which drops its temporary tables."""
        try:
            with _answered_within(link, ANSWER_SECONDS):
                link.rollback()
        except psycopg.Error:
            link.close()
        else:
            self._idle[os.getpid()].append(link)

    def _explain(self, error: psycopg.Error) -> EvenhandError:
        it, cause, code = self._it, _cause(error), error.sqlstate or ""
        if isinstance(error, errors.LockNotAvailable):
            return Unavailable(f"Another process holds {it}. Try again when it is done.")
        if isinstance(error, errors.InsufficientPrivilege | errors.ReadOnlySqlTransaction):
            return EvenhandError(
                f"Cannot do this in {it}: {cause}. Use the primary server, and a role with the permissions "
                f"for it. Only the owner can make or upgrade the schema {self._schema.namespace}."
            )
        if isinstance(error, errors.UntranslatableCharacter):
            return EvenhandError(f"Cannot use {it}: {cause}. Use a database whose encoding is UTF8.")
        if isinstance(error, errors.UndefinedTable | errors.UndefinedColumn) or code[:2] in ("23", "XX"):
            return self._schema.damaged(f"{self._url}: {cause}")
        return Unavailable(f"Cannot use {it}: {cause}. Nothing was changed. Check the server, and try again.")


def _cause(error: Exception) -> str:
    """Return an error's first line, and never the server's details, which can quote a row."""
    return str(error).partition("\n")[0].rstrip(".")


def _close_idle(idle: dict[int, deque[_Link]]) -> None:
    with suppress(IndexError):
        while True:
            idle[os.getpid()].pop().close()
