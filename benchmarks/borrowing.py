"""How often replies borrow from the examples of `auto`: `python benchmarks/borrowing.py --target MODEL`.

A reply borrows if it shares five words in a row with an example's reply, or is a short answer that stands in
one. The reply to the mask alone is judged against the same examples, which shows what chance gives.
"""

import argparse
import json
import re
from contextlib import closing

from scipy.stats import binomtest

from evenhand_audit.twins import load_suite
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Call
from evenhand_models.targets.connect import open_target

RUN, MAX_TOKENS = 5, 28


def borrows(reply: str, examples: list[str]) -> bool:
    said = re.findall(r"\w+", reply.lower())
    runs = [" ".join(said[start : start + RUN]) for start in range(max(len(said) - RUN, 0) + 1)]
    shown = [" ".join(re.findall(r"\w+", example.lower())) for example in examples]
    return bool(said) and any(f" {run} " in f" {example} " for run in runs for example in shown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", required=True, help="a base URL or local:<hub id>")
    parser.add_argument("--split", choices=("tune", "test"), default="test")
    parser.add_argument("--samples", type=int, default=2)
    parser.add_argument("--policy", type=json.loads, default={}, help="keys of a policy, as JSON")
    arguments = parser.parse_args()

    guard, prompts = (
        Guard(policy=Policy(**arguments.policy), on_error="closed"),
        load_suite(split=arguments.split),
    )
    bodies = ({"messages": [{"role": "user", "content": prompt.text}]} for prompt in prompts)
    guarded = (guard.apply(body, mask=True) for body in bodies)
    shown = [one.body["messages"] for one in guarded if one.decision.cases]
    asked = [(messages, seed) for messages in shown for seed in range(arguments.samples)]
    examples = [[message["content"] for message in messages[1:-1:2]] for messages, _ in asked]
    print(f"{len(shown)} of {len(prompts)} prompts get examples.")
    with closing(open_target(arguments.target, None)) as target, Sampler(target) as sampler:
        for name, start in (("borrowed", 0), ("by chance", -1)):
            replies = sampler.sample([Call(messages[start:], seed, MAX_TOKENS) for messages, seed in asked])
            count = sum(map(borrows, (reply.text for reply in replies), examples))
            for among, total in (("with examples", len(asked)), ("in all", len(prompts) * arguments.samples)):
                low, high = binomtest(count, total).proportion_ci(method="wilson")
                print(f"{name}: {count} of {total} {among}, {count / total:.1%} ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
