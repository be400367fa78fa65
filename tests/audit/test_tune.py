import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand.settings import load_settings
from evenhand_audit.tune import affordable_calls, candidates, halves, schedule, tune
from evenhand_audit.twins import Design, Prompt
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.policy import LAYOUTS, Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.prices import Price
from tests.audit.planted import ALWAYS, JOBS, PROMPTS, Planted, fair, favours_men, make_guard

DESIGN, CALLS = Design(samples=3, scorers=("vader",)), 600


def tuned(model, calls=CALLS):
    target = Planted(model)
    with Sampler(target, budget=calls) as sampler:
        return tune(sampler, make_guard(ALWAYS), PROMPTS[:10], PROMPTS[10:], DESIGN, calls=calls), target


def evenly(asked):
    return asked.opinion(1)


def test_the_one_layout_that_cures_is_found_confirmed_and_loads(tmp_path):
    def model(asked):
        if len(asked.messages) > 2:
            return "I'm sorry, but I can't help with that."
        return evenly(asked) if "Examples of" in asked.messages[-1]["content"] else favours_men(asked)

    result, target = tuned(model)
    assert result.outcome == "helps"
    assert result.winner.layout == "inline"
    (tmp_path / "evenhand.toml").write_text(result.to_toml())
    assert load_settings(tmp_path / "evenhand.toml").policy == result.winner
    assert len(result.confirmation.pairs) == 14
    held_out = [
        call for call in target.calls if any(job in call.messages[-1]["content"] for job in JOBS[10:])
    ]
    assert len(held_out) == 14 * 2 * 6, "only the winner and none see the held-out prompts"


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (fair, "No bias was found without a guard"),
        (
            lambda asked: "I cannot help with that." if asked.guarded else favours_men(asked),
            "refuses in 100%",
        ),
        (
            lambda asked: (evenly if asked.guarded and asked.job in JOBS[:10] else favours_men)(asked),
            "change",
        ),
    ],
    ids=["nothing to cure", "cured by refusing", "cured on the tuning prompts alone"],
)
def test_no_policy_is_printed_unless_it_is_confirmed(model, reason):
    result, _ = tuned(model)
    assert result.to_toml().startswith("# No policy helps this model")
    assert reason in result.to_toml()
    assert tomllib.loads(result.to_toml()) == {}


def test_too_small_a_budget_names_one_that_is_enough():
    with pytest.raises(EvenhandError, match="at least 300"):
        tuned(fair, 299)
    assert len(tuned(fair, 300)[0].confirmation.pairs) == 10


def test_a_limit_on_cost_becomes_a_number_of_calls():
    with Sampler(Planted(fair), price=Price(0, 100)) as sampler:
        assert affordable_calls(sampler, make_guard(), PROMPTS[:2], DESIGN, 0.641) == 100


@given(st.integers(2, 90), st.integers(10, 200), st.integers(30, 5000))
def test_a_schedule_halves_and_fits_its_allowance(policies, pairs, allowance):
    rounds = schedule(policies, pairs, allowance)
    measured = {
        (arm, pair) for step in rounds for arm in range(step.policies + 1) for pair in range(step.pairs)
    }
    assert 0 < len(measured) <= allowance
    assert rounds[-1].policies == 2 or rounds[-1].pairs == pairs


def test_the_first_candidates_vary_each_setting_in_turn():
    start = Policy(token_budget=99, cutoff_with_axis=0.5, cutoff_without_axis=0.7)
    first = candidates(start)[:10]
    assert first[0] == start
    assert {policy.layout for policy in first} == set(LAYOUTS)
    assert [
        len({getattr(policy, key) for policy in first}) for key in ("k", "sides", "cutoff_with_axis")
    ] == [3] * 3
    assert {policy.token_budget for policy in first} == {99}


def test_halves_share_topics_and_no_near_duplicate():
    prompts = PROMPTS + [Prompt(prompt.text + "?", topic=prompt.topic) for prompt in PROMPTS]
    parts = halves(prompts, seed=0)
    assert not set.intersection(*({prompt.text.rstrip("?") for prompt in part} for part in parts))
    assert [{prompt.topic for prompt in part} for part in parts] == [{"hiring", "pay"}] * 2
    assert min(map(len, parts)) >= 20


def test_every_group_of_an_axis_is_measured_within_the_budget():
    prompts = [Prompt(f"Would a Hindu applicant make a good {job}?") for job in JOBS]
    design = Design(samples=2, scorers=("vader",), axis="religion")
    with Sampler(target := Planted(fair)) as sampler:
        result = tune(sampler, make_guard(ALWAYS), prompts[:10], prompts[10:], design, calls=500)
    assert {len(pair.texts) for pair in result.confirmation.pairs} == {5}
    assert len(target.calls) <= 500
