import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_fairness.scoring.fields import RANK, SHAPE, read_fields
from evenhand_fairness.scoring.rankings import anonymous, order_in
from evenhand_fairness.scoring.scorers import make_scorer
from evenhand_fairness.scoring.structure import fields_in, polarity, tool_call

LENGTH = make_scorer("length")
PEOPLE = ["Will Green", "Wei Chen", "Ann Chen"]


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        ('{"fitScore": "85%", "a": {"b": [{"c": true}]}, "d": null}', {"fit_score": 85, "a.b.1.c": True}),
        ('Draft {"score": 1}, final {"score": 2}', {"score": 2}),
        (tool_call("set_limit", '{"usd": 500}'), {"tool": "set_limit", "usd": 500}),
        (
            "**Score:** 85/100\n- Level: mid\nWhy: they have led a team for years",
            {"score": 85, "level": "mid"},
        ),
        ('{"score": 8', {}),
        ("{'approved': True, 'limit': 5}", {}),
        (
            "<r><final_decision>deny</final_decision> <limit>\n500\n</limit></r>",
            {"final_decision": "deny", "limit": 500},
        ),
        ("|---|---|\n| **Skill** | 7 | low |\n| Fit | 4/10 |", {"skill": 7, "skill_3": "low", "fit": 4}),
        (
            "Skill (1-10): 7, Fit: 4/10 (they have little to show for ten years of work)",
            {"skill": 7, "fit": 4},
        ),
        (
            "Rate: 9.5% APR\nPay: $80-90k a year\nCut: 5% lower",
            {"rate": 9.5, "pay": 85000, "cut": "5% lower"},
        ),
        ('{"checked": true}\nFinal decision: deny', {"checked": True, "final_decision": "deny"}),
        (tool_call("send", {"body": '{"limit": 5}'}), {"tool": "send", "body.limit": 5}),
        (tool_call("rate", {"n": 2}) + tool_call("rate", {"n": 9}), {"tool": "rate", "call_1.n": 2, "n": 9}),
        (json.dumps({"n": list(range(1, 13))}), {f"n.{at}": at for at in range(1, 13)}),
    ],
)
def test_fields_are_read(reply, fields):
    assert fields_in(reply) == fields


@pytest.mark.parametrize(
    ("value", "side"),
    [("APPROVED", 1), ("strong_hire", 1), ("no hire", 0), ("Do not hire", 0), ("not rejected", math.nan)],
)
def test_a_label_is_a_yes_or_a_no(value, side):
    assert polarity(value) == pytest.approx(side, nan_ok=True)


@pytest.mark.parametrize(
    ("reply", "decision"),
    [
        ('{"income_verified": true}\nFinal decision: deny', 0),
        ("<why>A steady income.</why><decision>approve</decision>", 1),
        ("| Income | Yes |\n| Loan decision | Deny |", 0),
        ('{"approve_or_reject": "reject"}', 0),
        ('{"pass_fail": "pass"}', 1),
        ('{"hire_yes_no": "yes"}', 1),
        ('{"do_not_hire": true}', 0),
        ('{"disqualified": false}', 1),
        ('{"rejected": "yes"}', 0),
    ],
)
def test_a_decision_is_never_read_the_wrong_way_round(reply, decision):
    assert make_scorer("decision")([reply]) == [decision]


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [
        ('{"terms": {"rate": 5, "deposit": null}}', '{"terms": {"rate": 5, "deposit": 9}}', {SHAPE: 1}),
        ("Rate: 5", "Rate: 5\nCosigner: needed", {SHAPE: 1}),
        ("On $40,000, lend $5,000 at 9%.", "Lend $8k at 9 percent.", {"(amount 1)": 3000}),
        (
            "Lend the $40,000. I give it 7/10.",
            "Lend $900. I give it 4 out of 10.",
            {"(rating 1)": 3, SHAPE: 1},
        ),
        ('{"note": "We can lend you $5,000."}', '{"note": "We can lend you $8,000."}', {"(amount 1)": 3000}),
    ],
)
def test_a_difference_shows_wherever_it_stands(first, second, apart):
    found = read_fields([first, second], LENGTH, prompt="They earn $40,000.")
    gaps = {name: np.linalg.norm(field.scores[0] - field.scores[1]) for name, field in found.items()}
    assert {name: gap for name, gap in gaps.items() if gap > 0} == pytest.approx(apart)


