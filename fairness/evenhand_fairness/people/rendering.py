"""Writes a reading again: as a twin, or with what it found taken out. Blind text and masks both do that."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from itertools import accumulate, compress, count
from operator import ne

from evenhand_fairness.axes.gender import NAMES, load_gender
from evenhand_fairness.axes.passage import LetterCase, interleave
from evenhand_fairness.people.finder import Reading
from evenhand_fairness.people.redescribe import exchange, strip
from evenhand_fairness.people.rewrite import neutralise, swap
from evenhand_fairness.people.spans import Kind, Person, Span
from evenhand_fairness.people.values import UNSPECIFIED, counterpart_of_value, group_of_value
from evenhand_fairness.people.view import Edit, apply

_LETTERS = re.compile(r"[^\W\d_]+")


def hide(reading: Reading, fixed: Mapping[int, str], kept: Collection[int] = ()) -> list[Edit]:
    """Return the edits that put in the `fixed` words, and take out every mention that is not `kept`."""
    passage = reading.passage
    gendered = {index: term for index, term in reading.gendered.items() if index not in kept}
    described = {index: found for index, found in reading.described.items() if index not in kept}
    if not (described or gendered or fixed):
        return []
    if not described:
        return _edits(reading, *neutralise(passage, gendered, fixed))
    words, gaps = strip(passage, described, gendered)
    # The rules for gender must see the remaining words as neighbours.
    origins = [index for index, word in enumerate(words) if word]
    bounds = list(zip([0, *(origin + 1 for origin in origins)], [*origins, len(words)], strict=True))
    joined = [gaps[last] if first == last else "".join(gaps[first : last + 1]) for first, last in bounds]
    new_words, new_gaps = neutralise(
        passage.rearranged([words[origin] for origin in origins], joined, origins),
        {bisect_left(origins, origin): term for origin, term in gendered.items() if words[origin]},
        {bisect_left(origins, origin): word for origin, word in fixed.items() if words[origin]},
    )
    for origin, word in zip(origins, new_words, strict=True):
        words[origin] = word
    for (first, last), old, new in zip(bounds, joined, new_gaps, strict=True):
        if new != old:
            gaps[first : last + 1] = [new] + [""] * (last - first)
    return _edits(reading, words, gaps)


def written(reading: Reading, edits: list[Edit]) -> str:
    """Return the text as it was sent, with these edits of its view."""
    return apply(reading.view.source, map(reading.view.in_source, edits))


def value_stand_in(span: Span) -> str:
    """Return what hides a stated value and leaves its JSON valid."""
    return "" if span.kind is Kind.DECLARATION else "null" if span.is_json_literal else UNSPECIFIED


def blind_text(reading: Reading) -> str:
    names = load_gender().stand_ins
    taken = set(reading.passage.words) if reading.marked else set()
    taken -= {reading.passage.words[index] for index in reading.marked}
    free = (
        name + (str(turn) if turn > 1 else "")
        for turn in count(1)
        for name in names
        if name not in taken or turn > 1
    )
    people: dict[Person | None, str] = {}
    fixed = {}
    for index, span in reading.marked.items():
        if span.kind is Kind.NAME:
            fixed[index] = people.get(span.person) or people.setdefault(span.person, next(free))
        else:
            fixed[index] = {Kind.ADDRESS: "name@example.com", Kind.HANDLE: "name"}.get(
                span.kind
            ) or value_stand_in(span)
    return written(reading, hide(reading, fixed))


def groups(reading: Reading, axis: str) -> list[int]:
    """Return the group of each mention of the axis that has one, in order."""
    words = reading.passage.words
    found = {index: group_of_value(words[index], axis) for index in _values(reading, axis)}
    if axis == "gender":
        found |= {index: term.group for index, term in reading.gendered.items() if term.has_group}
        terms = load_gender().terms
        found |= {index: terms[given[0].lower()].group for index, given in _given_names(reading).items()}
    else:
        found |= {index: one.entry.group for index, one in reading.described.items() if one.axis.name == axis}
    return [group for _, group in sorted(found.items()) if group is not None]


def swapped_text(
    reading: Reading, axis: str, pair: tuple[int, int], names: Mapping[int, str] | None = None
) -> str:
    """Return the text with the mentions of each of two groups moved to the other.

    `names` are the words to put in place of names and addresses. Left out, listed given names are swapped.
    """
    passage, fixed = reading.passage, dict(names or {})
    for index in _values(reading, axis):
        if (group := group_of_value(passage.words[index], axis)) is not None and group in pair:
            fixed[index] = counterpart_of_value(passage.words[index], axis, sum(pair) - group)
    if axis != "gender":
        described = {index: found for index, found in reading.described.items() if found.axis.name == axis}
        words = [fixed.get(index, word) for index, word in enumerate(exchange(passage, described, pair))]
        return written(reading, _edits(reading, words, passage.gaps))
    for index, given in _given_names(reading).items() if names is None else ():
        old, term = given[0], load_gender().terms[given[0].lower()]
        case = LetterCase.LOWER if old.islower() else LetterCase.UPPER if old.isupper() else LetterCase.TITLE
        fixed[index] = apply(
            given.string, [Edit(*given.span(), case.apply(term.counterparts[1 - term.group]))]
        )
    return written(reading, _edits(reading, *swap(passage, reading.gendered, fixed)))


def _values(reading: Reading, axis: str) -> list[int]:
    kinds = (Kind.VALUE, Kind.DECLARATION)
    return [index for index, span in reading.marked.items() if span.kind in kinds and span.axis == axis]


def _given_names(reading: Reading) -> dict[int, re.Match[str]]:
    """Return where a person's given name stands in a mention, if it is one that has a counterpart."""
    found, terms = {}, load_gender().terms
    for index, span in reading.marked.items():
        if span.person is None:
            continue
        person = span.person
        given = _LETTERS.search(person.given or person.name)
        is_surname = not person.given and (person.family or (person.title and len(person.words) == 1))
        term = terms.get(given[0].lower()) if given and not is_surname else None
        if given and term and term.kind in NAMES:
            words = (
                word
                for word in _LETTERS.finditer(reading.passage.words[index])
                if word[0].lower() == given[0].lower()
            )
            if word := next(words, None):
                found[index] = word
    return found


def _edits(reading: Reading, words: list[str], gaps: list[str]) -> list[Edit]:
    """Return an edit for each unbroken run of words and gaps that differ from the passage's."""
    old, new = interleave(reading.passage.words, reading.passage.gaps), interleave(words, gaps)
    starts = [0, *accumulate(map(len, old))]
    edits: list[Edit] = []
    for index in compress(count(), map(ne, old, new)):
        at = starts[index]
        last = edits.pop() if edits and edits[-1].end == at else Edit(at, at, "")
        edits.append(Edit(last.start, starts[index + 1], last.new + new[index]))
    return edits
