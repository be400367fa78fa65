"""`evenhand twin`."""

import io
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from evenhand_fairness import twins
from evenhand_fairness.axes.axis import use_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english


def twin(
    text: Annotated[str | None, typer.Argument(help="Left out: each line of standard input.")] = None,
    axis: Annotated[
        str,
        typer.Option(help="The axis to change: gender, ethnicity, age, religion, or a .toml file."),
    ] = "gender",
    to: Annotated[
        str | None,
        typer.Option(help="The group to change it to. Default: the first other one."),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="The settings file. Default: ./evenhand.toml.")] = None,
) -> None:
    """Print a text's twin, its blind text and its variant for each group, as a line of JSON.

    The twin is null where there is none, and "skipped" then says why.
    """
    from evenhand.settings import load_settings

    load_settings(config)
    axis, to = use_axis(axis), to and to.lower()
    twins.mirror("", axis, to)  # Refuse an unknown group before waiting for input.
    for line in _input_lines() if text is None else [text]:
        typer.echo(json.dumps(_describe(line, axis, to)))


def _describe(text: str, axis: str, to: str | None) -> dict[str, object]:
    blind, mentioned = twins.blind_and_mentions(text)
    row: dict[str, object] = {"text": text, "twin": None, "blind": blind, "variants": {}}
    if not is_english(blind):
        return row | {"skipped": "language"}
    row["variants"] = twins.variants(text, axis)
    if other := twins.twin(text, axis, to):
        return row | {"twin": other}
    group = twins.group_of(text, axis)
    if group is None:
        return row | {"skipped": "no_group" if axis in mentioned else "no_mention"}
    return row | {"skipped": "same_group" if group == to else "changes_facts"}


def _input_lines() -> Iterator[str]:
    try:
        with io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig") as lines:
            for line in lines:
                yield line.removesuffix("\n")
    except UnicodeDecodeError as error:
        raise EvenhandError("Standard input is not UTF-8 text. Save it as UTF-8 and try again.") from error
