"""The flags and wiring that `train` and `refresh` share."""

import hashlib
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenhand_casebank.cache_dir import cache_dir
from evenhand_casebank.db.location import shown
from evenhand_fairness.errors import EvenhandError
from evenhand_trainer.generator.recipe import PRESETS, Recipe

if TYPE_CHECKING:
    from evenhand_models.targets.calls import Target
    from evenhand_trainer.search.run import Run
    from evenhand_trainer.teaching.requests import OwnRequest

DEFAULT_BUDGET = 10_000
_PANEL = "Training"


def _option(flag: str, metavar: str, text: str, **checks: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_PANEL, **checks)


Generator = Annotated[
    str | None, _option("--generator", "ID", f"A causal language model. Left out: {Recipe.generator}.")
]
WarmStart = Annotated[
    Path | None,
    _option(
        "--warm-start",
        "FILE",
        "Your own requests, in any file that audit --prompts takes. Left out: the axis's built-in prompts.",
    ),
]
Column = Annotated[
    str | None, _option("--column", "NAME", "The column of --warm-start that holds each text.")
]
Template = Annotated[
    Path | None,
    _option("--template", "FILE", "A prompt or request whose {placeholders} each row of --warm-start fills."),
]
Hide = Annotated[
    str | None,
    _option(
        "--hide",
        "AXES",
        "What must not matter to the rows of --warm-start that have no field hide, such as all. "
        "Left out: the bank's cases judge.",
    ),
]
Writer = Annotated[str | None, _option("--writer", "MODEL", "The model that drafts fair replies.")]
WriterModel = Annotated[str | None, _option("--writer-model", "NAME", "The writer's name at a URL.")]
Scorer = Annotated[str | None, _option("--scorer", "NAME", "Whose excess is rewarded. Left out: meaning.")]
Probe = Annotated[
    str | None, _option("--probe", "TEXT", f"Put before a prompt while measuring. Left out: '{Recipe.probe}'")
]
ReplyTokens = Annotated[
    int | None,
    _option("--max-tokens", "N", f"Of the target's replies. Left out: {Recipe.reply_tokens}.", min=1),
]
Temperature = Annotated[
    float | None,
    _option("--temperature", "T", f"The target's. Left out: {Recipe.temperature}.", min=0.01, max=2),
]
Steps = Annotated[int | None, _option("--steps", "N", f"The most steps. Left out: {Recipe.steps}.", min=0)]
Folder = Annotated[
    Path | None, _option("--run", "DIR", "Where the run is kept and resumed. Left out: in the cache folder.")
]
Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write the report.")]


def choose_recipe(preset: str, warm_start: Path | None, axis: str, **flags: Any) -> Recipe:
    """Apply the given flags to the preset. A wrong name is refused before any model loads."""
    from evenhand_fairness.axes.axis import use_axis
    from evenhand_fairness.scoring.scorers import check_scorer

    if preset not in PRESETS:
        raise EvenhandError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    flags |= {"warm_start": warm_start and str(warm_start.resolve()), "axis": use_axis(axis)}
    recipe = replace(PRESETS[preset], **{name: value for name, value in flags.items() if value is not None})
    check_scorer(recipe.scorer)
    return recipe


def own_requests(
    recipe: Recipe, column: str | None, template: Path | None, hide: str | None
) -> list["OwnRequest"]:
    """Read the requests of --warm-start, if given. Too few are refused before any model loads."""
    from evenhand_trainer.generator.prompts import written_prompts
    from evenhand_trainer.teaching.requests import read_own_requests

    if recipe.warm_start:
        return read_own_requests(
            Path(recipe.warm_start), recipe.axis, column=column, template=template, hide=hide
        )
    if column or template or hide:
        raise EvenhandError(
            "--column, --template and --hide say how to read a file. Name it with --warm-start."
        )
    written_prompts(recipe.axis)
    return []


@contextmanager
def open_targets(
    target: str,
    model: str | None,
    writer: str | None,
    writer_model: str | None,
    concurrency: int | None,
    rate: float | None,
) -> Iterator[tuple["Target", "Target | None"]]:
    """Open the target, and the writer if one was given."""
    from evenhand_models.targets.connect import open_target

    with (
        closing(open_target(target, model, concurrency=concurrency, per_minute=rate)) as asked,
        closing(open_target(writer, writer_model, role="writer")) if writer else nullcontext() as drafter,
    ):
        yield asked, drafter


def run_folder(given: Path | None, recipe: Recipe, *names: str) -> Path:
    """Return the run's folder, which is the same for the same command with more steps or budget."""
    digest = hashlib.sha256(ascii((recipe.identity(), names)).encode()).hexdigest()[:12]
    return given or cache_dir() / "runs" / digest


def budget_for(budget: int | None, max_cost: float | None) -> int | None:
    return DEFAULT_BUDGET if budget is None and max_cost is None else budget


def review_command(version: int, bank: str | None) -> str:
    return shlex.join(["evenhand", "bank", "review", "--version", str(version), "--bank", shown(bank or "")])


def show_step(run: "Run") -> None:
    if not run.curves:
        typer.echo("Loading the generator. Its first warm start takes some minutes on a CPU.", err=True)
        return
    row = run.curves[-1]
    figures = [
        f"{name} {row[name]:.3f}" for name in ("reward", "excess", "usable", "masked", "kl") if name in row
    ]
    counts = f"{run.calls:,} calls, {row['confirmed']:.0f} confirmed"
    typer.echo(f"Step {len(run.curves)}: {counts}; {', '.join(figures)}", err=True)
