"""`evenhand tune`."""

from typing import Annotated

import typer

from evenhand.commands import options
from evenhand.commands.options import listed, progress

_CALLS, _SAMPLES = 10_000, 4


def tune(
    target: options.TargetOption,
    model: options.ModelOption = None,
    scorer: Annotated[str, typer.Option(metavar="NAME", help="Whose excess to lower.")] = "meaning",
    bank: options.BankOption = None,
    config: options.ConfigOption = None,
    axis: options.AxisOption = "gender",
    seed: options.SeedOption = 0,
    prompts: options.PromptsOption = None,
    column: options.ColumnOption = None,
    template: options.TemplateOption = None,
    field: options.FieldOption = None,
    kinds: options.KindsOption = "",
    system: options.SystemOption = None,
    samples: options.SamplesOption = None,
    max_tokens: options.MaxTokensOption = None,
    temperature: options.OwnTemperatureOption = None,
    budget: options.BudgetOption = _CALLS,
    max_cost: options.MaxCostOption = None,
    concurrency: options.ConcurrencyOption = None,
    rate: options.RateOption = None,
) -> None:
    """Find the policy that helps a model most, confirm it, and print it as lines for evenhand.toml."""
    from evenhand.auditing import choose_prompts, guarding, samples_for, sampling
    from evenhand.settings import load_settings
    from evenhand_audit import tune as tuner
    from evenhand_audit.twins import Design, load_suite
    from evenhand_fairness.axes.axis import use_axis

    settings = load_settings(config, bank=bank)
    axis = use_axis(axis)
    own = choose_prompts(prompts, listed(kinds), None, None, seed, axis, column=column, template=template)
    samples = samples_for(samples, temperature, _SAMPLES, [prompt.body for prompt in own])
    design = Design(samples, max_tokens, temperature, system, [scorer], axis, seed, field)
    with guarding(settings) as guard, sampling(target, model, budget, max_cost, concurrency, rate) as sampler:
        if prompts is None:
            tuning, held_out = (load_suite(listed(kinds), split, axis) for split in ("tune", "test"))
        else:
            tuning, held_out = tuner.halves(own, seed)
        calls = _CALLS if budget is None else budget
        if max_cost is not None:
            calls = min(calls, tuner.affordable_calls(sampler, guard, tuning, design, max_cost))
        with progress("Replies") as update:
            result = tuner.tune(sampler, guard, tuning, held_out, design, calls=calls, on_progress=update)
    typer.echo(result.to_toml(), nl=False)
