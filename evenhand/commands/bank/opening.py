"""The options that say which bank a command works on."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenhand_casebank.db.location import shown
from evenhand_fairness.errors import EvenhandError

if TYPE_CHECKING:
    from evenhand_casebank.bank import Bank

BankOption = Annotated[
    str | None,
    typer.Option(
        "--bank",
        metavar="BANK",
        help="A SQLite file or a postgresql:// URL. "
        "Left out: EVENHAND_BANK, then evenhand.toml, then the starter bank.",
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="Settings. Left out: ./evenhand.toml.")
]
VersionOption = Annotated[int | None, typer.Option("--version", help="Left out: the active version.")]

_NEXT_COMMAND = re.compile(r"(?<=: )evenhand bank (?!.*--bank )([\w -]+)$")


@contextmanager
def open_bank(location: str | None, config: Path | None, *, create: bool = False) -> Iterator["Bank"]:
    """Open the bank, and add the option that names it to any command that an error suggests."""
    from evenhand.settings import load_settings
    from evenhand_casebank.bank import Bank

    with Bank(load_settings(config, bank=location).bank, create=create) as bank:
        try:
            yield bank
        except EvenhandError as error:
            error.args = (on_this_bank(str(error), location, config),)
            raise


def on_this_bank(message: str, location: str | None, config: Path | None) -> str:
    """Add this bank to a suggested command.

    The library leaves it out, since the proxy's clients see its messages too.
    """
    return _NEXT_COMMAND.sub(lambda found: command(found[1], location, config), message)


def command(words: str, location: str | None, config: Path | None) -> str:
    """Return a `bank` command for the user to run next, on the same bank."""
    option = ["--bank", shown(location)] if location else ["--config", str(config)] if config else []
    return shlex.join(["evenhand", "bank", *words.split(), *option])
