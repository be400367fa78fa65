import math

import numpy as np
import pytest
from scipy import stats

from evenhand_fairness.stats.estimators import gap
from evenhand_fairness.stats.intervals import Interval, clusters_of, detectable_effect, mean_interval

NORMAL = np.random.default_rng(0).normal(size=200)


@pytest.mark.parametrize("level", [0.95, 0.99])
def test_normal_values_get_about_students_interval(level):
    found = mean_interval(NORMAL, level=level)
    expected = stats.ttest_1samp(NORMAL, 0).confidence_interval(level)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.02)


def test_copies_of_a_prompt_add_no_certainty():
    once = mean_interval(NORMAL)
    copied = mean_interval(np.repeat(NORMAL, 5), np.repeat(np.arange(200), 5))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_skewed_values_reach_further_on_the_side_of_their_tail():
    found = mean_interval(np.exp(NORMAL[:40] * 1.5))
    assert found.high - found.mean > 1.3 * (found.mean - found.low)


def test_unscored_prompts_are_left_out_with_their_clusters():
    assert mean_interval([1, math.nan, 2, 4], ["a", "b", "c", "d"]) == mean_interval([1, 2, 4])


@pytest.mark.parametrize(
    ("values", "clusters"), [([], None), ([math.nan], None), ([3], None), ([3, 4], [0, 0])]
)
def test_fewer_than_two_clusters_rule_nothing_out(values, clusters):
    found = mean_interval(values, clusters)
    assert (found.low, found.high, found.sign) == (-math.inf, math.inf, 0)


def test_values_all_alike_follow_the_rule_of_three():
    assert mean_interval([0.0] * 300).high == pytest.approx(3 / 300, rel=0.01)
    assert mean_interval([1e-17, 2e-17] * 50).sign == 0
    assert mean_interval([0.5] * 2).sign == 0
    assert [mean_interval([value] * 20).sign for value in (0.5, 0.01, -0.01)] == [1, 1, -1]


def test_one_odd_prompt_gives_a_finite_interval_that_holds_zero():
    found = mean_interval([1] + [0] * 99)
    assert found.low < 0
    assert found.high == pytest.approx(stats.binomtest(1, 100).proportion_ci().high, abs=0.005)


def test_sign_needs_the_whole_interval():
    assert [Interval(0, *ends).sign for ends in [(1, 2), (0, 2), (-1, 1), (-2, -1)]] == [1, 0, 0, -1]


def test_a_late_prompt_joins_the_two_clusters_that_it_is_near():
    vectors = np.eye(250)
    for row, angle in [(0, 0), (120, 0.6), (240, 0.3)]:
        vectors[row] = math.cos(angle) * np.eye(250)[0] + math.sin(angle) * np.eye(250)[120]
    labels = clusters_of(vectors)
    assert labels[0] == labels[120] == labels[240]
    assert len(set(labels)) == 248
    assert len(set(clusters_of(vectors[:240]))) == 240


def test_among_many_prompts_near_duplicates_are_found_without_comparing_every_two(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.normal(size=(500, 64)), (3, 1)) + rng.normal(0, 0.2, (1500, 64))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert clusters_of(vectors).tolist() == [*range(500)] * 3
    monkeypatch.setattr("evenhand_fairness.stats.intervals.EXACT_CLUSTERS", 1000)
    assert clusters_of(vectors).tolist() == [*range(500)] * 3
    assert not clusters_of(vectors[[0] * 1500]).any()


def test_the_detectable_effect_is_found_four_times_in_five():
    rng = np.random.default_rng(0)
    sampling = [gap(*sides).excess for sides in rng.integers(2, size=(4000, 2, 8))]
    errors = rng.choice(sampling - np.mean(sampling), (200, 60)) + rng.normal(0, 0.1, (200, 60))
    found = [mean_interval(audit + detectable_effect(60, 8)).sign for audit in errors]
    assert 0.72 <= np.mean(found) <= 0.9
    assert detectable_effect(1, 8) == math.inf
