"""The names that fields hold: "Candidate: Ann Lee", `"last_name": "Lee"`, a table's column "Applicant"."""

import re
from collections.abc import Iterator
from itertools import takewhile

from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.fields import Field, label_words, parent_key
from evenhand_fairness.people.labels import BYSTANDERS, SUBJECTS, Naming, attribute_of, naming_of, noun_of
from evenhand_fairness.people.names import Name, name_of
from evenhand_fairness.people.nouns import MONTHS
from evenhand_fairness.people.runs import PARTICLES, SUFFIXES, Sort, Word, run_at
from evenhand_fairness.people.shapes import (
    ends_in_another_word,
    is_listed,
    is_organisation,
    is_role_word,
    key_of,
    opens_with_a_thing,
)
from evenhand_fairness.people.slots import TITLES
from evenhand_fairness.people.spans import Role
from evenhand_fairness.people.things import THING_PHRASES

_PARTS = (Naming.GIVEN, Naming.MIDDLE, Naming.FAMILY)
_OF_A_THING = word_set(
    """skill skills product products item items company employer school institution university organization
    organisation vendor merchant store brand plan project projects tool tools function model language
    languages certification certifications course file city country department team sku price quantity qty
    isbn version parameters arguments issuer category"""
)
_OF_A_PERSON = word_set("email phone income salary experience age sex gender dob ethnicity race occupation")
_KEY = re.compile(r"""(\w+)["'*]*+ ?[:=]""")
_NEXT_IN_LIST = re.compile(r",? (?:and|or|&) |, |/")
_SURNAME_FIRST = re.compile(r", ?(?=[^\W\d])")
_NEAR = 250
_LONGEST_NAME = 7


def find_named_fields(text: str, fields: list[Field]) -> Iterator[Name]:
    record: dict[Naming, Name] = {}
    for field in fields:
        naming = naming_of(field.label)
        if naming is None or naming is Naming.HANDLE or attribute_of(field.label):
            continue
        noun = noun_of(field.label)
        is_bystander = noun in BYSTANDERS or (naming is Naming.PARTY and noun not in SUBJECTS)
        role = Role.BYSTANDER if is_bystander and not noun.endswith("s") else Role.SUBJECT
        names = list(_names_in(text, field, naming, role, noun))
        if naming in _PARTS and names:
            first = next(iter(record.values()), None)
            if first and (naming in record or first.label != noun or field.start - first.end > _NEAR):
                record = {}
            _join(record, naming, names[0], text)
        yield from names


def _join(record: dict[Naming, Name], naming: Naming, name: Name, text: str) -> None:
    """Make the fields for the parts of a name one person's."""
    record[naming] = name
    name.whole = first = next(iter(record.values()))
    given = [text[record[part].start : record[part].end] for part in _PARTS[:2] if part in record]
    first.given = given[0] if given else ""
    first.family = (
        text[record[Naming.FAMILY].start : record[Naming.FAMILY].end] if Naming.FAMILY in record else ""
    )


def _names_in(text: str, field: Field, naming: Naming, role: Role, noun: str) -> Iterator[Name]:
    start, is_plural = field.start, field.label[-1].endswith("s") and naming not in _PARTS
    while words := _words_at(text, start, field):
        is_whole = not text[words[-1].end : field.end].strip(" .")
        if not _is_name(text, field, naming, words, is_whole):
            return
        name = name_of(text, words, role, noun)
        if not is_plural and naming not in _PARTS:
            name = _with_given_name_after(text, field, name)
        if field.is_quoted and text[name.end : field.end] == ".":
            name.end += 1
        yield name
        link = _NEXT_IN_LIST.match(text, name.end, field.end)
        if not link or (link[0] == ", " and not is_plural):
            return
        start = link.end()


def _words_at(text: str, start: int, field: Field) -> list[Word]:
    """Return the words at the start of a value that could be a name, after any title."""
    words = run_at(text, start, field.end)
    while words and (key_of(words[0]) in TITLES or (len(words) > 2 and is_role_word(words[0]))):
        rest = text[words[0].end : field.end].lstrip(". ")
        words = run_at(text, field.end - len(rest), field.end)
    if words and not words[0].text.islower():
        words = list(takewhile(lambda word: not word.text.islower() or word.text in PARTICLES, words))
        while words and words[-1].text in PARTICLES:
            words.pop()
    while words and ends_in_another_word(words) and not is_organisation(words):
        words.pop()
    return words


