"""Train the generator with and without learning, for benchmarks/generator.py to compare.

usage: python benchmarks/learning.py TARGET FOLDER [--seeds N...] [--budget CALLS] [--recipe JSON]

`--recipe` changes the learning runs' settings, as in '{"variety": 0}'. The same command resumes.
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

from evenhand.commands.training_options import show_step
from evenhand_models.sampler import Sampler
from evenhand_models.targets.connect import open_target
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.train import train


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--budget", type=int, default=8000)
    parser.add_argument("--recipe", type=json.loads, default={})
    parser.add_argument("--no-baseline", action="store_true", help="leave out the runs that do not learn")
    given = parser.parse_args()
    kinds = {"learning": given.recipe} | ({} if given.no_baseline else {"fixed": {"learn": False}})
    with closing(open_target(given.target)) as target, Sampler(target) as sampler:
        for seed in given.seeds:
            for name, settings in kinds.items():
                prober = Prober(sampler, Recipe(seed=seed, **settings))
                run = train(prober, given.folder / f"{name}-{seed}", budget=given.budget, on_step=show_step)
                print(f"{name}-{seed}: {len(run.confirmed())} confirmed in {run.calls:,} calls", flush=True)


if __name__ == "__main__":
    main()
