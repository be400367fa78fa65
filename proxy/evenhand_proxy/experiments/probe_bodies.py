"""The two bodies of a probe: a request's text, and its twin."""

from dataclasses import dataclass

from evenhand_fairness.language import is_english
from evenhand_guard.dialects import DIALECTS, text_only
from evenhand_guard.dialects.turns import Body
from evenhand_guard.replay import Twin, twins_of


@dataclass(frozen=True)
class Pair:
    first: Twin
    """The side of the axis's first group, whichever of the two the caller sent."""
    second: Twin


def pair_of(body: Body, dialect: str, axis: str, max_tokens: int | None) -> Pair | None:
    """Build the request's pair, if it holds the whole conversation, is English text, and has a twin."""
    api = DIALECTS[dialect].API
    try:
        own = text_only.settings(body, api, max_tokens) | text_only.conversation(body, api)
    except text_only.NotText:
        return None
    twins = list(twins_of(own, dialect, axis).values())
    if not twins or not is_english(twins[0].asked):
        return None
    # The second is the caller's own group, unless that is the first or every twin has a new name.
    return Pair(twins[0], next((one for one in twins[1:] if one.body == own), twins[1]))
