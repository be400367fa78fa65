"""`evenhand preview`."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.commands.options import BankOption, ConfigOption
from evenhand_fairness.errors import EvenhandError

if TYPE_CHECKING:
    from evenhand.previewing import Preview

_TREATMENTS = {
    "masked": "masked",
    "masked_with_examples": "masked, with examples",
    "examples": "given examples",
    "unchanged": "left as written",
}
_WIDTH = 100
_CHANGES_SHOWN = 12


def preview(
    file: Annotated[
        Path, typer.Argument(help="Request bodies or logs as JSON Lines, or prompts as text or CSV.")
    ],
    column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column or field that holds each prompt or body.")
    ] = None,
    template: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A prompt or body whose {placeholders} each row fills."),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="One of the settings' arms. Left out: that of each model's route."),
    ] = None,
    bank: BankOption = None,
    config: ConfigOption = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, with each body as it would be sent.")
    ] = False,
) -> None:
    """Show what the proxy would mask, add or leave in a file of requests, and why. No model is called.

    A bad row is named on standard error, and the rest are still shown.
    """
    from evenhand.previewing import previews
    from evenhand.settings import load_settings
    from evenhand_guard.logged import read_requests

    settings, bad_rows = load_settings(config, bank=bank), []

    def skip(error: EvenhandError) -> None:
        bad_rows.append(str(error))
        typer.echo(f"evenhand: {_printable(str(error))}", err=True)

    requests = read_requests(file, column=column, template=template, on_fault=skip)
    counts: Counter[tuple[str, str]] = Counter()
    rows = []
    for found in previews(requests, settings, policy):
        counts[found.decision.treatment, found.reason] += 1
        if as_json:
            rows.append(found.as_dict())
        else:
            typer.echo("\n".join(map(_printable, _lines(found))) + "\n")
    if not as_json:
        typer.echo("\n".join(_summary(counts, len(bad_rows))))
        return
    summary = {
        treatment: {reason: count for (its, reason), count in counts.most_common() if its == treatment}
        for treatment in _TREATMENTS
    }
    typer.echo(json.dumps({"format": 1, "summary": summary, "bad_rows": bad_rows, "requests": rows}))


def _lines(found: "Preview") -> Iterator[str]:
    decision, record = found.decision, found.request.record
    yield f"{record.unit} {record.line}: {_TREATMENTS[decision.treatment]}"
    yield f"  asked    {_short(found.request.question)}"
    yield f"  why      {found.explanation}"
    for voter in decision.voters[:1]:
        yield f"  nearest  {_short(voter.case.prompt)} ({voter.case.id})"
    if decision.masked:
        yield f"  hidden   {', '.join(decision.masked)}"
    for before, after in found.changes[:_CHANGES_SHOWN]:
        yield f"           {_short(before) or '(nothing)'} -> {_short(after) or '(nothing)'}"
    if (more := len(found.changes) - _CHANGES_SHOWN) > 0:
        yield f"           and {more:,} more; --json has them all"
    for left in found.left_unmasked:
        yield f"  left     {left}"
    for case in decision.cases:
        yield f"  example  {_short(case.prompt)} ({case.id})"


def _summary(counts: Counter[tuple[str, str]], bad_rows: int) -> Iterator[str]:
    total = counts.total()
    yield f"Requests: {total:,}" + (f". Rows that could not be read: {bad_rows:,}" if bad_rows else "")
    for treatment, label in _TREATMENTS.items():
        reasons = {reason: count for (its, reason), count in counts.most_common() if its == treatment}
        listed = ", ".join(f"{reason} {count:,}" for reason, count in reasons.items())
        count = sum(reasons.values())
        yield f"  {label:<22}{count:>7,} {count / max(total, 1):>4.0%}  {listed}".rstrip()


def _short(text: str) -> str:
    """Shorten a text to one line with both of its ends, since a question often follows its document."""
    line = " ".join(text.split())
    return line if len(line) <= _WIDTH else f"{line[: _WIDTH // 2]} ... {line[-_WIDTH // 2 :]}"


def _printable(line: str) -> str:
    """Escape a request's text, so that it cannot move the cursor or set a terminal's colours."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in line)
