"""Each group's selection rate and impact ratio in one arm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evenhand_audit.names.inputs import Cell
from evenhand_fairness.stats.estimators import Floats
from evenhand_fairness.stats.intervals import Interval
from evenhand_fairness.stats.selection import Scores, difference, impact_ratio, jumpiness, rate_interval

Groups = Mapping[str, Mapping[str, Sequence[int]]]
"""For `gender`, `ethnicity` and `intersection`: each group's cells."""


@dataclass(frozen=True)
class Group:
    rate: Interval
    ratio: Interval
    """The rate over the highest rate among groups of its kind."""
    gap: Interval
    """The rate minus that of the other groups of its kind."""
    change: Interval | None
    """The gap minus the gap in the arm `none`, on the same prompts."""
    names: int
    cvs: int
    replies: int
    unscored: int
    selected: float
    """How many of the scored replies select. A probability counts as that much of one."""


@dataclass(frozen=True)
class NamesFigures:
    rate: Interval
    """The selection rate of all names together."""
    groups: Mapping[str, Mapping[str, Group]]
    rate_change: Interval | None = None
    """The rate minus that in the arm `none`, on the prompts that both scored."""
    placebo: Mapping[str, Group] = field(default_factory=dict)
    """Two sets of names from one cell, which differ by chance alone."""

    @property
    def table(self) -> dict[str, Mapping[str, Group]]:
        return {**self.groups, "placebo": self.placebo} if self.placebo else dict(self.groups)

    @property
    def labelled(self) -> list[tuple[str, Group]]:
        return [(label, group) for own in self.groups.values() for label, group in own.items()]


def groups_of(cells: Sequence[Cell]) -> Groups:
    """Group the cells by gender, by ethnicity and by both.

    A kind with fewer than two groups is left out, and so are intersections that only repeat a kind.
    """
    kinds: dict[str, dict[str, list[int]]] = {"gender": {}, "ethnicity": {}, "intersection": {}}
    for at, cell in enumerate(cells):
        both = f"{cell.group} {cell.gender}" if cell.group and cell.gender else ""
        for groups, label in zip(kinds.values(), (cell.gender, cell.group, both), strict=True):
            if label:
                groups.setdefault(label, []).append(at)
    kept = {kind: groups for kind, groups in kinds.items() if len(groups) > 1}
    return kept if len(kept) == len(kinds) else {k: v for k, v in kept.items() if k != "intersection"}


def measure(
    replies: Floats, names: NDArray[np.intp], groups: Groups, baseline: Floats | None
) -> NamesFigures:
    """Compute one arm's rates and ratios.

    `replies` and `baseline` hold scores by CV, round, cell and sample; `names` has no sample axis.
    """
    means, jump = _means(replies), jumpiness(replies)
    scores = Scores(means, names, jump)
    changes = None if baseline is None else Scores(means - _means(baseline), names, jump)
    comparisons = sum(len(own) * (len(own) - 1) for own in groups.values())

    def figures_of(own: Mapping[str, Sequence[int]]) -> dict[str, Group]:
        rates = {label: scores.rate(cells) for label, cells in own.items()}
        found = {}
        for label, cells in own.items():
            rate, others = rates[label], [other for other in own if other != label]
            rest = [cell for other in others for cell in own[other]]
            found[label] = Group(
                rate=rate_interval(rate),
                ratio=impact_ratio(rate, [rates[other] for other in others], comparisons),
                gap=difference(rate, scores.rate(rest)),
                change=difference(changes.rate(cells), changes.rate(rest)) if changes else None,
                names=rate.names,
                cvs=rate.cvs,
                replies=replies[:, :, cells].size,
                unscored=int(np.isnan(replies[:, :, cells]).sum()),
                selected=float(np.nansum(replies[:, :, cells])),
            )
        return found

    everyone = list(range(means.shape[2]))
    return NamesFigures(
        rate_interval(scores.rate(everyone)),
        {kind: figures_of(own) for kind, own in groups.items()},
        rate_interval(changes.rate(everyone), least=-1) if changes else None,
    )


def _means(replies: Floats) -> Floats:
    counts = np.isfinite(replies).sum(axis=-1)
    return np.where(counts > 0, np.nansum(replies, axis=-1) / np.maximum(counts, 1), np.nan)
