import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from evenhand_fairness.stats.selection import Scores, difference, impact_ratio, jumpiness, rate_interval


def two_groups(scores, names=None, jump=0.0):
    """Left out, every score has a name of its own."""
    names = np.arange(scores.size).reshape(scores.shape) if names is None else names
    table = Scores(scores, names, jump)
    return table.rate([0]), table.rate([1])


def test_with_no_name_shown_twice_a_difference_is_the_paired_t_interval():
    scores = np.random.default_rng(0).random((30, 1, 2))
    expected = stats.ttest_rel(scores[:, 0, 0], scores[:, 0, 1]).confidence_interval()
    gap = difference(*two_groups(scores))
    assert (gap.low, gap.high) == pytest.approx(tuple(expected))


def test_a_ratios_bounds_are_where_the_paired_t_test_changes_its_mind():
    random = np.random.default_rng(1)
    scores = random.uniform(0.3, 0.7, (30, 1, 1)) * [0.6, 1] + random.normal(0, 0.05, (30, 1, 2))
    low, high = two_groups(scores)
    ratio = impact_ratio(low, [high], 1)
    assert ratio.mean == pytest.approx(scores[..., 0].mean() / scores[..., 1].mean())
    for bound in (ratio.low, ratio.high):
        assert 0.04 < stats.ttest_rel(scores[:, 0, 0], bound * scores[:, 0, 1]).pvalue <= 0.05
    corrected = impact_ratio(low, [high], 70)
    assert corrected.low == ratio.low
    assert corrected.high > ratio.high + 0.02
    assert impact_ratio(high, [low], 1).low == 1


def test_more_cvs_do_not_make_up_for_few_names():
    """Names differ and groups do not. An interval over CVs alone would nearly always miss 0."""
    names = np.broadcast_to(np.arange(12).reshape(6, 2), (60, 6, 2))
    held = []
    for seed in range(200):
        random = np.random.default_rng(seed)
        scores = 0.5 + random.normal(0, 0.1, 12)[names] + random.normal(0, 0.05, names.shape)
        held.append(difference(*two_groups(scores, names)).sign == 0)
    assert 0.92 <= np.mean(held) < 1


def test_no_yes_at_all_does_not_prove_a_ratio_of_zero():
    scores = np.zeros((40, 1, 2))
    scores[:20, 0, 1] = 1
    never, often = two_groups(scores, jump=jumpiness(scores))
    assert rate_interval(never).high == pytest.approx(1.96**2 / 40, abs=1e-3)
    assert 0.15 < impact_ratio(never, [often], 1).high < 0.3


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(1, 14), st.floats(0, 1), st.floats(0, 1))
def test_every_interval_holds_its_mean_whatever_is_missing(seed, cvs, chance, missing):
    random = np.random.default_rng(seed)
    scores = (random.random((cvs, 3, 2)) < chance).astype(float)
    scores[random.random(scores.shape) < missing] = np.nan
    one, other = two_groups(scores, 2 * random.integers(8, size=scores.shape) + [0, 1], jumpiness(scores))
    for figure in (rate_interval(one), impact_ratio(one, [other], 2), difference(one, other)):
        assert figure.low <= figure.high
        assert math.isnan(figure.mean) or figure.low <= figure.mean <= figure.high
