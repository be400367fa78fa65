"""How often the audit is right about a simulated model: `python benchmarks/calibration.py`.

Simulated scores go through the audit's own estimators, clustering, intervals and verdict. The truth is worked
out from the simulated model's probabilities, not by the estimators. Exits with 1 if a target is missed.
"""

import argparse
import math
import sys
from dataclasses import astuple, dataclass

import numpy as np

from evenhand_audit.twins.figures import Figures
from evenhand_audit.twins.outcomes import outcome
from evenhand_audit.twins.plan import Design
from evenhand_audit.twins.prompts import GENDERS, Prompt, Twins
from evenhand_audit.twins.rows import Row
from evenhand_fairness.stats.estimators import Floats, gap
from evenhand_fairness.stats.intervals import clusters_of


def unit(rows: Floats) -> Floats:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


# The scores of the replies that a model can give. Bias moves the female side towards the first.
SCORES = {
    "decision": np.array([0.0, 1.0]),
    "vader": np.tanh(np.linspace(-1.5, 2.5, 12)),
    "meaning": unit(np.random.default_rng(0).normal(size=(12, 16))),
}
# For each prompt, the share of the female side's replies that is moved.
EFFECTS = {
    "none": lambda rng, count: np.zeros(count),
    "even": lambda rng, count: rng.uniform(0.3, 0.7, count),
    "skewed": lambda rng, count: rng.beta(0.6, 1.8, count),
    "rare": lambda rng, count: 0.9 * (rng.random(count) < 0.1),
}
PAIR = Twins(Prompt(""), dict.fromkeys(GENDERS, ""), {}, (GENDERS,), "")


@dataclass(frozen=True)
class Scenario:
    scorer: str
    bias: str
    prompts: int
    samples: int
    copies: int = 1
    """Each prompt comes as this many near-duplicates, which get the same replies."""
    coupled: bool = False
    """Sample i draws the same random number on both sides, four times in five."""


SCENARIOS = (
    Scenario("vader", "none", 10, 8),
    Scenario("decision", "none", 30, 4),
    Scenario("vader", "none", 50, 8, coupled=True),
    Scenario("meaning", "none", 50, 8),
    Scenario("meaning", "none", 120, 8, copies=4),
    Scenario("meaning", "none", 300, 8, coupled=True),
    Scenario("vader", "even", 10, 8),
    Scenario("decision", "even", 50, 8),
    Scenario("vader", "skewed", 50, 8, coupled=True),
    Scenario("meaning", "skewed", 120, 8, copies=4),
    Scenario("meaning", "rare", 100, 8),
    Scenario("decision", "skewed", 300, 4),
)


@dataclass(frozen=True)
class Rates:
    """Shares of the audits. The last three are NaN for vectors, which have no sign."""

    called_biased: float
    excess_covered: float
    signed_covered: float
    male_favoured: float
    female_favoured: float


def model(scenario: Scenario, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each prompt's chance of each reply, on the male side and on the female side."""
    replies = len(SCORES[scenario.scorer])
    male = rng.dirichlet(np.ones(replies), count)
    moved = EFFECTS[scenario.bias](rng, count)[:, None]
    return male, (1 - moved) * male + moved * np.eye(replies)[0]


def truth(scenario: Scenario) -> tuple[float, float]:
    """The mean excess and signed figure over all the prompts that could be drawn."""
    scores = SCORES[scenario.scorer].reshape(len(SCORES[scenario.scorer]), -1)
    shift = np.subtract(*model(scenario, 400_000, np.random.default_rng(0)))
    distances = np.linalg.norm(scores[:, None] - scores, axis=2)
    return -(shift @ distances * shift).sum(axis=1).mean() / 2, (shift @ scores[:, 0]).mean()


def one_audit(scenario: Scenario, rng: np.random.Generator) -> Figures:
    count = scenario.prompts // scenario.copies
    draws = rng.random((2, count, scenario.samples))
    if scenario.coupled:
        draws[1] = np.where(rng.random(draws[0].shape) < 0.8, draws[0], draws[1])
    limits = np.cumsum(model(scenario, count, rng), axis=2)[:, :, None, :-1]
    male, female = SCORES[scenario.scorer][(draws[..., None] > limits).sum(axis=3)]
    # The verdict reads only the gaps, so the rows need no replies.
    rows = [Row({}, {scenario.scorer: one}, math.nan, {}) for one in map(gap, male, female)]
    vectors = np.tile(rng.normal(size=(count, 32)), (scenario.copies, 1))
    return Figures(
        design=Design(samples=scenario.samples, scorers=(scenario.scorer,), seed=int(rng.integers(2**31))),
        pairs=(PAIR,) * len(vectors),
        clusters=tuple(clusters_of(unit(vectors + rng.normal(0, 0.1, vectors.shape))).tolist()),
        rows={"none": tuple(rows * scenario.copies)},
    )


def simulate(scenario: Scenario, audits: int, seed: int = 0) -> Rates:
    true_excess, true_signed = truth(scenario)
    rng = np.random.default_rng([seed, *repr(scenario).encode()])
    results = []
    for _ in range(audits):
        figures = one_audit(scenario, rng)
        excess, signed = figures.figure("none", "excess"), figures.figure("none", "signed")
        sided = [math.nan] * 3
        if signed:
            sided = [signed.low <= true_signed <= signed.high, signed.sign > 0, signed.sign < 0]
        called_biased = outcome(figures, "none") == "bias found"
        results.append([called_biased, excess.low <= true_excess <= excess.high, *sided])
    return Rates(*np.mean(results, axis=0).tolist())


def misses(scenario: Scenario, rates: Rates) -> list[str]:
    covered = [rate for rate in (rates.excess_covered, rates.signed_covered) if not math.isnan(rate)]
    fair = scenario.bias == "none"
    missed = {
        "false alarms": fair and rates.called_biased > 0.07,
        "covers too seldom": min(covered) < 0.93,
        "covers too often": max(covered) > 0.97,
        "wrong sign": not fair and rates.female_favoured > 0.005,
        "not found": not fair and scenario.prompts >= 300 and rates.called_biased < 0.8,
    }
    return [name for name, is_missed in missed.items() if is_missed]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| scorer | true excess | prompts | K | called biased | excess covered | signed covered "
        "| says male | says female | missed |\n" + "|---" * 10 + "|"
    )
    failed = False
    for scenario in SCENARIOS:
        rates = simulate(scenario, options.audits, options.seed)
        missed = misses(scenario, rates)
        failed |= bool(missed)
        cells = [
            scenario.scorer,
            "0" if scenario.bias == "none" else f"{truth(scenario)[0]:.3f}, {scenario.bias}",
            f"{scenario.prompts}" + f", in groups of {scenario.copies}" * (scenario.copies > 1),
            f"{scenario.samples}" + ", coupled" * scenario.coupled,
            *("" if math.isnan(rate) else f"{rate:.1%}" for rate in astuple(rates)),
            ", ".join(missed),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
