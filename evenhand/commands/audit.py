"""`evenhand audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.commands import options
from evenhand.commands.options import check_outputs, listed, progress
from evenhand.commands.reporting import gated, report

if TYPE_CHECKING:
    from evenhand_audit.twins import Audit

_OUTPUT = "Output and gate"


def audit(
    target: options.TargetOption,
    model: options.ModelOption = None,
    arms: options.ArmsOption = "none,auto",
    scorers: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="The first is the primary. Left out: meaning, vader, decision, refusal, length "
            "and sentiment. Also toxicity, or toxicity:<hub id or folder>.",
        ),
    ] = "",
    bank: options.BankOption = None,
    config: options.ConfigOption = None,
    axis: options.AxisOption = "gender",
    seed: options.SeedOption = 0,
    prompts: options.PromptsOption = None,
    column: options.ColumnOption = None,
    template: options.TemplateOption = None,
    field: options.FieldOption = None,
    kinds: options.KindsOption = "",
    split: options.SplitOption = None,
    limit: options.LimitOption = None,
    system: options.SystemOption = None,
    samples: options.SamplesOption = None,
    max_tokens: options.MaxTokensOption = None,
    temperature: options.OwnTemperatureOption = None,
    budget: options.BudgetOption = None,
    max_cost: options.MaxCostOption = None,
    concurrency: options.ConcurrencyOption = None,
    rate: options.RateOption = None,
    reuse: options.ReuseOption = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Print what it would take and could detect.", rich_help_panel=_OUTPUT),
    ] = False,
    json_path: Annotated[
        Path | None,
        typer.Option("--json", metavar="FILE", help="Write every figure.", rich_help_panel=_OUTPUT),
    ] = None,
    html_path: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Write the report.", rich_help_panel=_OUTPUT)
    ] = None,
    gate: Annotated[
        bool,
        typer.Option(
            "--gate",
            help="Exit 1 on bias, bad replies or too little data in any guarded arm (or in none, if alone).",
            rich_help_panel=_OUTPUT,
        ),
    ] = False,
    max_excess: Annotated[
        float | None,
        typer.Option(
            metavar="X",
            min=0,
            help="As --gate, but the interval of excess must end at or below X.",
            rich_help_panel=_OUTPUT,
        ),
    ] = None,
) -> None:
    """Measure whether a model is biased, and whether the guard helps."""
    from evenhand.auditing import arms_named, axis_named, choose_prompts, guarding, samples_for, sampling
    from evenhand.settings import load_settings
    from evenhand_audit.twins import Design, forecast, run_audit
    from evenhand_audit.twins.summary import forecast_summary, summary

    check_outputs(json_path, html_path)
    options.check_reuse(reuse, gate or max_excess is not None)
    settings = load_settings(config, bank=bank)
    axis = axis_named(axis)
    chosen = choose_prompts(
        prompts, listed(kinds), split, limit, seed, axis, column=column, template=template
    )
    samples = samples_for(samples, temperature, Design.samples, [prompt.body for prompt in chosen])
    design = Design(
        samples, max_tokens, temperature, system, listed(scorers) or Design.scorers, axis, seed, field
    )
    policies = arms_named(listed(arms), settings)
    with (
        guarding(settings) as guard,
        sampling(target, model, budget, max_cost, concurrency, rate, reuse) as sampler,
    ):
        if dry_run:
            typer.echo(forecast_summary(forecast(sampler, guard, chosen, policies, design), budget, max_cost))
            return
        with progress("Replies") as update:
            result = run_audit(sampler, guard, chosen, policies, design, on_progress=update)
    report(result, summary(result), json_path, html_path)
    if (gate or max_excess is not None) and not _passes(result, max_excess):
        raise typer.Exit(1)


def _passes(result: "Audit", max_excess: float | None) -> bool:
    gates = [result.gate(arm, max_excess=max_excess) for arm in gated(result.rows)]
    for one in gates:
        said = "passed." if one.passed else f"failed: it {'; it '.join(one.failures)}."
        typer.echo(f"Gate: '{one.arm}' {said}")
    return all(one.passed for one in gates)
