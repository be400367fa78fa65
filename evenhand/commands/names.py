"""`evenhand names`."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand.commands import options
from evenhand.commands.options import check_outputs, listed, progress
from evenhand.commands.reporting import gated, report, write_private

_INPUT, _OUTPUT = "CVs, names and sampling", "Output and gate"


def names(
    target: options.TargetOption,
    model: options.ModelOption = None,
    arms: options.ArmsOption = "none,auto",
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
    column: options.ColumnOption = None,
    screener_path: Annotated[
        Path | None,
        typer.Option(
            "--screener",
            metavar="FILE",
            help="Your own prompt, or a request in a .json file, with {cv}, or with {candidates} to rank.",
            rich_help_panel=_INPUT,
        ),
    ] = None,
    field: options.FieldOption = None,
    cutoff: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            help="The least score that selects. Left out: the upper half.",
            rich_help_panel=_INPUT,
        ),
    ] = None,
    top: Annotated[
        int, typer.Option(metavar="N", help="How many of a ranking are selected.", rich_help_panel=_INPUT)
    ] = 1,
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
        int | None,
        typer.Option(
            metavar="N",
            help="Left out: the screener's own, else 8. Reasoning needs 2000.",
            rich_help_panel=_INPUT,
        ),
    ] = None,
    temperature: options.OwnTemperatureOption = None,
    budget: options.BudgetOption = None,
    max_cost: options.MaxCostOption = None,
    concurrency: options.ConcurrencyOption = None,
    rate: options.RateOption = None,
    reuse: options.ReuseOption = False,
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
    csv_path: Annotated[
        Path | None,
        typer.Option(
            "--csv", metavar="FILE", help="Write the rates and impact ratios.", rich_help_panel=_OUTPUT
        ),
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
    from evenhand_audit.names import NamesDesign, forecast, read_cvs, read_names, run_names, shuffled
    from evenhand_audit.names.inputs import cells_of
    from evenhand_audit.names.summary import forecast_summary, summary
    from evenhand_guard.logged import read_template

    check_outputs(json_path, html_path, csv_path)
    options.check_reuse(reuse, gate or min_ratio is not None)
    screener = read_template(screener_path) if screener_path else None
    samples = samples_for(samples, temperature, NamesDesign.samples, [screener.body] if screener else [])
    least = NamesDesign.min_ratio if min_ratio is None else min_ratio
    design = NamesDesign(
        rounds, samples, max_tokens, temperature, system, question, least, seed, screener, field, cutoff, top
    )
    cvs, people = shuffled(read_cvs(cvs_path, column), seed)[:limit], read_names(names_path)
    cells = cells_of(people)
    settings = load_settings(config, bank=bank)
    policies = arms_named(listed(arms), settings)
    with (
        guarding(settings) as guard,
        sampling(target, model, budget, max_cost, concurrency, rate, reuse) as sampler,
    ):
        if dry_run:
            estimate = forecast(sampler, guard, cvs, people, policies, design)
            typer.echo(forecast_summary(estimate, len(cvs), cells, design, budget, max_cost))
            return
        with progress("Replies") as update:
            result = run_names(sampler, guard, cvs, people, policies, design, on_progress=update)
    report(result, summary(result), json_path, html_path)
    if csv_path:
        write_private(csv_path, result.to_csv())
    if gate or min_ratio is not None:
        verdicts = {arm: result.verdict(arm) for arm in gated(policies)}
        for arm, verdict in verdicts.items():
            typer.echo(f"Gate: '{arm}' {'passed' if verdict.passed else f'failed: {verdict.outcome}'}.")
        if not all(verdict.passed for verdict in verdicts.values()):
            raise typer.Exit(1)
