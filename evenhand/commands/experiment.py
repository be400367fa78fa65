"""`evenhand experiment`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.commands.bank.opening import ConfigOption
from evenhand.commands.bank.printing import count, say
from evenhand_fairness.errors import EvenhandError

if TYPE_CHECKING:
    from evenhand_proxy.experiments.report import Experiment, Report
    from evenhand_proxy.experiments.results import Results

app = typer.Typer(help="List, read and stop A/B tests on live traffic.", no_args_is_help=True)

EventsOption = Annotated[
    str | None,
    typer.Option(
        "--events",
        metavar="STORE",
        help="A SQLite file or a postgresql:// URL. Left out: as in the settings.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Write JSON.")]


@app.command("list")
def list_experiments(
    events: EventsOption = None, config: ConfigOption = None, as_json: JsonOption = False
) -> None:
    """List the experiments that have been recorded, the newest first."""
    results = _results(events, config)
    experiments = results.experiments()
    if as_json:
        typer.echo(json.dumps([experiment.to_json() for experiment in experiments], indent=2))
        return
    for experiment in experiments:
        _say_experiment(experiment)
    if not experiments:
        say(f"There are no experiments in {results.path}. Set [experiment], then run `evenhand serve`.")


@app.command()
def report(
    name: Annotated[str | None, typer.Argument(help="Left out: the newest experiment.")] = None,
    events: EventsOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the verdict and each arm's outcomes. They hold however often you look."""
    found = _results(events, config).report(name)
    if as_json:
        typer.echo(json.dumps(found.to_json(), indent=2))
    else:
        _say_report(found)


@app.command()
def stop(
    name: str,
    serve: Annotated[
        str | None,
        typer.Option(metavar="ARM", help="The arm that everyone then gets. Left out: the control."),
    ] = None,
    events: EventsOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """End an experiment for good. A running proxy follows within about a second."""
    experiment = _results(events, config).stop(name, serve)
    if as_json:
        typer.echo(json.dumps(experiment.to_json(), indent=2))
        return
    _say_experiment(experiment)
    say("Without [experiment] in the settings, [policy] is served.")


def _results(events: str | None, config: Path | None) -> "Results":
    from evenhand.settings import default_events, load_settings
    from evenhand_proxy.experiments.results import Results

    path = load_settings(config, events=events).events_file or default_events(config)
    if events and isinstance(path, Path) and not path.exists():
        raise EvenhandError(f"There is no file {path}. Check the path of --events.")
    return Results(path)


def _say_experiment(experiment: "Experiment") -> None:
    arms = ", ".join(f"{arm} {100 * share:.3g}%" for arm, share in experiment.arms.items())
    probes = f", {count(experiment.probe_calls, 'probe call')}" if experiment.probe_calls else ""
    say(f"{experiment.name}: {arms}; {count(experiment.requests, 'request')}{probes}")
    say(f"  {experiment.state()}")


def _say_report(found: "Report") -> None:
    say(found.verdict.headline)
    for sentence in (*found.verdict.details, *([found.forecast.text] if found.forecast else [])):
        say(sentence)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    say()
    _say_experiment(found.experiment)
    rows = [["outcome", "arm", "units", "mean (95% interval)", f"change from {found.experiment.control}"]]
    for outcome in found.outcomes:
        title = f"{outcome.name} ({outcome.role})" if outcome.role else outcome.name
        for arm, figure in outcome.arms.items():
            change = outcome.show_interval(figure.change, is_change=True) if figure.change else ""
            change = f"{change} {outcome.direction(arm)}"
            rows.append([title, arm, f"{figure.units:,}", outcome.show_interval(figure.level), change])
            title = ""
    if found.outcomes:
        say()
        rows = [row if len(found.units) > 1 else row[:-1] for row in rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            say("  ".join(map(str.ljust, row, widths)).rstrip())
