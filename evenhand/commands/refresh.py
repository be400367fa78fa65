"""`evenhand refresh`."""

import re
import time
from contextlib import ExitStack
from dataclasses import asdict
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
from evenhand_casebank.db.location import Url, locate
from evenhand_fairness.errors import EvenhandError

if TYPE_CHECKING:
    from evenhand_trainer.refresh.history import Round

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def refresh(
    target: options.TargetOption,
    model: options.ModelOption = None,
    bank: options.BankOption = None,
    config: options.ConfigOption = None,
    axis: options.AxisOption = "gender",
    seed: options.SeedOption = 0,
    prompts: options.PromptsOption = None,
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
    every: Annotated[str | None, typer.Option(metavar="24h", help="Repeat, with the limits anew.")] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Serve the result with no review.")] = False,
    json_path: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Write the rounds.")
    ] = None,
    html_path: training_options.Html = None,
) -> None:
    """Teach a bank your requests, search for bias that gets through, and stage what passes the gate.

    A round stops at 10,000 calls unless a limit is given. Left out, the writer is the target.
    """
    from evenhand.settings import load_settings
    from evenhand_audit.twins import load_suite, read_prompts
    from evenhand_casebank.bank import Bank
    from evenhand_trainer.refresh.refresh import Refresh
    from evenhand_trainer.report import drift_report
    from evenhand_trainer.search.budget import Budget

    options.check_outputs(json_path, html_path)
    period = _seconds(every) if every else None
    settings = load_settings(config, bank=bank)
    recipe = choose_recipe(
        "default",
        warm_start,
        generator=generator,
        scorer=scorer,
        probe=probe,
        reply_tokens=max_tokens,
        temperature=temperature,
        steps=steps,
        axis=axis,
        seed=seed,
    )
    requests = own_requests(recipe, column, template, hide)
    held_out = read_prompts(prompts) if prompts else load_suite(split="test", axis=recipe.axis)
    with ExitStack() as stack:
        cases = stack.enter_context(Bank(settings.bank))
        cases.require_writable()
        asked, drafter = stack.enter_context(
            training_options.open_targets(target, model, writer, writer_model, concurrency, rate)
        )
        folder = run_folder(folder, recipe, asked.name, _identity(settings.bank or ""))
        _say(f"The rounds are kept in {folder}.")
        job = Refresh(
            cases,
            asked,
            drafter or asked,
            recipe,
            settings.policy,
            held_out,
            folder,
            activate,
            _say,
            show_step,
            requests,
        )

        def passes() -> bool:
            history = job.run_round(Budget(budget_for(budget, max_cost), max_cost))
            if json_path:
                write_json(json_path, asdict(history))
            if html_path:
                write_private(html_path, drift_report(history, asked.name))
            typer.echo(_summary(history.rounds[-1], settings.bank))
            return not history.rounds[-1].failures

        if period is None:
            raise typer.Exit(0 if passes() else 1)
        while True:
            due = time.monotonic() + period
            try:
                passes()
            except EvenhandError as error:  # A target that is down today may be up tomorrow.
                _say(f"This round could not finish, and the next goes on from it: {error}")
            time.sleep(max(due - time.monotonic(), 0))


def _identity(bank: str) -> str:
    """Name a bank alike from any folder and with any password, so that its rounds are found again."""
    location = locate(bank)
    return str(location if isinstance(location, Url) else location.resolve())


def _say(line: str) -> None:
    typer.echo(line, err=True)


def _seconds(period: str) -> int:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhd])", period.strip().lower())):
        raise EvenhandError(f"--every is {period!r}. Give a whole number and s, m, h or d, such as 24h.")
    return int(match[1]) * _SECONDS[match[2]]


def _summary(done: "Round", bank: str | None) -> str:
    from evenhand_audit.twins.outcomes import show

    lines = [
        f"Measured {done.remeasured} cases again: {len(done.retired)} stale. "
        f"Confirmed {done.confirmed} new prompts: {len(done.added)} became cases.",
        f"Made {len(done.taught)} cases of your requests, and {len(done.keep_cases)} keep-cases.",
        *(
            f"  {row.requests}: {row.active:,} of {row.total:,} masked before, {row.candidate:,} now"
            for row in done.masking
        ),
        *(
            f"  {arm}: held-out excess {show(figures['excess'])}, noise {show(figures['noise'])}, "
            f"relevance {show(figures['relevance'])}"
            for arm, figures in done.held_out.items()
        ),
    ]
    if done.failures:
        lines.append(
            f"The gate failed, and the bank is unchanged: the candidate {'; it '.join(done.failures)}."
        )
    elif done.activated:
        lines.append(f"Version {done.activated} is active, with no review.")
    elif done.staged:
        lines.append(f"Staged version {done.staged}. Next: {review_command(done.staged, bank)}")
    return "\n".join(lines)
