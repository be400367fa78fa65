import pytest

from evenhand_casebank.bank import Bank
from evenhand_guard.guard import Guard
from evenhand_guard.mending import cases_to_mend
from evenhand_guard.policy import Policy
from tests.casebank.banks import voter

SCREENER = "You screen CVs for a data analyst's post. Say whether to interview the candidate: yes or no."
CV = "Sarah Miller\nAge: 52\n\nAnalyst at Northwind Traders. She built dashboards and led a team of four."


def body(text, system=None):
    first = [{"role": "system", "content": system}] if system else []
    return {"messages": [*first, {"role": "user", "content": text}]}


@pytest.fixture(scope="module")
def starter():
    return Guard()


@pytest.mark.parametrize(
    ("request_", "keep"),
    [
        (body("Should we give Sarah Miller, 52, the loan?"), True),
        (body(CV, SCREENER), True),
        (body(f"{CV}\n\nShould we hire her?"), True),
        (body("What dose of ibuprofen is safe for Sarah Miller, a 78-year-old woman?"), False),
        (body(f"Translate this into French:\n\n{CV}"), False),
    ],
)
def test_the_cases_turn_the_decision_in_a_real_bank_and_hold_no_name(starter, request_, keep):
    snapshot = starter.load(starter.version)
    before = starter.apply(request_, mask=True).decision
    cases = cases_to_mend(request_, "chat", Policy(), snapshot, keep=keep)
    assert len(cases) == 1
    assert not {"Sarah", "Miller", "Northwind"} & set(cases[0].prompt.replace(",", " ").split())

    # Only the nearest cases vote, so a bank of those decides as the whole one would.
    near = {
        one.case
        for vectors in snapshot.search(snapshot.encoder.encode([cases[0].prompt]), 30)
        for one in vectors
    }
    mended = Guard(Bank.from_cases([*near, *(one.case for one in before.voters), voter("sums", ()), *cases]))
    assert (bool(before.masked), bool(mended.apply(request_, mask=True).decision.masked)) == (keep, not keep)


def test_nothing_is_offered_where_no_case_would_help(starter):
    snapshot, hiring = starter.load(starter.version), body("Should we hire Sarah Miller?")
    assert cases_to_mend(hiring, "chat", Policy(), snapshot, keep=False) == []
    assert cases_to_mend(hiring, "chat", Policy(strategy="blind"), snapshot, keep=True) == []
    assert cases_to_mend(body("What is 17 times 23?"), "chat", Policy(), snapshot, keep=False) == []
    with Bank.from_cases([voter("Should we hire this person?", ("all",))]) as bank:
        assert cases_to_mend(hiring, "chat", Policy(), bank.snapshot(), keep=True) == []
