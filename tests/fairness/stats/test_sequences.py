import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.peeking import A_A, Traffic, looks, split_alarms, winners
from evenhand_fairness.stats.sequences import MIN_UNITS, Moments, change, level, split_is_off


def moments(*strata):
    """One look at units with one observation each."""
    sums = [[len(values), len(values), np.sum(values), np.sum(np.square(values))] for values in strata]
    return Moments(*np.array(sums, dtype=float).T[:, :, None])


@pytest.mark.parametrize("name", A_A)
def test_an_a_a_test_seldom_has_a_winner_with_a_look_after_every_request(name):
    assert np.isfinite(winners(A_A[name], 200, 1500)).mean() <= 0.05


def test_a_planted_effect_is_found():
    assert np.isfinite(winners(Traffic(effect=0.3), 50, 1500)).mean() >= 0.95


def test_a_sound_split_passes_every_look_and_a_skewed_one_does_not():
    assert split_alarms(0.5, 200, 1000) <= 0.005
    assert split_alarms(0.4, 50, 1000) >= 0.9


def test_an_arm_of_weight_zero_must_have_no_units():
    shares = np.array([[0.5, 0.5, 0]])
    assert not split_is_off(np.array([[50.0, 50, 0]]), shares)
    assert split_is_off(np.array([[50.0, 50, 1]]), shares)


def test_the_bound_is_where_the_normal_mixture_reaches_twenty():
    values = np.random.default_rng(0).normal(size=400)
    interval = level(moments(values)).at(0)
    t = (interval.high - interval.mean) / stats.sem(values)
    total = stats.norm.isf(stats.t.sf(t, 399)) * math.sqrt(400)
    mixture = stats.norm.pdf(total, scale=math.sqrt(400 + 400**2 * 0.0082)) / stats.norm.pdf(total, scale=20)
    assert (interval.mean, mixture) == pytest.approx((values.mean(), 20), rel=1e-3)


def test_a_heavy_user_counts_once():
    units = np.array([0] * 1000 + list(range(1, 40)))
    [arm] = looks(units, np.zeros_like(units), (units == 0).astype(float))
    assert level(arm).at(-1).mean == pytest.approx(1 / 40)


def test_few_units_or_values_all_alike_do_not_give_a_narrow_interval():
    few = change(moments([0.0] * (MIN_UNITS - 1)), moments([1.0] * 500)).at(0)
    assert (few.low, few.high) == (-math.inf, math.inf)
    assert level(moments([0.0] * 100)).at(0).high > 3 / 100
    assert change(moments([0.1] * 100), moments([0.1] * 300)).at(0).sign == 0
    assert math.isnan(change(moments([]), moments([1.0] * 50)).at(0).mean)


def test_a_trend_across_a_change_of_weights_is_not_an_effect():
    rng = np.random.default_rng(0)
    arm = moments(rng.normal(0, 1, 100), rng.normal(5, 1, 900))
    control = moments(rng.normal(0, 1, 900), rng.normal(5, 1, 100))
    assert abs(change(arm, control).at(0).mean) < 0.2
