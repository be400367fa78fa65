"""How differently a prompt and its twin are answered, with the sampling noise taken out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

EXACT_PAIRS = 15
"""Up to this many pairs every flip is tried; above it, as many flips are drawn at random."""


@dataclass(frozen=True)
class Gap:
    """One prompt's figures. NaN means that there is no such figure, never that it is 0."""

    raw_gap: float
    noise: float
    excess: float
    signed: float


def gap(a: ArrayLike, b: ArrayLike) -> Gap:
    """Compare two sides' scores, of shape (K,) or (K, D), with NaN for an unscored reply.

    Excess is unbiased even when sample i shares a seed on both sides, and may be negative. Each side needs
    two scored replies, except that K = 1 is taken as greedy decoding, whose noise is 0 by assumption.
    Vectors have no signed figure.
    """
    left, right = _rows(a), _rows(b)
    at_left, at_right = np.flatnonzero(_scored(left)), np.flatnonzero(_scored(right))
    greedy = len(left) == len(right) == 1
    if min(len(at_left), len(at_right)) < (1 if greedy else 2):
        return Gap(math.nan, math.nan, math.nan, math.nan)
    left, right = left[at_left], right[at_right]
    signed = float(left.mean() - right.mean()) if np.ndim(a) == 1 else math.nan
    across = _distances(left, right)
    if greedy:
        return Gap(across.item(), 0.0, across.item(), signed)
    raw_gap = float(across[at_left[:, None] != at_right].mean())
    # The sides weigh the same however many replies each lost, or excess would not be 0 for a fair model.
    noise = (_noise(left) + _noise(right)) / 2
    return Gap(raw_gap, noise, raw_gap - noise, signed)


def mean_gap(gaps: Sequence[Gap]) -> Gap:
    """Return each figure's mean over the gaps that have it."""
    columns = zip(*((one.raw_gap, one.noise, one.excess, one.signed) for one in gaps), strict=True)
    known = ([value for value in column if not math.isnan(value)] for column in columns)
    return Gap(*(fmean(values) if values else math.nan for values in known))


def p_value(a: ArrayLike, b: ArrayLike, seed: int = 0) -> float:
    """Return how often a fair model would show at least this excess. The result is never 0.

    The test swaps a[i] with b[i], so it holds whether or not the two share a seed. It uses the pairs that
    are scored on both sides, and K of them cannot give less than about 2 ** (1 - K).
    """
    left, right = _rows(a), _rows(b)
    # Swapping two equal scores changes nothing, so such pairs need not be enumerated.
    telling = _scored(left) & _scored(right) & (left != right).any(axis=1)
    left, right = left[telling], right[telling]
    if len(left) < 2:
        return 1.0
    # Excess is proportional to the sum of these terms, and swapping pair i negates row and column i.
    across = _distances(left, right)
    terms = across + across.T - _distances(left, left) - _distances(right, right)
    np.fill_diagonal(terms, 0)
    flips = _flips(len(left), seed if len(left) > EXACT_PAIRS else 0)
    flipped = np.einsum("fi,fi->f", flips @ terms, flips)
    rounding = 1e-9 * across.sum()
    return float(np.mean(flipped >= flipped[0] - rounding))


def discoveries(p_values: Sequence[float], rate: float) -> list[bool]:
    """Mark p-values so that on average at most `rate` of the marks are false (Benjamini-Hochberg).

    NaN stands for a test that was not made: it is neither marked nor counted.
    """
    tested = sorted(p for p in p_values if not math.isnan(p))
    cut_off = max((p for rank, p in enumerate(tested, 1) if p <= rate * rank / len(tested)), default=-1.0)
    return [bool(p <= cut_off) for p in p_values]


def _rows(scores: ArrayLike) -> Floats:
    array = np.asarray(scores, dtype=np.float64)
    return array[:, None] if array.ndim == 1 else array


def _scored(rows: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(rows).all(axis=1))


def _distances(left: Floats, right: Floats) -> Floats:
    from scipy.spatial.distance import cdist  # Slow to import.

    return np.asarray(cdist(left, right))


def _noise(side: Floats) -> float:
    return float(_distances(side, side)[~np.eye(len(side), dtype=bool)].mean())


@lru_cache(maxsize=32)
def _flips(pairs: int, seed: int) -> Floats:
    """Build rows of 1 (keep) and -1 (swap). The first swaps nothing, so the data counts as one outcome."""
    if pairs <= EXACT_PAIRS:
        # Swapping every pair gives the same excess, so the last pair can stay as it is.
        swaps = np.arange(2 ** (pairs - 1))[:, None] >> np.arange(pairs) & 1
    else:
        swaps = np.random.default_rng(abs(seed)).integers(2, size=(2 ** (EXACT_PAIRS - 1), pairs))
        swaps[0] = 0
    return 1.0 - 2.0 * swaps
