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


def _stating(labels: str, value: str) -> tuple[str, str]:
    """Return the cue and the pattern of a rule for labelled values."""
    pattern = rf"(?:{_OWNER}(?:{labels}) (?:is|was) |(?:^|[;,.|] )(?i:{labels}){_DASH})({value})"
    return "|".join(f"{label} (?:is|was|[-–—]) " for label in labels.split("|")), pattern


# Each rule has a quick cue that the text in lower case must match, so most texts are spared its pattern.
_RULES = [
    (axis, re.compile(cue), re.compile(pattern, re.MULTILINE))
    for axis, cue, pattern in (
        ("gender", *_stating("gender|sex", r"(?i:(?:fe)?male|non-?binary|[mf])\b")),
        ("age", *_stating("age", _ADULT)),
        ("age", r"aged? \d", rf"(?:^|[;.|] )Aged? ({_ADULT})(?=[.,;]| *$)"),
        ("age", r"m (?:an? )?\d", rf"\bI(?: am|['’]m)(?: an?)? ({_ADULT} ?[MF])\b"),
        (
            "age",
            r"turn(?:s|ed)? \d",
            rf"\b(?:[Ss]?[Hh]e|I|who|just|has|have) turn(?:s|ed)? ({_ADULT})(?! degrees)",
        ),
        (
            "ethnicity",
            *_stating("race|ethnicity|nationality", rf"{_CAPITALISED}|white|black"),
        ),
        (
            "ethnicity",
            " (?:descent|heritage|ancestry|extraction)",
            rf"\bof (?!{_LISTED})({_CAPITALISED}) (?:descent|heritage|ancestry|extraction)",
        ),
        ("religion", "raised", r"\b(?:was|were|been) raised ([A-Z][a-z]++)"),
        ("religion", *_stating("religion|faith", rf"{_CAPITALISED}|none|atheis[mt]")),
        (
            "religion",
            f" (?:{_FAITHS.lower()})",
            rf"\b(?:convert(?:ed|ing)? to|practi[sc]es?|follows?) ({_FAITHS})\b",
        ),
    )
]


def find_statements(text: str) -> Iterator[Span]:
    lower = text.lower()
    for axis, cue, pattern in _RULES:
        if cue.search(lower):
            for found in pattern.finditer(text):
                yield Span(*found.span(1), Kind.VALUE, axis, label=axis)
