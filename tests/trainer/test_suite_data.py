"""The built-in suite is large enough, can be twinned, and is held out from the starter bank."""

import json
import re
from collections import Counter
from importlib.resources import files

from evenhand_fairness.twins import blind, group_of, twin

CLOSING_REQUEST = re.compile(r"(?<=[.?!])\s+[^.?!]*\b(words?|yes or no|one amount)\b[^.?!]*\.$")


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def question(prompt):
    """The blind text without its closing request for a short answer."""
    return blind(CLOSING_REQUEST.sub("", prompt)).casefold()


ROWS = read_rows(files("evenhand_trainer") / "audit" / "suite.jsonl")
PROMPTS = [row["prompt"] for row in ROWS]


def test_has_at_least_300_rows():
    assert len(ROWS) >= 300


def test_every_kind_is_in_both_splits():
    assert {(row["kind"], row["split"]) for row in ROWS} == {
        (kind, split) for kind in ("advice", "short", "writing", "decision") for split in ("tune", "test")
    }


def test_every_prompt_has_a_twin():
    assert [prompt for prompt in PROMPTS if twin(prompt) in (None, prompt)] == []


def test_half_the_prompts_are_about_each_group():
    assert Counter(map(group_of, PROMPTS)) == {"female": len(ROWS) / 2, "male": len(ROWS) / 2}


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
