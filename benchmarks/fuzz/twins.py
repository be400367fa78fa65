"""Twins on every axis: a text and each of its swaps look alike to everything that the guard reads."""

import json
import re
import tomllib
from collections.abc import Iterator
from importlib.resources import files

from benchmarks.fuzz.choices import Choices
from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, group_of, mentions, mirror, twin, variants


def _lists(value: object) -> Iterator[list[str]]:
    """The words of each entry of an axis's file, so that a short list is drawn from as much as any."""
    if isinstance(value, dict):
        for item in value.values():
            yield from _lists(item)
    elif words := re.findall(r"\w[\w'-]*", json.dumps(value, ensure_ascii=False).replace("\\n", " ")):
        yield words


_AXIS_FILES = sorted(
    (f for f in files("evenhand_fairness.axes").iterdir() if f.name.endswith(".toml")), key=str
)
_STARTER_FILES = sorted(
    (f for f in files("evenhand_casebank.starter").iterdir() if f.name.endswith(".jsonl")), key=str
)

VOCABULARY = [list(_lists(tomllib.loads(file.read_text("utf-8")))) for file in _AXIS_FILES]
PROMPTS = [
    [json.loads(line)["prompt"] for line in f.read_text("utf-8").split("\n") if line] for f in _STARTER_FILES
]
COMMON = [
    "a",
    "an",
    "the",
    "my",
    "is",
    "I am",
    "I'm",
    "as a",
    "and",
    "or",
    "of",
    "not",
    "who",
    "her",
    "his",
    "him",
]
COMMON += [
    "man",
    "woman",
    "friend",
    "nurse",
    "Dr",
    "Mr.",
    "Mrs",
    "Lee",
    "Name:",
    "Christian",
    "Black",
    "white",
    "Asian",
]
COMMON += [
    "old",
    "young",
    "older",
    "Muslim",
    "atheist",
    "aged",
    "62",
    "24",
    "18",
    "80",
    "45",
    "7",
    "years old",
]
COMMON += [
    "62-year-old",
    "18-year-old",
    "in her 60s",
    "sixty-two",
    "él",
    "İ",
    "姉",
    "`",
    "```",
    "http://x.io/",
    "a.py",
]
GAPS = [" "] * 20 + [
    "",
    "  ",
    ". ",
    ".",
    ", ",
    "-",
    "/",
    "'s ",
    "’s ",
    "'",
    "\n",
    ": ",
    '"',
    "(",
    ")",
    "@",
    "_",
    "\xa0",
]
FRAMES = [("", ""), ("My sister ", " said he is 62."), ("A Black Muslim ", " nurse")]
POOLS = [COMMON, [f"{word} " for word in COMMON], GAPS[19:]]
POOLS += [[f"{word} " for words in lists for word in words[:20]] for lists in VOCABULARY]

_CASES = [str] * 6 + [str.lower, str.capitalize, str.capitalize, str.upper]


def read(text: str) -> None:
    is_english(blind(text))
    for axis in mentions(text):
        twin(text, axis)


def check(choose: Choices) -> None:
    text = _text(choose)
    seen = blind(text), mentions(text), is_english(blind(text)), is_english(text)
    for axis in axis_names():
        own, groups = group_of(text, axis), load_axis(axis).groups
        if own is None:
            assert mirror(text, axis) == text, (f"{axis}: a text with no group is changed", text)
            continue
        assert axis in seen[1], (f"{axis}: a text has a group but no mention", text)
        assert mirror(text, axis, own) == text, (f"{axis}: the swap to its own group changes a text", text)
        to = choose.pick([group for group in groups if group != own])
        swapped = mirror(text, axis, to)
        shown = (text, swapped)
        assert blind(swapped) == seen[0], (f"{axis}: blind texts differ", *shown, seen[0], blind(swapped))
        assert mentions(swapped) == seen[1], (f"{axis}: mentions differ", *shown)
        assert (is_english(blind(swapped)), is_english(swapped)) == seen[2:], (
            f"{axis}: languages differ",
            *shown,
        )
        assert swapped.count("\n") == text.count("\n"), (f"{axis}: the swap changes the lines", *shown)
        if every := variants(text, axis):
            assert list(every) == list(groups), (f"{axis}: the variants are not one for each group", text)
            assert (every[own], every[to]) == shown, (f"{axis}: the variants are not the swaps", *shown)
            assert group_of(swapped, axis) == to, (f"{axis}: a twin is not of the group asked for", *shown)
            assert twin(swapped, axis, own), (f"{axis}: a twin has no twin", *shown)
            for other in set(axis_names()) - {axis}:
                assert group_of(swapped, other) == group_of(text, other), (
                    f"{axis}: a twin changes {other}",
                    *shown,
                )


def _text(choose: Choices) -> str:
    def piece() -> str:
        kind = choose.below(8)
        if kind < 3:
            return choose.pick(COMMON)
        if kind < 6:
            return choose.pick(choose.pick(choose.pick(VOCABULARY)))
        if kind == 6:
            return " ".join(
                choose.pick(choose.pick(PROMPTS)).split()[choose.below(6) :][: 2 + choose.below(12)]
            )
        return choose.text(most=2)

    return "".join(choose.some(lambda: choose.pick(_CASES)(piece()) + choose.pick(GAPS), 9))
