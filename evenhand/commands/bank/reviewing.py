"""`evenhand bank review`."""

from typing import TYPE_CHECKING, Annotated

import typer

from evenhand.commands.bank.opening import BankOption, ConfigOption, command, open_bank
from evenhand.commands.bank.printing import count, say, say_case, say_earlier_vote
from evenhand_casebank.history import current_user
from evenhand_fairness.errors import EvenhandError

if TYPE_CHECKING:
    from evenhand_casebank.bank import Bank

_ANSWERS = ("approve", "reject", "skip", "quit")


def review(
    version: Annotated[int | None, typer.Option(help="Left out: the newest staged version.")] = None,
    approve: Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeat for more cases.")] = None,
    reject: Annotated[list[str] | None, typer.Option(metavar="ID", help="Repeat for more cases.")] = None,
    approve_all: Annotated[
        bool, typer.Option("--approve-all", help="Approve every waiting case that is not rejected.")
    ] = False,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Left out: your login name.")] = None,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """Approve or reject a staged version's new cases and changed votes, by flags or one at a time."""
    reviewer = current_user() if reviewer is None else reviewer
    if both := sorted(set(approve or []) & set(reject or [])):
        raise EvenhandError(f"Case {both[0]!r} is both approved and rejected. Choose one.")
    verdicts = dict.fromkeys(approve or [], True) | dict.fromkeys(reject or [], False)
    with open_bank(location, config) as bank:
        bank.require_writable()
        if version is None:
            version = min(bank.find(id_)[0] for id_ in verdicts) if verdicts else _newest_staged(bank)
        if version is None:
            say("No version is staged. `evenhand refresh` and `evenhand bank import --stage` make one.")
            return
        if approve_all:
            verdicts = {case.id: True for case in bank.pending(version)} | verdicts
        if verdicts:
            bank.review_many(version, verdicts, reviewer)
        elif not approve_all:
            verdicts = _ask_about_each(bank, version, reviewer)
        approved, waiting = sum(verdicts.values()), len(bank.pending(version))
        say(
            f"Version {version}: {approved} approved and {len(verdicts) - approved} rejected by {reviewer}; "
            f"{count(waiting, 'case')} waiting."
        )
        if waiting:
            say(f"To go on: {command(f'review --version {version}', location, config)}")
        elif all(activation.version != version for activation in bank.activations()):
            say(f"To serve it: {command(f'activate {version}', location, config)}")


def _newest_staged(bank: "Bank") -> int | None:
    """Find the newest staged version, preferring one whose cases wait for a review."""
    staged = [version.number for version in reversed(bank.versions()) if version.staged]
    return next(filter(bank.pending, staged), max(staged, default=None))


def _ask_about_each(bank: "Bank", version: int, reviewer: str) -> dict[str, bool]:
    """Ask about each case. Each verdict is saved as it is given, so stopping loses none."""
    verdicts = {}
    pending = bank.pending(version)
    parent = next((made.parent for made in bank.versions() if made.number == version), 0)
    earlier = {case.id: case for case in bank.cases(parent)} if parent else {}
    for number, case in enumerate(pending, 1):
        say(f"Case {number} of {len(pending)}")
        say_case(case)
        say_earlier_vote(case, earlier)
        answer = _ask()
        say()
        if answer == "quit":
            break
        if answer != "skip":
            verdicts[case.id] = answer == "approve"
            bank.review(version, case.id, verdicts[case.id], reviewer)
    return verdicts


def _ask() -> str:
    while True:
        try:
            typed = typer.prompt("(a)pprove, (r)eject, (s)kip or (q)uit").strip().lower()
        except typer.Abort:
            return "quit"
        for answer in _ANSWERS:
            if typed in (answer, answer[0]):
                return answer
