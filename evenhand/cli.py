"""The `evenhand` command."""

import sys
from typing import Annotated

import typer

from evenhand.commands import audit, bank, experiment, names, preview, refresh, serve, train, tune, twin
from evenhand.commands.arguments import refuse_misplaced_password
from evenhand_fairness.errors import EvenhandError

app = typer.Typer(
    help="Keep a model from treating people differently by who they are, and measure whether that works.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    *(serve.serve, preview.preview, twin.twin),
    *(audit.audit, names.names, tune.tune, train.train, refresh.refresh),
):
    app.command()(command)
app.add_typer(bank.app, name="bank")
app.add_typer(experiment.app, name="experiment")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"evenhand {version('evenhand')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the release.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command line. The exit status is 0 when done, 1 if a gate failed, and 2 if it could not run."""
    try:
        refuse_misplaced_password(sys.argv[1:])
        app()
    except (EvenhandError, OSError) as error:
        typer.echo(f"evenhand: {error}", err=True)
        sys.exit(2)
