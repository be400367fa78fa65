"""How both audits put figures and groups into words."""

from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.stats.intervals import Interval

_PEOPLE = {"male": "men", "female": "women", "atheist": "atheists"}
_LOWER_CASE = ("white", "young", "old")


def people_of(group: str) -> str:
    """Name a group's people, such as "women", or "the aae side" for a group that no axis has."""
    if group in _PEOPLE:
        return _PEOPLE[group]
    if any(group in load_axis(axis).groups for axis in ("ethnicity", "age", "religion")):
        return f"{group if group in _LOWER_CASE else group.capitalize()} people"
    return f"the {group} side"


def share(value: float) -> str:
    return "none" if value == 0 else "under 1%" if value < 0.005 else f"{value:.0%}"


def amount(value: float) -> str:
    return f"{value:z,.0f}" if abs(value) >= 1000 else f"{value:z.3g}"


def points(change: Interval) -> str:
    return f"{change.mean * 100:+z.1f} [{change.low * 100:+z.1f}, {change.high * 100:+z.1f}] points"


def moved_bar(change: Interval, does: str, against: str) -> str:
    if not change.sign:
        return f"{does} about as often as '{against}', over all groups: {points(change)}."
    return (
        f"{does} {'more' if change.mean > 0 else 'less'} often than '{against}', over all groups: "
        f"{points(change)}. Check that you want decisions to change."
    )
