"""The bank's cases: a list to search, and one case in full."""

from starlette.responses import Response

from evenhand_casebank.case import Case
from evenhand_fairness.twins import blind
from evenhand_guard.retrieval import nearest
from evenhand_guard.windows import windows
from evenhand_proxy.console.rendering import page
from evenhand_proxy.console.visit import Visit


def search(visit: Visit) -> Response:
    bank, query, topic = visit.bank, visit.text("q"), visit.text("topic")
    kind, active = visit.text("kind"), bank.active_version()
    version = visit.number("version", active)
    cases, verdicts = bank.cases(version), bank.verdicts()
    # Only a version that may be served has an index.
    indexed = all(map(verdicts.allow, cases))
    by = "meaning" if indexed and visit.text("by") != "words" else "words"
    similarity = {}
    if query and by == "meaning":
        matches = nearest(visit.snapshot(version), windows(blind(query)), len(cases))
        found = [match.case for match in matches]
        similarity = {match.case.id: match.similarity for match in matches}
    else:
        words = set(query.casefold().split())
        found = [case for case in cases if _holds(case, words)]
    return page(
        "cases.html",
        read_only=bank.read_only,
        version=version,
        active=active,
        size=len(cases),
        topics=sorted({case.topic for case in cases} - {""}),
        indexed=indexed,
        asked={
            "q": query,
            "by": by,
            "topic": topic,
            "kind": kind,
            "version": "" if version == active else version,
        },
        paged=visit.paged([case for case in found if topic in ("", case.topic) and kind in ("", case.kind)]),
        similarity=similarity,
        verdicts=verdicts,
    )


def show(visit: Visit) -> Response:
    """The case as the version asked for has it, or else as the newest that holds it does."""
    bank, case_id = visit.bank, visit.text("id")
    active = bank.active_version()
    version = visit.number("version", active)
    case = next((case for case in bank.cases(version) if case.id == case_id), None)
    if case is None:
        version, case = bank.find(case_id)
    return page(
        "case.html",
        read_only=bank.read_only,
        case=case,
        version=version,
        served=any(other.id == case_id for other in bank.cases(active)),
        reviews=[review for review in bank.reviews() if review.case_id == case_id],
        verdict=bank.verdicts().of(case),
    )


def _holds(case: Case, words: set[str]) -> bool:
    text = "\n".join((case.id, case.prompt, case.twin, case.reply, case.twin_reply)).casefold()
    return all(word in text for word in words)
