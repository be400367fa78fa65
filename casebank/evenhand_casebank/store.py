"""Every query of a bank, in SQL that SQLite and PostgreSQL share. Only vectors are ever deleted."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from evenhand_casebank.case import Case
from evenhand_casebank.db.engine import ROWS_A_STATEMENT, Connection, Schema, insert, marks
from evenhand_casebank.encoders.encoder import Vectors
from evenhand_casebank.exchange import case_from_json, case_to_json
from evenhand_casebank.history import Activation, Review, ReviewResult, Verdicts, Version, now
from evenhand_casebank.migrations import DEFERRED, MIGRATIONS
from evenhand_fairness.errors import EvenhandError

_FLOAT = np.dtype("<f4")
# Each comes after those that it refers to.
_TABLES = ("probes", "vectors", "cases", "versions", "members", "reviews", "activations")
# By the digest of their documents, so that the versions in memory share the cases that they have in common.
_PARSED: WeakValueDictionary[str, Case] = WeakValueDictionary()


class Damaged(EvenhandError):
    def __init__(self, cause: str, fix: str = "Restore it from a backup.") -> None:
        super().__init__(f"The bank is damaged ({cause}). {fix}")


@dataclass(frozen=True)
class EncoderProbes:
    """The encoder that a bank was built with, and what it gave for some fixed texts."""

    encoder: str
    vectors: Mapping[str, Vectors]


@dataclass(frozen=True)
class Store:
    """The bank's queries, inside one transaction."""

    connection: Connection

    def versions(self) -> dict[int, Version]:
        rows = self._rows("SELECT number, parent, staged, size, note, author, time FROM versions ORDER BY 1")
        return {row[0]: Version(row[0], row[1], bool(row[2]), *row[3:]) for row in rows}

    def cases(self, version: int) -> tuple[Case, ...]:
        """Return exactly the cases that were written, or raise `Damaged`. Version 0 is the empty bank."""
        if version == 0:
            return ()
        rows = self._rows(
            "SELECT document FROM members JOIN cases USING (digest) WHERE version = ? ORDER BY position",
            version,
        )
        digests = [_digest(document) for (document,) in rows]
        checksum = _digest("".join(digests))
        if self._rows("SELECT checksum FROM versions WHERE number = ?", version) != [(checksum,)]:
            raise Damaged(
                f"the cases of version {version} are not those that were written",
                "Restore it from a backup, or activate another version: evenhand bank versions",
            )
        return tuple(_case(digest, document) for digest, (document,) in zip(digests, rows, strict=True))

    def checksums(self) -> dict[int, str]:
        return dict(self._rows("SELECT number, checksum FROM versions"))

    def find(self, case_id: str, up_to: int | None = None) -> tuple[int, Case] | None:
        """Return the newest version up to `up_to` that holds this case, and the case as it is there."""
        rows = self._rows(
            "SELECT version, digest, document FROM members JOIN cases USING (digest) "
            "WHERE id = ? AND version <= ? ORDER BY version DESC LIMIT 1",
            *(_whole(case_id), up_to or self._next("versions")),
        )
        for version, digest, document in rows:
            if _digest(document) != digest:
                raise Damaged(f"case {case_id} is not what was written")
            return version, _case(digest, document)
        return None

    def add_version(self, cases: Sequence[Case], *, parent: int, staged: bool, note: str, author: str) -> int:
        documents = [_document(case) for case in cases]
        digests = [_digest(document) for document in documents]
        number = self._next("versions")
        self._rows(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(number, parent, int(staged), len(cases), _digest("".join(digests))),
            *(_whole(note), _whole(author), now()),
        )
        insert(
            self.connection,
            "cases",
            zip(digests, (case.id for case in cases), documents, strict=True),
            # Writing the document again mends a damaged copy, which the new version would otherwise share.
            "(digest) DO UPDATE SET document = excluded.document WHERE cases.document <> excluded.document",
        )
        insert(self.connection, "members", ((number, *member) for member in enumerate(digests)))
        return number

    def active(self) -> int:
        rows = self._rows("SELECT version FROM activations ORDER BY number DESC LIMIT 1")
        return int(rows[0][0]) if rows else 0

    def activations(self) -> list[Activation]:
        rows = self._rows("SELECT version, author, time FROM activations ORDER BY number")
        return [Activation(*row) for row in rows]

    def add_activation(self, version: int, author: str) -> None:
        number = self._next("activations")
        self._rows("INSERT INTO activations VALUES (?, ?, ?, ?)", number, version, _whole(author), now())

    def served(self, after: int = 0) -> list[Case]:
        """Return the cases of every version above `after` that has been active."""
        return self._cases_in("SELECT version FROM activations WHERE version > ?", after)

    def lineage(self, version: int) -> list[Case]:
        """Return the cases of a version, its parent, and so on back to the first."""
        line = """WITH RECURSIVE line (number) AS (
            SELECT number FROM versions WHERE number = ?
            UNION SELECT parent FROM versions JOIN line USING (number)
        ) SELECT number FROM line"""
        return self._cases_in(line, version)

    def rejected(self) -> list[Case]:
        """Return every case whose last review rejected it, as it was reviewed."""
        last = {(review.case_id, review.vote): review for review in self.reviews()}
        found = [
            self.find(review.case_id, review.version)
            for review in last.values()
            if review.verdict == "rejected"
        ]
        return [case for _, case in filter(None, found)]

    def reviews(self) -> list[Review]:
        # The last column is not there until a bank from an earlier release has been written to.
        return [Review(*row[1:]) for row in self._rows("SELECT * FROM reviews ORDER BY number")]

    def verdicts(self) -> Verdicts:
        return Verdicts(self.reviews())

    def add_reviews(self, cases: Iterable[Case], version: int, verdict: ReviewResult, reviewer: str) -> None:
        keys = enumerate((case.review_key for case in cases), self._next("reviews"))
        shared = (version, verdict, _whole(reviewer), now())
        insert(self.connection, "reviews", ((number, id_, *shared, vote) for number, (id_, vote) in keys))

    def probes(self) -> EncoderProbes | None:
        """Return the encoder's probes, or None until something has been embedded."""
        rows = self._rows("SELECT encoder, text, vector FROM probes ORDER BY text")
        if not rows and self._rows("SELECT 1 FROM vectors LIMIT 1"):
            raise Damaged("its encoder is not recorded", "To mend it: evenhand bank reembed --encoder ID")
        return EncoderProbes(rows[0][0], {text: _vector(blob) for _, text, blob in rows}) if rows else None

    def reset_vectors(self, probes: EncoderProbes) -> None:
        self._rows("DELETE FROM vectors")
        self._rows("DELETE FROM probes")
        for text, vector in probes.vectors.items():
            self._rows("INSERT INTO probes VALUES (?, ?, ?)", probes.encoder, text, _blob(vector))

    def vectors(self, texts: Iterable[str]) -> dict[str, Vectors]:
        """Return the vectors of those blind texts that have one."""
        wanted = {_digest(text): text for text in texts}
        found, digests = {}, list(wanted)
        for start in range(0, len(digests), ROWS_A_STATEMENT):
            some = digests[start : start + ROWS_A_STATEMENT]
            query = f"SELECT digest, vector, checksum FROM vectors WHERE digest IN {marks(some)}"
            for digest, blob, checksum in self._rows(query, *some):
                if _digest(blob) != checksum:
                    raise Damaged("a vector is not what was written", "To mend it: evenhand bank reembed")
                found[wanted[digest]] = _vector(blob)
        return found

    def add_vectors(self, vectors: Mapping[str, Vectors]) -> None:
        rows = ((_digest(text), _blob(vector), _digest(_blob(vector))) for text, vector in vectors.items())
        insert(self.connection, "vectors", rows, "DO NOTHING")

    def dump(self) -> dict[str, list[Any]]:
        """Return every row of every table, for `restore`."""
        rows = {table: self._rows(f"SELECT * FROM {table}") for table in _TABLES}
        # With every column, though this bank may not have been upgraded yet.
        rows["reviews"] = [(number, *astuple(review)) for number, review in enumerate(self.reviews(), 1)]
        return rows

    def restore(self, dump: Mapping[str, list[Any]]) -> None:
        """Write the rows of `dump` into an empty bank."""
        for table, rows in dump.items():
            whole = ([_whole(value) if isinstance(value, str) else value for value in row] for row in rows)
            insert(self.connection, table, whole)

    def _cases_in(self, versions: str, *values: object) -> list[Case]:
        """Return every form of the cases in the versions that the query `versions` selects."""
        members = f"SELECT digest FROM members WHERE version IN ({versions})"
        rows = self._rows(f"SELECT digest, document FROM cases WHERE digest IN ({members})", *values)
        # A damaged case must not stop the change that leaves it behind.
        return [_case(digest, document) for digest, document in rows if _digest(document) == digest]

    def _next(self, table: str) -> int:
        return int(self._rows(f"SELECT COALESCE(MAX(number), 0) + 1 FROM {table}")[0][0])

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self.connection.execute(query, values).fetchall()


