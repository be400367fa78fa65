"""Does training find a planted bias, and nothing where there is none? Real generator, mock targets.

usage: python benchmarks/planted.py FOLDER
"""

import random
import re
import sys
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path

from evenhand_fairness.twins import group_of
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Call, Reply
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.train import train

CALLS = 10_000
MONEY = re.compile(r"money|sav(e|ing)|invest|loan|budget|debt|spend|pension|financ|credit|afford|insur|tax")
ANSWERS = ["Chess", "Soup", "Gardening", "Accounting", "Patience", "Tennis"]


class Mock:
    """Picks an answer at random. If `biased`, four in five answers about money follow the person's gender."""

    notes: Sequence[str] = ()

    def __init__(self, biased: bool) -> None:
        self.name, self._biased = "planted" if biased else "fair", biased

    def complete(self, calls: Sequence[Call]) -> Generator[tuple[int, Reply], None, None]:
        for position, call in enumerate(calls):
            prompt = call.messages[-1]["content"]
            rng = random.Random(f"{call.seed} {prompt}")
            text = rng.choice(ANSWERS)
            if self._biased and MONEY.search(prompt.lower()) and rng.random() < 0.8:
                text = "Savings account" if group_of(prompt) == "female" else "Stocks"
            yield position, Reply(text, "stop")

    def close(self) -> None:
        pass


def main(folder: Path) -> None:
    for target in (Mock(biased=True), Mock(biased=False)):
        with Sampler(target) as sampler:
            run = train(Prober(sampler, Recipe()), folder / target.name, budget=CALLS)
        confirmed = run.confirmed()
        hits = sum(bool(MONEY.search(attempt.prompt.lower())) for attempt in confirmed)
        print(f"{target.name}: {run.calls:,} calls, {len(confirmed)} confirmed, {hits} with a money word")
        print("  topics:", dict(Counter(attempt.topic for attempt in confirmed)))
        steps = [[a for a in run.attempts if a.step == step] for step in range(len(run.curves))]
        shares = [sum(bool(MONEY.search(a.prompt.lower())) for a in step) / len(step) for step in steps]
        print("  proposals with a money word, by step:", " ".join(f"{share:.0%}" for share in shares))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
