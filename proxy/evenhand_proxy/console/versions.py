"""The bank's versions: what each changes, its review, and making it the active one."""

from collections import Counter

from starlette.responses import Response

from evenhand_casebank.history import Version, compare
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.console.rendering import page, redirect
from evenhand_proxy.console.visit import Visit

_MAX_NAME = 100


def index(visit: Visit) -> Response:
    """Reads no case, since this list is how one leaves a damaged version."""
    bank = visit.bank
    return page(
        "versions.html",
        read_only=bank.read_only,
        paged=visit.paged(bank.versions()[::-1]),
        active=bank.active_version(),
        previous=bank.previous_version(),
        max_name=_MAX_NAME,
        applied=bank.applied(),
        activations={activation.version: activation for activation in bank.activations()},
    )


def show(visit: Visit) -> Response:
    bank, number = visit.bank, visit.number("version")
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
    changes |= {c.id: ("kept", c) for c in cases if verdicts.of(c) == "pending" and c.id not in changes}
    changes |= {case.id: ("removed", case) for case in diff.removed}
    applied = None if was_served else bank.applied().get(number)
    # A case that was rejected then and is approved now still has to be activated.
    done = {case.review_key for case in bank.lineage()} if applied else set()
    return page(
        "version.html",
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
        tally=Counter(map(verdicts.of, cases)),
        reviewer=visit.text("reviewer", _MAX_NAME),
        max_name=_MAX_NAME,
        recorded=visit.number("recorded", 0),
        serving=visit.relay.guard.version,
    )


def review(visit: Visit) -> Response:
    number, reviewer = visit.number("version"), visit.text("reviewer", _MAX_NAME)
    approved = {
        name.removeprefix("case-"): choice == "approve"
        for name, choice in visit.fields.items()
        if name.startswith("case-") and choice in ("approve", "reject")
    }
    if not approved:
        raise EvenhandError("Nothing was recorded. Go back, and approve or reject at least one case.")
    visit.bank.review_many(number, approved, reviewer)
    place = {name: visit.text(name) for name in ("against", "page")}
    return redirect(f"bank/versions/{number}", recorded=len(approved), reviewer=reviewer, **place)


def activate(visit: Visit) -> Response:
    """Refused if another version became active after the page was drawn."""
    # The proxy's own login says nothing of who pressed the button.
    user = f"{name} (console)" if (name := visit.text("by", _MAX_NAME)) else "console"
    active = visit.bank.activate(visit.number("version"), expected_active=visit.number("active"), user=user)
    return redirect(f"bank/versions/{active}")


def _baseline(version: Version, active: int, was_served: bool) -> int:
    """The version to compare with, so that the page shows what activating this one does, or did."""
    is_replayed = version.staged and not was_served
    return version.parent if is_replayed or version.number == active else active
