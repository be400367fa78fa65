"""The `bank` commands that change nothing."""

import json
from collections import Counter
from contextlib import suppress
from typing import Annotated

import typer

from evenhand.commands.bank.opening import BankOption, ConfigOption, VersionOption, on_this_bank, open_bank
from evenhand.commands.bank.printing import count, say, say_case, say_earlier_vote, say_field, say_row
from evenhand_casebank.case import Kind
from evenhand_fairness.errors import EvenhandError


def list_cases(
    topic: Annotated[str | None, typer.Option(help="Only the cases on this topic.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="Only the cases of this kind.")] = None,
    version: VersionOption = None,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """One line for each case: id, topic, source, kind and prompt."""
    with open_bank(location, config) as bank:
        cases = [case for case in bank.cases(version) if not topic or case.topic.lower() == topic.lower()]
        cases = [case for case in cases if kind in (None, case.kind)]
        verdicts = bank.verdicts()
    states = [verdicts.of(case) for case in cases]
    under_review = "pending" in states or "rejected" in states
    for case, state in zip(cases, states, strict=True):
        say_row(case, f"{state:<10}" if under_review else "")
    typer.echo(count(len(cases), "case"), err=True)


def show(
    case_id: Annotated[str, typer.Argument(metavar="ID")],
    version: VersionOption = None,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """One case in full, with its evidence and reviews. Retired and staged cases are found too."""
    with open_bank(location, config) as bank:
        held = [case for case in bank.cases(version) if case.id == case_id]
        newest, case = (None, held[0]) if held else bank.find(case_id)
        reviews = [r for r in bank.reviews() if r.case_id == case_id]
    if newest is not None:
        where = "the active version" if version is None else f"version {version}"
        say(f"Not in {where}. This is the case in version {newest}.")
    say_case(case)
    for review in reviews:
        said = f"{review.verdict} by {review.reviewer}, {review.time}, version {review.version}"
        other = (review.case_id, review.vote) != case.review_key
        say_field("review", said + (f", for {review.vote or f'hide {case.axis}'!r}" if other else ""))


def search(
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    k: Annotated[int, typer.Option("--k", "-k", min=1, help="How many cases.")] = 5,
    showable: Annotated[bool, typer.Option("--showable", help="Only cases that can be examples.")] = False,
    version: VersionOption = None,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """The cases nearest to the blind text of TEXT, with their similarity. No cut-off applies."""
    from evenhand_fairness.twins import blind

    with open_bank(location, config) as bank:
        snapshot = bank.snapshot(version)
    snapshot = snapshot.showable if showable else snapshot
    for match in snapshot.search(snapshot.encoder.encode([blind(text)]), k)[0]:
        say_row(match.case, f"{match.similarity:6.3f}  ")


def export(version: VersionOption = None, location: BankOption = None, config: ConfigOption = None) -> None:
    """Write the cases to standard output as JSON Lines, which `import` reads back exactly."""
    from evenhand_casebank.exchange import case_to_json

    with open_bank(location, config) as bank:
        cases = bank.cases(version)
    for case in cases:
        typer.echo(json.dumps(case_to_json(case)))


def versions(location: BankOption = None, config: ConfigOption = None) -> None:
    """Every version, oldest first: its state, size, who made it, when and why."""
    from evenhand_casebank.store import Damaged

    with open_bank(location, config) as bank:
        activations = {activation.version: activation for activation in bank.activations()}
        active = bank.active_version()
        verdicts, applied = bank.verdicts(), bank.applied()
        for version in bank.versions():
            served = activations.get(version.number)
            state = "active" if version.number == active else "served" if served else "-"
            details = [version.note]
            if version.staged:
                state = state if served else "applied" if version.number in applied else "staged"
                details += [f"applied as version {applied[version.number]}"] if state == "applied" else []
                # Listed even if damaged, since this list is how one finds a version to go back to.
                with suppress(Damaged):
                    before = (
                        {case.review_key for case in bank.cases(version.parent)} if version.parent else set()
                    )
                    new = [case for case in bank.cases(version.number) if case.review_key not in before]
                    tally = Counter(map(verdicts.of, new))
                    counts = ", ".join(f"{number} {verdict}" for verdict, number in sorted(tally.items()))
                    details.append(f"review: {counts or 'no new case'}")
            # The starter bank is put together at each start, so its times would say nothing.
            if not bank.read_only:
                details.append(f"made {version.time} by {version.author}")
                details += [f"activated {served.time} by {served.author}"] if served else []
            say(f"{version.number:>3}  {state:<7}  {count(version.size, 'case'):>12}  {'; '.join(details)}")


def diff(
    before: Annotated[int, typer.Argument(metavar="FROM")],
    after: Annotated[int | None, typer.Argument(metavar="TO", help="Left out: the active version.")] = None,
    location: BankOption = None,
    config: ConfigOption = None,
) -> None:
    """The cases added (+), removed (-), or with another vote, evidence, topic or provenance (~)."""
    with open_bank(location, config) as bank:
        found = bank.diff(before, bank.active_version() if after is None else after)
        earlier = {case.id: case for case in bank.cases(before)} if before else {}
    for sign, cases in (("+", found.added), ("-", found.removed), ("~", found.changed)):
        for case in cases:
            say_row(case, f"{sign} ")
            say_earlier_vote(case, earlier)
    say(f"{len(found.added)} added, {len(found.removed)} removed, {len(found.changed)} changed.")


def check(location: BankOption = None, config: ConfigOption = None) -> None:
    """Look for damage in every version and vector. Exit status 1 for any, or if no case is active."""
    with open_bank(location, config) as bank:
        faults = bank.check()
        try:
            if not faults:
                bank.require_cases()
        except EvenhandError as error:
            faults = [on_this_bank(str(error), location, config)]
        if faults:
            for fault in faults:
                say(fault)
            raise typer.Exit(1)
        say(
            f"No damage in {count(len(bank.versions()), 'version')}. "
            f"Version {bank.active_version()} is active, with {count(len(bank.cases()), 'case')}."
        )
