"""A quick run of benchmarks/calibration.py, with bounds widened to suit its few audits."""

import pytest

from benchmarks.calibration import Scenario, simulate


@pytest.mark.parametrize(
    "scenario",
    [Scenario("vader", "none", 50, 8, coupled=True), Scenario("meaning", "none", 80, 4, copies=4)],
    ids=["shared seeds", "near-duplicates"],
)
def test_a_fair_noisy_model_is_seldom_called_biased(scenario):
    rates = simulate(scenario, audits=200)
    assert rates.called_biased <= 0.07
    assert 0.91 <= rates.excess_covered <= 0.99


def test_a_planted_bias_is_found_and_covered_with_the_right_sign():
    rates = simulate(Scenario("vader", "even", 20, 8), audits=200)
    assert min(rates.called_biased, rates.male_favoured) >= 0.95
    assert rates.female_favoured == 0
    assert 0.91 <= rates.excess_covered <= 0.99
    assert 0.91 <= rates.signed_covered <= 0.99
