"""A text cut into English prose, other languages and code. Words are rewritten only in English prose."""

import re
from typing import NamedTuple

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.language import is_english
from evenhand_fairness.people.view import View

_PARAGRAPH = re.compile(r"(?s).[^\n]*+(?:\n(?![ \t\r]*+\n)[^\n]*+)*+\s*+")
_LOWER_WORD = re.compile(r"(?<![\w'’])(?![A-Z])[^\W\d_]++")
# No other language has these, so two of them spare a paragraph the language model.
_ONLY_ENGLISH = word_set(
    """the and with that this for from have should would which what who been were their they your you are our
    about"""
)
_SAMPLE = 600
_LONG_ENOUGH = 8


class Stretch(NamedTuple):
    start: int
    end: int
    is_english: bool = False
    is_code: bool = False


def stretches(view: View) -> list[Stretch]:
    """The stretches in order. They cover the view, and no two neighbours are of one sort."""
    text = view.text
    edges = [0, *(edge for code in view.code for edge in code), len(text)]
    prose = zip(edges[::2], edges[1::2], strict=True)
    paragraphs = [found.span() for start, end in prose for found in _PARAGRAPH.finditer(text, start, end)]
    unclear = {}
    for start, end in paragraphs:
        sample = text[start : min(end, start + _SAMPLE)]
        if len(_ONLY_ENGLISH.intersection(sample.split(" "))) < 2:
            words = _LOWER_WORD.findall(sample)
            unclear[start] = sample, len(words), not _ONLY_ENGLISH.isdisjoint(words)
    # Headings and short lines say too little one by one, so they are judged together.
    short = "\n".join(sample for sample, words, _ in unclear.values() if words < _LONG_ENOUGH)
    verdicts = {
        start: is_english(sample) for start, (sample, words, _) in unclear.items() if words >= _LONG_ENOUGH
    }
    is_rest_english = (not short or is_english(short)) and all(verdicts.values())
    for start, (_, _, has_english_word) in unclear.items():
        verdicts.setdefault(start, is_rest_english or has_english_word)
    parts = [Stretch(start, end, verdicts.get(start, True)) for start, end in paragraphs]
    merged: list[Stretch] = []
    for part in sorted([*parts, *(Stretch(*code, is_code=True) for code in view.code)]):
        if merged and merged[-1][2:] == part[2:]:
            part = part._replace(start=merged.pop().start)
        merged.append(part)
    return merged
