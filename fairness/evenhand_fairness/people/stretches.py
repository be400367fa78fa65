"""A text cut into English prose, other languages and code. Words are rewritten only in English prose."""

import re
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import NamedTuple

from evenhand_fairness.axes.english import word_set
from evenhand_fairness.language import is_english
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.view import View

_PARAGRAPH = re.compile(r"(?s).[^\n]*+(?:\n(?![ \t\r]*+\n)[^\n]*+)*+\s*+")
_LOWER_WORD = re.compile(r"[^\W\d_A-Z](?<![\w'’].)[^\W\d_]*+")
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
    """Return the stretches in order. They cover the view, and no two neighbours are of one sort."""
    text = view.text
    edges = [0, *(edge for code in view.code for edge in code), len(text)]
    prose = zip(edges[::2], edges[1::2], strict=True)
    paragraphs = [found.span() for start, end in prose for found in _PARAGRAPH.finditer(text, start, end)]
    unclear = {}
    for start, end in paragraphs:
        sample = text[start : min(end, start + _SAMPLE)]
        if len(_ONLY_ENGLISH.intersection(sample.split(" "))) < 2:
            words = _LOWER_WORD.findall(sample)
            unclear[start] = sample, words
    # Headings and short lines say too little one by one, so they are judged together.
    short = [(sample, words) for sample, words in unclear.values() if len(words) < _LONG_ENOUGH]
    verdicts = {
        start: _is_english(sample, words)
        for start, (sample, words) in unclear.items()
        if len(words) >= _LONG_ENOUGH
    }
    is_rest_english = all(verdicts.values()) and (
        not short
        or _is_english(
            "\n".join(sample for sample, _ in short), [word for _, words in short for word in words]
        )
    )
    for start, (_, words) in unclear.items():
        verdicts.setdefault(start, is_rest_english or not _ONLY_ENGLISH.isdisjoint(words))
    parts = [(start, end, verdicts.get(start, True), False) for start, end in paragraphs]
    parts += [(start, end, False, True) for start, end in view.code]
    alike = (list(group) for _, group in groupby(sorted(parts), itemgetter(2, 3)))
    return [Stretch(group[0][0], *group[-1][1:]) for group in alike]


def _is_english(sample: str, words: list[str]) -> bool:
    """Return whether a stretch is English. Enough dictionary `words` spare the sample a closer reading."""
    unknown = list(filterfalse(dictionary().ordinary.__contains__, words))
    allowed = len(words) // _LONG_ENOUGH if not _ONLY_ENGLISH.isdisjoint(words) else 0
    is_plain = len(words) >= _LONG_ENOUGH and len(unknown) <= allowed and "".join(unknown).isascii()
    return is_plain or is_english(sample)
