"""What an import makes of a bank's cases: rows from a file, or the starter bank."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case
from evenhand_casebank.exchange import ImportedCase
from evenhand_casebank.history import distinct

STARTER_NOTE = "import the starter bank"
"""The note of a version that only merges the starter bank. It tells the starter's votes from a team's."""


def from_rows(rows: Sequence[ImportedCase], current: Sequence[Case]) -> list[Case]:
    """Return the rows' cases. Where a row has no evidence, `hide` or `closed`, a known case keeps its own."""
    known = {case.id: case for case in current}
    cases = []
    for row in rows:
        case, old = row.case, known.get(row.case.id, row.case)
        hide = case.hide if row.gives_hide else old.hide
        closed = case.closed if row.gives_closed else old.closed
        cases.append(replace(case, evidence=case.evidence or old.evidence, hide=hide, closed=closed))
    return cases


def with_starter(starter: Sequence[Case], bank: Bank, current: Sequence[Case]) -> list[Case]:
    """Merge what is new in the starter bank into `current`, without undoing the team's own choices.

    A starter case stays out if it was retired or rejected, or if the team has its own case for that prompt.
    One that the bank holds takes the starter's vote, unless the team chose another or rejected it.
    With no `current`, the bank starts afresh, and only rejections count.
    """
    history, rejected, verdicts = bank.lineage() if current else (), bank.rejected(), bank.verdicts()
    votes = defaultdict(set)
    for case in history:
        votes[case.id].add(case.review_key[1])
    imports = {version.number for version in bank.versions() if version.note == STARTER_NOTE}
    shipped_votes = {(r.case_id, r.vote) for r in bank.reviews() if r.vote and r.version in imports}
    by_id, by_prompt = {case.id: case for case in starter}, {case.prompt: case for case in starter}

    def updated(case: Case) -> Case:
        # A release that rewords a reply gives the case another id, but its prompt has the same vote.
        new = by_id.get(case.id) or (case.provenance.source != "imported" and by_prompt.get(case.prompt))
        if not new:
            return case
        case = replace(case, evidence=case.evidence or new.evidence)
        voted = replace(case, hide=new.hide, closed=new.closed)
        is_untouched = votes[case.id] == {""} or case.review_key in shipped_votes
        was_declined = voted.review_key[1] in votes[case.id] or verdicts.of(voted) == "rejected"
        return voted if is_untouched and not was_declined else case

    seen = [*history, *rejected]
    ids, prompts = {case.id for case in seen}, {case.prompt for case in seen if case.id not in by_id}
    added = [case for case in starter if case.id not in ids and case.prompt not in prompts]
    return distinct([*map(updated, current), *added])
