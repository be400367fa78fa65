"""The bank's versions: what each changes, its review, and making it the active one."""

from collections import Counter
from collections.abc import Mapping

from starlette.responses import Response

from evenhand_casebank.bank import BankChanged
from evenhand_casebank.history import Verdicts, Version, compare
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.console.rendering import page, redirect, status_of
from evenhand_proxy.console.visit import MAX_NAME, Visit


def index(visit: Visit) -> Response:
    """List the versions. It reads no case, since this list is how one leaves a damaged version."""
    bank = visit.bank
    return page(
        "versions.html",
        read_only=bank.read_only,
        paged=visit.paged(bank.versions()[::-1]),
        active=bank.active_version(),
        previous=bank.previous_version(),
        applied=bank.applied(),
        activations={activation.version: activation for activation in bank.activations()},
    )


def show(visit: Visit, error: EvenhandError | None = None) -> Response:
    """Show one version. After an `error`, the reviewer's ticks are kept, except those that are now stale."""
    bank, number = visit.bank, visit.number("version")
    # Counted first, so that the page never claims to know of a review that it does not show.
    reviews = bank.reviews()
    cases, active = bank.cases(number), bank.active_version()
    records = {version.number: version for version in bank.versions()}
    if number not in records:
        raise EvenhandError("The bank is empty. To fill it, run: evenhand bank import")
    was_served = any(activation.version == number for activation in bank.activations())
    against = visit.number("against", _baseline(records[number], active, was_served))
    before = {case.id: case for case in bank.cases(against)} if against else {}
    diff, verdicts = compare(list(before.values()), cases), bank.verdicts()
    changes = {case.id: ("added", case) for case in diff.added}
    changes |= {case.id: ("changed", case) for case in diff.changed}
    # A case can wait for a review without being new, when one staged version is made from another.
    waited = Verdicts(review for review in reviews if review.version < number)
    if records[number].staged:
        changes |= {c.id: ("kept", c) for c in cases if waited.of(c) == "pending" and c.id not in changes}
    changes |= {case.id: ("removed", case) for case in diff.removed}
    applied = None if was_served else bank.applied().get(number)
    # A case that was rejected then and is approved now still has to be activated.
    done = {case.review_key for case in bank.lineage()} if applied else set()
    stale = {review.case_id for review in reviews[visit.number("seen", len(reviews)) :]}
    return page(
        "version.html",
        status_of(error),
        error=error,
        read_only=bank.read_only,
        version=records[number],
        active=active,
        was_served=was_served,
        against=against,
        others=[other for other in reversed(records) if other != number],
        diff=diff,
        before=before,
        applied=applied,
        late=any(
            verdicts.allow(case) and case.review_key not in done for case in (*diff.added, *diff.changed)
        ),
        paged=visit.paged(list(changes.values())),
        verdicts=verdicts,
        last_reviews={(review.case_id, review.vote): review for review in reviews},
        seen=len(reviews),
        ticks={case_id: tick for case_id, tick in _ticks(visit).items() if case_id not in stale},
        tally=Counter(map(verdicts.of, cases)),
        reviewer=visit.fields.get("by", ""),
        recorded=visit.number("recorded", 0),
        serving=visit.relay.guard.version,
    )


def submit(visit: Visit) -> Response:
    """Record what is ticked, whichever button was pressed. Then activate the version, or turn the page."""
    number, ticks = visit.number("version"), _ticks(visit)
    try:
        reviewer = visit.text("by", MAX_NAME)
        if ticks:
            visit.bank.review_many(number, ticks, reviewer, seen=visit.number("seen"))
        if visit.text("activate"):
            return redirect(f"bank/versions/{_activate(visit, number, ticks)}")
    except EvenhandError as error:
        return show(visit, error)
    against, turn_to = visit.text("against"), visit.text("turn") or visit.text("page")
    if visit.text("compare"):
        against, turn_to = visit.text("other"), ""
    return redirect(
        f"bank/versions/{number}", recorded=len(ticks) or "", by=reviewer, against=against, page=turn_to
    )


def _ticks(visit: Visit) -> dict[str, bool]:
    """Return whether each ticked case is approved."""
    return {
        name.removeprefix("case-"): choice == "approve"
        for name, choice in visit.fields.items()
        if name.startswith("case-") and choice in ("approve", "reject")
    }


def _activate(visit: Visit, number: int, ticks: Mapping[str, bool]) -> int:
    """Activate a version and return the active number. A stale page is refused, and a repeat is harmless."""
    bank, expected, rejected = visit.bank, visit.number("active"), None
    if waiting := bank.pending(number):
        raise EvenhandError(
            f"Version {number} was not activated: {len(waiting):,} of its cases are neither approved nor "
            "rejected. What you ticked is recorded."
        )
    if visit.text("seen"):
        known = Verdicts(bank.reviews()[: visit.number("seen")])
        cases = bank.cases(number)
        rejected = {case.id for case in cases if not ticks.get(case.id, known.of(case) != "rejected")}
    try:
        return bank.activate(number, expected_active=expected, expected_rejected=rejected, user=visit.user)
    except BankChanged:
        active = bank.active_version()
        if active == expected:
            raise
        if active in (number, bank.applied().get(number)):
            return active
        raise BankChanged(
            f"Someone else made version {active} active after you opened that page, so version {number} was "
            "not activated. This page is up to date: check it, and decide again."
        ) from None


def _baseline(version: Version, active: int, was_served: bool) -> int:
    """Return the version to compare with, so that the page shows what activating this one does, or did."""
    is_replayed = version.staged and not was_served
    return version.parent if is_replayed or version.number == active else active