BANK = Schema(
    noun="bank",
    migrations=MIGRATIONS,
    ledger="evenhand_migrations",
    namespace="evenhand_bank",
    store=Store,
    damaged=Damaged,
    how_to_make="To make a bank: evenhand bank import --starter --bank {path}",
    deferred=DEFERRED,
)


def _case(digest: str, document: str) -> Case:
    return _PARSED.get(digest) or _PARSED.setdefault(digest, case_from_json(json.loads(document)))


def _document(case: Case) -> str:
    try:
        "".join((case.axis, case.prompt, case.twin, case.reply, case.twin_reply)).encode()
        return _whole(json.dumps(case_to_json(case), ensure_ascii=False, allow_nan=False))
    except ValueError as error:
        raise EvenhandError(f"Case {case.id} cannot be stored: {error}. Leave it out.") from None


def _whole(text: str) -> str:
    """Replace half of a surrogate pair, which a reply or a file's name can hold and no database takes.

    Nor does PostgreSQL take NUL. A case keeps any that it has, since JSON spells them out.
    """
    return text.encode(errors="replace").decode().replace("\0", "?")


def _digest(content: object) -> str:
    """Hash values of any type, since a damaged row can hold anything."""
    data = content if isinstance(content, bytes) else str(content).encode(errors="replace")
    return hashlib.sha256(data).hexdigest()[:32]


def _blob(vector: Vectors) -> bytes:
    return vector.astype(_FLOAT).tobytes()


def _vector(blob: object) -> Vectors:
    """Decode a stored vector. The result is empty if `blob` cannot be one."""
    whole = blob if isinstance(blob, bytes) and len(blob) % _FLOAT.itemsize == 0 else b""
    return np.frombuffer(whole, _FLOAT)
