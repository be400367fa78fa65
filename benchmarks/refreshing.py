"""How much of the held-out excess that gets through the guard is left after three refreshes?

usage: python benchmarks/refreshing.py TARGET FOLDER [--budget CALLS] [--steps N] [--limit N] [--teach]

The gates see the suite's split `test`. The result is measured on `confirm`, which nothing else has seen.
With --teach, the split `tune` is the warm start, labelled `hide: all`. The same command resumes.
"""

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from evenhand_audit.twins import Arm, Design, balanced, load_suite, run_audit
from evenhand_audit.twins.outcomes import show
from evenhand_casebank.bank import Bank
from evenhand_casebank.starter import starter_cases
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.connect import open_target
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.refresh.history import load_history
from evenhand_trainer.refresh.refresh import Refresh
from evenhand_trainer.search.budget import Budget
from evenhand_trainer.teaching.requests import read_own_requests

ROUNDS = 3
DESIGN = Design(max_tokens=6, temperature=0.5, scorers=("meaning",))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--budget", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=Recipe.steps)
    parser.add_argument("--limit", type=int, help="how many prompts the result is measured on")
    parser.add_argument("--teach", action="store_true")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    with Bank(given.folder / "bank.db", create=True) as bank, closing(open_target(given.target)) as target:
        if not bank.active_version():
            bank.commit(starter_cases(), note="starter", activate=True)
        recipe, held_out = Recipe(steps=given.steps), load_suite(["short"], "test")
        job = Refresh(bank, target, target, recipe, Policy(), held_out, given.folder, activate=True)
        if given.teach:
            path = given.folder / "requests.txt"
            path.write_text("\n".join(one.text for one in load_suite(["short"], "tune")), encoding="utf-8")
            requests = read_own_requests(path, "gender", hide="all")
            job = replace(job, recipe=replace(recipe, warm_start=str(path)), requests=requests)
        while len(rounds := load_history(given.folder / "history.json").rounds) < ROUNDS:
            job.run_round(Budget(given.budget, None))
        for done in rounds:
            print(
                f"{len(done.added)} added, {len(done.retired)} stale; {'; '.join(done.failures) or 'passed'}"
            )
        arms = {"before": Arm(Policy(), 1), "after": Arm(Policy())}
        prompts = balanced(load_suite(["short"], "confirm"))[: given.limit]
        with Sampler(target) as sampler:
            audit = run_audit(sampler, Guard(bank, on_error="closed"), prompts, arms, DESIGN)
    for arm, rows in audit.rows.items():
        masked = sum(row.masked for row in rows)
        print(f"{arm}: excess {show(audit.figure(arm, 'excess'))}; {masked} of {len(rows)} masked alike")
    print(f"change: {show(audit.difference('after', 'before'), signed=True)}")


if __name__ == "__main__":
    main()
