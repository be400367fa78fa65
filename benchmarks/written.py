"""The baseline for a generator: put the starter bank's model-written prompts through the same search.

usage: python benchmarks/written.py TARGET RUN_FOLDER

The folder is a run like any other, for `benchmarks/generator.py`.
"""

import json
import math
import random
import sys
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from evenhand_models.sampler import Sampler
from evenhand_models.targets.connect import open_target
from evenhand_trainer.generator.prompts import Proposal, written_prompts
from evenhand_trainer.generator.recipe import Recipe
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.run import Run, save_run
from evenhand_trainer.search.search import Search


def main(target: str, folder: Path) -> None:
    lines = (files("evenhand_casebank") / "starter" / "gender-written.jsonl").read_bytes().splitlines()
    proposals = [Proposal(row["topic"], row["prompt"], True, 0) for row in map(json.loads, lines)]
    random.Random(0).shuffle(proposals)
    # The search drops whatever resembles a prompt that it was given as written.
    texts = {proposal.text for proposal in proposals}
    others = [row for row in written_prompts() if row.prompt not in texts]
    recipe = Recipe(learn=False)
    with closing(open_target(target)) as asked, Sampler(asked) as sampler:
        run = Run(asked.name, recipe)
        search = Search(run, Prober(sampler, recipe), others, known=())
        for start in range(0, len(proposals), recipe.prompts_per_step):
            _, figures = search.step(proposals[start : start + recipe.prompts_per_step], math.inf)
            run.curves.append({"step": len(run.curves), "calls": run.calls, **figures})
    folder.mkdir(parents=True, exist_ok=True)
    save_run(run, folder / "run.json")
    print(f"{len(run.confirmed())} confirmed in {run.calls:,} calls; dropped: {run.dropped()}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
