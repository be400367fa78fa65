"""A bank: cases and their vectors, in numbered immutable versions, one of them active."""

import shlex
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

from evenhand_casebank import changes
from evenhand_casebank.blinding import blind_cached
from evenhand_casebank.case import Case
from evenhand_casebank.changes import BankChanged
from evenhand_casebank.check import find_faults
from evenhand_casebank.db.database import Database
from evenhand_casebank.db.location import Location, locate
from evenhand_casebank.encoders.embedding import embed, embed_cached, encoder_for, probe
from evenhand_casebank.encoders.encoder import DEFAULT_ENCODER, Encoder, Vectors
from evenhand_casebank.history import (
    Activation,
    Diff,
    Review,
    Verdicts,
    Version,
    compare,
    current_user,
    distinct,
)
from evenhand_casebank.index import Match, Snapshot, VectorPool
from evenhand_casebank.memo import Memo
from evenhand_casebank.starter import starter_database
from evenhand_casebank.store import BANK, EncoderProbes, Store
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.errors import EvenhandError

__all__ = ["Bank", "BankChanged", "Match", "Snapshot"]


class Bank:
    """A versioned store of cases: a SQLite file, a postgresql:// URL, or the read-only starter bank.

    Many threads and processes can use one bank. Where a `version` is optional, None means the active one.
    A change given `expected_active` raises `BankChanged` if another version is active by then.

    Args:
        location: The file or URL. The default is the starter bank.
        encoder: The default is the one that the bank was built with. It is loaded when vectors are needed.
        create: Whether to make an empty bank if there is none.
    """

    def __init__(
        self, location: str | Location | None = None, *, encoder: Encoder | None = None, create: bool = False
    ) -> None:
        database = starter_database() if location is None else Database(BANK, locate(location), create=create)
        self._open(database, "BANK" if location is None else str(locate(location)), encoder)
        self.read_only = location is None

    @classmethod
    def from_cases(cls, cases: Iterable[Case], encoder: Encoder | None = None) -> Self:
        """Return a bank in memory whose active version, 1, holds `cases`."""
        bank = cls.__new__(cls)
        bank._open(Database(BANK, None), "BANK", encoder)
        bank.commit(cases, note="in memory", activate=True)
        return bank

    def _open(self, database: Database[Store], name: str, encoder: Encoder | None) -> None:
        self.read_only = False
        self._argument = shlex.quote(name)
        self._encoder = encoder
        self._database = database
        self._pools: Memo[VectorPool] = Memo(1)

    def active_version(self) -> int:
        """Return the active version, or 0 if none has been activated. This is cheap enough to poll."""
        with self._database.read() as store:
            return store.active()

    def checksums(self) -> dict[int, str]:
        """Return a digest of each version's cases, which shows if a bank was replaced.

        It is cheap to poll.
        """
        with self._database.read() as store:
            return store.checksums()

    def require_cases(self) -> None:
        """Raise, with the fix, if the bank would guard nothing because no case is active."""
        with self._database.read() as store:
            changes.require_cases(store)

    def previous_version(self) -> int | None:
        """Return the version that was active before the active one."""
        activations = self.activations()
        return activations[-2].version if len(activations) > 1 else None

    def versions(self) -> list[Version]:
        """List the versions, oldest first, as `activations` and `reviews` also do."""
        with self._database.read() as store:
            return list(store.versions().values())

    def activations(self) -> list[Activation]:
        with self._database.read() as store:
            return store.activations()

    def reviews(self) -> list[Review]:
        with self._database.read() as store:
            return store.reviews()

    def cases(self, version: int | None = None) -> tuple[Case, ...]:
        """Return every case that a version holds, approved or not."""
        with self._database.read() as store:
            return store.cases(changes.resolve(store, version))

    def lineage(self) -> list[Case]:
        """Return every form of every case in the active version and its ancestors."""
        with self._database.read() as store:
            return store.lineage(store.active())

    def find(self, case_id: str) -> tuple[int, Case]:
        """Return the newest version that holds a case, and the case as it is there."""
        with self._database.read() as store:
            if found := store.find(case_id):
                return found
        raise EvenhandError(f"The bank has no case {case_id!r}. To list them, run: evenhand bank list")

    def verdicts(self) -> Verdicts:
        with self._database.read() as store:
            return store.verdicts()

    def pending(self, version: int) -> tuple[Case, ...]:
        """Return a version's cases that wait for a review: new ones, and those whose vote has changed."""
        verdicts = self.verdicts()
        return tuple(case for case in self.cases(version) if verdicts.of(case) == "pending")

    def rejected(self) -> tuple[Case, ...]:
        """Return every case whose last review rejected it."""
        with self._database.read() as store:
            return tuple(store.rejected())

    def applied(self) -> dict[int, int]:
        """Return for each version whose activation made another, the newest version that it made."""
        with self._database.read() as store:
            return changes.applied(store)

    def diff(self, before: int, after: int) -> Diff:
        """Compare two versions. `before` may be 0, the empty bank."""
        return compare(self.cases(before) if before else (), self.cases(after))

    def snapshot(self, version: int | None = None) -> Snapshot:
        """Load a version for serving. This raises if any case in it is not approved, even for a pin."""
        with self._database.read() as store:
            version = changes.resolve(store, version)
            cases = store.cases(version)
            changes.require_servable(store, version, cases)
            probes, checksum = store.probes(), store.checksums().get(version, "")
        encoder = encoder_for(probes, self._encoder, self._argument)
        pool = self._pools.get(VectorPool, scope=(_identity(probes), encoder.name, axes_fingerprint()))
        matrix, rows = pool.place([case.prompt for case in cases], partial(self._vectors, probes, encoder))
        return Snapshot(version, cases, encoder, matrix, rows, checksum)

    def commit(
        self,
        cases: Iterable[Case],
        *,
        note: str,
        activate: bool,
        expected_active: int | None = None,
        user: str = "",
    ) -> int:
        """Write a new version of exactly these cases. `user`, or the current user, approves the new ones."""
        cases = distinct(list(cases))
        with self._write(cases) as store:
            changes.expect_active(store, expected_active)
            return changes.commit(store, cases, note=note, activate=activate, user=user or current_user())

    def stage(self, cases: Iterable[Case], *, note: str, parent: int | None = None, user: str = "") -> int:
        """Write a new version of exactly these cases, whose new ones wait for a review.

        `parent` is the version that they were made from: what changes after it survives `activate`.
        """
        cases = distinct(list(cases))
        with self._write(cases) as store:
            parent = 0 if parent == 0 else changes.resolve(store, parent)
            return store.add_version(
                cases, parent=parent, staged=True, note=note, author=user or current_user()
            )

    def review(self, version: int, case_id: str, approved: bool, reviewer: str) -> None:
        """Record a verdict, with who gave it and when. It holds in every version until the next one."""
        self.review_many(version, {case_id: approved}, reviewer)

    def review_many(
        self, version: int, approved: Mapping[str, bool], reviewer: str, *, seen: int | None = None
    ) -> None:
        """Review several cases in one transaction, so that all are recorded or none.

        `seen` is how many of `reviews` the reviewer knew of. A verdict that would overturn a later review
        raises `BankChanged`, and one that repeats a later review is not recorded again.
        """
        with self._write() as store:
            if seen is not None:
                approved = changes.not_reviewed_since(store, version, approved, seen)
            changes.review(store, version, approved, reviewer)

    def activate(
        self,
        version: int,
        *,
        skip_review: bool = False,
        expected_active: int | None = None,
        expected_rejected: Collection[str] | None = None,
        user: str = "",
    ) -> int:
        """Serve a version, atomically, and return the number that is now active.

        That is a new number if rejected cases had to be left out, or if the version was staged and others
        were activated since. Cases that wait for a review raise, unless `skip_review`, which is recorded.
        `user` is who the record names, if not the current user.
        `BankChanged` is raised if the ids of the version's rejected cases are not `expected_rejected`.
        """
        with self._write() as store:
            changes.expect_active(store, expected_active)
            if expected_rejected is not None:
                changes.expect_rejected(store, version, expected_rejected)
            return changes.activate(store, version, skip_review=skip_review, user=user or current_user())

    def encoder_name(self) -> str:
        """Return the encoder that the stored vectors are from."""
        with self._database.read() as store:
            probes = store.probes()
        return probes.encoder if probes else DEFAULT_ENCODER

    def reembed(self, encoder: Encoder) -> None:
        """Replace every vector of every version with `encoder`'s, atomically."""
        self.require_writable()
        with self._database.read() as store:
            prompts = {case.prompt for version in store.versions() for case in store.cases(version)}
        probes, vectors = probe(encoder), embed(encoder, blind_cached(sorted(prompts)))
        with self._write() as store:
            store.reset_vectors(probes)
            store.add_vectors(vectors)
        self._encoder = encoder

    def copy_to(self, location: str | Location) -> None:
        """Make a new bank with every version, review, activation and vector of this one, all or nothing."""
        self.require_writable()
        with self._database.read() as store:
            dump = store.dump()
        with Bank(location, create=True) as copy, copy._database.write() as store:
            if store.versions() or store.probes():
                raise EvenhandError(f"There is already a bank at {copy._argument}. Copy to an empty place.")
            store.restore(dump)

    def check(self) -> list[str]:
        """Return every fault found in the database, its versions, reviews and vectors."""
        return find_faults(self._database, self._encoder, self._argument)

    def require_writable(self) -> None:
        if self.read_only:
            raise EvenhandError(
                "The starter bank is read-only. Make your own from it, then pass the same --bank here: "
                "evenhand bank import --starter --bank bank.db"
            )

    def close(self) -> None:
        """Close the database. Snapshots that were loaded stay usable."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _vectors(
        self, probes: EncoderProbes | None, encoder: Encoder, prompts: Sequence[str]
    ) -> list[Vectors]:
        texts = blind_cached(prompts)
        with self._database.read() as store:
            # Another process may have re-embedded the bank since `probes` were read.
            vectors = (
                store.vectors(texts) if probes and _identity(store.probes()) == _identity(probes) else {}
            )
        # Blind text changes with releases and with added axes, and the starter bank stores no vectors.
        # The new ones go to the cache folder, since a reader may have no right to write to the bank.
        if missing := [text for text in texts if text not in vectors]:
            vectors |= embed_cached(encoder, missing)
        return [vectors[text] for text in texts]

    @contextmanager
    def _write(self, cases: Sequence[Case] | None = None) -> Iterator[Store]:
        """Open a write transaction in which `cases` have vectors, embedding them before the lock is taken."""
        self.require_writable()
        if cases is None:
            with self._database.write() as store:
                yield store
            return
        texts = blind_cached(list(dict.fromkeys(case.prompt for case in cases)))
        with self._database.read() as store:
            probes, stored = store.probes(), store.vectors(texts)
        encoder = encoder_for(probes, self._encoder, self._argument)
        vectors = embed(encoder, [text for text in texts if text not in stored])
        with self._database.write() as store:
            # Another process may have re-embedded the bank, or begun it, in the meantime.
            if probes := store.probes():
                encoder_for(probes, encoder, self._argument)
            else:
                store.reset_vectors(probe(encoder))
            store.add_vectors(vectors)
            yield store


def _identity(probes: EncoderProbes | None) -> Hashable:
    """Return a key that two sets of probes share only if their stored vectors are interchangeable."""
    return probes and (probes.encoder, *(vector.tobytes() for vector in probes.vectors.values()))
