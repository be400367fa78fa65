"""The warnings that go with an experiment's verdict."""

from collections.abc import Iterator, Mapping, Sequence

from evenhand_proxy.experiments.design import ExperimentDesign
from evenhand_proxy.experiments.report import Experiment, Harm, Outcome

_MANY_FAILED = 0.2


def cautions(
    experiment: Experiment,
    designs: Sequence[ExperimentDesign],
    left_out: int,
    outcomes: Mapping[str, Outcome],
    harms: Sequence[Harm],
) -> Iterator[str]:
    """Return what a reader of the verdict must know. The current design comes last in `designs`."""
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
    yield from _failures(outcomes, harms)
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


def _failures(outcomes: Mapping[str, Outcome], harms: Sequence[Harm]) -> Iterator[str]:
    """Report failures, even where every arm has them or there are too few units to compare."""
    told = {harm.arm for harm in harms if harm.outcome == "errors"}
    for arm, figure in outcomes["errors"].arms.items() if "errors" in outcomes else ():
        if figure.level.mean > _MANY_FAILED and arm not in told:
            yield f"In {arm}, {figure.level.mean:.0%} of the requests failed. The proxy's log says why."
    for arm, figure in outcomes["unscored"].arms.items() if "unscored" in outcomes else ():
        if figure.level.mean > _MANY_FAILED:
            yield (
                f"In {arm}, {figure.level.mean:.0%} of the probes are unscored, and its bias figures rest on "
                "the others. The proxy's log gives the cause of each probe call that failed."
            )
