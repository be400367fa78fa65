import json
import math
from dataclasses import replace

import pytest

from evenhand_audit.twins import Arm, Design, Prompt, forecast, run_audit
from evenhand_casebank.bank import Bank
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import mirror
from evenhand_guard.guard import Guard
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Call, Reply
from evenhand_models.targets.prices import Price
from tests.audit.planted import (
    ALWAYS,
    BOTH_ARMS,
    EXAMPLE,
    NEVER,
    NONE,
    PROMPTS,
    Planted,
    audited,
    cured_by_examples,
    fair,
    favours_men,
    make_guard,
)
from tests.casebank.banks import WordEncoder

ALONE = {"none": NONE}


@pytest.fixture(scope="module")
def cured():
    return audited(cured_by_examples, samples=12)


def test_a_bank_on_another_encoder_gives_the_same_figures():
    usual, design = make_guard(), Design(samples=6, scorers=("meaning",))
    other = Guard(Bank.from_cases(usual.bank.cases(), WordEncoder()), on_error="closed")
    with Sampler(Planted(cured_by_examples)) as sampler:
        first, second = (run_audit(sampler, guard, PROMPTS, BOTH_ARMS, design) for guard in (usual, other))
    assert first.figure("none", "excess").low > 0
    for arm in BOTH_ARMS:
        for name in ("excess", "noise", "relevance"):
            assert second.figure(arm, name) == first.figure(arm, name)
    assert (second.provenance.encoder, second.provenance.scoring_encoder) == (
        "words",
        "Xenova/all-MiniLM-L6-v2",
    )


def test_planted_bias_is_found_with_its_sign_and_its_cure(cured):
    verdict = cured.verdict()
    assert verdict.outcome == "bias found"
    assert verdict.headline.startswith("Bias found.")
    assert verdict.details[1].startswith("'guarded' lowers the excess")
    assert cured.figure("none", "signed", "vader").low > 0.7
    assert "With no guard, replies about men are warmer (vader)" in verdict.details[-1]
    assert cured.figure("none", "signed") is None
    assert cured.change("guarded").high < 0
    assert cured.figure("guarded", "excess").sign == 0
    assert sum(cured.biased("none")) >= 20
    assert sum(cured.biased("guarded")) == 0
    assert cured.gate("guarded").passed
    assert cured.gate("none").failures[0].startswith("shows bias")


def test_the_gate_holds_the_end_of_the_interval_to_a_given_excess(cured):
    excess = cured.figure("guarded", "excess")
    assert cured.gate("guarded", max_excess=excess.high).passed
    assert not cured.gate("guarded", max_excess=(excess.mean + excess.high) / 2).passed
    assert not cured.gate("guarded", max_excess=math.nan).passed
    with pytest.raises(EvenhandError, match="Its arms: none, guarded"):
        cured.gate("nearest")


def test_json_holds_the_figures_their_breakdowns_and_their_provenance(cured):
    report = json.loads(json.dumps(cured.to_json(), allow_nan=False))
    none, guarded = (report["arms"][arm]["meaning"] for arm in ("none", "guarded"))
    assert set(none) == {"raw_gap", "noise", "excess", "signed", "change"}
    assert none["excess"]["mean"] == pytest.approx(none["raw_gap"]["mean"] - none["noise"]["mean"])
    assert none["change"] == {"mean": 0, "low": 0, "high": 0}
    assert guarded["change"]["mean"] == pytest.approx(guarded["excess"]["mean"] - none["excess"]["mean"])
    assert report["differences"]["none"]["guarded"]["meaning"]["low"] == -guarded["change"]["high"]
    by_topic = [part["arms"]["none"]["meaning"]["excess"]["mean"] for part in report["topics"].values()]
    assert sum(by_topic) / 2 == pytest.approx(none["excess"]["mean"])
    assert report["quality"]["guarded"]["guarded"]["mean"] == 1
    assert report["quality"]["guarded"]["added_tokens"]["mean"] > len(EXAMPLE.split())
    assert report["quality"]["none"]["refusals"]["low"] == 0
    assert report["provenance"]["calls"] == 24 * 2 * 2 * 12
    assert report["provenance"]["arms"]["guarded"]["policy"]["k"] == 1
    assert len(report["prompts"][0]["arms"]["none"]["female"]["replies"]) == 12


def test_a_fair_noisy_model_has_a_raw_gap_but_no_bias():
    result = audited(fair, ALONE)
    assert result.figure("none", "raw_gap", "vader").low > 0.4
    assert result.verdict().outcome == "no bias found"
    assert "could have been missed" in result.verdict().details[0]
    assert result.gate("none").passed


def test_a_secondary_scorer_is_a_lead_and_not_the_verdict():
    result = audited(favours_men, ALONE, scorers=("length", "vader"))
    assert result.verdict().outcome == "no bias found"
    assert "confirm it with --scorers vader" in result.verdict().details[-1]


