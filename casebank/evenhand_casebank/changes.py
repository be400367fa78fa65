"""The rules for changing a bank, each run inside one write transaction.

A case's last verdict stands until its vote changes. A version may be served only if every case in it is
approved, or its review was skipped on purpose.
"""

from collections.abc import Collection, Mapping, Sequence

from evenhand_casebank.case import Case
from evenhand_casebank.history import Verdicts, Version, replay
from evenhand_casebank.store import Store
from evenhand_fairness.errors import EvenhandError


class BankChanged(EvenhandError):
    """Another writer changed the bank first. Nothing was written."""


class EmptyBank(EvenhandError):
    """No case is active. The message says how to mend that, and does not name the bank's place."""


def resolve(store: Store, version: int | None) -> int:
    """Return the number of a version that exists; None means the active one."""
    active = store.active()
    if version is None or version == active:
        return active
    if version not in store.versions():
        raise EvenhandError(f"The bank has no version {version}. To list them, run: evenhand bank versions")
    return version


def expect_active(store: Store, expected: int | None) -> None:
    if expected is not None and (active := store.active()) != expected:
        raise BankChanged(
            f"Version {active} became active while this change to version {expected} was being made. "
            "Nothing was changed; run it again."
        )


def expect_rejected(store: Store, version: int, expected: Collection[str]) -> None:
    verdicts, cases = store.verdicts(), store.cases(resolve(store, version))
    rejected = {case.id for case in cases if verdicts.of(case) == "rejected"}
    if changed := sorted(rejected.symmetric_difference(expected)):
        raise BankChanged(
            f"Someone else has just reviewed case {changed[0]}, so nothing was activated. "
            "Check the verdicts, then activate again."
        )


def not_reviewed_since(
    store: Store, version: int, approved: Mapping[str, bool], seen: int
) -> dict[str, bool]:
    """Return the verdicts that no review after the first `seen` has given.

    Raises if one has given the opposite.
    """
    later = {(review.case_id, review.vote): review for review in store.reviews()[seen:]}
    fresh = dict(approved)
    for case in store.cases(resolve(store, version)):
        other = later.get(case.review_key)
        if other and case.id in fresh and fresh.pop(case.id) != (other.verdict != "rejected"):
            raise BankChanged(
                f"{other.reviewer} has just {other.verdict} case {case.id}, so nothing was recorded. "
                "To overturn that, give your verdict on it again."
            )
    return fresh


def require_cases(store: Store) -> None:
    versions, active = store.versions(), store.active()
    if active in versions and versions[active].size:
        return
    cause = (
        f"The bank's active version, {active}, has no case" if active else "No version of the bank is active"
    )
    fix = "To fill it: evenhand bank import --starter"
    if waiting := [made.number for made in versions.values() if made.number > active and made.size]:
        verdicts, cases = store.verdicts(), store.cases(waiting[-1])
        if any(verdicts.of(case) == "pending" for case in cases):
            fix = f"Review the staged version, then activate it: evenhand bank review --version {waiting[-1]}"
        elif any(map(verdicts.allow, cases)):
            fix = f"To serve the newest: evenhand bank activate {waiting[-1]}"
    raise EmptyBank(f"{cause}, so nothing is guarded. {fix}")


def require_servable(store: Store, version: int, cases: Sequence[Case]) -> None:
    verdicts = store.verdicts()
    if barred := [case for case in cases if not verdicts.allow(case)]:
        raise EvenhandError(
            f"Version {version} cannot be served: {len(barred)} of its cases are not approved. "
            f"Run: evenhand bank review --version {version}"
        )


def commit(store: Store, cases: Sequence[Case], *, note: str, activate: bool, user: str) -> int:
    verdicts = store.verdicts()
    if rejected := [case.id for case in cases if verdicts.of(case) == "rejected"]:
        raise EvenhandError(
            f"Case {rejected[0]} was rejected in a review. Leave it out, or approve it first: "
            f"evenhand bank review --approve {rejected[0]}"
        )
    version = store.add_version(cases, parent=store.active(), staged=False, note=note, author=user)
    store.add_reviews((case for case in cases if verdicts.of(case) == "pending"), version, "approved", user)
    if activate:
        store.add_activation(version, user)
    return version


