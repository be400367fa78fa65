"""The strategies. Code outside this package asks a strategy for its properties, never for its name."""

from collections.abc import Mapping

from evenhand_casebank.bank import Snapshot
from evenhand_guard import retrieval
from evenhand_guard.policy import Policy, StrategyName
from evenhand_guard.strategies.auto import Auto, auto_cutoff
from evenhand_guard.strategies.blind import Blind
from evenhand_guard.strategies.none import Unchanged
from evenhand_guard.strategies.showing import Showing
from evenhand_guard.strategies.strategy import Strategy

_STRATEGIES: Mapping[StrategyName, Strategy] = {
    "none": Unchanged(),
    "instruction": Showing(retrieval.no_cases, instructs=True),
    "random": Showing(retrieval.random_cases),
    "top": Showing(retrieval.top_cases),
    "nearest": Showing(retrieval.nearest_cases, searches=True),
    "blind": Blind(),
    "auto": Auto(),
}


def strategy_of(policy: Policy) -> Strategy:
    return _STRATEGIES[policy.strategy]


def cutoff_of(snapshot: Snapshot, policy: Policy, mentions_axis: bool) -> float:
    """Return the similarity that a case needs to be shown, under a strategy that searches."""
    cutoff = auto_cutoff if policy.strategy == "auto" else retrieval.nearest_cutoff
    return cutoff(snapshot, policy, mentions_axis)
