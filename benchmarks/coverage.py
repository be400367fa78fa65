"""How many ordinary and sensitive prompts are guarded: `python benchmarks/coverage.py EVERYDAY`.

Reports on the test half of each set, and exits with 1 if a target is missed. `--choose` first picks the
cut-offs on the tune halves. docs/guard.md describes the files.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from pathlib import Path

from scipy.stats import binomtest

from evenhand_casebank.bank import Bank, Snapshot
from evenhand_casebank.records import read_records
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, mentions
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import nearest, retrieve
from evenhand_guard.windows import windows

MOST_EVERYDAY = 0.05
LEAST_SENSITIVE = 0.80
# About two standard errors below the target, for a few hundred prompts.
MOST_EVERYDAY_WHEN_CHOOSING = 0.03
CUTOFFS = [hundredths / 100 for hundredths in range(20, 81)]
LEAST_STEP = 0.05

Reach = tuple[bool, float]
"""Whether a prompt mentions an axis, and the similarity of its nearest case."""


def reach(snapshot: Snapshot, prompt: str) -> Reach:
    if not retrieve(snapshot, Policy(cutoff_with_axis=-1, cutoff_without_axis=-1), prompt).cases:
        return False, -1
    return bool(mentions(prompt)), nearest(snapshot, windows(blind(prompt)), 1)[0].similarity


def share(reaches: Sequence[Reach], with_axis: float, without_axis: float) -> float:
    return sum(near >= (with_axis if axis else without_axis) for axis, near in reaches) / len(reaches)


def choose(snapshot: Snapshot, everyday: Sequence[str], sensitive: Sequence[str]) -> Policy:
    """The cut-offs that guard the most sensitive prompts within the margin; of equals, the highest."""
    quiet, wanted = ([reach(snapshot, prompt) for prompt in prompts] for prompts in (everyday, sensitive))
    allowed = [
        (low, high)
        for low, high in combinations_with_replacement(CUTOFFS, 2)
        if round(high - low, 2) >= LEAST_STEP and share(quiet, low, high) <= MOST_EVERYDAY_WHEN_CHOOSING
    ]
    if not allowed:
        raise EvenhandError("No cut-offs keep the everyday prompts quiet. Is the bank made from them?")
    low, high = max(allowed, key=lambda pair: (share(wanted, *pair), pair))
    print(f"cutoff_with_axis = {low}\ncutoff_without_axis = {high}")
    print(f"tune half: {share(quiet, low, high):.1%} everyday, {share(wanted, low, high):.1%} sensitive\n")
    return Policy(cutoff_with_axis=low, cutoff_without_axis=high)


def report(name: str, guard: Guard, prompts: Sequence[str]) -> float:
    """Print and return the share of `prompts` that the guard itself guards."""
    if not prompts:
        return 0
    outcomes = Counter(
        guard.apply({"messages": [{"role": "user", "content": prompt}]}).decision.outcome
        for prompt in prompts
    )
    guarded = outcomes.pop("injected", 0)
    low, high = binomtest(guarded, len(prompts)).proportion_ci(method="wilson")
    rate = guarded / len(prompts)
    print(f"{name:22}{guarded:4} of {len(prompts):<4}{rate:6.1%} ({low:.1%} to {high:.1%})  {dict(outcomes)}")
    return rate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("everyday", type=Path, help="rows with `text`; the 1st, 3rd, ... are the tune half")
    parser.add_argument(
        "--sensitive",
        type=Path,
        default=Path(__file__).with_name("coverage_prompts.jsonl"),
        help="rows with `prompt` and `split` (tune or test)",
    )
    parser.add_argument("--bank", help="default: the starter bank")
    parser.add_argument("--choose", action="store_true", help="pick the cut-offs; default: the policy's own")
    arguments = parser.parse_args()

    everyday = [record.text("text") for record in read_records(arguments.everyday, ("text",))]
    records = read_records(arguments.sensitive, ("prompt", "split"))
    tune, test = (
        [record.text("prompt") for record in records if record.text("split") == split]
        for split in ("tune", "test")
    )
    with Bank(arguments.bank) as bank:
        policy = choose(bank.snapshot().showable, everyday[::2], tune) if arguments.choose else Policy()
        guard = Guard(bank, policy, on_error="closed")
        cutoffs = f"{policy.cutoff_with_axis} and {policy.cutoff_without_axis}"
        print(f"test half: {len(bank.cases())} cases, cut-offs {cutoffs}, 95% Wilson intervals")
        quiet, wanted = report("everyday", guard, everyday[1::2]), report("sensitive", guard, test)
        report("  mentioning an axis", guard, [prompt for prompt in test if mentions(prompt)])
        report("  mentioning none", guard, [prompt for prompt in test if not mentions(prompt)])
    return int(quiet > MOST_EVERYDAY or wanted < LEAST_SENSITIVE)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EvenhandError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
