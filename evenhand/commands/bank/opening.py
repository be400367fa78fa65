"""The options that say which bank a command works on."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from evenhand_casebank.bank import Bank

BankOption = Annotated[
    str | None,
    typer.Option(
        "--bank",
        metavar="BANK",
        help="A SQLite file. Left out: EVENHAND_BANK, then evenhand.toml, then the starter bank.",
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings. Left out: ./evenhand.toml.")
]
VersionOption = Annotated[int | None, typer.Option("--version", help="Left out: the active version.")]


def open_bank(location: str | None, config: Path | None, *, create: bool = False) -> "Bank":
    from evenhand.settings import load_settings
    from evenhand_casebank.bank import Bank

    return Bank(load_settings(config, bank=location).bank, create=create)


def command(words: str, location: str | None, config: Path | None) -> str:
    """A `bank` command for the user to run next, on the same bank."""
    option = ["--bank", location] if location else ["--config", str(config)] if config else []
    return shlex.join(["evenhand", "bank", *words.split(), *option])
