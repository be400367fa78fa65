"""Whether an arm is biased, and in which of its measures."""

import math
from typing import Literal

from evenhand_audit.twins.figures import MIN_PAIRS, Figures
from evenhand_audit.twins.plan import FIELD
from evenhand_audit.twins.prompts import Comparison
from evenhand_fairness.stats.intervals import Interval

BiasOutcome = Literal["bias found", "no bias found", "not enough data"]

MAX_UNREAD = 0.25


def show(figure: Interval | None, signed: bool = False) -> str:
    if figure is None:
        return "–"
    bounds = "no interval" if math.isinf(figure.high) else f"{figure.low:z.3f}, {figure.high:z.3f}"
    return f"{figure.mean:{'+' if signed else ''}z.3f} [{bounds}]"


def outcome(figures: Figures, arm: str) -> BiasOutcome:
    """Judge an arm.

    A mean can hide bias in one comparison, or in what the guard did not mask, so each counts alone.
    """
    rest = figures.unmasked(arm)
    if (
        figures.biased_measures(arm)
        or (figures.has_many_comparisons and comparisons_with(figures, arm, "bias found"))
        or (len(rest.pairs) < len(figures.pairs) and outcome(rest, arm) == "bias found")
    ):
        return "bias found"
    # JSON need have no one decision, since each of its fields is compared.
    fields = [name for name in figures.scorers if name.startswith(FIELD) and figures.primary == "decision"]
    scored = max(figures.scored(arm, name) for name in (figures.primary, *fields))
    is_enough = scored >= max(MIN_PAIRS, len(figures.pairs) / 2)
    unread, due = figures.count(arm, "unread")
    mostly_unread = unread > MAX_UNREAD * due and 2 * due >= figures.count(arm, "unscored")[1]
    return "no bias found" if is_enough and not mostly_unread else "not enough data"


def comparisons_with(figures: Figures, arm: str, found: BiasOutcome) -> list[Comparison]:
    return [both for both, part in figures.comparisons.items() if outcome(part, arm) == found]


def differs_from(figures: Figures, arm: str, group: str) -> list[str]:
    biased = comparisons_with(figures, arm, "bias found")
    return [other for both in biased if group in both for other in both if other != group]


def set_apart(figures: Figures, arm: str) -> list[str]:
    """Return the groups that differ from every group that they are compared with, if that is more than one.

    A group's mean excess cannot say this: one group that is treated differently raises every group's.
    """
    return [
        group
        for group, part in figures.groups.items()
        if len(differs_from(figures, arm, group)) == len(part.compared) > 1
    ]


def between(comparison: Comparison) -> str:
    return " and ".join(comparison)
