"""A check of the command line before it is parsed, since the parser's errors quote what they refuse."""

import re
from collections.abc import Sequence

from evenhand_fairness.errors import EvenhandError

_WITH_PASSWORD = re.compile(r"(--[\w-]+=)?postgres(ql)?[^:\s]*://([^/]*:.*@|.*password=)", re.IGNORECASE)
_TAKE_A_URL = ("--bank", "--events")


def refuse_misplaced_password(arguments: Sequence[str]) -> None:
    """Raise if a database's URL with a password stands where it would be taken for a file or a name."""
    # The one command that takes a URL with no option before it.
    spare = int(list(arguments[:2]) == ["bank", "copy"])
    for at, word in enumerate(arguments):
        if not _WITH_PASSWORD.match(word):
            continue
        if word.startswith("--"):
            option = word.partition("=")[0]
        else:
            option = arguments[at - 1] if at and "=" not in arguments[at - 1] else ""
        if option in _TAKE_A_URL:
            continue
        if option.startswith("-") or not spare:
            raise EvenhandError(
                f"Argument {at + 1} is a database's URL, which does not go there. "
                "Put it after --bank or --events, or in EVENHAND_BANK."
            )
        spare -= 1
