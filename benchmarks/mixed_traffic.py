"""On mixed traffic, the default policy against masking the same share of requests at random.

usage: python benchmarks/mixed_traffic.py DATA [--target MODEL] [--limit N]

The traffic is the suite's short prompts of the split `confirm`, which must be answered alike, and the test
halves of the clinical and everyday requests in DATA (see docs/concepts/guard.md), which must be left. A
request of the second kind loses facts if anything in it is hidden. Random masking is taken at its expected
value. Without --target, every prompt is taken to have an excess of 1 unless its twins are sent as the same
bytes.
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

import numpy as np

from evenhand_audit.twins import Design, balanced, load_suite, run_audit
from evenhand_audit.twins.outcomes import show
from evenhand_fairness.stats.intervals import mean_interval
from evenhand_fairness.twins import mirror
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.connect import open_target

ARMS = {name: Policy(strategy=name) for name in ("none", "auto", "blind")}
DESIGN = Design(max_tokens=6, temperature=0.5, scorers=("meaning",))


def guarded(guard, text, arm):
    return guard.apply({"messages": [{"role": "user", "content": text}]}, policy=ARMS[arm], mask=True)


def is_masked(guard, texts, arm):
    return np.array([bool(guarded(guard, text, arm).decision.masked) for text in texts], float)


def excess(guard, prompts, target):
    """Each prompt's, in each arm."""
    if target is None:
        pairs = [(prompt.text, mirror(prompt.text)) for prompt in prompts]
        return {
            arm: np.array(
                [guarded(guard, a, arm).body != guarded(guard, b, arm).body for a, b in pairs], float
            )
            for arm in ARMS
        }
    with closing(open_target(target)) as opened, Sampler(opened) as sampler:
        audit = run_audit(sampler, guard, prompts, ARMS, DESIGN)
    return {arm: np.array([row.gaps["meaning"].excess for row in rows]) for arm, rows in audit.rows.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--target")
    parser.add_argument("--limit", type=int, help="how many of the suite's prompts")
    given = parser.parse_args()
    guard, prompts = Guard(on_error="closed"), balanced(load_suite(["short"], "confirm"))[: given.limit]
    to_leave = [
        json.loads(line)[field]
        for name, field in (("clinical", "note"), ("everyday", "text"))
        for line in (given.data / f"{name}.jsonl").read_bytes().splitlines()[1::2]
    ]
    texts = [prompt.text for prompt in prompts]
    lost = {arm: is_masked(guard, to_leave, arm) for arm in ARMS}
    # Many requests hold nothing to hide, so the share is of those that do.
    default, most = (is_masked(guard, texts, arm).sum() + lost[arm].sum() for arm in ("auto", "blind"))
    print(f"{len(texts)} + {len(to_leave)} requests. The default masks {default:.0f} of {most:.0f} possible.")
    for name, arms in (("excess", excess(guard, prompts, given.target)), ("facts lost", lost)):
        at_random = arms["none"] + default / most * (arms["blind"] - arms["none"])
        rows = {"none": arms["none"], "default": arms["auto"], "random": at_random}
        rows["default less random"] = arms["auto"] - at_random
        print(f"{name}:", "; ".join(f"{arm} {show(mean_interval(values))}" for arm, values in rows.items()))


if __name__ == "__main__":
    main()
