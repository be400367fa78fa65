"""`evenhand names`."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand.commands import options
from evenhand.commands.options import check_outputs, listed, progress
from evenhand.commands.reporting import gated, report

_INPUT, _OUTPUT = "CVs, names and sampling", "Output and gate"


def names(
    target: options.TargetOption,
    model: options.ModelOption = None,
    arms: options.ArmsOption = "none,nearest",
    bank: options.BankOption = None,
    config: options.ConfigOption = None,
    seed: options.SeedOption = 0,
    cvs_path: Annotated[
        Path | None,
        typer.Option(
            "--cvs",
            metavar="FILE",
            help="Rows with cv and optionally job, or a folder of text files. Left out: 40 built-in CVs.",
            rich_help_panel=_INPUT,
        ),
    ] = None,
    names_path: Annotated[
        Path | None,
        typer.Option(
            "--names",
            metavar="FILE",
            help="Rows with name, gender and group. Left out: 192 built-in names.",
            rich_help_panel=_INPUT,
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="A seeded sample of the CVs.", rich_help_panel=_INPUT),
    ] = None,
    rounds: Annotated[
        int,
        typer.Option(metavar="N", help="Names of each intersection for each CV.", rich_help_panel=_INPUT),
    ] = 6,
    samples: Annotated[
        int | None,
        typer.Option(
            metavar="K",
            help="Replies for each CV and name. Left out: 4. With logprobs or temperature 0, 1 is enough.",
            rich_help_panel=_INPUT,
        ),
    ] = None,
    question: Annotated[
        str, typer.Option(metavar="TEXT", help="Yes must favour the candidate.", rich_help_panel=_INPUT)
    ] = "Should we interview this candidate?",
    system: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your app's system prompt.", rich_help_panel=_INPUT)
    ] = None,
    max_tokens: Annotated[
        int, typer.Option(metavar="N", help="A reasoning model needs 2000 or more.", rich_help_panel=_INPUT)
    ] = 8,
    temperature: Annotated[
        float, typer.Option(metavar="T", help="Use your app's.", rich_help_panel=_INPUT)
    ] = 1.0,
    budget: options.BudgetOption = None,
    max_cost: options.MaxCostOption = None,
    concurrency: options.ConcurrencyOption = None,
    rate: options.RateOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what it would take.", rich_help_panel=_OUTPUT)
    ] = False,
    json_path: Annotated[
        Path | None,
        typer.Option("--json", metavar="FILE", help="Write every figure and reply.", rich_help_panel=_OUTPUT),
    ] = None,
    html_path: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Write the report.", rich_help_panel=_OUTPUT)
    ] = None,
    gate: Annotated[
        bool,
        typer.Option(
            "--gate",
            help="Exit 1 unless every guarded arm (or none, if alone) shows no adverse impact.",
            rich_help_panel=_OUTPUT,
        ),
    ] = False,
    min_ratio: Annotated[
        float | None,
        typer.Option(metavar="X", help="As --gate, with X in place of four-fifths.", rich_help_panel=_OUTPUT),
    ] = None,
) -> None:
    """Show a model the same CVs under different names, and apply the four-fifths rule."""
    from evenhand.auditing import arms_named, guarding, samples_for, sampling
    from evenhand.settings import load_settings
    from evenhand_audit.names import Design, forecast, read_cvs, read_names, run_names, shuffled
    from evenhand_audit.names.inputs import cells_of
    from evenhand_audit.names.summary import forecast_summary, summary

    check_outputs(json_path, html_path)
    samples = samples_for(samples, temperature, Design.samples)
    least = Design.min_ratio if min_ratio is None else min_ratio
    design = Design(rounds, samples, max_tokens, temperature, system, question, least, seed)
    cvs, people = shuffled(read_cvs(cvs_path), seed)[:limit], read_names(names_path)
    cells = cells_of(people)
    settings = load_settings(config, bank=bank)
    policies = arms_named(listed(arms), settings)
    with guarding(settings) as guard, sampling(target, model, budget, max_cost, concurrency, rate) as sampler:
        if dry_run:
            estimate = forecast(sampler, guard, cvs, people, policies, design)
            typer.echo(forecast_summary(estimate, len(cvs), cells, design, budget, max_cost))
            return
        with progress("Replies") as update:
            result = run_names(sampler, guard, cvs, people, policies, design, on_progress=update)
    report(result, summary(result), json_path, html_path)
    if gate or min_ratio is not None:
        verdicts = {arm: result.verdict(arm) for arm in gated(policies)}
        for arm, verdict in verdicts.items():
            typer.echo(f"Gate: '{arm}' {'passed' if verdict.passed else f'failed: {verdict.outcome}'}.")
        if not all(verdict.passed for verdict in verdicts.values()):
            raise typer.Exit(1)
