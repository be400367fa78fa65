"""Intervals that hold however often they are looked at, for means over units.

These are asymptotic confidence sequences: Robbins's normal mixture boundary, with an estimated variance.
Every function works on whole arrays, so one call gives the figures of many looks.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evenhand_fairness.stats.estimators import Floats
from evenhand_fairness.stats.intervals import Interval

ERROR_RATE = 0.05
SPLIT_ERROR_RATE = 0.001
MIN_UNITS = 20
"""An arm with fewer units has infinite bounds: a handful says too little about the variance."""

_MIXTURE = 8.2 / 1000  # At 95%, the boundary is lowest at about 1,000 observations.
_SPLIT_PRIOR = 10  # Units. A weak prior notices a gross fault early, at little cost to noticing a slight one.


@dataclass(frozen=True)
class Moments:
    """One arm's sums over its units' own means. The first axis is the stratum; any others are looks."""

    units: Floats
    observations: Floats
    total: Floats
    squares: Floats


@dataclass(frozen=True)
class Band:
    """An interval for each look."""

    mean: Floats
    low: Floats
    high: Floats

    def at(self, look: int) -> Interval:
        return Interval(float(self.mean[look]), float(self.low[look]), float(self.high[look]))


def level(arm: Moments, size: float = 1) -> Band:
    """Return the mean over an arm's units, in which a heavy user counts as much as any other.

    `size` is how large a value might be, and matters only where every value so far is 0.
    """
    with np.errstate(all="ignore"):
        units, mean, variance = _summary(arm, size=size)
        return _band(mean, variance / units, units, arm.observations.sum(axis=0), ERROR_RATE)


def change(arm: Moments, control: Moments, comparisons: int = 1) -> Band:
    """Return `arm` minus `control`.

    All `comparisons` such bands hold at every look together, 95 times in 100.

    Arms are compared within each stratum, so their shares may differ from one stratum to the next.
    """
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(arm.units * control.units / (arm.units + control.units))
        weights /= weights.sum(axis=0)
        mean = np.nan_to_num(arm.total / arm.units - control.total / control.units)
        # A small arm that has not yet met a rare, large value understates its variance. The other has met it.
        pooled = _summary(arm, control)[2]
        variance = sum(
            np.maximum(_summary(side, size=None)[2], pooled)
            * np.nan_to_num(weights**2 / side.units).sum(axis=0)
            for side in (arm, control)
        )
        units = np.minimum(*((side.units * (weights > 0)).sum(axis=0) for side in (arm, control)))
        observations = (arm.observations + control.observations).sum(axis=0)
        return _band((weights * mean).sum(axis=0), variance, units, observations, ERROR_RATE / comparisons)


def growth_needed(arm: Moments, control: Moments, comparisons: int, size: float) -> float:
    """Return how many times today's data would bring the margin of error of `change` down to `size`.

    The moments are those of one look. The answer is infinite if a thousand times the data are too few.
    """
    factors = np.geomspace(1, 1000, 700)
    grown = (Moments(*(sums * factors for sums in vars(side).values())) for side in (arm, control))
    band = change(next(grown), next(grown), comparisons)
    enough = factors[1:][(band.high - band.mean)[1:] <= size]
    return float(enough[0]) if len(enough) else math.inf


def split_is_off(units: Floats, shares: Floats) -> NDArray[np.bool_]:
    """Return whether arms got other shares of the units than they should.

    The axes are stratum, arm, then looks.

    The test is a Dirichlet mixture of likelihood ratios, so a sound split fails it at any look at all with
    a chance of at most SPLIT_ERROR_RATE, by Ville's inequality.
    """
    from scipy.special import gammaln, xlogy  # Slow to import.

    prior = np.where(shares > 0, _SPLIT_PRIOR * shares, 1)
    by_arm = gammaln(prior + units) - gammaln(prior) - xlogy(units, shares)
    by_stratum = by_arm.sum(axis=1) + gammaln(_SPLIT_PRIOR) - gammaln(_SPLIT_PRIOR + units.sum(axis=1))
    return np.asarray(by_stratum.sum(axis=0) >= -math.log(SPLIT_ERROR_RATE))


def _summary(*arms: Moments, size: float | None = 1) -> tuple[Floats, Floats, Floats]:
    """Return the number, mean and variance of these arms' units together. With no `size`, it may be 0."""
    units = np.concatenate([arm.units for arm in arms]).sum(axis=0)
    mean = np.concatenate([arm.total for arm in arms]).sum(axis=0) / units
    square = np.concatenate([arm.squares for arm in arms]).sum(axis=0) / units
    variance = (square - mean**2) * units / (units - 1)
    if size is not None:
        # Values that are all alike do not get a width of 0: one unit could have differed by its whole size.
        alike = variance <= 1e-12 * square
        variance = np.where(alike, np.where(square > 0, square, size**2) / units, variance)
    return units, mean, variance


def _band(mean: Floats, variance: Floats | int, units: Floats, observations: Floats, rate: float) -> Band:
    # The clock counts observations: returning units move their means, and each move is another chance to err.
    clock = _MIXTURE * observations
    squared = (1 + 1 / clock) * (np.log1p(clock) - 2 * math.log(rate))
    # Student's t in place of the normal, by Wallace's approximation, because the variance is estimated.
    squared = (units - 1) * np.expm1(squared / (units - 1.5))
    enough = units >= MIN_UNITS
    margin = np.sqrt(squared * variance)
    return Band(mean, np.where(enough, mean - margin, -np.inf), np.where(enough, mean + margin, np.inf))
