"""What a bank remembers beside its cases: versions, reviews and activations, and how versions differ."""

import getpass
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from evenhand_casebank.case import Case

Verdict = Literal["approved", "rejected", "skipped"]
"""`skipped`: someone chose to serve the case without a review."""


@dataclass(frozen=True)
class Version:
    number: int
    parent: int
    """The version that it was made from; 0 for an empty bank."""
    staged: bool
    size: int
    note: str
    author: str
    time: str


@dataclass(frozen=True)
class Review:
    case_id: str
    version: int
    verdict: Verdict
    reviewer: str
    time: str


@dataclass(frozen=True)
class Activation:
    version: int
    author: str
    time: str


@dataclass(frozen=True)
class Diff:
    added: tuple[Case, ...]
    removed: tuple[Case, ...]
    changed: tuple[Case, ...]
    """The same id with other evidence, topic or provenance, as they are in the second version."""


def compare(before: Sequence[Case], after: Sequence[Case]) -> Diff:
    old, new = ({case.id: case for case in cases} for cases in (before, after))
    return Diff(
        added=tuple(case for case in after if case.id not in old),
        removed=tuple(case for case in before if case.id not in new),
        changed=tuple(case for case in after if old.get(case.id, case) != case),
    )


def replay(diff: Diff, cases: Sequence[Case]) -> list[Case]:
    """`cases` with the same changes made. A changed case that `cases` lacks stays out."""
    removed = {case.id for case in diff.removed}
    changed = {case.id: case for case in diff.changed}
    kept = [changed.get(case.id, case) for case in cases if case.id not in removed]
    return distinct([*kept, *diff.added])


def distinct(cases: Sequence[Case]) -> list[Case]:
    """One case for each id: the last given, in the place of the first."""
    return list({case.id: case for case in cases}.values())


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container can run as a user that has no name.
        return "unknown"
