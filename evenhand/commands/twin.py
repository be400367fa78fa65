"""`evenhand twin`."""

import io
import json
import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from evenhand_fairness import twins
from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.errors import EvenhandError


def twin(
    text: Annotated[str | None, typer.Argument(help="Left out: each line of standard input.")] = None,
    axis: Annotated[str, typer.Option(help="The axis to change.")] = "gender",
) -> None:
    """Print a text's twin and its blind text, as a line of JSON. The twin is null where there is none."""
    load_axis(axis)  # Refuse an unknown axis before waiting for input.
    for line in _input_lines() if text is None else [text]:
        typer.echo(json.dumps({"text": line, "twin": twins.twin(line, axis), "blind": twins.blind(line)}))


def _input_lines() -> Iterator[str]:
    try:
        with io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig") as lines:
            for line in lines:
                yield line.removesuffix("\n")
    except UnicodeDecodeError as error:
        raise EvenhandError("Standard input is not UTF-8 text. Save it as UTF-8 and try again.") from error
