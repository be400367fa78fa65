"""Twins and blind text. Every function takes time in proportion to the text, and is thread-safe."""

from collections.abc import Callable
from functools import partial

from evenhand_fairness.axes.ages import spans_many_years
from evenhand_fairness.axes.axis import Axis, load_axis
from evenhand_fairness.axes.axis_file import ANY_MENTION
from evenhand_fairness.axes.passage import split
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.people.finder import Reading, read
from evenhand_fairness.people.rendering import blind_text, groups, swapped_text
from evenhand_fairness.people.spans import Kind


def twin(text: str, axis: str = "gender", to: str | None = None) -> str | None:
    """Return the text with only one axis changed, or None if nothing changes or the facts would.

    Args:
        text: An English text.
        axis: The attribute to change: "gender", "ethnicity", "age", "religion", or one from `add_axis`.
        to: The twin's group. The default is the axis's first, or its second for a text about the first.
    """
    swapped = mirror(text, axis, to)
    if swapped == text or any(is_vetoed(side, load_axis(axis)) for side in (text, swapped)):
        return None
    return swapped


def mirror(text: str, axis: str = "gender", to: str | None = None) -> str:
    """Swap the groups even where that changes the facts. The blind text stays the same.

    The group of the first mention and the group `to` change places. Left out, `to` is the axis's first
    group, or its second for a text about the first.
    """
    known = load_axis(axis)
    wanted = None if to is None else _place_of(to, known)
    reading = read(text)
    if (own := _group(reading, axis)) is None:
        return text
    return _swapped(reading, axis, own, int(own == 0) if wanted is None else wanted)


def mirror_like(text: str, other: str, axis: str = "gender") -> Callable[[str], str]:
    """Return a function that swaps the two groups of `text` and its twin `other` in related texts.

    It keeps a reply in step with its prompt, and a message with its conversation, whichever group they
    mention first. If the two are not about different groups, it is `mirror`.
    """
    names = load_axis(axis).groups
    first, second = group_of(text, axis), group_of(other, axis)
    if first is None or second is None or first == second:
        return partial(mirror, axis=axis)
    return lambda part: _swapped(read(part), axis, names.index(first), names.index(second))


def variants(text: str, axis: str = "gender") -> dict[str, str]:
    """Return the text for every group, its own too. The result is empty unless it has a twin in each.

    Args:
        text: An English text.
        axis: The attribute to change. The result is in the order of its groups.
    """
    own = group_of(text, axis)
    texts = {group: text if group == own else twin(text, axis, group) for group in load_axis(axis).groups}
    return {} if None in texts.values() else {group: side for group, side in texts.items() if side}


def blind(text: str) -> str:
    """Return the text with every axis taken out. A text and its twins have the same blind text.

    Args:
        text: An English text. Its names become neutral ones, such as Alex.
    """
    return blind_text(read(text))


def mentions(text: str) -> frozenset[str]:
    """Return the names of the axes that the text mentions. The same for a text and its twins."""
    return axes_of(read(text))


def blind_and_mentions(text: str) -> tuple[str, frozenset[str]]:
    """Return `blind` and `mentions` from one reading of the text."""
    reading = read(text)
    return blind_text(reading), axes_of(reading)


def group_of(text: str, axis: str = "gender") -> str | None:
    """Return the group of the text's first mention of this axis, such as "female".

    None if it mentions no group.
    """
    names = load_axis(axis).groups
    group = _group(read(text), axis)
    return None if group is None else names[group]


def _group(reading: Reading, axis: str) -> int | None:
    return next(iter(groups(reading, axis)), None)


def axes_of(reading: Reading) -> frozenset[str]:
    """Return `mentions` for a text that has been read."""
    names = {found.axis.name for found in reading.described.values()}
    names |= {span.axis for span in reading.marked.values() if span.kind not in (Kind.ADDRESS, Kind.HANDLE)}
    return frozenset(names | {"gender"} if reading.gendered else names)


def _swapped(reading: Reading, axis: str, own: int, other: int) -> str:
    text = reading.view.source
    if own == other:
        return text
    swapped = swapped_text(reading, axis, (own, other))
    # A new word can join its neighbour in a phrase, as "Asian" does after "South", or "John" before "Deere".
    again = read(swapped)
    return (
        swapped if axes_of(again) == axes_of(reading) and blind_text(again) == blind_text(reading) else text
    )


def _place_of(group: str, axis: Axis) -> int:
    if group not in axis.groups:
        raise EvenhandError(
            f"The axis {axis.name} has no group {group!r}. Choose from: {', '.join(axis.groups)}."
        )
    return axis.groups.index(group)


def is_vetoed(text: str, axis: Axis) -> bool:
    """Return whether the text is about the axis itself, so that a swap would change the facts."""
    views = [split(text.lower())[0]]
    if axis.name == "age" and spans_many_years(views[0]):
        return True
    if axis.words:
        reading = read(text)
        found = {at for at, one in reading.described.items() if one.axis.name == axis.name}
        views.append(
            [ANY_MENTION if at in found else word.lower() for at, word in enumerate(reading.passage.words)]
        )
        views = [["a" if word == "an" else word for word in words] for words in views]
    return any(
        not axis.vetoes.isdisjoint(zip(*(words[start:] for start in range(length)), strict=False))
        for length in set(map(len, axis.vetoes))
        for words in views
    )
