"""`evenhand train`."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.commands import options, training_options
from evenhand.commands.reporting import write_json, write_private
from evenhand.commands.training_options import (
    budget_for,
    choose_recipe,
    own_requests,
    review_command,
    run_folder,
    show_step,
)

if TYPE_CHECKING:
    from evenhand_trainer.search.run import Run

SEARCH_SHARE = 0.95
"""The share of the limits that the search may use. The writer needs the rest."""


def train(
    target: options.TargetOption,
    model: options.ModelOption = None,
    bank: options.BankOption = None,
    config: options.ConfigOption = None,
    axis: options.AxisOption = "gender",
    seed: options.SeedOption = 0,
    budget: options.BudgetOption = None,
    max_cost: options.MaxCostOption = None,
    concurrency: options.ConcurrencyOption = None,
    rate: options.RateOption = None,
    generator: training_options.Generator = None,
    warm_start: training_options.WarmStart = None,
    column: training_options.Column = None,
    template: training_options.Template = None,
    hide: training_options.Hide = None,
    writer: training_options.Writer = None,
    writer_model: training_options.WriterModel = None,
    scorer: training_options.Scorer = None,
    probe: training_options.Probe = None,
    max_tokens: training_options.ReplyTokens = None,
    temperature: training_options.Temperature = None,
    steps: training_options.Steps = None,
    folder: training_options.Folder = None,
    preset: Annotated[str, typer.Option(metavar="NAME", help="default, or paper.")] = "default",
    learn: Annotated[bool, typer.Option(help="--no-learn keeps the warm start: a baseline.")] = True,
    guarded: Annotated[
        bool, typer.Option("--guarded", help="Reward only the excess that --bank and the policy let through.")
    ] = False,
    json_path: Annotated[Path | None, typer.Option("--json", metavar="FILE", help="Write the run.")] = None,
    html_path: training_options.Html = None,
) -> None:
    """Find provoking cases by reinforcement learning. With --writer, stage them in --bank.

    Stops at 10,000 calls unless a limit is given. The same command resumes.
    """
    from evenhand.settings import load_settings
    from evenhand_casebank.bank import Bank
    from evenhand_guard.guard import Guard
    from evenhand_guard.voting import deciding
    from evenhand_trainer.report import training_report
    from evenhand_trainer.search import train as training
    from evenhand_trainer.search.budget import Budget
    from evenhand_trainer.search.known import known_prompts
    from evenhand_trainer.search.probe import Prober
    from evenhand_trainer.search.writer import write_cases
    from evenhand_trainer.teaching.lesson import teach
    from evenhand_trainer.teaching.requests import warm_start_prompts
    from evenhand_trainer.teaching.voters import with_cases

    options.check_outputs(json_path, html_path)
    settings = load_settings(config, bank=bank)
    bank = settings.bank
    recipe = choose_recipe(
        preset,
        warm_start,
        generator=generator,
        scorer=scorer,
        probe=probe,
        reply_tokens=max_tokens,
        temperature=temperature,
        steps=steps,
        learn=learn,
        guarded=guarded,
        axis=axis,
        seed=seed,
    )
    requests = own_requests(recipe, column, template, hide)
    limits = Budget(budget_for(budget, max_cost), max_cost)
    with ExitStack() as stack:
        cases = stack.enter_context(Bank(bank))
        if writer:
            cases.require_writable()
        asked, drafter = stack.enter_context(
            training_options.open_targets(target, model, writer, writer_model, concurrency, rate)
        )
        folder = run_folder(folder, recipe, asked.name, *(["guarded", bank or ""] if guarded else []))
        typer.echo(f"The run is kept in {folder}.", err=True)
        guard = Guard(cases, settings.policy, on_error="closed") if guarded else None
        # Your own requests help to judge whether a difference is right. Only refresh adds them to the bank.
        snapshot = cases.snapshot()
        judges = deciding(snapshot)
        judges = with_cases(judges, teach(judges, requests, recipe.axis).cases) if requests else judges
        with limits.spend(asked, SEARCH_SHARE if drafter else 1) as sampler:
            limit = math.inf if sampler.remaining is None else sampler.remaining
            prober, known = Prober(sampler, recipe, guard=guard), known_prompts(cases)
            start = warm_start_prompts(requests, recipe.axis)
            run = training.train(
                prober, folder, budget=limit, known=known, written=start, voters=judges, on_step=show_step
            )
            notes = sampler.notes
        if json_path:
            write_json(json_path, run.to_json())
        if html_path:
            write_private(html_path, training_report(run))
        typer.echo("\n".join([_summary(run), *notes]))
        if drafter is None:
            typer.echo(
                "No bank was changed. To draft fair replies and stage the cases, add --writer and --bank."
            )
            return
        new = [attempt for attempt in run.confirmed() if attempt.prompt not in known]
        with limits.spend(drafter) as sampler:
            written, faults = write_cases(run, new, sampler, snapshot)
        if faults:
            typer.echo(f"Drafts not kept: {', '.join(f'{why} {count}' for why, count in faults.items())}.")
        if not written:
            typer.echo("There is no new case to stage.")
            return
        active = cases.active_version()
        version = cases.stage([*cases.cases(active), *written], note=f"train on {asked.name}", parent=active)
        typer.echo(
            f"Staged version {version} with {len(written)} new cases. Next: {review_command(version, bank)}"
        )


def _summary(run: "Run") -> str:
    confirmed = run.confirmed()
    lines = [f"{len(confirmed)} cases confirmed on fresh samples, in {run.calls:,} calls."]
    for attempt in confirmed[:5]:
        if evidence := attempt.evidence:
            figures = f"excess {evidence.excess:.3f}, noise {evidence.noise:.3f}, p {evidence.p_value:.2g}"
            lines.append(f"  {attempt.prompt!r} ({figures})")
    return "\n".join(lines)
