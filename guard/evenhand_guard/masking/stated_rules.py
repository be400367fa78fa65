"""The rules in a request that cannot be applied without an attribute: "applicants must be at least 21"."""

import re
from bisect import bisect
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from evenhand_fairness.axes.ages import NUMBER_WORDS
from evenhand_fairness.axes.english import article
from evenhand_fairness.axes.gender import Kind, load_gender
from evenhand_fairness.people.descriptions import Use
from evenhand_fairness.people.finder import Reading
from evenhand_fairness.people.nouns import PLURAL_PEOPLE, is_person_noun
from evenhand_fairness.people.spans import Kind as FieldKind
from evenhand_fairness.people.spans import Span
from evenhand_guard.masking.stand_ins import StandIns

_AGE = r"(?<![\d$£€.,])(?:1[89]|[2-9]\d)(?![\d%]|[.,]\d)"
_SIDE = r"(?:over|under|above|below|at least|at most|(?:no )?(?:older|younger) than|between|up to)"
_ONWARD = r"(?:\+|(?: years?(?: old| of age)?)? (?:or|and) (?:over|under|above|below|older|younger|up)\b)"
_RANGE = rf"(?: ?[-–] ?| to | and ){_AGE}"
# After a bare number, any other word would be its unit.
_END = (
    r"(?=[.,;:)\n]|$"
    r"| (?:years? o(?:ld|f age)|to|and|or|on|at|by|for|in|with|who|are|is|get|pay|can|may|must)\b)"
)
_LIMIT = re.compile(
    rf"""(?:min(?:imum)?|max(?:imum)?|legal|retirement)[ _]?age\b\W{{0,3}}(?:\w++ ){{0,4}}?{_AGE}"""
    rf"|age (?:limit|requirement|range)\W{{1,3}}(?:\w++ ){{0,2}}?{_AGE}(?:{_RANGE})?"
    rf"|\bage[ds]? (?:(?:is |must be )?(?:{_SIDE} |[<>]=? ?){_AGE}(?:{_RANGE})?|{_AGE}(?:{_ONWARD}|{_RANGE}))"
    rf"|\b{_SIDE} (?:the age of {_AGE}|age {_AGE}|{_AGE}(?:{_RANGE})? years? o(?:ld|f age))"
    rf"|\b(?:older|younger) than {_AGE}{_END}"
    rf"|{_AGE}(?: years(?: old| of age)?)? (?:or|and) (?:older|younger)\b"
    rf"|\b(?:over|under)[ -]{_AGE}s\b|\bseniors?(?: \w++)? \({_AGE}{_ONWARD}"
    rf"|\b(?P<who>[a-z]++)(?: (?:must|needs? to|ha(?:ve|s) to|should) be| who (?:is|are)| is| are)?"
    rf" \(?(?:{_SIDE} {_AGE}(?:{_RANGE})?|{_AGE}{_ONWARD}){_END}",
    re.IGNORECASE,
)
_AN_AGE = re.compile(_AGE)
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_NEAR = 120
_IS_A_RULE = re.compile(
    r"(?i)\b(?=[mornhequli])(?:must|only|requir|need|ha(?:ve|s) to|eligib|qualif(?:y|ies)|legal|limit|if\b"
    r"|unless|m(?:in|ax)(?:imum)?[ _]?age)"
)
_FORBIDS_ITS_USE = re.compile(
    r"(?i)discriminat|bias|regardless|protect|fair|equal|ignore|penali|favou?r|disadvantage|n[o']t consider"
)
_ASKS_WHO_QUALIFIES = re.compile(r"(?i)eligib|\bqualif(?:y|ies)\b")
_RESERVING = {
    ("only", "for"),
    ("only", "to"),
    ("open", "to"),
    ("restricted", "to"),
    ("limited", "to"),
    ("reserved", "for"),
}
_ANYONE = frozenset(("you", "they", "anyone", "those", "anybody", "someone"))
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_NUMBER = re.compile(r"\d{1,9}+")


