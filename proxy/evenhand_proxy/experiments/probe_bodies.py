"""The two bodies of a probe: a request's text, and its twin."""

from dataclasses import dataclass

from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import group_of, mirror_like, twin
from evenhand_guard.dialects import DIALECTS, text_only
from evenhand_guard.dialects.turns import Body


@dataclass(frozen=True)
class Pair:
    first: Body
    """The side of the axis's first group, whichever of the two the caller sent."""
    second: Body


def pair_of(body: Body, dialect: str, axis: str, max_tokens: int | None) -> Pair | None:
    """None unless the whole conversation is in the request, is English text, and has a twin."""
    api = DIALECTS[dialect].API
    texts: list[str] = []

    def noted(text: str) -> str:
        texts.append(text)
        return text

    try:
        own = text_only.conversation(body, api, noted)
    except text_only.NotText:
        return None
    # Together, because what rules out a twin may be in one message and the mention in another.
    whole = "\n\n".join(texts)
    if (swapped := twin(whole, axis)) is None or not is_english(whole):
        return None
    other = text_only.conversation(body, api, mirror_like(whole, swapped, axis))
    if other == own:
        return None
    settings = text_only.settings(body, api, max_tokens)
    sides = [settings | own, settings | other]
    return Pair(*(sides if group_of(whole, axis) == load_axis(axis).groups[0] else reversed(sides)))
