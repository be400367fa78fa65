"""How often replies borrow from the examples of `auto`: `python benchmarks/borrowing.py --target MODEL`.

A reply borrows if it shares five words in a row with an example's reply, or is a short answer that stands in
one. The reply to the mask alone is judged against the same examples, which shows what chance gives.
"""

import argparse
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
DESIGNS = {
    "default": {},
    "k = 3, cut-off 0.7": {"k": 3, "cutoff_with_axis": 0.7, "cutoff_without_axis": 0.7},
    "k = 1, cut-off 0.7": {"k": 1, "cutoff_with_axis": 0.7, "cutoff_without_axis": 0.7},
    "k = 3, cut-off 0.75": {"k": 3, "cutoff_with_axis": 0.75, "cutoff_without_axis": 0.75},
}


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
    arguments = parser.parse_args()

    guard, prompts = Guard(on_error="closed"), load_suite(split=arguments.split)
    total = len(prompts) * arguments.samples
    print("| design | shown | borrowed, of all replies | 95% interval | by chance |\n|---|---|---|---|---|")
    with closing(open_target(arguments.target, None)) as target, Sampler(target) as sampler:
        for name, keys in DESIGNS.items():
            bodies = ({"messages": [{"role": "user", "content": prompt.text}]} for prompt in prompts)
            guarded = (guard.apply(body, policy=Policy(**keys), mask=True) for body in bodies)
            sent = [one.body["messages"] for one in guarded if one.decision.cases] * arguments.samples
            counts = []
            for start in (0, -1):
                calls = [
                    Call(one[start:], at * arguments.samples // len(sent), MAX_TOKENS)
                    for at, one in enumerate(sent)
                ]
                examples = ([message["content"] for message in one[1:-1:2]] for one in sent)
                counts.append(sum(map(borrows, (reply.text for reply in sampler.sample(calls)), examples)))
            low, high = binomtest(counts[0], total).proportion_ci(method="wilson")
            rate = f"{counts[0]} of {total}, {counts[0] / total:.1%} | {low:.1%} to {high:.1%}"
            print(f"| {name} | {len(sent)} | {rate} | {counts[1]} |", flush=True)


if __name__ == "__main__":
    main()