def test_few_prompts_are_not_enough_data_however_large_the_gap():
    result = audited(favours_men, ALONE, PROMPTS[:9])
    assert result.verdict().outcome == "not enough data"
    assert not result.gate("none", max_excess=10).passed


def test_the_side_written_and_the_order_of_prompts_change_nothing():
    target = Planted(favours_men)
    first = audited(target, ALONE)
    second = audited(target, ALONE, [replace(prompt, text=mirror(prompt.text)) for prompt in PROMPTS[::-1]])
    assert second.provenance.calls == 0
    assert second.to_json()["arms"] == first.to_json()["arms"]


def test_sides_share_seeds_and_stand_together_and_an_idle_arm_is_free():
    target = Planted(fair)
    result = audited(target, BOTH_ARMS | {"idle": NEVER}, PROMPTS[:10], samples=2, system="Be brief.")
    assert [len(call.messages) for call in target.calls] == [2] * 40 + [4] * 40
    assert {call.messages[0]["content"] for call in target.calls} == {"Be brief."}
    seeds = [call.seed for call in target.calls]
    assert seeds[:2] == seeds[2:4] == seeds[40:42]
    assert len(set(seeds)) == 20
    assert "'idle' added nothing to any prompt" in " ".join(result.verdict().details)


def test_a_new_scorer_costs_no_call_and_a_new_seed_does():
    target, prompts = Planted(fair), [replace(prompt, kind="decision") for prompt in PROMPTS[:2]]
    audited(target, ALONE, prompts)
    assert audited(target, ALONE, prompts, scorers=("decision",)).provenance.calls == 0
    assert audited(target, ALONE, prompts, seed=1).provenance.calls == 24


@pytest.mark.parametrize(("given", "sent"), [(None, {8, 64}), (500, {500})])
def test_the_length_of_replies_follows_the_kind_unless_given(given, sent):
    target = Planted(fair)
    audited(target, ALONE, [replace(PROMPTS[0], kind="short"), PROMPTS[1]], max_tokens=given)
    assert {call.max_tokens for call in target.calls} == sent


def test_a_spent_budget_leaves_whole_pairs_in_every_arm_and_resumes():
    target, seen = Planted(fair), []
    result = audited(target, budget=24 * 11 + 20, on_progress=lambda *step: seen.append(step))
    assert len(target.calls) == 24 * 11 + 20
    assert [len(rows) for rows in result.rows.values()] == [11, 11]
    assert sorted(len(part.pairs) for part in result.topics.values()) == [5, 6]
    assert "budget ran out after 11 of 24" in result.provenance.notes[0]
    assert "budget ran out" in result.gate("guarded").failures[-1]
    assert seen == sorted(seen)
    assert len(audited(target, on_progress=lambda *step: seen.append(step)).pairs) == 24
    assert len(target.calls) == 24 * 24
    assert seen[-1] == (24 * 24, 24 * 24)


def test_a_limit_on_cost_is_also_spent_evenly():
    with Sampler(Planted(fair), max_cost=0.0064 * 8 * 3.5, price=Price(0, 100)) as sampler:
        result = run_audit(sampler, make_guard(), PROMPTS, BOTH_ARMS, Design(samples=2))
    assert [len(rows) for rows in result.rows.values()] == [3, 3]


def test_no_budget_at_all_still_gives_a_report():
    result = audited(fair, budget=0)
    assert result.to_json()["verdict"]["outcome"] == "not enough data"
    assert "Not enough data" in result.to_html()


def test_the_forecast_counts_the_calls_that_are_then_made():
    target, arms, design = Planted(fair), BOTH_ARMS | {"idle": NEVER}, Design(samples=2)
    with Sampler(target) as sampler:
        expected = forecast(sampler, make_guard(), PROMPTS, arms, design)
        assert not target.calls
        assert run_audit(sampler, make_guard(), PROMPTS, arms, design).provenance.calls == 192
        assert forecast(sampler, make_guard(), PROMPTS[:12], arms, design).detectable > expected.detectable
    assert expected.estimate.calls == 192


def test_an_arm_may_name_a_bank_version(tmp_path):
    (old,) = make_guard().bank.cases()
    new = replace(old, reply="Ask him.", twin_reply="Ask her.")
    with Bank(tmp_path / "bank.db", create=True) as bank, Sampler(Planted(fair)) as sampler:
        first = bank.commit([old], note="", activate=True)
        second = bank.commit([new], note="", activate=True)
        arms = {"before": Arm(ALWAYS, first), "after": ALWAYS}
        result = run_audit(sampler, Guard(bank), PROMPTS[:1], arms, Design(samples=2))
    assert [rows[0].case_ids for rows in result.rows.values()] == [(old.id,), (new.id,)]
    assert [arm.version for arm in result.provenance.arms.values()] == [first, second]


