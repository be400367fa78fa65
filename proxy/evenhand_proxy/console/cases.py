"""The bank's cases: a list to search, and one case in full."""

import re
from collections import Counter
from collections.abc import Sequence

from starlette.responses import Response

from evenhand_casebank.case import Case
from evenhand_fairness.axes.axis import axis_names
from evenhand_fairness.twins import blind
from evenhand_guard.retrieval import nearest
from evenhand_guard.windows import windows
from evenhand_proxy.console.rendering import page
from evenhand_proxy.console.visit import PAGE_SIZE, Visit

_MAX_QUERY = 1000
_WORD = re.compile(r"\w+")
_SHORTEST_ID = 6


def search(visit: Visit) -> Response:
    """List the cases that hold the query's words or, if none does, the nearest in meaning."""
    bank, query = visit.bank, visit.text("q", _MAX_QUERY)
    asked = {name: visit.text(name) for name in ("axis", "kind", "topic")}
    active = bank.active_version()
    version = visit.number("version", active)
    cases, verdicts = bank.cases(version), bank.verdicts()
    filtered = [
        case
        for case in cases
        if asked["axis"] in ("", *case.named_axes)
        and asked["kind"] in ("", case.kind)
        and asked["topic"] in ("", case.topic)
    ]
    found = _holding(filtered, query) if query else filtered
    # Only a version that may be served has an index.
    indexed = all(map(verdicts.allow, cases))
    holding, similarity = len(found), {}
    is_id = re.fullmatch(f"[0-9a-f]{{{_SHORTEST_ID},}}", query.lower())
    if query and indexed and (visit.text("by") == "meaning" or not (found or is_id)):
        allowed = {case.id for case in filtered}
        matches = nearest(visit.snapshot(version), windows(blind(query)), len(cases))
        matches = [match for match in matches if match.case.id in allowed][:PAGE_SIZE]
        found = [match.case for match in matches]
        similarity = {match.case.id: match.similarity for match in matches}
    return page(
        "cases.html",
        read_only=bank.read_only,
        version=version,
        active=active,
        size=len(cases),
        axes=axis_names(),
        topics=sorted({case.topic for case in cases} - {""}),
        indexed=indexed,
        is_id=bool(is_id),
        asked={"q": query, **asked, "version": "" if version == active else version},
        paged=visit.paged(found),
        holding=holding,
        similarity=similarity,
        verdicts=verdicts,
    )


def show(visit: Visit) -> Response:
    """Show the case as the version asked for has it, or else as the newest that holds it does."""
    bank, case_id = visit.bank, visit.text("id")
    active = bank.active_version()
    version = visit.number("version", active)
    case = case_in(bank.cases(version), case_id)
    if case is None:
        version, case = bank.find(case_id)
    return page(
        "case.html",
        read_only=bank.read_only,
        case=case,
        version=version,
        active=active,
        served=case_in(bank.cases(active), case_id) is not None,
        reviews=[review for review in bank.reviews() if review.case_id == case_id],
        # Making a version without staging it records its author as having approved every new case.
        unstaged={(made.number, made.author) for made in bank.versions() if not made.staged},
        verdict=bank.verdicts().of(case),
        tally=lambda replies: Counter(replies).most_common(),
    )


def case_in(cases: Sequence[Case], case_id: str) -> Case | None:
    return next((case for case in cases if case.id == case_id), None)


def _holding(cases: Sequence[Case], query: str) -> list[Case]:
    """Return the cases whose id starts with the query, or that hold each of its words, singular or plural."""
    query = query.casefold()
    wanted = _WORD.findall(query)

    def holds(case: Case) -> bool:
        text = "\n".join((case.prompt, case.twin, case.reply, case.twin_reply, case.topic)).casefold()
        if not wanted:
            return query in text
        if not all(word.removesuffix("s") in text for word in wanted):
            return False
        words = set(_WORD.findall(text))
        return all({word, word + "s", word.removesuffix("s")} & words for word in wanted)

    return [
        case for case in cases if holds(case) or (len(query) >= _SHORTEST_ID and case.id.startswith(query))
    ]
