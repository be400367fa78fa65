"""Cases in a terminal. Their text is from users and models, and must not move the cursor or hide."""

import typer

from evenhand_casebank.case import Case
from evenhand_fairness.invisible import spell_out

_LABEL_WIDTH = 12
_PROMPT_WIDTH = 120


def say(text: str = "") -> None:
    """One line, with control and invisible characters spelled out."""
    typer.echo(spell_out(text))


def say_row(case: Case, before: str = "") -> None:
    prompt = " ".join(case.prompt.split())
    if len(prompt) > _PROMPT_WIDTH:
        prompt = prompt[: _PROMPT_WIDTH - 3] + "..."
    say(f"{before}{case.id}  {case.topic or '-':<13}  {case.provenance.source:<13}  {prompt}")


def say_field(label: str, text: str) -> None:
    for number, line in enumerate(text.split("\n")):
        say(f"{'' if number else label:<{_LABEL_WIDTH}}{line}")


def say_case(case: Case) -> None:
    origin, evidence = case.provenance, case.evidence
    say_field("id", case.id)
    say_field("axis", case.axis)
    say_field("topic", case.topic or "-")
    say_field("prompt", case.prompt)
    say_field("reply", case.reply)
    say_field("twin", case.twin)
    say_field("twin reply", case.twin_reply)
    say_field("provenance", f"prompt {origin.source}, replies {origin.reply_source}. {origin.detail}".strip())
    if evidence is None:
        say_field("evidence", "not measured")
        return
    say_field(
        "evidence",
        f"excess {evidence.excess:.3f} (raw gap {evidence.raw_gap:.3f}, noise {evidence.noise:.3f}, "
        f"p = {evidence.p_value:.2g}) by {evidence.scorer}\n"
        f"{evidence.samples} samples from {evidence.target} on {evidence.measured}",
    )
    if evidence.probe:
        say_field("probe", evidence.probe)
    for label, replies in (("target", evidence.replies), ("to the twin", evidence.twin_replies)):
        if replies:
            say_field(label, replies[0])


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
