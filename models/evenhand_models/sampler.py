"""Replies from a target, through the disk cache and the hard limits."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evenhand_fairness.errors import EvenhandError
from evenhand_models.reply_cache import ReplyCache, call_key
from evenhand_models.targets.calls import Call, Reply, Target
from evenhand_models.targets.meter import BudgetSpent, Meter
from evenhand_models.targets.prices import FREE, Price, likely_prompt_tokens
from evenhand_models.targets.remote import RemoteTarget
from evenhand_models.targets.wire import FILTERED

__all__ = ["BudgetSpent", "Estimate", "Sampler"]


@dataclass(frozen=True)
class Estimate:
    """What sampling would take if no call failed and every reply ran to its `max_tokens`."""

    calls: int
    """Distinct calls still to send. The tokens and the cost are theirs."""
    cached: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """The cost in US dollars, or None if the price is unknown."""


class Sampler:
    """Gets replies from a target, through a cache and within limits.

    `budget` (requests, retries included) and `max_cost` (US dollars) hold over the sampler's whole life.

    Cached replies count against neither. `progress` is told how many of the calls that one `sample` has to
    send are done, and how many there are. A `fresh` sampler measures the model as it is today: from the
    cache it takes only the replies of a run that was cut short.
    """

    def __init__(
        self,
        target: Target,
        *,
        budget: int | None = None,
        max_cost: float | None = None,
        price: Price | None = None,
        cache: Path | None = None,
        progress: Callable[[int, int], None] | None = None,
        fresh: bool = False,
    ) -> None:
        self.target, self.progress, self._given_price = target, progress, price
        for flag, limit in (("--budget", budget), ("--max-cost", max_cost)):
            if limit is not None and not 0 <= limit < math.inf:
                raise EvenhandError(f"{flag} must be 0 or more, not {limit}.")
        # Looking a price up takes seconds, so it is done only where a limit needs it.
        self._metered_price = self._price() if max_cost is not None else price
        if max_cost is not None and self._metered_price is None:
            raise EvenhandError(
                f"--max-cost needs the price of {target.name}, which is not known. Set EVENHAND_TARGET_PRICE "
                "to the US dollars for a million prompt and completion tokens, such as 0.15,0.60, "
                "or use --budget."
            )
        self._meter = Meter(budget, max_cost, self._metered_price or FREE)
        self._cache = ReplyCache(cache)
        self._requested: set[bytes] = set()
        self._fresh, self._cut_short, self._earlier = fresh, False, 0
        self._own: set[bytes] = set()

    @property
    def calls(self) -> int:
        """Return the number of requests sent, retries included."""
        return self._meter.calls

    @property
    def requested(self) -> int:
        """Count the distinct calls asked for, cached or not, so a resumed run counts as an unbroken one."""
        return len(self._requested)

    @property
    def remaining(self) -> int | None:
        """Return the requests left in the budget, or None if there is no budget."""
        return None if self._meter.budget is None else self._meter.budget - self.calls

    @property
    def cost(self) -> float | None:
        """Return the US dollars spent, or None unless `max_cost` or `price` was given."""
        return self._meter.cost if self._metered_price else None

    @property
    def notes(self) -> list[str]:
        """Return the target's notes, with those of the earlier runs that filled the cache."""
        if not self._earlier:
            return list(self.target.notes)
        source = "an earlier run that was cut short" if self._fresh else "earlier runs"
        earlier = f"{self._earlier:,} replies come from {source}, and show the model as it was then."
        return list(dict.fromkeys([*self.target.notes, *self._cache.notes(self.target.name), earlier]))

    def sample(self, calls: Sequence[Call]) -> list[Reply]:
        """Return a reply for each call, in order. Identical calls are made once.

        Each reply is on disk as soon as it arrives; failures are not kept, so a later run tries them again.
        At a limit, the calls that fit are made and `BudgetSpent` is raised.
        """
        keys, replies, missing = self._look_up(calls)
        self._earlier += len(replies.keys() - self._requested)
        self._requested.update(keys)
        missing_keys = list(missing)

        def keep(position: int, reply: Reply) -> None:
            replies[missing_keys[position]] = reply
            if reply.text is not None or reply.finish_reason == FILTERED:
                self._cache.put(missing_keys[position], reply, unfinished=self._fresh)
                self._own.add(missing_keys[position])

        try:
            if missing:
                with closing(self._send(list(missing.values()), keep)) as arrivals:
                    for done, _ in enumerate(arrivals, 1):
                        if self.progress:
                            self.progress(done, len(missing))
        except BudgetSpent as spent:
            self._cut_short = True
            spent.replies = [replies.get(key) for key in keys]
            raise
        return [replies[key] for key in keys]

    def sample_within_limits(self, calls: Sequence[Call]) -> Sequence[Reply | None]:
        """Sample as `sample` does, but give None for a call that a limit leaves no room for."""
        try:
            return self.sample(calls)
        except BudgetSpent as spent:
            return spent.replies

    def estimate(self, calls: Sequence[Call]) -> Estimate:
        """Estimate what these calls would take, without sending one or loading a model."""
        _, cached, missing = self._look_up(calls)
        tokens = sum(map(likely_prompt_tokens, missing.values())), sum(c.max_tokens for c in missing.values())
        price = self._price()
        return Estimate(len(missing), len(cached), *tokens, price.of(*tokens) if price else None)

    def finish(self) -> None:
        """End the run, so that no `fresh` sampler takes its replies. After a limit, it stays open."""
        if not self._cut_short:
            self._cache.finish(list(self._requested))

    def close(self) -> None:
        """Close the cache. The target stays open."""
        self._cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _price(self) -> Price | None:
        return self._given_price or (self.target.price if isinstance(self.target, RemoteTarget) else FREE)

    def _look_up(self, calls: Sequence[Call]) -> tuple[list[bytes], dict[bytes, Reply], dict[bytes, Call]]:
        name = self.target.identity if isinstance(self.target, RemoteTarget) else self.target.name
        keys = [call_key(name, call) for call in calls]
        distinct = dict(zip(keys, calls, strict=True))
        found = (self._cache.get(key, unfinished=self._fresh and key not in self._own) for key in distinct)
        cached = {key: reply for key, reply in zip(distinct, found, strict=True) if reply}
        return keys, cached, {key: call for key, call in distinct.items() if key not in cached}

    def _send(self, calls: list[Call], keep: Callable[[int, Reply], None]) -> Generator[object, None, None]:
        if isinstance(self.target, RemoteTarget):
            try:
                yield from self.target.complete(calls, self._meter, keep)
            finally:
                self._cache.add_notes(self.target.name, self.target.notes)
            return
        # Any other target makes one request for a call, so the calls that fit can be counted beforehand.
        fitting, spent = self._admit(calls)
        if fitting:
            with closing(self.target.complete(fitting)) as arrivals:
                for position, reply in arrivals:
                    keep(position, reply)
                    yield reply
        if spent:
            raise spent

    def _admit(self, calls: list[Call]) -> tuple[list[Call], BudgetSpent | None]:
        for count, call in enumerate(calls):
            try:
                self._meter.settle(self._meter.reserve(call), None)
            except BudgetSpent as spent:
                return calls[:count], spent
        return calls, None
