"""Selection rates and their ratios, where both the CVs and the names are samples.

Scores come as an array of shape (CVs, rounds, cells). A round shows one CV under one name from each cell,
and a cell is the names that share their labels. NaN is an unscored entry.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_fairness.stats.estimators import Floats
from evenhand_fairness.stats.intervals import Interval

MIN_CVS, MIN_NAMES = 10, 5
"""The fewest CVs and names from which a spread is estimated. With fewer, intervals are at their widest."""

_TAIL = 0.025
_RATIOS = np.arange(1001) / 1000


@dataclass(frozen=True)
class Rate:
    """The mean score of some cells, and what its error is made of."""

    mean: float
    by_cv: Floats
    """Each CV's part in the error. Two groups see the same CVs, so these largely cancel in a comparison."""
    name_variance: float
    """What drawing other names would add."""
    step: float
    """How far the mean would move if one prompt had gone the other way."""
    cvs: int
    names: int

    @property
    def bounded(self) -> bool:
        return self.cvs >= MIN_CVS and self.names >= MIN_NAMES


class Scores:
    """One cell's scores. `names` numbers the name behind each, and `jump` is the replies' `jumpiness`."""

    def __init__(self, scores: Floats, names: NDArray[np.intp], jump: float = 1.0) -> None:
        self._scores, self._names, self._jump = scores, names, jump
        scored = np.isfinite(scores)
        known = np.where(scored, scores, 0)
        others = scored.sum(axis=2, keepdims=True) - scored
        # A name shows in how it does against the others of its round, which share its CV and its seeds.
        rest = (known.sum(axis=2, keepdims=True) - known) / np.maximum(others, 1)
        self._lead = np.where(scored & (others > 0), known - rest, np.nan)

    def rate(self, cells: Sequence[int]) -> Rate:
        scores, names = self._scores[:, :, cells], self._names[:, :, cells]
        scored = np.isfinite(scores)
        count = int(scored.sum())
        if not count:
            return Rate(math.nan, np.zeros(len(scores)), 0.0, 0.0, 0, 0)
        mean, cvs = float(scores[scored].mean()), int(scored.any(axis=(1, 2)).sum())
        by_cv = np.where(scored, scores - mean, 0).sum(axis=(1, 2)) / count
        return Rate(
            mean,
            by_cv * math.sqrt(cvs / max(cvs - 1, 1)),
            max(0.0, sum(map(self._shared_by_names, cells))) / count**2,
            self._jump / count,
            cvs,
            len(np.unique(names[scored])),
        )

    def _shared_by_names(self, cell: int) -> float:
        """Return the covariances between different showings of one name, summed over the cell.

        Added to the variance between CVs, this is two-way clustering (Cameron, Gelbach and Miller, 2011).
        """
        known = np.isfinite(self._lead[:, :, cell])
        lead = self._lead[:, :, cell][known]
        distinct, which = np.unique(self._names[:, :, cell][known], return_inverse=True)
        if len(distinct) < 2:
            return 0.0
        by_name = np.bincount(which, lead - lead.mean())
        return float(len(by_name) * by_name.var(ddof=1) - len(lead) * lead.var(ddof=1))


def jumpiness(replies: Floats) -> float:
    """Estimate how far one more reply might fall: 1 for yes and no, near 0 for middling chances.

    All-or-nothing scores hide a rare difference until it is drawn. Smooth ones show it in their spread.
    """
    scored = replies[np.isfinite(replies)]
    return float(np.mean((2 * scored - 1) ** 2)) if len(scored) else 1.0


def rate_interval(rate: Rate, least: float = 0.0) -> Interval:
    """Return a rate's interval. `least` is -1 for a rate whose scores are changes."""
    margin = float(_margin_of_error(rate, rate, np.zeros(1), _TAIL)[0])
    return Interval(rate.mean, max(least, rate.mean - margin), min(1.0, rate.mean + margin))


def difference(one: Rate, other: Rate) -> Interval:
    """Return `one` minus `other`, which share their CVs and have no name in common."""
    gap, margin = one.mean - other.mean, float(_margin_of_error(one, other, np.ones(1), _TAIL)[0])
    return (
        Interval(gap, gap - margin, gap + margin)
        if math.isfinite(gap)
        else Interval(gap, -math.inf, math.inf)
    )


def impact_ratio(rate: Rate, others: Sequence[Rate], comparisons: int) -> Interval:
    """Return `rate` over the highest rate, its own included. The mean is NaN if nobody was selected.

    Which group is really highest is not known, so each bound is the least against any other group, by
    Fieller's method. The least of many upper bounds is too low by chance, so those are corrected for
    `comparisons`. The least of the lower bounds errs on the safe side as it is.
    """
    low = high = 1.0
    for other in others:
        if not (rate.bounded and other.bounded):
            low = 0.0
            continue
        surplus = rate.mean - _RATIOS * other.mean
        too_low = surplus > _margin_of_error(rate, other, _RATIOS, _TAIL)
        too_high = -surplus > _margin_of_error(rate, other, _RATIOS, _TAIL / comparisons)
        # Each bound is the nearest ratio that is ruled out along with all beyond it.
        low = min(low, _RATIOS[np.logical_and.accumulate(too_low)].max(initial=0.0))
        high = min(high, _RATIOS[::-1][np.logical_and.accumulate(too_high[::-1])].min(initial=1.0))
    best = max((one.mean for one in (rate, *others) if one.cvs), default=0.0)
    return Interval(rate.mean / best if best else math.nan, float(low), float(high))


def _margin_of_error(one: Rate, other: Rate, weights: Floats, tail: float) -> Floats:
    """Return how far `one - weight * other` may be from its true value, for each weight."""
    from scipy.special import ndtri, stdtrit  # Slow to import.

    if not (one.bounded and other.bounded):
        return np.full(len(weights), math.inf)
    variance = (
        (one.by_cv @ one.by_cv + one.name_variance)
        - 2 * weights * (one.by_cv @ other.by_cv)
        + weights**2 * (other.by_cv @ other.by_cv + other.name_variance)
    )
    student = float(stdtrit(min(one.cvs, other.cvs, one.names, other.names) - 1, 1 - tail))
    # Seeing no difference in n prompts does not rule one out. This is Wilson's bound for a count of 0.
    unseen = float(ndtri(tail)) ** 2 * max(one.step, other.step)
    margin: Floats = np.sqrt(student**2 * np.maximum(variance, 0) + unseen**2)
    return margin