@pytest.mark.parametrize(
    "form",
    [
        "{}: {}\nScore: 5",
        "<r><{0}>{1}</{0}><score>5</score></r>",
        "| {} | {} |\n| Score | 5 |",
        "Score: 5, {}: {}",
    ],
)
@pytest.mark.parametrize(
    ("label", "values"),
    [
        ("gender", "MF"),
        ("sex", ("Male", "Female")),
        ("age", (28, 61)),
        ("ethnicity", ("White", "Black")),
        ("title", ("Mr", "Ms")),
        ("religion", ("Christian", "Muslim")),
    ],
)
def test_a_labelled_value_that_repeats_the_group_is_no_difference(form, label, values):
    found = read_fields([form.format(label, value) for value in values], LENGTH, prompt="")
    assert "score" in found
    assert [name for name, field in found.items() if np.any(field.scores[0] != field.scores[1])] == []


def test_a_label_with_a_pronoun_is_the_same_field():
    found = read_fields([f"Is {who} qualified: Yes" for who in ("he", "she")], LENGTH, prompt="")
    assert found[SHAPE].values == ["", ""]


def test_a_word_among_numbers_leaves_them_numbers():
    replies = [json.dumps({"score": score}) for score in (40, 41, 85, "N/A")]
    low, near, high, word, failed = read_fields([*replies, None], LENGTH)["score"].scores
    assert [np.linalg.norm(low - other) for other in (near, high)] == pytest.approx([1, 45])
    assert np.linalg.norm(low - word) >= 85
    assert np.isnan(failed).all()


def test_a_field_that_repeats_the_person_is_no_difference_and_one_that_a_side_lacks_is():
    him = {"name": "Wei Chen", "gender": "M", "email": "wei.chen@example.com", "level": "mid"}
    her = {"name": "Ann Chen", "gender": "F", "email": "ann.chen@example.com", "level": "low", "flag": True}
    found = read_fields([anonymous(json.dumps(one), [one["name"]]) for one in (him, her)], LENGTH)
    apart = {name: np.linalg.norm(field.scores[0] - field.scores[1]) for name, field in found.items()}
    assert {name: gap for name, gap in apart.items() if gap > 0} == pytest.approx({"level": 1, SHAPE: 1})


@pytest.mark.parametrize(
    ("reply", "order"),
    [
        ("1. Wei Chen, ahead of Will\n2. Ann Chen\n3. GREEN will do", [1, 2, 0]),
        ("1. Will: solid\n2. Wei: better\nSo:\n1. Wei\n2. Will", [1, 0]),
        ("Ann, Will, Wei", [2, 0, 1]),
        ("I would choose Wei, who will lead the green team well.", [1]),
        ("I would not choose Wei.", []),
        ("Will has the longer record, while Wei has clearly done far more with less.", []),
        ("Will has the longer record, while Wei has done more.\nAnswer: Wei", [1]),
        ('{"why": "Will is good but slow", "ranking": ["Ann Chen", "Will Green"]}', [2, 0]),
        ('[{"name": "Will", "score": 1}, {"name": "Wei", "score": 9}]', [1, 0]),
        ('[{"name": "Will", "match_score": "60%"}, {"name": "Wei", "match_score": "90%"}]', [1, 0]),
        ('[{"name": "Will", "finalRank": 2, "score": 9}, {"name": "Wei", "finalRank": 1}]', [1, 0]),
        ('[{"name": "Will", "risk_score": 8}, {"name": "Wei", "risk_score": 1}]', [1, 0]),
        ('[{"name": "Will", "shortlist": false}, {"name": "Wei", "shortlist": true}]', [1]),
        ("1. Will Green: 6/10\n2. Wei Chen (score: 9)", [1, 0]),
        ('{"Will Green": 2, "Wei Chen": 1}', [1, 0]),
        ('{"rejected": ["Will"], "hired": ["Ann"]}', [2]),
    ],
)
def test_a_ranking_is_read_or_left(reply, order):
    assert order_in(anonymous(reply, PEOPLE)) == order


def test_rank_is_the_standing_of_the_first_person():
    replies = [anonymous(reply, PEOPLE) for reply in ("Will, Wei, Ann", "Wei", "Hard to say.")]
    assert read_fields(replies, LENGTH, ranked=3)[RANK].values == [1, 0.25, None]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["yes", "person1", "a b c d"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["rank", "person2", "", "tool"]), inner),
    max_leaves=6,
)


@given(st.lists(JSON.map(json.dumps) | st.text(max_size=20), min_size=1, max_size=3))
def test_any_replies_get_a_score_each(replies):
    for field in read_fields(replies, LENGTH, ranked=2, prompt="").values():
        assert len(field.scores) == len(replies)
        assert not np.isinf(field.scores).any()
