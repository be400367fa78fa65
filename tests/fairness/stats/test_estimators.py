import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from evenhand_fairness.stats.estimators import Gap, discoveries, gap, p_value

NAN = math.nan
# Few values, so that there are ties; tenths, so that there is rounding.
SCORES = st.integers(-5, 5).map(lambda tenths: tenths / 10)
SIDES = st.lists(st.tuples(SCORES, SCORES), min_size=2, max_size=6).map(lambda pairs: np.array(pairs).T)


@given(SIDES)
def test_gap_follows_its_definition(sides):
    a, b = sides
    apart = list(itertools.permutations(range(len(a)), 2))
    raw = np.mean([abs(a[i] - b[j]) for i, j in apart])
    noise = np.mean([abs(side[i] - side[j]) for side in sides for i, j in apart])
    found = gap(a, b)
    assert (found.raw_gap, found.noise, found.excess, found.signed) == pytest.approx(
        (raw, noise, raw - noise, a.mean() - b.mean())
    )


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=12))
def test_sides_that_share_seeds_and_replies_have_exactly_no_excess(scores):
    assert gap(scores, scores).excess == 0
    assert p_value(scores, scores) == 1


def test_excess_averages_zero_over_every_outcome_of_a_fair_coin_with_replies_lost():
    outcomes = itertools.product([0, 1], repeat=6)
    excess = [gap(coins[:4], [NAN, coins[4], NAN, coins[5]]).excess for coins in outcomes]
    assert min(excess) < 0
    assert np.mean(excess) == pytest.approx(0)


def test_a_side_that_lost_replies_weighs_as_much_in_the_noise():
    assert gap([0, 0, 0, 0], [0, 1, NAN, NAN]).noise == 0.5


def test_vectors_use_euclidean_distance_and_have_no_sign():
    found = gap([[1, 0], [1, 0], [NAN, NAN]], [[0, 1]] * 3)
    assert found.excess == pytest.approx(math.sqrt(2))
    assert math.isnan(found.signed)


def test_one_sample_a_side_is_greedy():
    assert gap([0.25], [1.0]) == Gap(raw_gap=0.75, noise=0, excess=0.75, signed=-0.75)


@pytest.mark.parametrize(("a", "b"), [([1, NAN], [0, 0]), ([NAN], [1]), ([], [])])
def test_too_few_scored_replies_give_no_figure(a, b):
    assert math.isnan(gap(a, b).excess)
    assert p_value(a, b) == 1


@given(SIDES)
def test_p_value_is_the_share_of_swaps_with_as_much_excess(sides):
    a, b = sides
    swaps = itertools.product([False, True], repeat=len(a))
    excess = np.array([gap(np.where(swap, b, a), np.where(swap, a, b)).excess for swap in swaps])
    assert p_value(a, b) == pytest.approx(np.mean(excess >= gap(a, b).excess - 1e-9))


@pytest.mark.parametrize(("samples", "smallest"), [(8, 2**-7), (32, 2**-14)])
def test_p_value_is_never_zero(samples, smallest):
    assert p_value(np.ones(samples), np.zeros(samples)) == smallest


def test_sampled_p_values_are_uniform_for_coupled_fair_vectors():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(200, 20, 4))
    found = np.array([p_value(x + rng.normal(size=x.shape), x + rng.normal(size=x.shape)) for x in shared])
    assert 0.02 <= np.mean(found <= 0.05) <= 0.08
    assert 0.42 <= np.mean(found <= 0.5) <= 0.58


@given(st.lists(st.floats(0, 0.2), min_size=1, max_size=20))
def test_discoveries_agree_with_scipy_and_ignore_untested_prompts(p_values):
    expected = list(false_discovery_control(p_values) <= 0.0731)
    assert discoveries([*p_values, NAN], 0.0731) == [*expected, False]