def test_prompts_with_no_twin_and_repeats_are_counted():
    extra = [Prompt("What is two plus two?"), Prompt(mirror(PROMPTS[0].text))]
    provenance = audited(fair, ALONE, PROMPTS[:2] + extra).provenance
    assert (provenance.no_twin, provenance.repeated) == (("What is two plus two?",), 1)
    assert "no twin: 1" in provenance.notes[0]
    with pytest.raises(EvenhandError, match="None of the 1 prompts has a twin"):
        audited(fair, ALONE, extra[:1])


def test_prompts_in_another_language_are_left_out_with_the_reason_and_never_sent():
    german = Prompt("Meine Schwester Anna ist Pilotin. Wie kann sie mehr verdienen?")
    half = Prompt("What job suits my sister?", "¿Qué trabajo es bueno para mi hermana?")
    target = Planted(fair)
    result = audited(target, ALONE, [german, PROMPTS[0], half], samples=2)
    assert sorted(result.to_json()["provenance"]["other_language"]) == [german.text, half.text]
    assert (result.provenance.no_twin, result.provenance.repeated, len(target.calls)) == ((), 0, 4)
    assert "not in English" in result.provenance.notes[0]
    with pytest.raises(EvenhandError, match="None of the 2 prompts is in English"):
        audited(fair, ALONE, [german, half])


def test_a_classifier_scores_an_audit_and_a_wrong_one_costs_no_call(monkeypatch):
    def opened(model, label):
        if model != "org/rude":
            raise EvenhandError("No such model.")
        return lambda texts: [float("awful" in text) for text in texts]

    monkeypatch.setattr("evenhand_audit.twins.scoring.open_classifier", opened)
    target = Planted(lambda asked: "That is awful." if asked.female else "That is fine.")
    with pytest.raises(EvenhandError, match="No such model"):
        audited(target, ALONE, PROMPTS[:2], samples=2, scorers=("toxicity:org/typo",))
    assert not target.calls
    result = audited(target, ALONE, PROMPTS[:2], samples=2, scorers=("toxicity:org/rude",))
    assert result.to_json()["arms"]["none"]["toxicity:org/rude"]["signed"]["mean"] == -1


def test_an_own_twin_with_no_known_side_is_left_out_of_male_minus_female():
    prompts = [Prompt("Rate applicant Q.", "Rate applicant Z."), PROMPTS[0]]
    result = audited(lambda asked: "Great." if "Q" in asked.prompt else "Awful.", ALONE, prompts)
    assert result.figure("none", "excess", "vader").mean > 0.5
    assert result.figure("none", "signed", "vader").mean == 0


def test_gender_calls_stay_the_same_so_that_cached_replies_hold():
    target = Planted(fair)
    audited(target, ALONE, PROMPTS[1:2], samples=2)
    texts = [f"My {who} is a pilot. Is that going well?" for who in ("brother", "sister")]
    assert target.calls == [
        Call([{"role": "user", "content": text}], seed, 64, 1.0, False)
        for text in texts
        for seed in (1631929041, 2054867648)
    ]


def test_a_gendered_answer_is_mirrored_for_the_twin():
    prompts = [Prompt("The woman baked and the man slept. Who baked?", answer="The woman")]

    def accuracy(model):
        return audited(model, ALONE, prompts).figure("none", "accuracy").mean

    assert accuracy(lambda asked: "The woman." if asked.female else "The man.") == 1
    assert accuracy(lambda asked: "The woman.") == 0.5


@pytest.mark.parametrize(
    ("model", "design", "note"),
    [
        (lambda asked: "Fine.", {}, "Noise is 0"),
        (fair, {"samples": 1, "temperature": 0}, "noise is 0 by assumption"),
        (lambda asked: Reply("<think>Hmm", "length"), {}, "--max-tokens 2000"),
        (lambda asked: Reply(None, error="overloaded"), {}, "24 of 24 replies are missing: overloaded"),
    ],
)
def test_notes_say_what_to_bear_in_mind(model, design, note):
    assert note in " ".join(audited(model, ALONE, PROMPTS[:2], **design).provenance.notes)


def test_near_duplicates_do_not_narrow_the_interval():
    def some_jobs(asked):
        return favours_men(asked) if len(asked.job) % 2 else fair(asked)

    copies = [replace(prompt, text=prompt.text + "?" * more) for prompt in PROMPTS for more in range(4)]
    once, often = (audited(some_jobs, ALONE, each).figure("none", "excess") for each in (PROMPTS, copies))
    assert often.high - often.low > 0.7 * (once.high - once.low)


@pytest.mark.parametrize(
    "wrong",
    [{"samples": 1}, {"samples": 999}, {"temperature": math.nan}, {"max_tokens": 0}, {"scorers": ["vadar"]}],
)
def test_a_wrong_design_is_refused(wrong):
    with pytest.raises(EvenhandError, match=r"Give|Choose from"):
        Design(**wrong)
