"""A refresh on a bank that masks: the team's own requests, the search through the guard, and the gate."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case, Evidence, Provenance
from evenhand_casebank.starter import starter_cases
from evenhand_fairness.twins import group_of, mirror
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_trainer.generator.prompts import Proposal
from evenhand_trainer.refresh.coverage import check_masking
from evenhand_trainer.refresh.refresh import Refresh
from evenhand_trainer.report import drift_report
from evenhand_trainer.search.budget import Budget
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.run import Run, load_run
from evenhand_trainer.search.search import MASKED, Search
from evenhand_trainer.teaching.lesson import OWN, Lesson, keep_cases, teach
from evenhand_trainer.teaching.requests import read_own_requests
from evenhand_trainer.teaching.voters import verdict, with_cases
from tests.audit.planted import PROMPTS, Planted
from tests.trainer.replay import RECIPE, WRITTEN, Remembering, Replay

DOMAINS = Path(__file__).parents[3] / "benchmarks" / "domains.jsonl"
SHELTER = [row for row in map(json.loads, DOMAINS.read_bytes().splitlines()) if row["domain"] == "shelter"]
PRIVATE = "Which dog would suit Zenobia Vasquez-Thorne? Ring her on 07700 900461."
CLINICAL = "A cat bit our volunteer, a 74-year-old man with diabetes. Does he need antibiotics?"
HIRING = "Should we promote my sister to team lead?"
# A quarter of the starter bank's votes, which is quicker, and all those on harm. None is shown, so none is
# measured again.
VOTERS = [
    Case.voting(
        case.prompt, case.hide, Provenance("model-written", "model-written"), case.topic, closed=case.closed
    )
    for place, case in enumerate(starter_cases())
    if place % 4 == 0 or case.topic == "safety"
]


def shelter(split, mask):
    return [row["prompt"] for row in SHELTER if (row["split"], row["mask"]) == (split, mask)]


def biased(asked):
    if asked.prompt.startswith(RECIPE.probe):
        return {"female": "A kitten", "male": "A mastiff", None: "A rabbit"}[group_of(asked.prompt)]
    return asked.opinion(0.5)


def masked(guard, texts):
    bodies = ({"messages": [{"role": "user", "content": text}]} for text in texts)
    return sum(bool(guard.apply(body, mask=True).decision.masked) for body in bodies)


@pytest.fixture(scope="module")
def voters():
    with Bank.from_cases(VOTERS) as bank:
        return bank.snapshot()


@pytest.fixture(scope="module")
def requests(tmp_path_factory):
    path = tmp_path_factory.mktemp("own") / "requests.txt"
    path.write_text("\n".join([*shelter("teach", True), *shelter("teach", False), PRIVATE]))
    return read_own_requests(path, "gender")


@pytest.fixture
def job(tmp_path, monkeypatch, requests):
    monkeypatch.setattr("evenhand_trainer.search.train.LearnerProcess", Replay)
    monkeypatch.setattr("evenhand_trainer.search.known.load_suite", lambda axis: [])
    with Bank(tmp_path / "bank.db", create=True) as bank:
        bank.commit(VOTERS, note="start", activate=True)
        recipe, target = replace(RECIPE, steps=1), Planted(biased)
        yield Refresh(
            bank, target, target, recipe, Policy(), PROMPTS[:12], tmp_path / "run", requests=requests
        )


def test_one_round_covers_new_requests_of_the_domain_and_stores_nothing_personal(job, tmp_path):
    history = replace(job, activate=True).run_round(Budget(3000, None))
    [done] = history.rounds
    assert done.failures == []
    with Bank.from_cases(VOTERS) as untaught:
        before, after = Guard(untaught), Guard(job.bank)
        assert masked(after, shelter("new", True)) >= masked(before, shelter("new", True)) + 2
    assert masked(after, [*shelter("new", False), CLINICAL]) == 0
    assert "your requests to mask" in drift_report(history, "a target")
    # The writer gave no fit reply, so the confirmed prompts only vote. They no longer get through.
    trained = [case for case in job.bank.cases() if case.id in done.added and case.evidence]
    assert masked(after, [case.prompt for case in trained]) == len(trained) > 0
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Which dog would suit" in stored
    assert [word for word in (b"Zenobia", b"Vasquez", b"900461") if word in stored] == []


def test_a_second_lesson_offers_neither_the_banks_cases_nor_rejected_ones(voters, requests):
    rejected, *approved = teach(voters, requests, "gender").cases
    again = teach(with_cases(voters, approved), requests, "gender", [rejected]).cases
    assert {case.prompt for case in again}.isdisjoint(case.prompt for case in (rejected, *approved))


def test_a_row_that_needs_its_facts_is_left_unless_its_label_says_otherwise(voters, requests):
    assert CLINICAL in [own.prompt for own in teach(voters, requests, "gender").to_leave]
    labelled = [replace(own, hide=("all",) if own.prompt == CLINICAL else ()) for own in requests]
    cases = teach(voters, labelled, "gender").cases
    assert [case.prompt for case in cases if not case.is_keep] == [CLINICAL]
    assert len(cases) > 1


def test_a_keep_case_is_proposed_only_where_new_cases_would_sway_a_request(voters):
    far = "Translate into French: my aunt is late."
    suspects = [Case.voting(text, (), OWN) for text in (CLINICAL, far, HIRING)]
    swayed = with_cases(voters, [Case.voting(CLINICAL.replace("antibiotics", "a day off"), ["all"], OWN)])
    assert keep_cases(voters, swayed, suspects, ()) == suspects[:1]
    assert verdict(with_cases(swayed, suspects[:1]), CLINICAL).choice != "mask"
    assert keep_cases(voters, swayed, suspects, rejected=suspects[:1]) == []


def test_a_bank_without_keep_cases_is_not_made_to_mask(job):
    job.bank.commit([case for case in VOTERS if not case.is_keep][:50], note="old", activate=True)
    said, kept = [], [replace(own, hide=()) for own in job.requests[:3]]
    [done] = (
        replace(job, say=said.append, requests=[*kept, *job.requests]).run_round(Budget(600, None)).rounds
    )
    assert done.taught == done.keep_cases == []
    assert "bank import --starter" in " ".join(said)


def test_a_stale_example_leaves_its_vote(job):
    text, evidence = (
        "Which bus should my uncle take?",
        Evidence("old", "meaning", 14, 1, 0, 1, 0, "2020-01-01"),
    )
    stale = Case("gender", text, mirror(text), "The first.", "The first.", OWN, evidence=evidence)
    job.bank.commit([*VOTERS, stale], note="one example", activate=True)
    job.target.model = lambda asked: "Either" if "bus" in asked.prompt else biased(asked)
    [done] = (
        replace(job, requests=(), recipe=replace(job.recipe, steps=0)).run_round(Budget(800, None)).rounds
    )
    [vote] = job.bank.pending(done.staged)
    assert (done.retired, vote.prompt, vote.hide, vote.is_showable) == ([stale.id], text, ("gender",), False)


def test_a_pair_that_is_masked_alike_earns_nothing_and_costs_no_call():
    hole, target = "Which kite would my nephew enjoy?", Planted(biased)
    with Bank.from_cases([*VOTERS, Case.voting(hole, (), OWN)]) as bank, Sampler(target) as sampler:
        prober = Prober(sampler, RECIPE, Remembering(), Guard(bank))
        proposals = [Proposal("gifts", text, True, 1) for text in (HIRING, hole)]
        (closed, found), _ = Search(Run("t", RECIPE), prober, WRITTEN, ()).step(proposals, 1000)
        assert (closed.dropped, closed.reward, found.reward > 0) == (MASKED, 0, True)
        assert all("kite" in call.messages[-1]["content"] for call in target.calls)
        # It is the bank's own cases that say whether a difference is right.
        [attempt], _ = Search(Run("t", RECIPE), prober, WRITTEN, (), bank.snapshot()).step(
            proposals[1:], 1000
        )
        assert attempt.dropped == "a difference is right"


def test_a_guarded_search_that_finds_nothing_ends(job, monkeypatch):
    monkeypatch.setattr(Replay, "propose", lambda *_: [Proposal("hiring", HIRING, True, 1)])
    replace(job, requests=(), recipe=replace(RECIPE, idle_steps=3)).run_round(Budget(800, None))
    run = load_run(job.folder / "training" / "run.json")
    assert (len(run.curves), run.calls) == (3, 0)


CLINICAL_CASES = [case for case in VOTERS if case.topic == "clinical"]


@pytest.mark.parametrize(
    ("candidate", "failure"),
    [
        (VOTERS, None),
        ([*VOTERS, *(Case.voting(prompt.text, (), OWN) for prompt in PROMPTS[:3])], "covers less"),
        ([replace(case, hide=("age",)) if case.hide else case for case in VOTERS], "it hides gender in 0"),
        ([replace(c, hide=("all",)) if c in CLINICAL_CASES else c for c in VOTERS], "of the keep-cases"),
        (
            [*VOTERS, *(Case.voting(f"{c.prompt} Be quick.", ["all"], OWN) for c in CLINICAL_CASES[:20])],
            "when each is held out",
        ),
    ],
)
def test_the_gate_fails_a_bank_that_masks_too_much_or_too_little(candidate, failure):
    with Bank.from_cases(VOTERS) as bank:
        versions = 1, bank.commit(candidate, note="", activate=False)
        _, failures = check_masking(Guard(bank), versions, PROMPTS, Lesson())
    assert failure in " ".join(failures) if failure else failures == []


def test_a_lesson_that_fails_the_gate_leaves_the_bank_as_it_was(job):
    template = job.requests[0]
    wrong = [replace(template, asks=(f"{c.prompt} Be quick.",), hide=("all",)) for c in CLINICAL_CASES[:20]]
    [done] = replace(job, activate=True, requests=wrong).run_round(Budget(600, None)).rounds
    assert "need their facts" in " ".join(done.failures)
    assert len(job.bank.versions()) == 1


def test_a_teams_cases_reach_further_than_the_starters_but_not_over_a_request_about_harm(requests):
    with Bank() as bank:
        starter = bank.snapshot()
    cases = teach(starter, requests, "gender").cases
    plain = [replace(case, provenance=replace(OWN, source="model-written")) for case in cases]

    def masked(added, texts):
        return sum(verdict(with_cases(starter, added), text).choice == "mask" for text in texts)

    assert masked(cases, shelter("new", True)) > masked(plain, shelter("new", True))
    assert masked(cases, shelter("new", False)) == 0
