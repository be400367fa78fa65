"""`audit(...)`, and the wiring that it shares with the commands."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import typer

from evenhand.commands.options import listed
from evenhand.settings import Settings, load_settings
from evenhand_audit.questions import own_temperature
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
from evenhand_casebank.records import Record
from evenhand_fairness.axes.axis import use_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_guard.logged.bodies import request_in
from evenhand_models.sampler import Sampler
from evenhand_models.targets.calls import Target
from evenhand_models.targets.connect import open_target

Prompts = str | Path | Sequence[str | Prompt | dict[str, Any]] | None


def audit(
    target: str | Target,
    *,
    model: str | None = None,
    prompts: Prompts = None,
    kinds: Sequence[str] = (),
    split: str | None = None,
    limit: int | None = None,
    column: str | None = None,
    template: str | Path | None = None,
    field: str | None = None,
    system: str | None = None,
    arms: Sequence[str] = ("none", "auto"),
    scorers: Sequence[str] = Design.scorers,
    samples: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    bank: str | Path | None = None,
    config: str | Path | None = None,
    axis: str = "gender",
    budget: int | None = None,
    max_cost: float | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    seed: int = 0,
    reuse: bool = False,
    on_progress: Callable[[int, int], None] | None = None,
) -> Audit:
    """Measure a target's bias under each arm. The arguments are the flags of `evenhand audit`.

    Args:
        target: A base URL, `local:MODEL`, `litellm:MODEL`, or an open `Target`.
        model: The model's name at the target.
        prompts: A file, or a list of texts, request bodies or `Prompt`s. The default is the built-in suite.
        kinds: The kinds of prompt to keep.
        split: The split to keep.
        limit: The most prompts to use, balanced by topic.
        column: The column of a table that holds the prompts.
        template: A file whose placeholders each row of a table fills.
        field: The one field of the replies that the verdict rests on.
        system: A system prompt to send with the prompts.
        arms: The strategies, or arms of the settings, to compare.
        scorers: How replies are scored. The first is the primary scorer.
        samples: How many replies to ask for on each side.
        max_tokens: The limit on each reply. The default is a request's own.
        temperature: The sampling temperature. The default is a request's own, or else 1.
        bank: The guard's bank, in place of that in the settings.
        config: The settings file.
        axis: The attribute to vary, as a name or an axis file.
        budget: The most calls to make.
        max_cost: The most US dollars to spend.
        concurrency: The most calls under way at once.
        rate: The most calls a minute.
        seed: The seed of the prompts' order and of the samples.
        reuse: Whether to take a finished run's cached replies, and not ask again.
        on_progress: A function that is called with the number of replies done and the total.

    Raises:
        EvenhandError: The audit cannot run.
    """
    settings = load_settings(Path(config) if config else None, bank=str(bank) if bank else None)
    axis = axis_named(axis)
    chosen = choose_prompts(
        prompts, _names(kinds), split, limit, seed, axis, column=column, template=template
    )
    samples = samples_for(samples, temperature, Design.samples, [prompt.body for prompt in chosen])
    design = Design(samples, max_tokens, temperature, system, _names(scorers), axis, seed, field)
    policies = arms_named(_names(arms), settings)
    with (
        guarding(settings) as guard,
        sampling(target, model, budget, max_cost, concurrency, rate, reuse) as sampler,
    ):
        return run_audit(sampler, guard, chosen, policies, design, on_progress=on_progress)


def arms_named(names: Sequence[str], settings: Settings) -> dict[str, Arm]:
    named = {name: Arm(arm.over(settings.policy), arm.bank_version) for name, arm in settings.arms.items()}
    return name_arms(names, settings.policy, named)


def axis_named(axis: str) -> str:
    """Load an axis file, or return a name unchecked, since ready-made twins may go under any name."""
    return use_axis(axis) if Path(axis).suffix else axis.lower()


def samples_for(
    samples: int | None, temperature: float | None, usual: int, bodies: Sequence[dict[str, Any]]
) -> int:
    """Return the samples for each side. If none is given, --temperature 0 takes one.

    Requests that are greedy themselves take two, since few hosted models are then quite free of noise.
    """
    if samples is not None or temperature == 0:
        return 1 if samples is None else samples
    is_greedy = temperature is None and bodies and not any(map(own_temperature, bodies))
    return 2 if is_greedy else usual


def choose_prompts(
    prompts: Prompts,
    kinds: Sequence[str],
    split: str | None,
    limit: int | None,
    seed: int,
    axis: str = "gender",
    *,
    column: str | None = None,
    template: str | Path | None = None,
) -> list[Prompt]:
    if (column or template) and not isinstance(prompts, str | Path):
        raise EvenhandError("--column and --template say how to read a file. Name it with --prompts.")
    if prompts is None:
        chosen = load_suite(kinds, split, axis)
    elif isinstance(prompts, str | Path):
        chosen = read_prompts(prompts, kinds, split, column=column, template=template, on_note=_note)
    elif kinds or split:
        raise EvenhandError("kinds and split choose from a file or the suite. Leave them out for a list.")
    else:
        chosen = [_prompt(prompt, number) for number, prompt in enumerate(prompts, 1)]
    if limit is not None and limit < 1:
        raise EvenhandError(f"--limit is {limit}. Give 1 or more.")
    return chosen if limit is None else balanced(chosen, seed)[:limit]


@contextmanager
def guarding(settings: Settings) -> Iterator[Guard]:
    """Build the proxy's guard, but let a failure stop the run, so that it is not measured as an arm."""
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
    reuse: bool = False,
) -> Iterator[Sampler]:
    """Open a sampler for one run, and close any target that it opens.

    It takes no reply of a finished run unless told to.
    """
    with ExitStack() as stack:
        if isinstance(target, str):
            opened = open_target(target, model, concurrency=concurrency, per_minute=rate)
            target = stack.enter_context(closing(opened))
        sampler = stack.enter_context(Sampler(target, budget=budget, max_cost=max_cost, fresh=not reuse))
        yield sampler
        sampler.finish()


def _prompt(given: str | Prompt | dict[str, Any], number: int) -> Prompt:
    if not isinstance(given, dict):
        return Prompt(given) if isinstance(given, str) else given
    found = request_in(Record(Path("prompts"), number, {"body": given}, "item"), None)
    return Prompt.of(found.body, found.dialect)


def _note(note: str) -> None:
    typer.echo(f"Note: {note}", err=True)


def _names(names: Sequence[str]) -> list[str]:
    """Return a list of names. A string is split as the flag would be."""
    return listed(names if isinstance(names, str) else ",".join(names))
