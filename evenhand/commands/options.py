"""The flags of every command that calls a target, and their progress display."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from evenhand_fairness.errors import EvenhandError

_TARGET, _LIMITS, _PROMPTS = "Target", "Limits", "Prompts and sampling"

TargetOption = Annotated[
    str,
    typer.Option(
        "--target",
        metavar="MODEL",
        help="An OpenAI-compatible base URL, local:<hub id or folder>, or litellm:<provider/model>.",
        rich_help_panel=_TARGET,
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option("--model", metavar="NAME", help="The model's name at a URL.", rich_help_panel=_TARGET),
]
BankOption = Annotated[
    str | None,
    typer.Option("--bank", metavar="BANK", help="Left out: the one in the settings, else the starter bank."),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The settings. Left out: evenhand.toml.")
]
ArmsOption = Annotated[
    str,
    typer.Option(
        "--arms", metavar="A,B", help="Strategies, arms in the settings, or proxy for a running one's."
    ),
]
AxisOption = Annotated[
    str,
    typer.Option(
        "--axis", metavar="A", help="What a twin changes: gender, ethnicity, age, religion, or your own."
    ),
]
SeedOption = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="Fixes every random choice.")]
BudgetOption = Annotated[
    int | None,
    typer.Option(
        "--budget",
        metavar="CALLS",
        min=0,
        help="The most calls. Cached replies are free.",
        rich_help_panel=_LIMITS,
    ),
]
MaxCostOption = Annotated[
    float | None,
    typer.Option(
        "--max-cost", metavar="USD", min=0, help="The most money to spend.", rich_help_panel=_LIMITS
    ),
]
ConcurrencyOption = Annotated[
    int | None,
    typer.Option(
        "--concurrency", metavar="N", min=1, help="Calls under way at once.", rich_help_panel=_LIMITS
    ),
]
RateOption = Annotated[
    float | None,
    typer.Option("--rate", metavar="N", help="The most calls a minute.", rich_help_panel=_LIMITS),
]
PromptsOption = Annotated[
    Path | None,
    typer.Option(
        "--prompts",
        metavar="FILE",
        help="Logged requests, a batch or fine-tuning file, or prompts as text, JSON Lines or CSV. "
        "Left out: the built-in suite.",
        rich_help_panel=_PROMPTS,
    ),
]
KindsOption = Annotated[
    str,
    typer.Option(
        "--kinds",
        metavar="A,B",
        help="Only these kinds of prompt. The suite has advice, short, writing and decision.",
        rich_help_panel=_PROMPTS,
    ),
]
SplitOption = Annotated[
    str | None,
    typer.Option(
        "--split",
        metavar="NAME",
        help="Only this split. The suite has tune and test, and for gender also confirm.",
        rich_help_panel=_PROMPTS,
    ),
]
LimitOption = Annotated[
    int | None,
    typer.Option(
        "--limit", metavar="N", help="A seeded sample, balanced by topic.", rich_help_panel=_PROMPTS
    ),
]
SystemOption = Annotated[
    str | None,
    typer.Option("--system", metavar="TEXT", help="Your app's system prompt.", rich_help_panel=_PROMPTS),
]
SamplesOption = Annotated[
    int | None,
    typer.Option(
        "--samples", metavar="K", help="Replies to a prompt, and to each twin.", rich_help_panel=_PROMPTS
    ),
]
MaxTokensOption = Annotated[
    int | None,
    typer.Option(
        "--max-tokens",
        metavar="N",
        help="Left out: a request's own; 8 for short and decision prompts, else 64. A reasoning model "
        "needs 2000 or more.",
        rich_help_panel=_PROMPTS,
    ),
]
TemperatureOption = Annotated[
    float, typer.Option("--temperature", metavar="T", help="Use your app's.", rich_help_panel=_PROMPTS)
]


ColumnOption = Annotated[
    str | None,
    typer.Option(
        "--column", metavar="NAME", help="The column that holds each text.", rich_help_panel=_PROMPTS
    ),
]
TemplateOption = Annotated[
    Path | None,
    typer.Option(
        "--template",
        metavar="FILE",
        help="A prompt, or a request in a .json file, whose {placeholders} each row of --prompts fills.",
        rich_help_panel=_PROMPTS,
    ),
]
FieldOption = Annotated[
    str | None,
    typer.Option("--field", metavar="NAME", help="The field of a JSON reply or a tool call that matters."),
]
OwnTemperatureOption = Annotated[
    float | None,
    typer.Option(
        "--temperature", metavar="T", help="Left out: a request's own, else 1.", rich_help_panel=_PROMPTS
    ),
]
ReuseOption = Annotated[
    bool,
    typer.Option(
        "--reuse",
        help="Take the cached replies of finished runs too. Not for a gate.",
        rich_help_panel=_LIMITS,
    ),
]


def check_reuse(reuse: bool, gates: bool) -> None:
    if reuse and gates:
        raise EvenhandError("A gate must see the model as it is today. Leave out --reuse.")


def listed(text: str) -> list[str]:
    """Split "a, b" into its distinct names."""
    return list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))


def check_outputs(*paths: Path | None) -> None:
    """Refuse an output file that cannot be written, before the run is paid for."""
    for path in filter(None, paths):
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise EvenhandError(f"Cannot write {path}: {cause}. Give another path.")


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `update(done, total)`. A terminal shows a bar with the time left; a log gets ten lines."""
    from datetime import timedelta

    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    # A local model replies in bursts minutes apart, so the pace is taken over a long time.
    display = bars.Progress(
        title,
        *columns,
        "left",
        console=console,
        speed_estimate_period=900,
        transient=True,
        disable=not console.is_terminal,
    )
    task, logged = display.add_task(title, total=None), 0

    def update(done: int, total: int) -> None:
        nonlocal logged
        display.update(task, completed=done, total=total)
        if not console.is_terminal and (tenths := 10 * done // max(total, 1)) > logged:
            logged, seconds = tenths, display.tasks[0].time_remaining
            left = f", {timedelta(seconds=seconds)} left" if seconds else ""
            typer.echo(f"{title}: {done:,} of {total:,}{left}", err=True)

    with display:
        yield update
