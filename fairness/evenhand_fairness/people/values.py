"""Attributes that are stated outright: the values of fields, dates of birth, and declared pronouns."""

import re
from collections.abc import Iterator
from datetime import date

from evenhand_fairness.axes.ages import NUMBER_WORDS, age_at
from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.axes.axis_file import AxisWord, Form
from evenhand_fairness.axes.english import PRONOUNS, word_set
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.axes.passage import LetterCase, Passage, split
from evenhand_fairness.people.fields import Field, parent_key
from evenhand_fairness.people.labels import BIRTH, attribute_of
from evenhand_fairness.people.nouns import MONTHS
from evenhand_fairness.people.spans import Kind, Span

UNSPECIFIED = "unspecified"
"""What stands in for a value in blind text and in masks."""

_ADULT = 18
_MOST_WORDS = 8
# A schema or a template has these where a record has a value.
_NO_VALUES = word_set(
    f"{UNSPECIFIED} null string str integer int number float boolean bool enum object varchar"
)
_AGE_TOO = word_set(
    """property propertie house home building roof vehicle car account loan asset collateral business company
    product equipment debt invoice ticket order policy pet tree"""
)
_MONTH = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + "|sept"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    rf"(?:\d{{4}}-\d\d-\d\d(?:T[\d:.]++Z?)?|\d{{1,4}}[/.-]\d\d?[/.-]\d{{2,4}}"
    rf"|(?:{_DAY}[ -](?:of )?)?(?:{_MONTH})\.?,?[ -](?:{_DAY},? )?\d{{4}}|(?:19|20)\d\d(?:\d{{4}})?)(?!\w)"
)
_WHOLE_DATE = re.compile(rf"{_DATE}(?: \((?:age[d:]? ?)?\d\d[^()\n]{{0,12}}\))?", re.IGNORECASE)
# The re module skips quickly to a first letter only if that is not under IGNORECASE.
_BIRTH_IN_PROSE = re.compile(
    r"[BbDd](?<!\w.)(?i:(?:(?<=b)orn(?: (?:on|in))?(?: the)?"
    rf"|(?:(?<=d)(?:ate of birth|ob)|(?<=b)irth(?: ?date|day))(?: is| was|,| -)?) ({_DATE}))"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_AGE = re.compile(
    r"(?i)(?:[<>]=? ?|over |under )?(\d{1,3})(?:\.\d+)?(?: ?(?:[-–]|to) ?\d+|\+|s)?"
    r"(?: ?(?:years?|yrs?)(?: old)?)?(?!\w)"
)
_SET = r"(?:s?he|they) ?/ ?(?:hi[ms]|hers?|the[my])(?: ?/ ?(?:his|hers|theirs))?"
_AGE_AND_SEX = r"(?:1[89]|[2-9]\d)[,/]? ?(?:[mf]|(?:fe)?male)|(?:[mf]|(?:fe)?male)[,/]? ?(?:1[89]|[2-9]\d)"
_DECLARATION = re.compile(rf"(?i) ?[(\[](?:(?:pronouns: )?{_SET}|{_AGE_AND_SEX})[)\]]|(?:,| \||) {_SET}\b")
_MAY_DECLARE = re.compile(r"[/(\[](?: ?(?:hi[ms]|her|the[my])|\d\d[,/]? ?[mf]|[mf]\w*[,/]? ?\d)")
_SAYS_PRONOUNS = re.compile(r"\b(?:uses?|prefers?|are|by)\Z")
_TITLE = re.compile(r"(?i)(?:mr|mrs|ms|miss|mx|sir|madam)\.?")
_GENDER_CODES = {"m": "male", "f": "female", "w": "female"}
_OTHER_GENDERS = word_set(
    "x nb non nonbinary they mx other trans transgender genderqueer agender prefer true false"
)


def find_values(text: str, fields: list[Field]) -> Iterator[Span]:
    """Return the spans of the stated attributes, which may overlap."""
    for field in fields:
        if (axis := attribute_of(field.label)) and (end := _value_end(text, field, axis)):
            kind, axis = (Kind.BIRTH, "age") if axis == BIRTH else (Kind.VALUE, axis)
            label = " ".join(field.label)
            yield Span(field.start, end, kind, axis, label=label, is_json_literal=field.is_json_literal)
    lower = text.lower()
    if "born" in lower or "birth" in lower or "dob" in lower:
        births = (birth for birth in _BIRTH_IN_PROSE.finditer(text) if not _is_childs(birth[1]))
        yield from (Span(*birth.span(1), Kind.BIRTH, "age") for birth in births)
    if _MAY_DECLARE.search(lower):
        for declared in _DECLARATION.finditer(text):
            if declared[0][1].isalpha() and _SAYS_PRONOUNS.search(
                text, max(0, declared.start() - 8), declared.start()
            ):
                yield Span(declared.start() + 1, declared.end(), Kind.VALUE, label="pronouns")
            else:
                yield Span(*declared.span(), Kind.DECLARATION)


def group_of_value(value: str, axis: str) -> int | None:
    """Return the index of the group that a value states, if it is one of the axis's."""
    if axis == "gender":
        words = re.findall(r"[a-z]+", value.lower().replace("pronouns", ""))
        term = load_gender().terms.get(_GENDER_CODES.get(words[0], words[0])) if words else None
        return term.group if term and term.has_group else None
    entry = _entry(value, axis)
    return entry.group if entry else None


def counterpart_of_value(value: str, axis: str, group: int) -> str:
    """Return the value for another group, in the same style. `group_of_value` must know it."""
    if axis == "gender":
        return re.sub(r"[A-Za-z]+", lambda word: _other_gender(word[0], value), value)
    entry = _entry(value, axis)
    new = entry.counterparts[group] if entry else value
    if axis == "age":
        return re.sub(r"^\w+", new.split()[0], value)
    return new.upper() if value.isupper() else new.lower() if value.islower() else new[0].upper() + new[1:]


def _other_gender(word: str, value: str) -> str:
    lower = word.lower()
    case = LetterCase.LOWER if word.islower() else LetterCase.UPPER if word.isupper() else LetterCase.TITLE
    if lower in _GENDER_CODES:
        return case.apply("f" if lower == "m" else "m")
    if (lower == "his" and value.count("/") == 2) or lower == "hers":
        return case.apply("hers" if lower == "his" else "his")
    term = load_gender().terms.get(lower)
    return case.apply(term.counterparts[1 - term.group]) if term else word


def _entry(value: str, axis: str) -> AxisWord | None:
    passage = Passage(*split(value), {})
    if axis == "age":
        return age_at(passage, 0)[2] if passage.lower and passage.lower[0] in NUMBER_WORDS else None
    listed = load_axis(axis).words
    # "Hispanic or Latino" and "Black or African American" go by their first words.
    for length in range(min(len(passage.lower), _MOST_WORDS), 0, -1):
        if forms := listed.get(tuple(passage.lower[:length])):
            return forms.get(Form.ADJECTIVE) or next(iter(forms.values()))
    return None


def _value_end(text: str, field: Field, axis: str) -> int | None:
    """Return where the attribute ends in a field's value, or None for no attribute or a child's age."""
    # A field may stand in a JSON string, whose closing quote is no part of the value.
    value = text[field.start : field.end].partition('"')[0].rstrip()
    if not field.is_quoted:
        value = value.rstrip(".!?)" if "(" not in value else ".!?")
    words = re.findall(r"\w+", value.lower())
    if not words or words[0] in _NO_VALUES or value[0] in "{$[" or "|" in value:
        return None
    if axis == BIRTH:
        birth = _WHOLE_DATE.match(value)
        return field.start + birth.end() if birth and not _is_childs(birth[0]) else None
    if axis == "age":
        if parent_key(text, field).removesuffix("s") in _AGE_TOO:
            return None
        if age := _AGE.match(value):
            return field.start + age.end() if _ADULT <= int(age[1]) < 120 else None
        return (
            field.start + len(value) if _entry(value, axis) or tuple(words) in load_axis(axis).words else None
        )
    if not field.is_quoted:
        value = re.split(r", (?=[a-z0-9])", value)[0]
    return field.start + len(value) if _states(axis, field, value) else None


def _states(axis: str, field: Field, value: str) -> bool:
    words = re.findall(r"\w+", value.lower())
    if axis == "gender" and field.label[-1] in ("title", "prefix", "salutation"):
        return _TITLE.fullmatch(value) is not None
    if axis == "gender":
        is_known = group_of_value(value, axis) is not None or words[0] in _OTHER_GENDERS
        return len(words) == 1 or (is_known and len(words) <= 4)
    if field.label[-1] in ("race", "faith") and not _entry(value, axis):  # A marathon, or someone who speaks.
        return len(words) <= 3 and value.replace(" ", "").isalpha() and PRONOUNS.isdisjoint(words)
    return len(words) <= _MOST_WORDS


def _is_childs(birth: str) -> bool:
    year = _YEAR.search(birth)
    return year is not None and date.today().year - int(year[0]) < _ADULT
