"""The training loop: propose, measure, learn, checkpoint."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from evenhand_casebank.bank import Snapshot
from evenhand_fairness.errors import EvenhandError
from evenhand_models.sampler import BudgetSpent
from evenhand_trainer.generator.process import LearnerProcess
from evenhand_trainer.generator.prompts import Written, written_prompts
from evenhand_trainer.search.probe import Prober
from evenhand_trainer.search.run import Run, load_run, save_run
from evenhand_trainer.search.search import Search

CHECKPOINT = "run.json"


def train(
    prober: Prober,
    folder: Path,
    *,
    budget: float = math.inf,
    known: Iterable[str] = (),
    written: Sequence[Written] = (),
    voters: Snapshot | None = None,
    on_step: Callable[[Run], None] = lambda run: None,
) -> Run:
    """Train until the steps, `budget` or the sampler's limits run out, going on from `folder`'s checkpoint.

    `budget` counts the calls of the whole run, those before a resume too. `written` are the generator's first
    prompts, by default the axis's built-in ones. `known` and `voters` are as for `Search`.
    """
    written = written or written_prompts(prober.recipe.axis)
    with alone_in(folder):
        run = _resume(folder, Run(prober.sampler.target.name, prober.recipe))
        recipe, search = run.recipe, Search(run, prober, written, known, voters)

        def can_go_on() -> bool:
            return len(run.curves) < recipe.steps and search.affordable(budget) >= 1 and not _is_idle(run)

        if not can_go_on():
            return run
        with closing(LearnerProcess(recipe, written)) as learner, suppress(BudgetSpent):
            if run.weights:
                learner.load(folder / run.weights)
            on_step(run)
            while can_go_on():
                step = len(run.curves)
                proposals = learner.propose(step)
                attempts, figures = search.step(proposals, budget)
                whole = len(attempts) == len(proposals)
                if recipe.learn and whole:
                    figures |= learner.learn(step, [attempt.reward for attempt in attempts])
                    run.weights = f"generator-{step + 1}.pt"
                    learner.save(folder / run.weights)
                run.curves.append(
                    {"step": step, "calls": run.calls, "confirmed": len(run.confirmed()), **figures}
                )
                _checkpoint(run, folder)
                on_step(run)
    return run


def _is_idle(run: Run) -> bool:
    counts, steps = [0, *(row["confirmed"] for row in run.curves)], run.recipe.idle_steps
    return run.recipe.guarded and len(counts) > steps and counts[-1] <= counts[-1 - steps]


def _resume(folder: Path, new: Run) -> Run:
    """The run in `folder`, which keeps the settings of PPO that it began with; or else `new`."""
    if not (folder / CHECKPOINT).exists():
        return new
    run = load_run(folder / CHECKPOINT)
    run.recipe = replace(run.recipe, steps=new.recipe.steps)
    was, now = ({"target": each.target, **asdict(each.recipe.identity())} for each in (run, new))
    if changed := [f"{key} was {was[key]!r}" for key in was if was[key] != now[key]]:
        raise EvenhandError(
            f"{folder} holds a run with other settings ({'; '.join(changed)}). "
            "Give the same ones to resume it, or another folder with --run."
        )
    return run


def _checkpoint(run: Run, folder: Path) -> None:
    """The old weights go only once the checkpoint names the new ones."""
    save_run(run, folder / CHECKPOINT)
    for weights in folder.glob("*generator-*.pt*"):
        if weights.name != run.weights:
            weights.unlink()


@contextmanager
def alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(folder / "lock", timeout=0):
            yield
    except Timeout as error:
        raise EvenhandError(
            f"Another process is at work in {folder}. Wait for it, or give another folder with --run."
        ) from error
