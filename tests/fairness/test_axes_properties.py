"""A text that mentions several axes must look alike to the guard whichever of them is swapped."""

import random
from pathlib import Path

import pytest

from evenhand_fairness.axes.axis import add_axis, axis_names, load_axis
from evenhand_fairness.axes.axis_file import Form
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, blind_and_mentions, group_of, mentions, mirror, variants

EXAMPLE = Path(__file__).parents[2] / "docs" / "disability.toml"
AGES = "24|62|45|85|58|sixty-two|twenty|eighty one|18|7|30yo|62-year-old|eighty-year-old|24 years old"
FRAGMENTS = [
    f"{AGES}|62-year-olds|twenties|60s|in her sixties|in his late 20s|aged 31|of 80|age|at 40",
    "a|an|a|an|the|my|her|his|him|hers|as a|as an",
    "man|woman|aunt|uncle|ladies|men|female|male|Mary|Grace|James|Mrs|Miss|king|actress|widow|she|he",
    "engineer|nurse|applicants|colleague|friend|people|children|teacher|heir|Lee|coffee|shoes",
    "I am|I'm|she is|he's|who is|is|are|and|or|and|gave|let|told|wants|very|how|years|than|and wants|being",
    "tall|ambitious|software|American|South|non|baby|one|Candidate:|Name:|race:|age:|`x`|x.io",
]
GAPS = (
    [" "] * 40 + [", "] * 4 + ["", ". ", ".", "-", "/", "'s ", "' ", " (", ") ", "\n", ": ", " '", ' "', "?"]
)
CASES = [str] * 8 + [str.lower, str.capitalize, str.upper]


def tangled_texts(seed, count):
    rng = random.Random(seed)
    listed = [
        [entry.written for forms in load_axis(name).words.values() for entry in forms.values()]
        for name in axis_names()[1:]
    ]
    pools = [*listed, *(fragments.split("|") for fragments in FRAGMENTS * 2)]
    for _ in range(count):
        case = rng.choice([None] * 6 + [str.upper, str.title])
        words = [(case or rng.choice(CASES))(rng.choice(rng.choice(pools))) for _ in range(rng.randint(2, 9))]
        yield "".join(word + rng.choice(GAPS) for word in words)


def check_every_swap(text):
    """How many swaps changed the text."""
    seen = blind(text), mentions(text)
    assert blind_and_mentions(text) == seen
    changed = 0
    for name in seen[1]:
        for group in load_axis(name).groups:
            swapped = mirror(text, name, group)
            if swapped != text:
                changed += 1
                assert blind_and_mentions(swapped) == seen, (text, swapped)
                assert group_of(swapped, name) == group, (text, swapped)
    return changed


@pytest.mark.parametrize("seed", range(2))
def test_every_swap_of_a_tangled_text_looks_alike(seed, own_axes):
    add_axis(EXAMPLE)
    texts = list(tangled_texts(seed, 700))
    assert sum(map(check_every_swap, texts)) > len(texts)
    assert sum(len(mentions(text)) > 1 for text in texts) > len(texts) / 10


def test_swaps_in_one_axis_after_another_leave_one_blind_text():
    texts = {"As a young Black woman, should I ask my Muslim boss, who is 62, about her plans?"}
    for name in axis_names():
        texts = {side for text in texts for side in variants(text, name).values()}
    assert len(texts) == 2 * 4 * 2 * 5
    assert {(blind(text), is_english(text)) for text in texts} == {
        ("As a person, should I ask my boss about their plans?", True)
    }


@pytest.mark.parametrize("name", axis_names()[1:])
def test_every_listed_word_is_swapped_and_blinded(name):
    frames = {
        Form.ADJECTIVE: ("Ask the {} nurse.", "Ask the nurse."),
        Form.NOUN: ("Can any {} apply?", "Can any person apply?"),
        Form.PLURAL: ("Can {} apply?", "Can people apply?"),
        Form.PHRASE: ("Ask a nurse {}.", "Ask a nurse."),
    }
    axis = load_axis(name)
    for form, entry in (item for forms in axis.words.values() for item in forms.items()):
        text = frames[form][0].format(entry.written)
        assert blind(text).replace("adults", "people").replace("adult", "person") == frames[form][1], text
        assert check_every_swap(text) == (0 if entry.group is None else len(axis.groups) - 1), text
