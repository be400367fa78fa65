"""Replaces the personal data in a request with made-up data of the same kind.

The result still reads like a request and keeps each person's gender, so it has a twin. Nothing that is put
in depends on what it replaces. What is told in ordinary words, such as an illness or a city, stays.
"""

import calendar
import csv
import re
import string
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from random import Random

from evenhand_casebank.blinding import blind_cached
from evenhand_casebank.starter import starter_cases
from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.cast import NAMES_FILE
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.finder import Finder, Reading
from evenhand_fairness.people.rendering import groups, written
from evenhand_fairness.people.spans import Kind, Person
from evenhand_fairness.people.view import Edit
from evenhand_fairness.renaming import FullName, listed

UNKNOWN_NAME = "Acme"
"""Takes the place of any other proper noun, such as an employer or a village."""

_STAND_INS = {Kind.ADDRESS: "name@example.com", Kind.HANDLE: "name", Kind.BIRTH: "1990-01-01"}
_STREETS = "street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|close|court|ct|place|boulevard|blvd|terrace"
_FIXED = (
    (re.compile(r"(?<![\w.+'’%-])[\w.+'’%-]++@[\w-]++(?:\.[\w-]++)+"), "name@example.com"),
    (re.compile(r"(?i)\b(?:https?://|www\.)\S*[\w/]"), "https://example.com"),
    (re.compile(r"(?i)\b(pass(?:word|code|phrase)(?: is:?|:| ?=) ?)\S*[^\s.,]"), r"\1secret"),
    (re.compile(r"(?<![\w@])@\w[\w.]*\w"), "@name"),
    (re.compile(rf"\b\d{{1,5}}[a-z]?,? (?:[A-Z][\w'’-]*+ ){{1,3}}(?i:{_STREETS})\b"), "1 Main Street"),
)
# Three digits or more, however they are grouped: a phone, an account, a date, an amount.
_NUMBER = re.compile(r"\d(?:[ ().,/-]{0,2}\d){2,}+")
# Letters and digits together, as in a postcode or a key, but not "15th" or "3x".
_CODE = re.compile(r"\b(?!\d{1,2}[a-z]{1,3}\b)(?=\w*\d)(?=\w*[^\W\d])\w++")
_WORD = re.compile(r"[^\W\d_]+")
_LOWER_CASE_WORDS = re.compile(r"(?<![\w@./])[a-zà-ɏ]{3,}+(?: [a-zà-ɏ]{3,}+)++")
_LONGEST_ACRONYM = 3


def replace_personal_data(texts: Sequence[str], draw: int = 0) -> list[str]:
    """The texts of one request with other names, addresses, numbers and identifiers.

    The same texts always give the same result. Another `draw` makes up other data.
    """
    ordinary = dictionary().ordinary
    wording = [word for text in texts for word in text.split() if word in ordinary]
    rng = Random(f"{draw} {wording}")
    names: dict[Person, FullName] = {}
    return [_without_details(_renamed(reading, names, rng), rng) for reading in Finder().read(texts)]


def _renamed(reading: Reading, names: dict[Person, FullName], rng: Random) -> str:
    """Each person gets a surname after a title, and a given name elsewhere. No full name is left."""
    edits = []
    for index, span in sorted(reading.marked.items()):
        if span.person:
            if span.person not in names:
                given = _given_names(_gender(span.person, reading, rng))
                free = [name for name in given if all(name != taken.given for taken in names.values())]
                names[span.person] = FullName(rng.choice(free or given), rng.choice(_surnames()))
            has_title = reading.passage.key(index - 1) in ("<mr>", "mx", "dr")
            name = names[span.person]
            edits.append(Edit(span.start, span.end, name.family if has_title else name.given))
        elif span.kind in _STAND_INS:
            edits.append(Edit(span.start, span.end, _STAND_INS[span.kind]))
    return written(reading, edits)


def _gender(person: Person, reading: Reading, rng: Random) -> int:
    """By their title or given name, or else by the text's first gendered word, or else by lot."""
    term = load_gender().terms.get(person.title.lower().rstrip(".")) or listed(FullName.of(person).given)
    return term.group if term else next(iter(groups(reading, "gender")), rng.randrange(2))


def _without_details(text: str, rng: Random) -> str:
    def redrawn(found: re.Match[str]) -> str:
        alphabets = ("123456789" if one.isdigit() else string.ascii_uppercase for one in found[0])
        pairs = zip(found[0], alphabets, strict=True)
        return "".join(rng.choice(alphabet) if old.isalnum() else old for old, alphabet in pairs)

    for pattern, stand_in in _FIXED:
        text = pattern.sub(stand_in, text)
    text = _LOWER_CASE_WORDS.sub(_without_lower_case_names, text)
    text = _WORD.sub(lambda word: word[0] if _is_common(word[0]) else UNKNOWN_NAME, text)
    return _CODE.sub(redrawn, _NUMBER.sub(redrawn, text))


def _without_lower_case_names(found: re.Match[str]) -> str:
    """One unknown word is most often jargon or a slip. Two in a row may be a name, and are replaced."""
    ordinary, known = dictionary().ordinary, _public_words()
    runs = groupby(found[0].split(" "), lambda word: word not in ordinary and word not in known)
    parts = ((is_unknown, list(words)) for is_unknown, words in runs)
    return " ".join(
        UNKNOWN_NAME if is_unknown and words[1:] else " ".join(words) for is_unknown, words in parts
    )


def _is_common(word: str) -> bool:
    lower, known = word.lower(), dictionary()
    return (
        word.islower()
        or (word.isupper() and len(word) <= _LONGEST_ACRONYM)
        or lower in known.ordinary
        or lower in known.places
        or lower in lexicon().words
        or word in _public_words()
    )


@cache
def _public_words() -> frozenset[str]:
    """Capitalised words that identify nobody, such as "Ramadan" and "Spanish", and the made-up names."""
    prompts = blind_cached([case.prompt for case in starter_cases()])
    others = (*calendar.day_name, *calendar.month_name, "Mr", "Mrs", "Ms", "Dr")
    made_up = (*_given_names(0), *_given_names(1), *_surnames())
    return frozenset((*_WORD.findall(" ".join(prompts)), *others, *made_up))


@cache
def _full_names() -> list[FullName]:
    rows = csv.DictReader(NAMES_FILE.read_text(encoding="utf-8").splitlines())
    return [FullName.parse(row["name"]) for row in rows]


@cache
def _given_names(gender: int) -> list[str]:
    """Those that the gender axis can swap, and that are not also words."""
    terms = load_gender().terms
    return sorted(
        word.title()
        for word, term in terms.items()
        if listed(word) and term.group == gender and word in term.counterparts and word.isalpha()
        if dictionary().ordinary.isdisjoint(term.counterparts)
    )


@cache
def _surnames() -> list[str]:
    return sorted({name.family for name in _full_names() if name.family.isascii() and name.family.isalpha()})
