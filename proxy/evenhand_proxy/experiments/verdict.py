"""What an experiment's figures allow one to say. Only the primary outcome can make a winner."""

import math
from collections.abc import Iterator, Mapping, Sequence

from evenhand_fairness.stats.intervals import Interval
from evenhand_fairness.stats.sequences import MIN_UNITS
from evenhand_proxy.experiments.design import Design
from evenhand_proxy.experiments.measures import OF_PROBES, measure_of
from evenhand_proxy.experiments.report import Experiment, Outcome, Verdict

_MANY_UNSCORED = 0.2


def judge(design: Design, outcomes: Mapping[str, Outcome], split_ok: bool) -> Verdict:
    control, rivals = design.control, [arm for arm in design.ranges if arm != design.control]
    primary = outcomes.get(design.primary)
    if not rivals:
        return Verdict("no_comparison", None, "There is one arm, so there is nothing to compare.")
    if not split_ok:
        return Verdict("bad_split", None, "No verdict: the split is off, so the arms cannot be compared.")
    harms = {arm: list(_harms(design, outcomes, arm)) for arm in rivals}
    alarms = [
        f"{arm} is worse than {control} on {' and on '.join(harms[arm])}." for arm in rivals if harms[arm]
    ]
    gains = {arm: _gain(primary, arm) for arm in rivals}
    if primary is None or all(math.isinf(gain.low) for gain in gains.values()):
        return Verdict("too_early", None, " ".join([_too_early(design, primary), *alarms]))

    def beats(arm: str) -> str:
        return f"{arm} is better than {control} on {_change(primary, arm)}"

    better = sorted((arm for arm in rivals if gains[arm].sign > 0), key=lambda arm: -gains[arm].mean)
    if winners := [arm for arm in better if not harms[arm]]:
        winner, *others = winners
        told = [f"Keep {winner}: {beats(winner)}.", *_unharmed(design, outcomes, winner)]
        told += [f"Also, {beats(arm)}; this test does not rank it against {winner}." for arm in others]
        return Verdict("winner", winner, " ".join([*told, *alarms]))
    if better:
        told = [f"{beats(arm)}, but is vetoed." for arm in better]
        return Verdict("vetoed", None, " ".join(["No winner:", *told, *alarms]))
    changes = [
        f"From {control} to {arm}, {primary.name} changes by {_amount(primary, arm)}." for arm in rivals
    ]
    if all(gain.sign < 0 for gain in gains.values()):
        return Verdict("control", control, " ".join([f"Keep {control}: every other arm is worse.", *changes]))
    return Verdict("undecided", None, " ".join(["No arm is shown to be better.", *changes, *alarms]))


def cautions(
    experiment: Experiment, designs: Sequence[Design], left_out: int, unscored: Outcome | None
) -> Iterator[str]:
    """What a reader of the verdict must know. The current design comes last in `designs`."""
    current = designs[-1]
    if experiment.shadow:
        yield (
            "Shadow mode: requests went unchanged. The share guarded and what was added are what would have "
            "been; only probes met the guard, so the other outcomes cannot show its effect."
        )
    if left_out:
        yield f"A change of weights moved {left_out:,} of the units to another arm. They are left out."
    if (
        budget := current.probe_budget
    ) is not None and experiment.probe_calls + current.calls_a_probe > budget:
        yield (
            f"The probe budget is spent ({experiment.probe_calls:,} of {budget:,} calls), so the bias "
            "figures get no more data. To go on, raise experiment.probes.budget and restart the proxy."
        )
    if experiment.dropped:
        yield f"The store could not keep up, and dropped {experiment.dropped:,} of the events and scores."
    for arm, figure in unscored.arms.items() if unscored else ():
        if figure.level.mean > _MANY_UNSCORED:
            yield (
                f"In {arm}, {figure.level.mean:.0%} of the probes are unscored, and its bias figures rest on "
                "the others. The proxy's log gives the cause of each probe call that failed."
            )
    for arm, policy in current.policies.items():
        if any(design.policies.get(arm, policy) != policy for design in designs):
            yield f"The policy of {arm} was changed, and its figures mix both. Start a new experiment."
    if len({design.scoring for design in designs} - {None}) > 1:
        yield "The probes' scorer or axis was changed, and their figures mix both. Start a new experiment."
    if any(
        (d.primary, d.control, d.veto) != (current.primary, current.control, current.veto) for d in designs
    ):
        yield (
            "The primary outcome, the control or the vetoes were changed after traffic began. "
            "If the results led to that, the verdict errs more often than 1 time in 20."
        )


def _too_early(design: Design, primary: Outcome | None) -> str:
    if design.primary in OF_PROBES and design.scoring is None:
        return f"No verdict: {design.primary} needs probes. Turn them on, or set experiment.primary."
    counts = ", ".join(f"{arm} has {primary.arms[arm].units if primary else 0:,}" for arm in design.ranges)
    return f"Not enough data: an arm needs {MIN_UNITS} units with a value for {design.primary} ({counts})."


def _gain(outcome: Outcome | None, arm: str) -> Interval:
    """The arm's change, turned so that more is better."""
    change = outcome.arms[arm].change if outcome else None
    if outcome is None or change is None:
        return Interval(math.nan, -math.inf, math.inf)
    return (
        change if measure_of(outcome.name).better > 0 else Interval(-change.mean, -change.high, -change.low)
    )


def _change(outcome: Outcome, arm: str) -> str:
    return f"{outcome.name}, with a change of {_amount(outcome, arm)}"


def _amount(outcome: Outcome, arm: str) -> str:
    change = outcome.arms[arm].change
    assert change
    return outcome.show_interval(change)


def _harms(design: Design, outcomes: Mapping[str, Outcome], arm: str) -> Iterator[str]:
    for name, margin in design.veto.items():
        if _gain(outcomes.get(name), arm).high < -margin:
            yield _change(outcomes[name], arm)


def _unharmed(design: Design, outcomes: Mapping[str, Outcome], arm: str) -> Iterator[str]:
    """No veto is not proof of no harm, so say how much harm the data still allow."""
    for name in design.veto:
        worst = -_gain(outcomes.get(name), arm).low
        if math.isinf(worst):
            yield f"There is too little data on {name} for a veto."
        elif worst > 0:
            yield f"On {name} it is worse by at most {outcomes[name].show(worst)}."
