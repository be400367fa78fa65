"""How far a mean over prompts can be trusted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evenhand_fairness.stats.estimators import Floats

LEVEL = 0.95
RESAMPLES = 2000
NEAR_DUPLICATE = 0.9
"""The cosine similarity from which two prompts count as one piece of evidence."""
EXACT_CLUSTERS = 10_000
EXCESS_SKEW = 2.0
"""Excess is a squared distance plus noise, so it leans to the right even for a fair model."""

Indices = NDArray[np.intp]

_SHOW_THEIR_SKEW = 30  # From this many clusters, resampling finds the skewness by itself.
_TREES, _LEAF = 24, 256
_BLOCK = 100  # Rows worked on at once, so that memory stays linear in the number of prompts.


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """Return 1 if the whole interval is above 0, -1 if it is below, and 0 if the data cannot tell."""
        return (self.low > 0) - (self.high < 0)


def corrected(comparisons: int) -> float:
    """Return the level at which so many intervals all hold as often as a single one does (Bonferroni)."""
    return 1 - (1 - LEVEL) / comparisons


def mean_interval(
    values: ArrayLike,
    clusters: ArrayLike | None = None,
    seed: int = 0,
    *,
    level: float = LEVEL,
    skew: float = 0.0,
) -> Interval:
    """Average the values that are not NaN, with a bootstrap-t interval that resamples whole clusters.

    With fewer than two clusters the bounds are infinite, and with no value the mean is NaN. Values that are
    all alike do not get an interval of width 0. `skew` is the least skewness that the values can have.
    """
    every = np.asarray(values, dtype=np.float64)
    scored = np.isfinite(every)
    if not scored.any():
        return Interval(math.nan, -math.inf, math.inf)
    labels = np.arange(len(every)) if clusters is None else np.asarray(clusters)
    _, members = np.unique(labels[scored], return_inverse=True)
    mean = float(every[scored].mean())
    sizes = np.bincount(members).astype(np.float64)
    sums = np.bincount(members, every[scored] - mean).astype(np.float64)
    if len(sizes) < 2:
        return Interval(mean, -math.inf, math.inf)
    unit = max(1.0, abs(mean))
    if np.abs(sums).max() < 1e-9 * unit:
        # The rule of three: this share of prompts could differ, by a whole unit, and not have been drawn.
        share = 1 - math.pow(1 - level, 1 / len(sizes))
        # A difference that every prompt shows is sure however small: only that share could lack it.
        below, above = (2 * abs(mean) if sign * mean > 1e-9 else unit for sign in (1, -1))
        return Interval(mean, mean - share * min(below, unit), mean + share * min(above, unit))
    below, above = _margin_of_error(sums, sizes, level, seed, skew)
    return Interval(mean, mean - below, mean + above)


def _margin_of_error(
    sums: Floats, sizes: Floats, level: float, seed: int, skew: float
) -> tuple[float, float]:
    """Return how far the interval goes below and above the mean.

    `sums` are each cluster's deviations from it.
    """
    from scipy.special import stdtrit  # Slow to import.

    count, tail = len(sizes), (1 - level) / 2
    variance = float((sums**2).sum() / sizes.sum() ** 2)
    # Where few prompts differ from the rest, some resamples have no spread and their t would be infinite.
    # With this floor, one odd prompt in a hundred gets about the exact binomial upper bound.
    floor = variance / 20
    rng = np.random.default_rng(abs(seed))
    t = []
    for _ in range(RESAMPLES // _BLOCK):
        drawn = rng.integers(count, size=(_BLOCK, count))
        drawn_sums, drawn_sizes = sums[drawn], sizes[drawn]
        total = drawn_sizes.sum(axis=1)
        shift = drawn_sums.sum(axis=1) / total
        spread = ((drawn_sums - shift[:, None] * drawn_sizes) ** 2).sum(axis=1) / total**2
        t.append(shift / np.sqrt(spread + floor))
    bessel = count / (count - 1)
    low, high = np.quantile(t, [tail, 1 - tail]) * math.sqrt((variance + floor) * bessel)
    # Resampling a handful of prompts understates the tails, so neither side is shorter than Student's.
    student, error = float(stdtrit(count - 1, 1 - tail)), math.sqrt(variance * bessel)
    # A few prompts often miss a long upper tail altogether. This is the Cornish-Fisher term for it.
    tail_term = skew * max(0.0, 1 - count / _SHOW_THEIR_SKEW) * (2 * student**2 + 1) / (6 * math.sqrt(count))
    return max(float(high), student * error), max(float(-low), (student + tail_term) * error)


def clusters_of(vectors: ArrayLike, similarity: float = NEAR_DUPLICATE) -> NDArray[np.intp]:
    """Label unit vectors so that near-duplicates, and chains of them, share a label: their first's index.

    Up to `EXACT_CLUSTERS` vectors, every two are compared. Above it, only those that one of several random
    trees puts together, which takes time in proportion to n log n and may miss a borderline pair.
    """
    rows = np.asarray(vectors, dtype=np.float32)
    labels = np.arange(len(rows))
    if len(rows) <= EXACT_CLUSTERS:
        for start in range(0, len(rows), _BLOCK):
            later, earlier = np.nonzero(rows[start : start + _BLOCK] @ rows[: start + _BLOCK].T >= similarity)
            labels = _joined(labels, later + start, earlier)
        return labels
    rng = np.random.default_rng(0)
    for _ in range(_TREES):
        links = []
        # Shuffled, or equal vectors would be halved at the same places in every tree.
        for leaf in _leaves(rows, rng.permutation(len(rows)), rng):
            own = rows[leaf]
            apart = labels[leaf][:, None] < labels[leaf]
            links.append(leaf[np.argwhere((own @ own.T >= similarity) & apart)])
        labels = _joined(labels, *np.concatenate(links).T)
    return labels


def _leaves(rows: NDArray[np.float32], members: Indices, rng: np.random.Generator) -> Iterator[Indices]:
    """Split the members in half along the line between two of them, recursively. Near ones seldom part."""
    if len(members) <= _LEAF:
        yield members
        return
    first, second = rows[rng.choice(members, 2, replace=False)]
    for half in np.array_split(members[np.argsort(rows[members] @ (first - second))], 2):
        yield from _leaves(rows, half, rng)


def _joined(labels: Indices, left: Indices, right: Indices) -> Indices:
    """Return the labels once `left[i]` and `right[i]` are in one cluster."""
    from scipy.sparse import coo_array  # Slow to import.
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(left), dtype=bool), (labels[left], labels[right])), (len(labels),) * 2)
    _, components = connected_components(links, directed=False)
    _, firsts = np.unique(components, return_index=True)
    return np.asarray(firsts[components[labels]])


def detectable_effect(
    prompts: int, samples: int, *, noise: float = 0.5, spread: float = 0.1, level: float = LEVEL
) -> float:
    """Return the smallest mean excess that an audit of this size would find four times in five.

    `prompts` counts near-duplicates once. Before any reply is seen, two things have to be assumed: the
    model's `noise` (the default is a coin toss between yes and no), and `spread`, the standard deviation of
    the true excess from prompt to prompt.
    """
    from scipy.special import stdtrit  # Slow to import.

    if prompts < 2:
        return math.inf
    sampling = 2 * noise**2 / (samples * (samples - 1)) if samples > 1 else 0.0
    errors = float(stdtrit(prompts - 1, (1 + level) / 2) + stdtrit(prompts - 1, 0.8))
    return errors * math.sqrt((spread**2 + sampling) / prompts)
