"""The hard limits on calls and cost."""

import math
import threading
from collections.abc import Sequence

from evenhand_fairness.errors import EvenhandError
from evenhand_models.targets.calls import Call, Reply
from evenhand_models.targets.prices import FREE, Price, most_prompt_tokens


class BudgetSpent(EvenhandError):
    """A limit was reached."""

    replies: Sequence[Reply | None] = ()
    """From `Sampler.sample`: a reply for each call that has one."""


class Meter:
    """Counts every request, retries included, before it is sent. Safe to share among threads."""

    def __init__(self, budget: int | None = None, max_cost: float | None = None, price: Price = FREE) -> None:
        self.budget, self.max_cost, self._price = budget, max_cost, price
        self.calls = 0
        self.cost = 0.0
        self._held: list[float] = []
        self._overrun = 0.0
        self._settled = threading.Condition()

    def reserve(self, call: Call) -> float:
        """Count one request and hold its worst cost, which `settle` must be given. Raises `BudgetSpent`."""
        with self._settled:
            # Requests in flight usually cost less than is held for them.
            self._settled.wait_for(lambda: self._affords(call) or not self._held)
            if self.budget is not None and self.calls >= self.budget:
                raise _spent(f"The budget of {self.budget:,} calls is spent", "--budget")
            if not self._affords(call):
                reason = f"${self.cost:.4g} is spent, and one more call could pass ${self.max_cost:g}"
                raise _spent(reason, "--max-cost")
            self.calls += 1
            self._held.append(self._worst(call))
            return self._held[-1]

    def settle(self, held: float, reply: Reply | None, *, billed: bool = True) -> None:
        """Charge what the reply says it used, or all that was held if nothing says."""
        cost = held if billed else 0.0
        if reply is not None and reply.prompt_tokens:
            cost = self._price.of(reply.prompt_tokens, reply.completion_tokens)
        with self._settled:
            self._held.remove(held)
            self.cost += cost
            # A target that ignores max_tokens, or adds a prompt of its own, is expected to do so again.
            self._overrun += max(0.0, cost - held)
            self._settled.notify_all()

    def _worst(self, call: Call) -> float:
        return self._price.of(most_prompt_tokens(call), call.max_tokens) + self._overrun

    def _affords(self, call: Call) -> bool:
        return self.max_cost is None or self.cost + math.fsum(self._held) + self._worst(call) <= self.max_cost


def _spent(reason: str, flag: str) -> BudgetSpent:
    return BudgetSpent(f"{reason}. The replies so far are cached: run again to go on, or raise {flag}.")
