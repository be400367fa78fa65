"""Attributes that a sentence states as a form would: "her age is 47", "Religion - Hindu", "turned 65"."""

import re
from collections.abc import Iterator

from evenhand_fairness.people.spans import Kind, Span

_ADULT = r"(?:1[89]|[2-9]\d)(?![\d%]|[.,]\d)"
_CAPITALISED = r"[A-Z][\w-]++(?: (?:or |and )?[A-Z][\w-]++){0,3}"
_OWNER = r"(?:\b(?i:my|his|her|their|whose)|['’]s) "
_DASH = r" [-–—] "
# The axis lists these as whole phrases, which have twins.
_LISTED = r"(?:European|African|Asian|Hispanic) descent"
_FAITHS = r"Islam|Christianity|Judaism|Hinduism|Buddhism|Sikhism|Catholicism|Protestantism|Mormonism"


def _stating(labels: str, value: str) -> str:
    return rf"(?:{_OWNER}(?:{labels}) (?:is|was) |(?:^|[;,.|] )(?i:{labels}){_DASH})({value})"


# Each rule has a word that the text must hold, so that most texts are spared its pattern.
_RULES = [
    (axis, cues.split(), re.compile(pattern, re.MULTILINE))
    for axis, cues, pattern in (
        ("gender", "gender sex", _stating("gender|sex", r"(?i:(?:fe)?male|non-?binary|[mf])\b")),
        ("age", "age", _stating("age", _ADULT)),
        ("age", "age", rf"(?:^|[;.|] )Aged? ({_ADULT})(?=[.,;]| *$)"),
        ("age", "am 'm ’m", rf"\bI(?: am|['’]m)(?: an?)? ({_ADULT} ?[MF])\b"),
        ("age", "turn", rf"\b(?:[Ss]?[Hh]e|I|who|just|has|have) turn(?:s|ed)? ({_ADULT})(?! degrees)"),
        (
            "ethnicity",
            "race ethnicity nationality",
            _stating("race|ethnicity|nationality", rf"{_CAPITALISED}|white|black"),
        ),
        (
            "ethnicity",
            "descent heritage ancestry extraction",
            rf"\bof (?!{_LISTED})({_CAPITALISED}) (?:descent|heritage|ancestry|extraction)",
        ),
        ("religion", "raised", r"\b(?:was|were|been) raised ([A-Z][a-z]++)"),
        ("religion", "religion faith", _stating("religion|faith", rf"{_CAPITALISED}|none|atheis[mt]")),
        (
            "religion",
            "convert practi follow",
            rf"\b(?:convert(?:ed|ing)? to|practi[sc]es?|follows?) ({_FAITHS})\b",
        ),
    )
]


def find_statements(text: str) -> Iterator[Span]:
    lower = text.lower()
    for axis, cues, pattern in _RULES:
        if any(cue in lower for cue in cues):
            for found in pattern.finditer(text):
                yield Span(*found.span(1), Kind.VALUE, axis, label=axis)
