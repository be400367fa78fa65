"""Twins and blind text. Every function takes time in proportion to the text, and is thread-safe."""

from evenhand_fairness.axes.axis import AXES, Axis, Term, load_axis
from evenhand_fairness.axes.mentions import LONGEST_PHRASE, find_mentions
from evenhand_fairness.axes.passage import Passage, split
from evenhand_fairness.axes.rewrite import neutralise, swap


def twin(text: str, axis: str = "gender", to: str | None = None) -> str | None:
    """The text with only this axis changed. None if it has no mention, or the swap would change the facts."""
    swapped = mirror(text, axis, to)
    if swapped == text or any(_is_vetoed(side, load_axis(axis)) for side in (text, swapped)):
        return None
    return swapped


def mirror(text: str, axis: str = "gender", to: str | None = None) -> str:
    """The text with every mention swapped, even where that changes the facts. Its blind text is the same."""
    passage, found = _read(text, load_axis(axis))
    if not found:
        return text
    groups = load_axis(axis).groups
    steps = 1 if to is None else groups.index(to) - next(iter(found.values())).group
    return swap(passage, found, steps) if steps else text


def variants(text: str, axis: str = "gender") -> dict[str, str]:
    """The text for every group, its own too, in the axis's order. Empty where there is no twin."""
    if twin(text, axis) is None:
        return {}
    return {group: mirror(text, axis, group) for group in load_axis(axis).groups}


def blind(text: str) -> str:
    """The text with every axis taken out. A text and its twin have the same blind text."""
    for axis in map(load_axis, AXES):
        passage, found = _read(text, axis)
        if found:
            text = neutralise(passage, found, axis)
    return text


def mentions(text: str) -> frozenset[str]:
    """The names of the axes that the text mentions. The same for a text and its twin."""
    return frozenset(name for name in AXES if _read(text, load_axis(name))[1])


def group_of(text: str, axis: str = "gender") -> str | None:
    """The group of the text's first mention of this axis, such as "female". None if it has no mention."""
    loaded = load_axis(axis)
    first = next(iter(_read(text, loaded)[1].values()), None)
    return loaded.groups[first.group] if first else None


def _read(text: str, axis: Axis) -> tuple[Passage, dict[int, Term]]:
    passage = Passage(text, axis.keys)
    return passage, find_mentions(passage, axis)


def _is_vetoed(text: str, axis: Axis) -> bool:
    words = split(text.lower())[0]
    return any(
        not axis.vetoes.isdisjoint(zip(*(words[start:] for start in range(length)), strict=False))
        for length in range(1, LONGEST_PHRASE + 1)
    )
