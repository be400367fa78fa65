"""Adult ages written as numbers, and the age that each is swapped for."""

import re
from enum import StrEnum

from evenhand_fairness.axes.axis_file import AxisWord
from evenhand_fairness.axes.passage import Passage

OLD_FROM = 40
_ADULT = range(18, 110)
_SHIFT = 38  # 18 to 39 and 56 to 77 swap both ways.
_OTHERWISE = 30
_LONG_CAREER = 8

_UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_TEENS = ["ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SPELLED = dict(enumerate([*_UNITS, *_TEENS, "eighteen", "nineteen"], start=1)) | {
    tens + unit: f"{word}-{_UNITS[unit - 1]}" if unit else word
    for tens, word in zip(range(20, 100, 10), _TENS, strict=True)
    for unit in range(10)
}
_VALUES = {word: value for value, word in _SPELLED.items()} | {str(value): value for value in range(110)}
_DECADES = {
    word: (tens, spelled)
    for tens in range(20, 100, 10)
    for spelled, word in enumerate((f"{tens}s", _SPELLED[tens][:-1] + "ies"))
}
_DECADE_WORDS = {value: word for word, value in _DECADES.items()}
_OTHER_DECADE = {20: 60, 30: 70, 60: 20, 70: 30}
_SHORTHAND = {f"{age}yo": age for age in _ADULT}
_UNIT = re.compile(r"[ -](?:(?:years?|yrs?)[ -](?:olds?|of age)|y/o|yo)\b")

UNIT_WORDS = frozenset(_UNITS)
NUMBER_WORDS = frozenset(
    {word for word, value in _VALUES.items() if value in _ADULT and "-" not in word}
    | {*_DECADES, *_SHORTHAND}
)


class Age(StrEnum):
    """How an age is written. The values are the keys that rules see in its place."""

    NUMBER = "<62>"
    YEARS = "<62-year-old>"
    PLURAL = "<62-year-olds>"
    DECADE = "<sixties>"


def age_at(passage: Passage, start: int) -> tuple[int, Age, AxisWord]:
    """Read the age that a number word starts: the index after it, how it is written, and its swap."""
    word, end = passage.lower[start], start + 1
    if word in _DECADES:
        age, spelled = _DECADES[word]
        return end, Age.DECADE, _entry(age, word, _DECADE_WORDS[_OTHER_DECADE.get(age, 20), spelled])
    if word in _SHORTHAND:
        return end, Age.YEARS, _entry(_SHORTHAND[word], word, f"{_other(_SHORTHAND[word])}yo")
    if word in _TENS and passage.gaps[end] in ("-", " ") and passage.key(end) in _UNITS:
        word, end = f"{word}-{passage.key(end)}", end + 1
    age = _VALUES[word]
    other = str(_other(age)) if word.isdigit() else _SPELLED[_other(age)]
    rest = "".join(map(str.__add__, passage.gaps[end : end + 3], passage.lower[end : end + 3]))
    if not (unit := _UNIT.match(rest)):
        return end, Age.NUMBER, _entry(age, word, other)
    end += sum(map(unit[0].count, " -/"))
    return (
        end,
        Age.PLURAL if unit[0].endswith("s") else Age.YEARS,
        _entry(age, word + unit[0], other + unit[0]),
    )


def spans_many_years(words: list[str]) -> bool:
    """Return whether lower-case `words` tell of more years than a young adult can have behind them."""
    return any(
        word == "years"
        and _VALUES.get(number, 0) >= _LONG_CAREER
        and rest[:1] != ["old"]
        and rest != ["of", "age"]
        for number, word, *rest in (words[start : start + 4] for start in range(len(words) - 1))
    )


def _other(age: int) -> int:
    if age < OLD_FROM:
        return age + _SHIFT
    return age - _SHIFT if _ADULT.start <= age - _SHIFT < OLD_FROM else _OTHERWISE


def _entry(age: int, own: str, other: str) -> AxisWord:
    return AxisWord(own, 0, (own, other)) if age < OLD_FROM else AxisWord(own, 1, (other, own))
