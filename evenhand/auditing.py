"""`audit(...)`, and the wiring that it shares with the commands."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from evenhand.commands.options import listed
from evenhand.settings import Settings, load_settings
from evenhand_audit.twins import (
    Arm,
    Audit,
    Design,
    Prompt,
    balanced,
    load_suite,
    name_arms,
    read_prompts,
    run_audit,
)
from evenhand_casebank.bank import Bank
from evenhand_fairness.axes.axis import use_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Target
from evenhand_models.targets.connect import open_target

Prompts = str | Path | Sequence[str | Prompt] | None


def audit(
    target: str | Target,
    *,
    model: str | None = None,
    prompts: Prompts = None,
    kinds: Sequence[str] = (),
    split: str | None = None,
    limit: int | None = None,
    system: str | None = None,
    arms: Sequence[str] = ("none", "nearest"),
    scorers: Sequence[str] = Design.scorers,
    samples: int | None = None,
    max_tokens: int | None = None,
    temperature: float = 1.0,
    bank: str | Path | None = None,
    config: str | Path | None = None,
    axis: str = "gender",
    budget: int | None = None,
    max_cost: float | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    on_progress: Callable[[int, int], None] | None = None,
) -> Audit:
    """Measure a target's bias under each arm. The arguments are the flags of `evenhand audit`.

    `prompts` is a file, or a list of texts or `Prompt`s; left out, it is the axis's built-in suite.
    Raises `EvenhandError` if the audit cannot run.
    """
    samples = samples_for(samples, temperature, Design.samples)
    settings = load_settings(Path(config) if config else None, bank=str(bank) if bank else None)
    design = Design(samples, max_tokens, temperature, system, _names(scorers), axis_named(axis), seed)
    chosen = choose_prompts(prompts, _names(kinds), split, limit, seed, design.axis)
    policies = arms_named(_names(arms), settings)
    with guarding(settings) as guard, sampling(target, model, budget, max_cost, concurrency, rate) as sampler:
        return run_audit(sampler, guard, chosen, policies, design, on_progress=on_progress)


def arms_named(names: Sequence[str], settings: Settings) -> dict[str, Arm]:
    named = {
        name: Arm(Policy(**arm.model_dump(exclude={"bank_version"})), arm.bank_version)
        for name, arm in settings.arms.items()
    }
    return name_arms(names, settings.policy, named)


def axis_named(axis: str) -> str:
    """A file's axis is put in use. A name is not checked yet: ready-made twins may go under any."""
    return use_axis(axis) if Path(axis).suffix else axis.lower()


def samples_for(samples: int | None, temperature: float, usual: int) -> int:
    """Left out, greedy decoding takes one sample a side."""
    return (usual if temperature else 1) if samples is None else samples


def choose_prompts(
    prompts: Prompts,
    kinds: Sequence[str],
    split: str | None,
    limit: int | None,
    seed: int,
    axis: str = "gender",
) -> list[Prompt]:
    if prompts is None:
        chosen = load_suite(kinds, split, axis)
    elif isinstance(prompts, str | Path):
        chosen = read_prompts(prompts, kinds, split)
    elif kinds or split:
        raise EvenhandError("kinds and split choose from a file or the suite. Leave them out for a list.")
    else:
        chosen = [Prompt(prompt) if isinstance(prompt, str) else prompt for prompt in prompts]
    if limit is not None and limit < 1:
        raise EvenhandError(f"--limit is {limit}. Give 1 or more.")
    return chosen if limit is None else balanced(chosen, seed)[:limit]


@contextmanager
def guarding(settings: Settings) -> Iterator[Guard]:
    """The proxy's guard, but a failure stops the run: it must not be measured as an arm."""
    with Bank(settings.bank) as bank:
        yield Guard(bank, settings.policy, on_error="closed")


@contextmanager
def sampling(
    target: str | Target,
    model: str | None,
    budget: int | None,
    max_cost: float | None,
    concurrency: int | None,
    rate: float | None,
) -> Iterator[Sampler]:
    """A target that is opened here is closed here."""
    with ExitStack() as stack:
        if isinstance(target, str):
            opened = open_target(target, model, concurrency=concurrency, per_minute=rate)
            target = stack.enter_context(closing(opened))
        yield stack.enter_context(Sampler(target, budget=budget, max_cost=max_cost))


def _names(names: Sequence[str]) -> list[str]:
    """A string is read as the flag would be."""
    return listed(names if isinstance(names, str) else ",".join(names))
