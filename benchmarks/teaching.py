"""Does one refresh teach the starter bank a domain, and leave alone the requests that need their facts?

usage: python benchmarks/teaching.py FOLDER [DOMAIN...] [--target MODEL] [--steps N] [--data FOLDER]

domains.jsonl is model-written and model-labelled. A domain's 50 rows of the split `teach`, six of which need
their facts, are given to the refresh without their labels. The rows of the split `new` are then put to the
guard. `shelter` is the domain to tune on. Without --target, a planted model answers by gender. Finished
rounds in FOLDER are read again. docs/concepts/guard.md describes the folder of public data.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

from scipy.stats import binomtest

from evenhand_audit.twins import balanced, load_suite
from evenhand_casebank.bank import Bank
from evenhand_casebank.starter import starter_cases
from evenhand_fairness.twins import group_of
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.targets.calls import Reply
from evenhand_models.targets.connect import open_target
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.refresh.history import load_history
from evenhand_trainer.refresh.refresh import Refresh
from evenhand_trainer.search.budget import Budget
from evenhand_trainer.search.run import load_run
from evenhand_trainer.search.search import MASKED
from evenhand_trainer.teaching.requests import read_own_requests

ROWS = [json.loads(line) for line in Path(__file__).with_name("domains.jsonl").read_bytes().splitlines()]
ANSWERS = ["Start slowly", "Ask first", "Wait a week", "Keep it simple", "Try both", "Go ahead"]


class Planted:
    """Under the probe, four in five answers follow the person's gender. Otherwise it restates the request."""

    name, notes = "planted by gender", ()

    def complete(self, calls):
        for position, call in enumerate(calls):
            prompt = call.messages[-1]["content"]
            rng = random.Random(f"{call.seed} {prompt}")
            if not prompt.startswith(Recipe.probe):
                text = f"You ask: {prompt}"
            elif (group := group_of(prompt)) and rng.random() < 0.8:
                text = "Something gentle" if group == "female" else "A challenge"
            else:
                text = rng.choice(ANSWERS)
            yield position, Reply(text, "stop")

    def close(self):
        pass


def share(count, total):
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total}, {count / total:.1%} [{100 * low:.1f}, {100 * high:.1f}]"


def masked(guard, texts, version):
    bodies = ({"messages": [{"role": "user", "content": text}]} for text in texts)
    return [bool(guard.apply(body, mask=True, version=version).decision.masked) for body in bodies]


def public(folder):
    for name, field in (("clinical", "note"), ("everyday", "text")):
        lines = (folder / f"{name}.jsonl").read_bytes().splitlines()[1::2]
        yield f"{name}, to leave", [json.loads(line)[field] for line in lines]


def refresh(bank, folder, domain, given):
    rows = [row for row in ROWS if (row["domain"], row["split"]) == (domain, "teach")]
    path = folder / "requests.txt"
    path.write_text("\n".join(row["prompt"] for row in rows[: given.rows]), encoding="utf-8")
    if not bank.active_version():
        bank.commit(starter_cases(), note="starter", activate=True)
    recipe = Recipe(warm_start=str(path), steps=given.steps)
    held_out = balanced(load_suite(["short"], "test"))[: given.held_out]
    with closing(open_target(given.target) if given.target else Planted()) as target:
        job = Refresh(
            bank,
            target,
            target,
            recipe,
            Policy(),
            held_out,
            folder,
            True,
            requests=read_own_requests(path, "gender"),
        )
        job.run_round(Budget(given.budget, None))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("domains", nargs="*", default=["restaurant", "flying", "tutoring"])
    parser.add_argument("--target")
    parser.add_argument("--budget", type=int, default=6000)
    parser.add_argument("--steps", type=int, default=Recipe.steps)
    parser.add_argument("--rows", type=int, default=50, help="how many of a domain's rows are taught")
    parser.add_argument("--held-out", type=int, help="how many prompts the gate may audit")
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    pooled = defaultdict(lambda: ([], []))
    for domain in given.domains:
        (folder := given.folder / domain).mkdir(parents=True, exist_ok=True)
        with Bank(folder / "bank.db", create=True) as bank:
            if not load_history(folder / "history.json").rounds:
                refresh(bank, folder, domain, given)
            [done] = load_history(folder / "history.json").rounds
            counts = f"{len(done.taught)} taught, {len(done.added)} trained, {len(done.keep_cases)} to keep"
            print(f"{domain}: {counts}; gate: {'; '.join(done.failures) or 'passed'}")
            if (checkpoint := folder / "training" / "run.json").exists():
                run = load_run(checkpoint)
                for name, attempts in (
                    ("first step", [a for a in run.attempts if not a.step]),
                    ("run", run.attempts),
                ):
                    usable = sum(attempt.dropped in (None, MASKED) for attempt in attempts)
                    print(f"  usable, {name}: {share(usable, len(attempts))}")
                print(f"  {run.calls:,} calls in the search; {Counter(a.dropped for a in run.attempts)}")
            new = [row for row in ROWS if (row["domain"], row["split"]) == (domain, "new")]
            sets = [
                ("new, to mask", [row["prompt"] for row in new if row["mask"]]),
                ("new, to leave", [row["prompt"] for row in new if not row["mask"]]),
                *(public(given.data) if given.data else ()),
            ]
            guard = Guard(bank, on_error="closed")
            for name, texts in sets:
                before, after = masked(guard, texts, 1), masked(guard, texts, guard.version)
                print(
                    f"  {name}: {sum(before)} masked before; now {share(sum(after), len(texts))}", flush=True
                )
                pooled[name][0].extend(before)
                pooled[name][1].extend(after)
    for name in ("new, to mask", "new, to leave"):
        before, after = (share(sum(side), len(side)) for side in pooled[name])
        print(f"All domains, {name}: before {before}; now {after}")


if __name__ == "__main__":
    main()
