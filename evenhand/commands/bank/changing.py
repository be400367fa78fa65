"""The `bank` commands that make or activate a version."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.commands.bank.opening import BankOption, ConfigOption, command, open_bank
from evenhand.commands.bank.printing import count, say
from evenhand_casebank.case import Case
from evenhand_casebank.db.location import shown
from evenhand_casebank.history import compare, distinct
from evenhand_fairness.errors import EvenhandError

if TYPE_CHECKING:
    from evenhand_casebank.bank import Bank


def import_cases(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="JSON Lines, CSV or text.")
    ] = None,
    starter: Annotated[
        bool, typer.Option("--starter", help="Merge in the starter bank. Your own changes stand.")
    ] = False,
    alone: Annotated[bool, typer.Option("--replace", help="Retire every case that is not imported.")] = False,
    stage: Annotated[bool, typer.Option("--stage", help="Hold new cases for `bank review`.")] = False,
    if_empty: Annotated[
        bool, typer.Option("--if-empty", help="Change nothing if the bank already has a version.")
    ] = False,
    hide: Annotated[
        str | None,
        typer.Option(
            metavar="AXES",
            help="For rows with no hide: axes that must not matter (gender,age), all, or none (keep-cases).",
        ),
    ] = None,
    closed: Annotated[
        bool, typer.Option("--closed", help="For rows with no closed: the answer is a verdict.")
    ] = False,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """Add cases, all or none, as a new active version. Makes the bank if there is none.

    Each row needs prompt, and reply or hide. With --hide, a file may hold just one prompt a line.
    Unless you pass --stage, you are recorded as having approved them.
    """
    from evenhand.settings import load_settings
    from evenhand_casebank.exchange import parse_hide, read_rows
    from evenhand_casebank.merging import STARTER_NOTE, from_rows, with_starter
    from evenhand_casebank.starter import starter_cases

    if not (files or starter):
        raise EvenhandError("Nothing to import. Give a JSON Lines or CSV file, or --starter.")
    load_settings(config, bank=location)  # A case may be on one of the user's own axes.
    axes = None if hide is None else parse_hide(hide)
    rows = [row for file in files or [] for row in read_rows(file, hide=axes, closed=closed or None)]
    names = [file.name for file in files or []]
    note = ", ".join([STARTER_NOTE, *names]) if starter else f"import {', '.join(names)}"

    def merge(current: Sequence[Case]) -> list[Case]:
        if if_empty and bank.versions():
            return list(current)
        kept = () if alone else current
        kept = with_starter(starter_cases(), bank, kept) if starter else kept
        return distinct([*kept, *from_rows(rows, [*current, *kept])])

    with open_bank(location, config, create=True) as bank:
        if not bank.read_only and not bank.versions():
            say("Starting a new bank.")
        version = _change(bank, merge, note, stage=stage)
        if stage and version:
            step = f"review --version {version}" if bank.pending(version) else f"activate {version}"
            say(f"Next: {command(step, location, config)}")


def retire(
    case_ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """Stop serving cases, as a new active version. Earlier versions keep them."""
    retired = set(case_ids)

    def without(current: Sequence[Case]) -> list[Case]:
        if unknown := sorted(retired - {case.id for case in current}):
            listing = command("list", location, config)
            raise EvenhandError(f"The active version has no case {unknown[0]!r}. To list them: {listing}")
        return [case for case in current if case.id not in retired]

    with open_bank(location, config) as bank:
        _change(bank, without, f"retire {count(len(retired), 'case')}")


def activate(
    version: Annotated[int, typer.Argument(metavar="VERSION")],
    skip_review: Annotated[
        bool, typer.Option("--skip-review", help="Serve cases that nobody has reviewed. This is recorded.")
    ] = False,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """Serve a version: a staged one after its review, or an earlier one to roll back."""
    with open_bank(location, config) as bank:
        before, applied = bank.active_version(), bank.applied()
        active = bank.activate(version, skip_review=skip_review)
        notes = {made.number: made.note for made in bank.versions()}
    if active == before != version and version in applied:
        say(
            f"Nothing changed: version {version} was applied as version {applied[version]}. "
            f"Version {active} is active."
        )
        return
    say(f"Version {active} is active" + ("." if active == version else f": {notes.get(active, 'empty')}."))


def reembed(
    encoder: Annotated[
        str | None,
        typer.Option(metavar="ID", help="A sentence-transformers model. Left out: the bank's own."),
    ] = None,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """Make the vectors of every version again: to change the encoder, or to mend them."""
    from evenhand_casebank.encoders.encoder import load_encoder

    with open_bank(location, config) as bank:
        bank.require_writable()
        name = encoder or bank.encoder_name()
        bank.reembed(load_encoder(name))
    say(f"Re-embedded with {name}. Restart every proxy that serves this bank.")


def copy(
    to: Annotated[str, typer.Argument(metavar="TO", help="A new SQLite file, or a postgresql:// URL.")],
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """Copy a bank whole, with its versions, reviews and history: to move it, or to back it up in use."""
    with open_bank(location, config) as bank:
        bank.copy_to(to)
    with open_bank(to, config) as made:
        versions, active = count(len(made.versions()), "version"), made.active_version()
        say(f"Copied {versions} to {shown(to)}. Version {active} is active there.")


def _change(
    bank: "Bank", edit: Callable[[Sequence[Case]], list[Case]], note: str, *, stage: bool = False
) -> int | None:
    """Make a version from the active one, and start again if another writer gets there first."""
    from evenhand_casebank.bank import BankChanged

    bank.require_writable()
    version = None
    while version is None:
        active = bank.active_version()
        current = bank.cases(active)
        cases = edit(current)
        diff = compare(current, cases)
        if not (diff.added or diff.removed or diff.changed):
            say(f"Nothing changed. Version {active} is still active.")
            return None
        with suppress(BankChanged):
            if stage:
                version = bank.stage(cases, note=note, parent=active)
            else:
                version = bank.commit(cases, note=note, activate=True, expected_active=active)
    say(
        f"Version {version} is {'staged' if stage else 'active'}, with {count(len(cases), 'case')}: "
        f"{len(diff.added)} added, {len(diff.removed)} removed, {len(diff.changed)} changed."
    )
    return version
