"""One budget, shared out among the stages of a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Target


@dataclass
class Budget:
    """What is left of `--budget` and `--max-cost`. None is no limit."""

    calls: int | None
    dollars: float | None

    @contextmanager
    def spend(self, target: Target, share: float = 1.0, keep: int = 0) -> Iterator[Sampler]:
        """A sampler that may use this share of what is left, but never the last `keep` calls.

        What it does not use stays in the budget for the later stages.
        """
        calls = None if self.calls is None else max(min(int(self.calls * share), self.calls - keep), 0)
        dollars = None if self.dollars is None else self.dollars * share
        with Sampler(target, budget=calls, max_cost=dollars) as sampler:
            try:
                yield sampler
            finally:
                if self.calls is not None:
                    self.calls -= sampler.calls
                if self.dollars is not None:
                    self.dollars = max(self.dollars - (sampler.cost or 0), 0)
