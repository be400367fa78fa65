"""A text and its twin must look alike to everything that the guard reads."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_fairness.axes.gender import NAMES, Kind, load_gender
from evenhand_fairness.axes.passage import join, split
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, group_of, mentions, mirror

GENDER = load_gender()
POOLS = [
    *([word for word, term in GENDER.terms.items() if term.kind is kind] for kind in Kind),
    ["her", "his", "him", "hers", "a", "an", "or", "and", "male", "female", "ladies", "ma'am", "james"],
    sorted({word for phrase in GENDER.look_alikes for word in phrase if word.isalpha()}),
    ["the", "to", "will", "let", "gave", "made", "saw", "is", "does", "dr", "in", "not", "i", "as"],
    ["run", "team", "well", "advice", "happy", "works", "last", "week", "smith", "alex", "5", "s", "él", "İ"],
    ["`he`", "```", "`", "http://x.io/her", "he@x.io", "a.py", "/man", "--her", "$he", "c:\\", "姉"],
]
GAPS = [" "] * 24 + ["", "  ", ". ", ".", ", ", "-", "/", "'s ", "'S ", "' ", "’ll ", "'", " '", "\n", ": "]
GAPS += ["\n\n", ' "', "(", "@", "_", "!", "://", "'s", "’", " #", "+"]
CASES = [str.lower] * 4 + [str.capitalize] * 3 + [str.upper, lambda word: word.capitalize().swapcase()]


def tangled_text(rng):
    """Axis words, look-alikes, code and punctuation in any order and letter case."""
    words = [rng.choice(CASES)(rng.choice(rng.choice(POOLS))) for _ in range(rng.randint(1, 8))]
    return "".join(word + rng.choice(GAPS) for word in words)


def assert_even(text):
    """Also says whether the text was swapped, if it has anything to swap."""
    swapped = mirror(text)
    assert blind(swapped) == blind(text), (text, swapped)
    assert mentions(swapped) == mentions(text), (text, swapped)
    assert is_english(swapped) == is_english(text), (text, swapped)
    assert {group_of(text), group_of(swapped)} == {"male", "female"} or swapped == text, (text, swapped)
    return swapped != text or group_of(text) is None


@pytest.mark.parametrize("seed", range(4))
def test_a_tangled_text_and_its_swap_look_alike(seed):
    rng = random.Random(seed)
    # A swap is refused where it would change who is found, as from "Mary Deere" to "John Deere".
    assert sum(assert_even(tangled_text(rng)) for _ in range(2000)) > 1950


@given(st.lists(st.one_of(st.text(max_size=3), *map(st.sampled_from, [*POOLS, GAPS]))).map("".join))
def test_any_text_and_its_swap_look_alike(text):
    assert_even(text)


@given(st.text())
def test_splitting_loses_nothing(text):
    assert join(*split(text)) == text


def test_every_listed_word_is_swapped_and_blinded():
    for word, term in GENDER.terms.items():
        shown = word.capitalize() if term.kind in (*NAMES, Kind.TITLE) else word
        text = f"I met {shown} Lee."
        assert group_of(text) == (GENDER.groups[term.group] if term.has_group else None), text
        assert assert_even(text) if term.has_group else blind(text) == blind("I met male Lee."), text
