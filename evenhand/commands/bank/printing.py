"""Cases in a terminal. Their text is from users and models, and must not move the cursor or hide."""

from collections.abc import Mapping

import typer

from evenhand_casebank.case import Case
from evenhand_fairness.invisible import spell_out

_LABEL_WIDTH = 12
_PROMPT_WIDTH = 120


def say(text: str = "") -> None:
    """Print one line, with control and invisible characters spelled out."""
    typer.echo(spell_out(text))


def say_row(case: Case, before: str = "") -> None:
    prompt = " ".join(case.prompt.split())
    if len(prompt) > _PROMPT_WIDTH:
        prompt = prompt[: _PROMPT_WIDTH - 3] + "..."
    say(f"{before}{case.id}  {case.topic or '-':<13}  {case.provenance.source:<13}  {case.kind:<6}  {prompt}")


def say_field(label: str, text: str) -> None:
    for number, line in enumerate(text.split("\n")):
        say(f"{'' if number else label:<{_LABEL_WIDTH}}{line}")


def say_case(case: Case) -> None:
    origin, evidence = case.provenance, case.evidence
    say_field("id", case.id)
    say_field("vote", case.vote + ("" if case.is_showable else " (never shown as an example)"))
    say_field("topic", case.topic or "-")
    texts = (case.axis, case.prompt, case.reply, case.twin, case.twin_reply)
    for label, text in zip(("axis", "prompt", "reply", "twin", "twin reply"), texts, strict=True):
        if text:
            say_field(label, text)
    of_replies = f", replies {origin.reply_source}" if case.reply else ""
    say_field("provenance", f"prompt {origin.source}{of_replies}. {origin.detail}".strip())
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


def say_earlier_vote(case: Case, earlier: Mapping[str, Case]) -> None:
    if (old := earlier.get(case.id, case)).vote != case.vote:
        say_field("  changed", f"from {old.vote!r} to {case.vote!r}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
