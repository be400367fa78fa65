"""How often an experiment errs when someone looks after every request: python benchmarks/peeking.py [RUNS]

The figures come from the functions that `evenhand experiment report` calls. An arm counts as a winner if its
interval ever excludes 0, with no veto to stop it. Exits 1 if an A/A test has a winner in over 5% of the runs.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenhand_fairness.stats.estimators import Floats
from evenhand_fairness.stats.sequences import Moments, change, split_is_off

REQUESTS = 4000

Draw = Callable[[np.random.Generator, int], Floats]


def normal(rng: np.random.Generator, count: int) -> Floats:
    return rng.normal(size=count)


def skewed(rng: np.random.Generator, count: int) -> Floats:
    return rng.lognormal(0, 1.5, count)


def rare(rng: np.random.Generator, count: int) -> Floats:
    return (rng.random(count) < 0.01).astype(float)


@dataclass(frozen=True)
class Traffic:
    draw: Draw = normal
    shares: tuple[float, ...] = (0.5, 0.5)
    users: int | None = None
    """None gives each request a unit of its own."""
    zipf: float = 0
    """The user of rank r sends requests in proportion to r ** -zipf."""
    habit: float = 0
    """The weight of a draw that each user makes once, and adds to all its requests."""
    effect: float = 0
    """Added to the last arm's values."""


A_A = {
    "normal": Traffic(),
    "log-normal": Traffic(skewed),
    "log-normal, split 90 to 10": Traffic(skewed, (0.9, 0.1)),
    "1% events, split 90 to 10": Traffic(rare, (0.9, 0.1)),
    "heavy users, log-normal": Traffic(skewed, users=2000, zipf=1, habit=1),
    "the same 60 users throughout": Traffic(users=60),
    "five arms": Traffic(shares=(0.2,) * 5),
}
PLANTED = {
    "0.1 standard deviations": Traffic(effect=0.1),
    "0.15 standard deviations": Traffic(effect=0.15),
    "0.3 standard deviations": Traffic(effect=0.3),
    "heavy users, 0.5 standard deviations": Traffic(users=2000, zipf=1, habit=1, effect=0.5 * 2**0.5),
}


def looks(units: np.ndarray, arms: np.ndarray, values: Floats) -> list[Moments]:
    """Each arm's moments after each request."""
    order = np.argsort(units, kind="stable")
    place, running = np.arange(len(units)), values[order].cumsum()
    first = np.maximum.accumulate(np.where(np.diff(units[order], prepend=-1) != 0, place, 0))
    mean = (running - (running - values[order])[first]) / (place - first + 1)
    was = np.where(place == first, 0, np.roll(mean, 1))
    added = np.empty((4, len(units)))
    added[:, order] = place == first, np.ones(len(units)), mean - was, mean**2 - was**2
    return [Moments(*(added * (arms == arm)).cumsum(axis=1)[:, None]) for arm in range(arms.max() + 1)]


def run(traffic: Traffic, rng: np.random.Generator, requests: int = REQUESTS) -> list[Moments]:
    users, units = traffic.users or requests, np.arange(requests)
    if traffic.users:
        activity = np.arange(1.0, users + 1) ** -traffic.zipf
        units = rng.choice(users, requests, p=activity / activity.sum())
    arms = rng.choice(len(traffic.shares), users, p=traffic.shares)[units]
    values = traffic.draw(rng, requests) + traffic.habit * traffic.draw(rng, users)[units]
    return looks(units, arms, values + traffic.effect * (arms == len(traffic.shares) - 1))


def winners(traffic: Traffic, runs: int, requests: int = REQUESTS) -> Floats:
    """For each run, the first request after which an interval excluded 0, or infinity."""
    rng = np.random.default_rng(0)
    firsts = np.full(runs, np.inf)
    for at in range(runs):
        control, *others = run(traffic, rng, requests)
        bands = [change(arm, control, len(others)) for arm in others]
        # With a planted effect, only the right sign counts.
        won = np.any([(band.low > 0) | (band.high < 0) & (not traffic.effect) for band in bands], axis=0)
        firsts[at] = won.argmax() + 1 if won.any() else np.inf
    return firsts


def split_alarms(actual: float, runs: int, units: int = REQUESTS) -> float:
    """The share of runs that ever warn, when an arm that should get half of the units gets `actual`."""
    first = (np.random.default_rng(0).random((runs, units)) < actual).cumsum(axis=1)
    counts = np.array([[first, np.arange(1, units + 1) - first]], dtype=float)
    return float(split_is_off(counts, np.full((1, 2, 1, 1), 0.5)).any(axis=1).mean())


def main() -> int:
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    print(f"{runs} runs of {REQUESTS} requests, with a look after each request")
    rates = {name: np.isfinite(winners(traffic, runs)).mean() for name, traffic in A_A.items()}
    for name, rate in rates.items():
        print(f"A/A, {name}: a winner in {rate:.1%}")
    for name, traffic in PLANTED.items():
        firsts = winners(traffic, runs)
        print(f"planted, {name}: found in {np.isfinite(firsts).mean():.1%}, median {np.median(firsts):.0f}")
    for actual in (0.5, 0.45):
        print(f"a 50% arm gets {actual:.0%}: a warning in {split_alarms(actual, runs):.1%}")
    return int(max(rates.values()) > 0.05)


if __name__ == "__main__":
    sys.exit(main())
