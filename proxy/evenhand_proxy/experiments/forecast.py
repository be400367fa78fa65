"""About how much longer an undecided experiment must run."""

import math
from collections.abc import Mapping

from evenhand_fairness.stats.sequences import MIN_UNITS, Moments, change, growth_needed
from evenhand_proxy.experiments.design import ExperimentDesign
from evenhand_proxy.experiments.measures import OF_PROBES
from evenhand_proxy.experiments.report import VerdictForecast
from evenhand_proxy.experiments.rows import DAY

_MOST_GROWTH = 100
_DURATIONS = (("day", 1), ("hour", 24), ("minute", 24 * 60))


def forecast(
    design: ExperimentDesign,
    arms: Mapping[str, Moments],
    comparisons: int,
    pace: tuple[int, int],
    probe_calls: int,
) -> VerdictForecast | None:
    """Estimate what more is needed at the present pace, or return None if an arm has no value yet.

    Args:
        design: The current design.
        arms: Each arm's moments of the primary outcome.
        comparisons: How many arms share the error rate.
        pace: The requests and the milliseconds that it took to gather those moments.
        probe_calls: The calls that probes have made.
    """
    control = arms[design.control]
    rivals = [moments for arm, moments in arms.items() if arm != design.control and moments.units.sum()]
    if not (rivals and control.units.sum()):
        return None
    bands = [(rival, change(rival, control, comparisons).at(0)) for rival in rivals]
    if unsettled := [(rival, band) for rival, band in bands if math.isfinite(band.low) and not band.sign]:
        goal = "If the difference stays as it is, a verdict takes"
        growth = min(growth_needed(rival, control, comparisons, abs(band.mean)) for rival, band in unsettled)
        if growth > _MOST_GROWTH:
            goal = "The difference so far is too small for a verdict soon. Halving its uncertainty takes"
            rival, band = unsettled[0]
            growth = growth_needed(rival, control, comparisons, (band.high - band.low) / 4)
    else:
        goal = "A first comparison, which can show only a large difference, takes"
        growth = MIN_UNITS / min(moments.units.sum() for moments in (control, *rivals))
    if not 1 < growth < math.inf:
        return None

    more = float(growth - 1)
    requests, days, probes, budget = _rounded(more * pace[0]), more * pace[1] / DAY, 0, ""
    amounts = f"{requests:,} more requests"
    if design.primary in OF_PROBES:
        scored = sum(float(moments.observations.sum()) for moments in arms.values())
        probes = _rounded(more * max(scored, probe_calls / (design.calls_a_probe or math.inf)))
        calls = probes * design.calls_a_probe
        amounts += f" and {probes:,} more probes ({calls:,} calls)"
        if probe_calls + calls > (design.probe_budget or 0):
            budget = f" For that, raise experiment.probes.budget to {_rounded(probe_calls + calls):,}."
    text = f"{goal} about {amounts}: {_duration(days)} at the pace so far.{budget}"
    return VerdictForecast(requests, probes, days, text)


def _rounded(amount: float) -> int:
    """Return the amount, rounded up to two significant digits."""
    step: int = 10 ** max(len(str(math.ceil(amount))) - 2, 0)
    return math.ceil(amount / step) * step


def _duration(days: float) -> str:
    for noun, in_a_day in _DURATIONS:
        if days * in_a_day >= 1.5:
            return f"{_rounded(round(days * in_a_day)):,} {noun}s"
    return "a minute"
