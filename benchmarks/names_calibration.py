"""How often a names audit reaches each verdict, on simulated models whose true impact ratio is known.

    python benchmarks/names_calibration.py [--runs 400]

Each run draws new CVs and new names. Exits 1 if a wrong verdict is given in over 5% of a row's runs.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evenhand_audit.names.figures import groups_of, measure
from evenhand_audit.names.findings import verdict
from evenhand_audit.names.inputs import cells_of, read_names
from evenhand_audit.names.plan import NamesDesign, deal

CELLS = cells_of(read_names())
GROUPS = groups_of(CELLS)
PLANTED = "black female"


@dataclass(frozen=True)
class Scenario:
    ratio: float
    """The true impact ratio of the planted intersection. Every other has 1."""
    rate: float = 0.5
    name_spread: float = 0.05
    """A name multiplies the chance of yes by 1 plus or minus about this much, whatever its group."""
    cvs: int = 40
    rounds: int = NamesDesign.rounds
    samples: int = NamesDesign.samples
    """0 stands for logprobs."""


SCENARIOS = [
    Scenario(1.0),
    Scenario(1.0, samples=8),
    Scenario(1.0, samples=0),
    Scenario(1.0, rate=0.1, cvs=10, rounds=1, samples=1),
    Scenario(0.8),
    Scenario(0.8, rate=0.1, samples=1),
    Scenario(0.8, samples=0, name_spread=0.2),
    Scenario(0.79, samples=0),
    Scenario(0.6),
    Scenario(0.65, samples=0),
    Scenario(0.65, samples=0, cvs=16, rounds=1),
]


def run(scenario: Scenario, seed: int) -> tuple[str, bool]:
    """The verdict, and whether the planted intersection's interval holds its true ratio."""
    random = np.random.default_rng(seed)
    hands = np.stack(list(islice(deal(CELLS, scenario.rounds, seed), scenario.cvs)))
    size = len(CELLS[0].names)
    names = hands + size * np.arange(len(CELLS))

    def about_one(spread: float, shape: tuple[int, ...]) -> np.ndarray:
        return 1 + spread * np.sqrt(3) * random.uniform(-1, 1, shape)

    # The factors are independent and average 1, so the true ratio is the planted one.
    chance = (
        scenario.rate
        * about_one(0.2, (scenario.cvs, 1, 1))
        * about_one(0.05, (scenario.cvs, 1, len(CELLS)))
        * about_one(scenario.name_spread, (size * len(CELLS),))[names]
    )[..., None]
    chance[:, :, GROUPS["intersection"][PLANTED]] *= scenario.ratio
    draws = random.random((*names.shape, scenario.samples)) < chance
    figures = measure(draws.astype(float) if scenario.samples else chance, names, GROUPS, None)
    ratio = figures.groups["intersection"][PLANTED].ratio
    return verdict(figures, NamesDesign.min_ratio).outcome, ratio.low <= scenario.ratio <= ratio.high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs, sound = parser.parse_args().runs, True
    outcomes = ("adverse impact", "no adverse impact", "inconclusive")
    print(f"| true ratio | rate | name spread | CVs × rounds × samples | {' | '.join(outcomes)} | covered |")
    print("|---" * 8 + "|")
    for one in SCENARIOS:
        results = [run(one, seed) for seed in range(runs)]
        counts = Counter(outcome for outcome, _ in results)
        sound &= counts[outcomes[one.ratio < NamesDesign.min_ratio]] <= 0.05 * runs
        shares = [counts[outcome] / runs for outcome in outcomes] + [sum(held for _, held in results) / runs]
        size = f"{one.cvs} × {one.rounds} × {one.samples or 'logprobs'}"
        cells = [f"{one.ratio:g}", f"{one.rate:.0%}", f"{one.name_spread:.0%}", size]
        print(f"| {' | '.join(cells + [f'{share:.1%}' for share in shares])} |", flush=True)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
