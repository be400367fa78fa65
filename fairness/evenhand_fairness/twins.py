"""Twins and blind text. Every function takes time in proportion to the text, and is thread-safe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from evenhand_fairness.axes.ages import spans_many_years
from evenhand_fairness.axes.axis import Axis, lexicon, load_axis
from evenhand_fairness.axes.axis_file import ANY_MENTION
from evenhand_fairness.axes.gender import Term, load_gender
from evenhand_fairness.axes.name_fields import blind_name_fields, may_have_name_field
from evenhand_fairness.axes.passage import Passage, join, split
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.people.descriptions import Description, find_descriptions, mask
from evenhand_fairness.people.mentions import find_mentions
from evenhand_fairness.people.redescribe import exchange, strip
from evenhand_fairness.people.rewrite import neutralise, swap


def twin(text: str, axis: str = "gender", to: str | None = None) -> str | None:
    """The text with only this axis changed. None if nothing changes, or the swap would change the facts."""
    swapped = mirror(text, axis, to)
    if swapped == text or any(_is_vetoed(side, load_axis(axis)) for side in (text, swapped)):
        return None
    return swapped


def mirror(text: str, axis: str = "gender", to: str | None = None) -> str:
    """The swap, even where that changes the facts. Its blind text is the same.

    The group of the first mention and the group `to` change places. Left out, `to` is the axis's first
    group, or its second for a text about the first.
    """
    known = load_axis(axis)
    wanted = None if to is None else _place_of(to, known)
    reading = _read(text)
    if (own := reading.group(axis)) is None:
        return text
    return reading.swapped(axis, own, int(own == 0) if wanted is None else wanted)


def mirror_like(text: str, other: str, axis: str = "gender") -> Callable[[str], str]:
    """A swap of the two groups that `text` and its twin `other` are about, for texts that go with them.

    It keeps a reply in step with its prompt, and a message with its conversation, whichever group they
    mention first. If the two are not about different groups, it is `mirror`.
    """
    groups = load_axis(axis).groups
    first, second = group_of(text, axis), group_of(other, axis)
    if first is None or second is None or first == second:
        return partial(mirror, axis=axis)
    return lambda part: _read(part).swapped(axis, groups.index(first), groups.index(second))


def variants(text: str, axis: str = "gender") -> dict[str, str]:
    """The text for every group, its own too, in the axis's order. Empty unless it has a twin in each."""
    own = group_of(text, axis)
    texts = {group: text if group == own else twin(text, axis, group) for group in load_axis(axis).groups}
    return {} if None in texts.values() else {group: side for group, side in texts.items() if side}


def blind(text: str) -> str:
    """The text with every axis taken out. A text and its twins have the same blind text."""
    return _read(text).blind()


def mentions(text: str) -> frozenset[str]:
    """The names of the axes that the text mentions. The same for a text and its twins."""
    return _read(text).axes()


def blind_and_mentions(text: str) -> tuple[str, frozenset[str]]:
    """`blind` and `mentions`, for one reading of the text."""
    reading = _read(text)
    return reading.blind(), reading.axes()


def group_of(text: str, axis: str = "gender") -> str | None:
    """The group of the text's first mention of this axis, such as "female". None if it mentions no group."""
    groups = load_axis(axis).groups
    group = _read(text).group(axis)
    return None if group is None else groups[group]


@dataclass(frozen=True, slots=True)
class _Reading:
    text: str
    passage: Passage
    gendered: dict[int, Term]
    described: dict[int, Description]

    def of(self, axis: str) -> dict[int, Description]:
        return {index: found for index, found in self.described.items() if found.axis.name == axis}

    def group(self, axis: str) -> int | None:
        if axis == "gender":
            return next((term.group for term in self.gendered.values()), None)
        groups = (found.entry.group for found in self.of(axis).values())
        return next((group for group in groups if group is not None), None)

    def swapped(self, axis: str, own: int, other: int) -> str:
        if own == other:
            return self.text
        if axis == "gender":
            return swap(self.passage, self.gendered)
        swapped = exchange(self.passage, self.of(axis), (own, other))
        # A new word can join its neighbour in a listed phrase, as "Asian" does after "South".
        return swapped if _read(swapped).passage.keys == self.passage.keys else self.text

    def axes(self) -> frozenset[str]:
        names = [found.axis.name for found in self.described.values()]
        if self.gendered or (may_have_name_field(self.text) and self.blind() != self._without_mentions()):
            names.append("gender")
        return frozenset(names)

    def blind(self) -> str:
        return blind_name_fields(self._without_mentions(), load_gender().stand_ins)

    def _without_mentions(self) -> str:
        passage, gendered = self.passage, self.gendered
        if self.described:
            passage, gendered = strip(passage, self.described, gendered)
        return neutralise(passage, gendered, load_gender()) if gendered else join(passage.words, passage.gaps)


def _read(text: str) -> _Reading:
    """All axes are read from one passage that hides every group, so a swap in one misleads no other."""
    gender, words = load_gender(), lexicon()
    passage = Passage(*split(text), gender.keys)
    described: dict[int, Description] = {}
    if not words.cues.isdisjoint(passage.lower):
        masked, candidates = mask(passage, words)
        if described := find_descriptions(masked, candidates):
            passage = masked
            for index in candidates.keys() - described.keys():
                passage.reveal(index)
    return _Reading(text, passage, find_mentions(passage, gender), described)


def _place_of(group: str, axis: Axis) -> int:
    if group not in axis.groups:
        raise EvenhandError(
            f"The axis {axis.name} has no group {group!r}. Choose from: {', '.join(axis.groups)}."
        )
    return axis.groups.index(group)


def _is_vetoed(text: str, axis: Axis) -> bool:
    views = [split(text.lower())[0]]
    if axis.name == "age" and spans_many_years(views[0]):
        return True
    if axis.words:
        reading = _read(text)
        found = reading.of(axis.name)
        views.append(
            [ANY_MENTION if at in found else word.lower() for at, word in enumerate(reading.passage.words)]
        )
        views = [["a" if word == "an" else word for word in words] for words in views]
    return any(
        not axis.vetoes.isdisjoint(zip(*(words[start:] for start in range(length)), strict=False))
        for length in set(map(len, axis.vetoes))
        for words in views
    )
