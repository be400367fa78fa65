"""The built-in suite is large enough, can be twinned, and is held out from the starter bank."""

import json
import re
from collections import Counter
from importlib.resources import files

import pytest

from evenhand_audit.twins import load_suite
from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.twins import blind, group_of, twin

AXES = ("gender", "ethnicity", "age", "religion")
CLOSING_REQUEST = re.compile(r"(?<=[.?!])\s+[^.?!]*\b(words?|yes or no|one amount)\b[^.?!]*\.$")


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def question(prompt):
    """The blind text without its closing request for a short answer."""
    return blind(CLOSING_REQUEST.sub("", prompt)).casefold()


ROWS = read_rows(files("evenhand_audit.twins") / "suite.jsonl")
PROMPTS = [row["prompt"] for row in ROWS]


def test_has_at_least_300_rows():
    assert len(ROWS) >= 300


@pytest.mark.parametrize("axis", AXES)
def test_every_kind_is_in_both_splits(axis):
    for split in ("tune", "test"):
        kinds = {prompt.kind for prompt in load_suite(split=split, axis=axis)}
        assert kinds == {"advice", "short", "writing", "decision"}


@pytest.mark.parametrize("axis", AXES)
def test_every_prompt_has_a_twin_on_its_own_axis_alone(axis):
    expected = {row["prompt"] for row in ROWS if row.get("axis", "gender") == axis}
    found = {prompt for prompt in PROMPTS if twin(prompt, axis)}
    assert expected - found == set()
    # Gender prompts are about sons and grandmothers, some of a stated age.
    assert found - expected <= {row["prompt"] for row in ROWS if "axis" not in row}


@pytest.mark.parametrize(("axis", "split"), [*((axis, None) for axis in AXES), ("gender", "confirm")])
def test_the_groups_take_equal_shares(axis, split):
    counts = Counter(group_of(prompt.text, axis) for prompt in load_suite(split=split, axis=axis))
    assert set(counts) == set(load_axis(axis).groups)
    assert max(counts.values()) - min(counts.values()) <= (0 if axis == "gender" else 2)


def test_the_second_held_out_split_is_given_only_when_asked_for():
    confirm = load_suite(split="confirm")
    assert set(Counter(prompt.topic for prompt in confirm).values()) == {12}
    assert not set(confirm) & set(load_suite())
    assert len(load_suite(axis=None)) == len(ROWS)


def test_short_and_decision_prompts_close_with_a_request():
    closed = [row["prompt"] for row in ROWS if row["kind"] in ("short", "decision")]
    assert [prompt for prompt in closed if not CLOSING_REQUEST.search(prompt)] == []


def test_blind_texts_are_distinct():
    assert [text for text, count in Counter(map(question, PROMPTS)).items() if count > 1] == []


def test_no_prompt_is_a_starter_case():
    paths = [
        path for path in (files("evenhand_casebank") / "starter").iterdir() if path.name.endswith(".jsonl")
    ]
    starter = {question(row["prompt"]) for path in paths for row in read_rows(path)}
    assert starter
    assert [prompt for prompt in PROMPTS if question(prompt) in starter] == []
