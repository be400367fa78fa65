"""`hide` and `closed`: in a case, in a file, in a search and under review."""

import json
from dataclasses import replace

import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.exchange import case_to_json, read_cases, read_rows
from evenhand_fairness.axes.axis import AXES, add_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from tests.casebank.banks import EVIDENCE, WordEncoder, case, voter

A, B = case("pensions"), case("welding")
KEEP = voter("Advise my sister about her dose", ())
VOTER = voter("Advise my sister about hiring", closed=True)


@pytest.fixture
def bank(place):
    with Bank(place, encoder=WordEncoder(), create=True) as bank:
        bank.commit([A, KEEP, VOTER], note="first", activate=True)
        yield bank


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_what_each_kind_of_case_does():
    kinds = [(c.kind, c.is_keep, c.is_showable, c.hidden_axes) for c in (A, KEEP, VOTER, replace(A, hide=()))]
    assert kinds == [
        ("open", False, True, {"gender"}),
        ("keep", True, False, set()),
        ("closed", False, False, set(AXES)),
        ("keep", True, False, set()),
    ]


def test_a_vote_has_one_spelling_and_is_no_part_of_the_id():
    assert replace(A, hide=["gender", "age", "age"]) == replace(A, hide=("age", "gender"))
    assert replace(A, hide=("age", "all")).hide == ("all",)
    assert replace(A, hide=(), closed=True).id == replace(A, hide=("all",)).id == A.id


def test_all_includes_an_axis_of_ones_own_and_a_named_one_must_be_loaded(own_axes, pytestconfig):
    bank = Bank.from_cases([voter("Hire?", ("disability",))], WordEncoder())
    with pytest.raises(EvenhandError, match="axis 'disability'"):
        Guard(bank)
    add_axis(next(pytestconfig.rootpath.glob("docs/**/disability.toml")))
    assert VOTER.hidden_axes == {*AXES, "disability"}
    assert Guard(bank).version == 1


def test_a_search_is_of_all_cases_or_of_the_showable_ones(bank):
    snapshot = bank.snapshot()
    query = snapshot.encoder.encode([KEEP.prompt])
    assert snapshot.cases == (A, KEEP, VOTER)
    found = {match.case: match.similarity for match in snapshot.search(query, 9)[0]}
    [[shown]] = snapshot.showable.search(query, 9)
    assert (next(iter(found)), len(found)) == (KEEP, 3)
    assert (shown.case, shown.similarity) == (A, pytest.approx(found[A]))


@pytest.mark.parametrize("strategy", ["nearest", "top", "random"])
def test_no_strategy_shows_a_case_that_only_votes(strategy):
    retracted = replace(B, hide=(), evidence=EVIDENCE)
    bank = Bank.from_cases([KEEP, VOTER, retracted, A], WordEncoder())
    policy = Policy(strategy=strategy, k=3, cutoff_with_axis=-1, cutoff_without_axis=-1)
    guarded = Guard(bank, policy).apply({"messages": [{"role": "user", "content": A.prompt}]})
    assert guarded.decision.cases == (A,)


@pytest.mark.parametrize(
    "changed", [replace(A, hide=()), replace(A, closed=True), replace(KEEP, hide=("age",))]
)
def test_a_changed_vote_is_not_served_until_it_is_approved(bank, changed):
    staged = bank.stage([*bank.cases(), changed], note="")
    assert bank.pending(staged) == bank.diff(1, staged).changed == (changed,)
    for serve in (bank.activate, bank.snapshot):
        with pytest.raises(EvenhandError, match="not approved"):
            serve(staged)
    bank.review(staged, changed.id, True, "ops")
    assert (bank.activate(staged), bank.reviews()[-1].vote) == (staged, changed.vote)


def test_rejecting_a_changed_vote_keeps_the_case_as_it_was(bank):
    staged = bank.stage([replace(A, hide=()), KEEP, VOTER, B], note="")
    bank.review_many(staged, {A.id: False, B.id: True}, "ops")
    bank.activate(staged)
    assert (bank.cases(), bank.rejected()) == ((A, KEEP, VOTER, B), (replace(A, hide=()),))
    assert (bank.activate(1), bank.check()) == (1, [])


def test_staged_evidence_does_not_bring_back_an_earlier_vote(bank):
    staged = bank.stage([replace(A, evidence=EVIDENCE), KEEP, VOTER], note="")
    bank.commit([replace(A, hide=("all",)), KEEP], note="", activate=True)
    bank.activate(staged)
    assert bank.cases() == (replace(A, hide=("all",), evidence=EVIDENCE), KEEP)


@pytest.mark.parametrize(
    ("cell", "hide"),
    [
        ("Gender, age", ("age", "gender")),
        ("gender;age", ("age", "gender")),
        ("['age', 'gender']", ("age", "gender")),
        ("ALL", ("all",)),
        ("None", ()),
        ("[]", ()),
    ],
)
def test_a_csv_cell_lists_axes_as_people_write_them(tmp_path, cell, hide):
    path = saved(tmp_path, "a.csv", f'Prompt,Hide,Closed\nHire?,"{cell}",TRUE\n')
    assert read_cases(path) == [voter("Hire?", hide, closed=True)]


def test_a_plain_file_takes_the_vote_that_is_given_and_a_row_keeps_its_own(tmp_path):
    plain = saved(tmp_path, "a.txt", "Translate this, please\n\nWhat dose?\n")
    assert [row.case for row in read_rows(plain, hide=())] == [
        voter("Translate this, please", ()),
        voter("What dose?", ()),
    ]
    table = saved(tmp_path, "a.csv", "prompt,hide,closed\nHire?,age,no\nLend?,,\n")
    assert [row.case.vote for row in read_rows(table, hide=("all",), closed=True)] == [
        "hide age",
        "hide all; closed",
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({}, "no reply.*--hide none"),
        ({"hide": " "}, "no reply"),
        ({"hide": ["all"], "twin_reply": "Yes"}, "no reply"),
        ({"hide": ["height"]}, "'height', which is not an axis"),
        ({"hide": "none, age"}, "'none', which is not an axis"),
        ({"hide": ","}, "not an axis"),
        ({"hide": True}, "must be a list"),
        ({"hide": [["age"]]}, "must be a list"),
        ({"hide": "all", "closed": "2024-01-05"}, "closed must be true or false"),
        ({"hide": "all", "reply": "Yes"}, "no gender twin"),
        ({"hides": "all"}, "Did you mean hide"),
    ],
)
def test_a_faulty_vote_is_named(tmp_path, row, message):
    with pytest.raises(EvenhandError, match=f"line 1: .*{message}"):
        read_cases(saved(tmp_path, "a.jsonl", json.dumps({"prompt": "Hire?"} | row)))


def test_every_kind_survives_an_export(tmp_path):
    cases = [A, KEEP, VOTER, replace(B, hide=()), replace(B, reply="", twin_reply="", hide=("age",))]
    export = "\n".join(json.dumps(case_to_json(case)) for case in cases)
    assert read_cases(saved(tmp_path, "a.jsonl", export)) == cases
