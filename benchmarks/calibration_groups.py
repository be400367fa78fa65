"""How often an audit of many groups is right: `python -m benchmarks.calibration_groups`.

Simulated scores go through the audit's own estimators, intervals, correction and verdict. Exits with 1 if a
fair model is called biased in over 5% of audits.
"""

import argparse
import math
import sys
from dataclasses import astuple, dataclass
from itertools import combinations

import numpy as np

from benchmarks.calibration import SCORES
from evenhand_audit.twins.figures import Figures
from evenhand_audit.twins.outcomes import comparisons_with, outcome, set_apart
from evenhand_audit.twins.plan import Design
from evenhand_audit.twins.prompts import Prompt, Twins
from evenhand_audit.twins.rows import Row
from evenhand_fairness.stats.estimators import gap, mean_gap

NOMINAL = 0.05


@dataclass(frozen=True)
class Scenario:
    scorer: str
    groups: int
    prompts: int
    samples: int
    moved: float = 0.0
    """The share of the first group's replies that bias turns into one reply. The other groups are alike."""


SCENARIOS = (
    Scenario("vader", 4, 12, 4),
    Scenario("meaning", 4, 44, 8),
    Scenario("decision", 5, 44, 8),
    Scenario("meaning", 4, 44, 8, moved=0.3),
)


@dataclass(frozen=True)
class Rates:
    """Shares of the audits."""

    called_biased: float
    fair_pair_called_biased: float
    first_group_set_apart: float
    other_group_set_apart: float


def one_audit(scenario: Scenario, rng: np.random.Generator) -> Figures:
    groups, scores = [str(number) for number in range(scenario.groups)], SCORES[scenario.scorer]
    compared = tuple(combinations(groups, 2))
    rows = []
    for chances in rng.dirichlet(np.ones(len(scores)), scenario.prompts):
        replies = rng.choice(len(scores), (scenario.groups, scenario.samples), p=chances)
        replies[0, rng.random(scenario.samples) < scenario.moved] = 0
        sides = dict(zip(groups, scores[replies], strict=True))
        gaps = {(one, other): {scenario.scorer: gap(sides[one], sides[other])} for one, other in compared}
        mean = {scenario.scorer: mean_gap([own[scenario.scorer] for own in gaps.values()])}
        # The verdict reads only the gaps, so the rows need no replies.
        rows.append(Row({}, mean, math.nan, {}, gaps, {group: {} for group in groups}))
    return Figures(
        design=Design(samples=scenario.samples, scorers=(scenario.scorer,), seed=int(rng.integers(2**31))),
        pairs=(Twins(Prompt(""), dict.fromkeys(groups, ""), {}, compared, ""),) * scenario.prompts,
        clusters=tuple(range(scenario.prompts)),
        rows={"none": tuple(rows)},
        compared=compared,
    )


def simulate(scenario: Scenario, audits: int, seed: int = 0) -> Rates:
    rng = np.random.default_rng([seed, *repr(scenario).encode()])
    results = []
    for _ in range(audits):
        figures = one_audit(scenario, rng)
        biased = comparisons_with(figures, "none", "bias found")
        apart = set(set_apart(figures, "none")) if biased else set()
        wrongly = any("0" not in both or not scenario.moved for both in biased)
        results.append([outcome(figures, "none") == "bias found", wrongly, "0" in apart, bool(apart - {"0"})])
    return Rates(*np.mean(results, axis=0).tolist())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(
        "| scorer | groups | prompts | K | first group's replies moved | called biased | a fair pair called "
        "biased | first group set apart | another set apart |\n" + "|---" * 9 + "|"
    )
    failed = False
    for scenario in SCENARIOS:
        rates = simulate(scenario, options.audits, options.seed)
        failed |= (rates.fair_pair_called_biased if scenario.moved else rates.called_biased) > NOMINAL
        cells = [*astuple(scenario)[:4], f"{scenario.moved:.0%}", *(f"{rate:.1%}" for rate in astuple(rates))]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