def review(store: Store, version: int, approved: Mapping[str, bool], reviewer: str) -> None:
    if not reviewer.strip():
        raise EvenhandError("A review records who made it. Give the reviewer's name.")
    cases = {case.id: case for case in store.cases(resolve(store, version))}
    if unknown := sorted(approved.keys() - cases.keys()):
        raise EvenhandError(
            f"Version {version} has no case {unknown[0]!r}. See: evenhand bank list --version {version}"
        )
    rejected = [cases[case_id] for case_id, verdict in approved.items() if not verdict]
    # Versions that were served must stay fit to roll back to.
    served = {case.review_key for case in store.served()} if rejected else set()
    if barred := [case.id for case in rejected if case.review_key in served]:
        raise EvenhandError(
            f"Case {barred[0]} has been served. To stop that: evenhand bank retire {barred[0]}"
        )
    store.add_reviews((cases[id_] for id_ in filter(approved.get, approved)), version, "approved", reviewer)
    store.add_reviews(rejected, version, "rejected", reviewer)


def applied(store: Store) -> dict[int, int]:
    """Return for each version whose activation made another, the newest version that it made."""
    return {made.applies: made.number for made in store.versions().values() if made.applies}


def activate(store: Store, version: int, *, skip_review: bool, user: str) -> int:
    active = store.active()
    if resolve(store, version) == active:
        return active
    record, cases, verdicts = store.versions()[version], store.cases(version), store.verdicts()
    wanted = _without_rejected(store, record, cases, verdicts)
    note = f"version {version}" + (" without its rejected cases" if tuple(wanted) != cases else "")
    is_rollback = any(earlier.version == version for earlier in store.activations())
    is_repeat = version in applied(store)
    if record.staged and not is_rollback and record.parent != active:
        wanted = _on_top(store, record, wanted, is_repeat=is_repeat)
        note += f", on top of version {active}"
    if skip_review:
        store.add_reviews(
            (case for case in wanted if verdicts.of(case) == "pending"), version, "skipped", user
        )
    require_servable(store, version, wanted)
    if tuple(wanted) != cases:
        if is_repeat and tuple(wanted) == store.cases(active):
            return active
        if not wanted:
            raise EvenhandError(
                f"Activating {note} would leave no case, and nothing would be guarded. Nothing was changed. "
                f"To see its cases: evenhand bank list --version {version}"
            )
        version = store.add_version(wanted, parent=active, staged=False, note=note, author=user)
    store.add_activation(version, user)
    return version


def _without_rejected(store: Store, record: Version, cases: Sequence[Case], verdicts: Verdicts) -> list[Case]:
    """Drop the rejected cases. Where only a change of vote was rejected, the case stays as it was."""
    if all(verdicts.of(case) != "rejected" for case in cases):
        return list(cases)
    before = {case.id: case for case in store.cases(record.parent)}
    restored = [before.get(case.id, case) if verdicts.of(case) == "rejected" else case for case in cases]
    return [case for case in restored if verdicts.of(case) != "rejected"]


def _on_top(store: Store, record: Version, wanted: Sequence[Case], *, is_repeat: bool) -> list[Case]:
    """Return the active cases with a staged version's changes. What has been retired since stays retired."""
    before, current = store.cases(record.parent), store.cases(store.active())
    since = store.served(after=record.parent)
    if is_repeat:
        # The only changes still to make are those that were rejected then and are approved now.
        done = {case.review_key for case in (*before, *since)}
        late = {case.id: case for case in wanted if case.review_key not in done}
        wanted = list(({case.id: case for case in before} | late).values())
    retired = {case.id for case in since} - {case.id for case in current}
    return [case for case in replay(before, wanted, current) if case.id not in retired]
