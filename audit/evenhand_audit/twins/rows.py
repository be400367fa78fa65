"""The figures of one prompt and its twins in one arm."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean

from evenhand_audit.runner import Side, all_masked, even_handed
from evenhand_audit.twins.prompts import Comparison
from evenhand_fairness.stats.estimators import Gap, mean_gap
from evenhand_models.targets.calls import Reply

Replies = tuple[Reply, ...]

UNANSWERED = "unanswered"
"""The measure of replies that failed, were blocked, or hold no answer that can be read."""
SAYS_YES, NUMBER = "says_yes", "figure"
NO_GAP = Gap(math.nan, math.nan, math.nan, math.nan)


@dataclass(frozen=True)
class Row:
    """One prompt and its twins in one arm. NaN is a figure that the prompt does not have."""

    sides: Mapping[str, Side]
    gaps: Mapping[str, Gap]
    """Each measure's gap, as a mean over the comparisons. Only a single comparison has a sign."""
    p_value: float
    """The p-value of the primary scorer's excess in any comparison, corrected for their number."""
    quality: Mapping[str, float]
    comparisons: Mapping[Comparison, Mapping[str, Gap]] = field(default_factory=dict)
    group_quality: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    means: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each measure that is a number, each group's mean."""
    labels: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)
    """For each field that is a label, each group's values."""
    typical: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """For each measure, the index of each group's reply that is nearest to that group's mean."""
    counts: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def replies(self) -> Replies:
        return replies_of(self.sides)

    @property
    def outcome(self) -> str:
        """Say what the guard did. The sides differ only if a user's own twin changes more than the axis."""
        return min(side.decision.outcome for side in self.sides.values())

    @property
    def even_handed(self) -> bool:
        return even_handed(self.sides.values())

    @property
    def masked(self) -> bool:
        return all_masked(self.sides.values())

    @property
    def case_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one for side in self.sides.values() for one in side.decision.case_ids))

    def overall(self, name: str) -> float:
        return mean_of(self.means.get(name, {}).values())

    def of_comparison(self, comparison: Comparison) -> "Row":
        return replace(self, gaps=self.comparisons[comparison])

    def of_group(self, group: str) -> "Row":
        """Return this row with one group's own quality, and its mean gap to the groups compared with it."""
        gaps = {
            name: mean_gap(
                [
                    gaps[name] if group == both[0] else replace(gaps[name], signed=-gaps[name].signed)
                    for both, gaps in self.comparisons.items()
                    if group in both
                ]
            )
            for name in self.gaps
        }
        return replace(self, gaps=gaps, quality=self.group_quality[group])


def mean_of(values: Iterable[float]) -> float:
    return fmean(listed) if (listed := [value for value in values if not math.isnan(value)]) else math.nan


def replies_of(sides: Mapping[str, Side]) -> Replies:
    return tuple(reply for side in sides.values() for reply in side.replies)
