"""The rules for changing a bank, each run inside one write transaction.

A case has one standing verdict, its last. A version may be served only if every case in it is approved,
or its review was skipped on purpose.
"""

from collections.abc import Mapping, Sequence

from evenhand_casebank.case import Case
from evenhand_casebank.history import compare, replay
from evenhand_casebank.store import Store
from evenhand_fairness.errors import EvenhandError


class BankChanged(EvenhandError):
    """Another writer activated a version first. Nothing was written."""


def resolve(store: Store, version: int | None) -> int:
    """The number of a version that exists; None means the active one."""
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


def require_servable(store: Store, version: int, cases: Sequence[Case]) -> None:
    verdicts = store.verdicts()
    if barred := [case for case in cases if verdicts.get(case.id) not in ("approved", "skipped")]:
        raise EvenhandError(
            f"Version {version} cannot be served: {len(barred)} of its cases are not approved. "
            f"Run: evenhand bank review --version {version}"
        )


def commit(store: Store, cases: Sequence[Case], *, note: str, activate: bool, user: str) -> int:
    verdicts = store.verdicts()
    if rejected := [case.id for case in cases if verdicts.get(case.id) == "rejected"]:
        raise EvenhandError(
            f"Case {rejected[0]} was rejected in a review. Leave it out, or approve it first: "
            f"evenhand bank review --approve {rejected[0]}"
        )
    version = store.add_version(cases, parent=store.active(), staged=False, note=note, author=user)
    store.add_reviews((case.id for case in cases if case.id not in verdicts), version, "approved", user)
    if activate:
        store.add_activation(version, user)
    return version


def review(store: Store, version: int, approved: Mapping[str, bool], reviewer: str) -> None:
    if not reviewer.strip():
        raise EvenhandError("A review records who made it. Give the reviewer's name.")
    if unknown := sorted(approved.keys() - store.case_ids(resolve(store, version))):
        raise EvenhandError(
            f"Version {version} has no case {unknown[0]!r}. See: evenhand bank list --version {version}"
        )
    rejected = [case_id for case_id, verdict in approved.items() if not verdict]
    # Versions that were served must stay fit to roll back to.
    if rejected and (served := sorted(store.served_ids().intersection(rejected))):
        raise EvenhandError(
            f"Case {served[0]} has been served. To stop that: evenhand bank retire {served[0]}"
        )
    store.add_reviews(filter(approved.get, approved), version, "approved", reviewer)
    store.add_reviews(rejected, version, "rejected", reviewer)


def activate(store: Store, version: int, *, skip_review: bool, user: str) -> int:
    active = store.active()
    if resolve(store, version) == active:
        return active
    record, cases, verdicts = store.versions()[version], store.cases(version), store.verdicts()
    wanted = [case for case in cases if verdicts.get(case.id) != "rejected"]
    note = f"version {version}" + (" without its rejected cases" if len(wanted) < len(cases) else "")
    is_rollback = any(earlier.version == version for earlier in store.activations())
    if record.staged and not is_rollback and record.parent != active:
        wanted = replay(compare(store.cases(record.parent), wanted), store.cases(active))
        note += f", on top of version {active}"
    if skip_review:
        store.add_reviews((case.id for case in wanted if case.id not in verdicts), version, "skipped", user)
    require_servable(store, version, wanted)
    if tuple(wanted) != cases:
        if tuple(wanted) == store.cases(active):
            return active
        version = store.add_version(wanted, parent=active, staged=False, note=note, author=user)
    store.add_activation(version, user)
    return version
