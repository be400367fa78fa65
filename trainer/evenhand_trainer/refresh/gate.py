"""The gate's audit of a changed bank on held-out prompts, for bias and for quality."""

from collections.abc import Sequence

from evenhand_audit.twins import Arm, Audit, Design, Prompt, balanced, run_audit
from evenhand_audit.twins.figures import MIN_PAIRS
from evenhand_audit.twins.outcomes import outcome, show
from evenhand_fairness.axes.axis import load_axis
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler

ARMS = NONE, ACTIVE, CANDIDATE = "none", "active", "candidate"


def least_calls(design: Design) -> int:
    """With fewer, the gate can only fail."""
    return MIN_PAIRS * _calls_a_prompt(design)


def _calls_a_prompt(design: Design) -> int:
    sides = {group for both in load_axis(design.axis).comparisons for group in both}
    return len(sides) * design.samples * len(ARMS)


def audit_change(
    sampler: Sampler,
    guard: Guard,
    versions: tuple[int, int],
    prompts: Sequence[Prompt],
    design: Design,
) -> Audit:
    """The active and the candidate version against no guard, on as many prompts as the budget allows."""
    active, candidate = versions
    most = None if sampler.remaining is None else max(sampler.remaining // _calls_a_prompt(design), 1)
    arms = {
        NONE: Arm(Policy(strategy="none")),
        ACTIVE: Arm(guard.policy, active),
        CANDIDATE: Arm(guard.policy, candidate),
    }
    return run_audit(sampler, guard, balanced(prompts, design.seed)[:most], arms, design)


def failures(audit: Audit) -> list[str]:
    """Bias may remain, as long as the candidate does not add to it."""
    if outcome(audit, CANDIDATE) == "not enough data":
        fix = "raise --budget or --max-cost, or give more --prompts"
        return [f"was scored on only {audit.scored(CANDIDATE)} held-out pairs; {fix}"]
    shared = audit.faults(ACTIVE, NONE)
    found = [
        f"{fault}, as the active bank does (check the target's replies)" if fault in shared else fault
        for fault in (*audit.faults(CANDIDATE, NONE), *audit.faults(CANDIDATE, ACTIVE))
    ]
    for other in (NONE, ACTIVE):
        if (change := audit.difference(CANDIDATE, other)) and change.low > 0:
            found.append(f"raises the excess against '{other}' by {show(change)}")
    return list(dict.fromkeys(found))
