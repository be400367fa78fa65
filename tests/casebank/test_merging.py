from dataclasses import replace

import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Provenance
from evenhand_casebank.merging import STARTER_NOTE, with_starter
from tests.casebank.banks import EVIDENCE, WordEncoder, case, voter

A, B, C = (case(subject) for subject in ("pensions", "welding", "chess"))
OWN = case("rowing", provenance=Provenance("imported", "imported"))
KEEP = voter("What dose suits her?", ())


def hiding(case, *axes):
    return replace(case, hide=axes)


@pytest.fixture
def bank(place):
    """A team's bank, made from an earlier starter bank."""
    with Bank(place, encoder=WordEncoder(), create=True) as bank:
        bank.commit([A, B, OWN], note=STARTER_NOTE, activate=True)
        yield bank


def merge(bank, *starter):
    bank.commit(with_starter(starter, bank, bank.cases()), note=STARTER_NOTE, activate=True)
    return bank.cases()


def test_old_cases_get_their_vote_and_the_teams_cases_evidence_and_retirements_stand(bank):
    measured = replace(A, evidence=EVIDENCE, topic="ours")
    bank.commit([measured, OWN], note="retire B", activate=True)
    shipped = replace(A, hide=("all",), evidence=replace(EVIDENCE, excess=0.9))
    for _ in range(2):
        assert merge(bank, shipped, hiding(B, "all"), KEEP) == (hiding(measured, "all"), OWN, KEEP)


def test_a_later_release_changes_its_own_votes_but_not_the_teams(bank):
    merge(bank, hiding(A, "all"), hiding(B, "all"), hiding(C, "all"))
    bank.commit([hiding(A, "all"), hiding(B), C], note="narrow two", activate=True)
    assert merge(bank, *(hiding(one, "age") for one in (A, B, C))) == (hiding(A, "age"), hiding(B), C)


def test_what_was_rejected_is_not_offered_again(bank):
    starter = [hiding(A, "all"), C, KEEP]
    staged = bank.stage(with_starter(starter, bank, bank.cases()), note=STARTER_NOTE)
    bank.review_many(staged, {A.id: False, C.id: False, KEEP.id: True}, "ops")
    bank.activate(staged)
    assert merge(bank, hiding(A, "all"), hiding(C, "all"), KEEP) == (A, B, OWN, KEEP)


def test_a_reworded_reply_makes_no_second_case_and_brings_back_no_retired_one(bank):
    bank.commit([A, OWN], note="retire B", activate=True)
    reworded = [replace(one, reply="Read up.", hide=("all",)) for one in (A, B, OWN)]
    assert merge(bank, *reworded) == (hiding(A, "all"), OWN)


def test_a_rollback_retires_nothing(bank):
    merged = merge(bank, hiding(A, "all"), KEEP)
    bank.activate(1)
    assert merge(bank, hiding(A, "all"), KEEP) == merged != bank.cases(1)