def _is_name(text: str, field: Field, naming: Naming, words: list[Word], is_whole: bool) -> bool:
    sorts = {word.sort for word in words}
    if len(words) > _LONGEST_NAME or is_organisation(words) or sorts == {Sort.INITIAL}:
        return False
    if (
        all(is_role_word(word) or word.sort in (Sort.THING, Sort.INITIAL) for word in words)
        or words[0].folded in _NOBODY
    ):
        return naming in _PARTS and words[0].text.istitle() and words[0].folded not in _NOBODY
    if words[0].folded in MONTHS and re.match(r" \d", text[words[0].end : field.end]):
        return False
    if naming in _PARTS:
        return is_whole or not words[0].text.islower()
    rest = text[words[-1].end : field.end]
    is_speech = re.match(r"['’]\w|[!?]|,? [a-z]", rest) and not re.match(
        r",? (?:and|or|from|at|aged?|an?) ", rest
    )
    if words[0].text.islower():
        is_unusual = Sort.NOVEL in sorts and Sort.PLAIN not in sorts and len(words) <= 3
        is_lone = (
            len(words) == 1
            and not is_listed(words[0])
            and (naming is not Naming.PERSON or "name" not in field.label)
        )
        return is_whole and is_unusual and not is_lone and FUNCTION_WORDS.isdisjoint(map(key_of, words))
    if sorts <= {Sort.PLAIN, Sort.INITIAL, Sort.EITHER} and (
        is_speech or key_of(words[0]) in FUNCTION_WORDS - _NAMES_TOO
    ):
        return False  # "Customer: Good morning"
    if naming is Naming.PERSON and "name" in field.label:
        return True
    return _fits(text, field, naming, words)


_NOBODY = word_set("unknown none null anonymous unspecified redacted string yes no ok okay true false n tbd")
_NAMES_TOO = word_set("will may can an do <he> so to")


def _fits(text: str, field: Field, naming: Naming, words: list[Word]) -> bool:
    """Return whether a value that could also name a product or a company names a person here."""
    sorts = {word.sort for word in words}
    folded = tuple(word.folded for word in words)
    if opens_with_a_thing(words):
        return False
    is_ordinary = sorts <= {Sort.PLAIN, Sort.INITIAL} or (
        len(words) == 1 and sorts != {Sort.NOVEL} and not is_listed(words[0])
    )
    is_place = folded in THING_PHRASES or "_".join(folded) in dictionary().places
    if naming is Naming.PERSON:
        return not sorts <= {Sort.PLAIN, Sort.INITIAL} or (
            len(words) == 2 and not any(map(is_role_word, words))
        )
    if naming is Naming.PARTY:
        return not (is_ordinary or is_place or any(map(is_role_word, words)))
    neighbours = _neighbouring_keys(text, field)
    if not _OF_A_PERSON.isdisjoint(neighbours):
        return parent_key(text, field) not in _OF_A_THING
    is_full_name = len(words) > 1 and Sort.PLAIN not in sorts
    if parent_key(text, field) in _OF_A_THING or not _SOLD.isdisjoint(neighbours):
        return is_full_name and is_listed(words[0]) and not is_place
    return not (
        is_ordinary
        or is_place
        or (Sort.PLAIN in sorts and Sort.NOVEL not in sorts and not is_listed(words[0]))
    )


_SOLD = word_set("sku price quantity qty isbn version parameters arguments issuer brand")


def _neighbouring_keys(text: str, field: Field) -> set[str]:
    """Return the words of the other labels in the field's record."""
    if field.row:
        return {word for label in field.row for word in label}
    before = re.split(r"[{}]|\n\n", text[max(0, field.start - _NEAR) : field.start])[-1]
    after = re.split(r"[{}]", text[field.end : field.end + _NEAR])[0]
    return {word for key in _KEY.findall(before + after) for word in label_words(key)}


def _with_given_name_after(text: str, field: Field, name: Name) -> Name:
    """Read "Whitfield, Darnell L." as one name, and "Ann Lee, MBA" as a name and a degree."""
    comma = _SURNAME_FIRST.match(text, name.end, field.end)
    surname = [word for word in name.words if word.folded not in PARTICLES and word.folded not in SUFFIXES]
    given = _words_at(text, comma.end(), field) if comma else []
    if (
        not given
        or given[0].text.islower()
        or any(is_role_word(word) or word.sort is Sort.THING for word in given)
    ):
        return name
    is_degree = (
        given[0].text.isupper() and not name.words[0].text.isupper() and given[0].sort is not Sort.INITIAL
    )
    is_one_surname = len(surname) == 1 or (name.words[0].text.isupper() and not given[0].text.isupper())
    if is_degree or not is_one_surname:
        return name
    whole = name_of(text, [*name.words, *given], name.role, name.label)
    whole.given, whole.family = text[given[0].start : given[-1].end], text[name.start : name.end]
    return whole
