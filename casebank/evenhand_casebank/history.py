"""What a bank remembers beside its cases: versions, reviews and activations, and how versions differ."""

import getpass
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from evenhand_casebank.case import Case

ReviewResult = Literal["approved", "rejected", "skipped"]
"""A review's result. `skipped` means that someone chose to serve the case without a review."""

_APPLIES = re.compile(r"version (\d{1,9})(?=[ ,])( without its rejected cases)?(, on top of version \d+)?")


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

    @property
    def applies(self) -> int | None:
        """Return the version whose activation made this one. Every release records that in the note."""
        found = _APPLIES.fullmatch(self.note)
        return int(found[1]) if found and not self.staged else None


@dataclass(frozen=True)
class Review:
    case_id: str
    version: int
    verdict: ReviewResult
    reviewer: str
    time: str
    vote: str = ""
    """The vote that was reviewed, as `Case.review_key` has it."""


class Verdicts:
    """The latest review of each case. A case whose `hide` or `closed` has changed needs a new one."""

    def __init__(self, reviews: Iterable[Review]) -> None:
        self._last = {(review.case_id, review.vote): review.verdict for review in reviews}

    def of(self, case: Case) -> ReviewResult | Literal["pending"]:
        return self._last.get(case.review_key, "pending")

    def allow(self, case: Case) -> bool:
        """Return whether the case may be served."""
        return self.of(case) in ("approved", "skipped")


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
    """The cases whose vote, evidence, topic or provenance changed, as they are in the second version."""


def compare(before: Sequence[Case], after: Sequence[Case]) -> Diff:
    old, new = ({case.id: case for case in cases} for cases in (before, after))
    return Diff(
        added=tuple(case for case in after if case.id not in old),
        removed=tuple(case for case in before if case.id not in new),
        changed=tuple(case for case in after if old.get(case.id, case) != case),
    )


def replay(before: Sequence[Case], after: Sequence[Case], onto: Sequence[Case]) -> list[Case]:
    """Apply to `onto` the changes from `before` to `after`. A changed case that it lacks stays out."""
    old, new = ({case.id: case for case in cases} for cases in (before, after))
    kept = [
        _with_changes(case, old[case.id], new[case.id]) if case.id in old else case
        for case in onto
        if case.id in new or case.id not in old
    ]
    return distinct([*kept, *(case for case in after if case.id not in old)])


def _with_changes(case: Case, old: Case, new: Case) -> Case:
    """Take only the fields that changed, so that new evidence does not bring back an earlier vote."""
    if case == old:
        return new
    names = [name for name in ("topic", "provenance", "evidence") if getattr(old, name) != getattr(new, name)]
    # These two are reviewed together.
    names += ["hide", "closed"] if old.vote != new.vote else []
    return replace(case, **{name: getattr(new, name) for name in names})


def distinct(cases: Sequence[Case]) -> list[Case]:
    """Keep one case for each id: the last one given, in the place of the first."""
    return list({case.id: case for case in cases}.values())


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container can run as a user that has no name.
        return "unknown"