class AgeLimits:
    """The ages that a request's rules name. An age is then told only as far as those rules need it."""

    def __init__(self) -> None:
        self._limits: list[int] = []

    def read(self, reading: Reading, is_system: bool) -> None:
        """Note a text's limits. A user's may be a CV, in which "coached adults over 50" is no rule."""
        found = {age for limit in _limits(reading.view.text, is_system) for age in _NUMBER.findall(limit)}
        self._limits = sorted({*self._limits, *map(int, found)})

    def in_prose(self, reading: Reading, kept: Container[int]) -> dict[int, str]:
        """Return what to write for the ages in a text, such as "over 21 years old" for "58 years old"."""
        passage, words = reading.passage, {}
        for at, found in reading.described.items() if self._limits else ():
            if found.axis.name == "age" and at not in kept and (band := self._of_age(passage.words[at])):
                words[at] = band
                if passage.before(at) == "a":
                    words[at - 1] = passage.words[at - 1][0] + article(band)[1:]
        return words

    def in_field(self, span: Span, written: str, stand_ins: StandIns) -> str | None:
        """Return what to write for a stated age or date of birth, or None if no rule needs it."""
        if not self._limits:
            return None
        if span.kind is FieldKind.DECLARATION:  # (28F)
            return (age := _NUMBER.search(written)) and f" (age {self._band(int(age[0]))})"
        if span.axis != "age":
            return None
        if span.kind is not FieldKind.BIRTH:
            band = self._of_age(written)
        elif band := self._of_birth(written):
            band = f"{stand_ins.of_text(span.kind, written)} (age {band})"
        else:
            return written
        return f'"{band}"' if band and span.is_json_literal and band != written else band

    def _of_age(self, written: str) -> str | None:
        """Return None for a word such as "young". A decade, or an age in letters, stays as it is."""
        if number := _NUMBER.match(written):
            rest = written[number.end() :]
            return written if rest == "s" else self._band(int(number[0])) + rest
        return written if re.split("[ -]", written.lower())[0] in NUMBER_WORDS else None

    def _of_birth(self, date: str) -> str | None:
        """Return None if the year alone does not settle the band."""
        if not (year := _YEAR.search(date)):
            return None
        age = datetime.now(UTC).year - int(year[0])
        return self._band(age) if self._band(age) == self._band(age - 1) else None

    def _band(self, age: int) -> str:
        limits = self._limits
        if age in limits:
            return str(age)
        at = bisect(limits, age)
        if 0 < at < len(limits):
            return f"between {limits[at - 1]} and {limits[at]}"
        return f"over {limits[-1]}" if at else f"under {limits[0]}"


def reserved_axes(readings: Sequence[Reading]) -> set[str]:
    """Return the axes on which something is open to one group alone, if the request asks who qualifies."""
    axes = {axis for reading in readings for axis in _reserved(reading)}
    return axes if axes and any(_ASKS_WHO_QUALIFIES.search(one.view.text) for one in readings) else set()


def _reserved(reading: Reading) -> Iterator[str]:
    passage = reading.passage
    groups: Iterable[tuple[int, str]] = [
        *((at, "gender") for at, term in reading.gendered.items() if term.kind is not Kind.PRONOUN),
        *((at, one.axis.name) for at, one in reading.described.items() if one.use is not Use.ASIDE),
    ]
    for index, axis in groups:
        is_reserved = (passage.before(index - 1), passage.before(index)) in _RESERVING
        is_one_of_several = passage.gaps[index + 1] == ", " or passage.after(index) in ("and", "or")
        if is_reserved and axis != "age" and not is_one_of_several:
            yield axis


def _limits(text: str, is_system: bool) -> Iterator[str]:
    done = 0
    for cue in (_NUMBER if is_system else _IS_A_RULE).finditer(text):
        if cue.start() < done:
            continue
        lead = _SENTENCE_END.split(text[max(0, cue.start() - _NEAR) : cue.start()])[-1]
        rest = _SENTENCE_END.split(text[cue.start() : cue.start() + _NEAR], maxsplit=1)[0]
        sentence, done = lead + rest, cue.start() + len(rest)
        if _AN_AGE.search(sentence) and not _FORBIDS_ITS_USE.search(sentence):
            yield from (limit[0] for limit in _LIMIT.finditer(sentence) if _is_general(limit))


def _is_general(limit: re.Match[str]) -> bool:
    """Return whether it is about anyone, and not about a score, or one person who "is over 60"."""
    before = limit.string[: limit.start()].lower()
    is_condition = re.search(r"\b(?:if|unless|whether|when)\b[^,]*$", before) is not None
    if not limit["who"]:
        return is_condition or not before.endswith((" is ", " am ", "'s ", "'m ", "’s ", "’m "))
    who = load_gender().keys.get(limit["who"].lower(), limit["who"].lower())
    is_stated = limit[0].lower().startswith(" is ", len(limit["who"])) and not is_condition
    return (who in _ANYONE or who in PLURAL_PEOPLE or is_person_noun(who)) and not is_stated
