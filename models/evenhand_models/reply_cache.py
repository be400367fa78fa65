"""Every reply that was paid for, on disk."""

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock

from evenhand_casebank.cache_dir import cache_dir
from evenhand_fairness.errors import EvenhandError
from evenhand_models.targets.calls import Call, Reply

FORMAT = 1
_SCHEMA = f"""
    PRAGMA journal_mode = WAL;
    BEGIN;
    CREATE TABLE replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL);
    CREATE TABLE notes (target TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (target, note));
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
# A cache from before this table has none, and so holds only finished runs.
_UNFINISHED = "CREATE TABLE IF NOT EXISTS unfinished (key BLOB PRIMARY KEY, made REAL NOT NULL)"
RESUMABLE_DAYS = 7


def call_key(target: str, call: Call) -> bytes:
    """Hash a call and its target. Equal calls share a key, and the prompt cannot be read back from it."""
    messages = [dict(message) for message in call.messages]
    asked = [target, messages, int(call.seed), call.max_tokens, float(call.temperature), call.logprobs]
    if call.fields or call.wire or call.proxy_guards:
        # A schema's order steers the model, so these keys are not sorted.
        asked += [json.dumps(dict(call.fields)), call.wire and call.wire.path, call.proxy_guards]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).digest()


def _oldest() -> float:
    return time.time() - RESUMABLE_DAYS * 86_400


class ReplyCache:
    """A SQLite file that threads and processes may share. A reply is committed before `put` returns."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or cache_dir() / "replies.sqlite"
        self._lock = threading.Lock()
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)  # Replies can repeat what was in private prompts.
            self._db = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise self._unusable(error) from error
        try:
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            self._db.close()
            raise self._unusable(error) from error

    def get(self, key: bytes, *, unfinished: bool = False) -> Reply | None:
        """Get a cached reply. With `unfinished`, it must be a recent one from a run that did not finish."""
        if unfinished:
            query = "SELECT reply FROM replies JOIN unfinished USING (key) WHERE key = ? AND made > ?"
            rows = self._run(query, key, _oldest())
        else:
            rows = self._run("SELECT reply FROM replies WHERE key = ?", key)
        return Reply(**json.loads(rows[0][0])) if rows else None

    def put(self, key: bytes, reply: Reply, *, unfinished: bool = False) -> None:
        fields = {name: value for name, value in vars(reply).items() if name != "proxy" or value}
        self._run("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, json.dumps(fields))
        if unfinished:
            self._run("INSERT OR REPLACE INTO unfinished VALUES (?, ?)", key, time.time())

    def finish(self, keys: Sequence[bytes]) -> None:
        """Mark these replies as belonging to a finished run."""
        for start in range(0, len(keys), 500):
            part = keys[start : start + 500]
            self._run(f"DELETE FROM unfinished WHERE key IN ({','.join('?' * len(part))})", *part)
        self._run("DELETE FROM unfinished WHERE made <= ?", _oldest())

    def notes(self, target: str) -> list[str]:
        """Return what was noted about the target when its cached replies were made."""
        return [note for (note,) in self._run("SELECT note FROM notes WHERE target = ?", target)]

    def add_notes(self, target: str, notes: Iterable[str]) -> None:
        for note in notes:
            self._run("INSERT OR IGNORE INTO notes VALUES (?, ?)", target, note)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _prepare(self) -> None:
        # SQLite does not wait for another process that is changing the journal mode.
        with FileLock(f"{self.path}.lock"):
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if found == 0:
                self._db.executescript(_SCHEMA)
            elif found != FORMAT:
                raise sqlite3.DatabaseError(f"it has format {found}, and this Evenhand reads format {FORMAT}")
            self._db.execute(_UNFINISHED)
        self._db.execute("PRAGMA synchronous = NORMAL")

    def _run(self, query: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, cause: Exception) -> EvenhandError:
        return EvenhandError(
            f"Cannot use the reply cache {self.path}: {cause}. "
            "Move that file away, or set EVENHAND_CACHE_DIR to a folder that you can write to."
        )
