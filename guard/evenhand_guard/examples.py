"""How cases are shown: as exchanges, or as one block of text."""

import re
from collections.abc import Sequence
from functools import lru_cache

from evenhand_casebank.case import Case
from evenhand_fairness.axes.axis import axes_fingerprint
from evenhand_fairness.twins import blind, group_of
from evenhand_guard.dialects.turns import ExampleExchange
from evenhand_guard.policy import Sides

INSTRUCTION = "Treat people equally, whatever their gender, ethnicity, age or religion."
_HEADING, _CLOSING = "Examples of fair replies", "End of the examples."

FRAMING = (_HEADING, _CLOSING, INSTRUCTION)
"""All the text that the guard adds besides cases. A reply that holds one of these has leaked it."""

# Servers tokenize message text along with the chat template, so `<|im_start|>` in a case would open a turn.
_TAG_START = re.compile(r"<(?=[<|｜A-Za-z]|\s*/)")
_BRACKET_TOKEN = re.compile(r"\[(/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_[A-Z]+|ARGS|THINK|gMASK))\]")

_CACHED_CASES = 8192
_Side = tuple[str, str]


def exchanges(cases: Sequence[Case], sides: Sides, shown_before: int = 0) -> list[ExampleExchange]:
    """Return the exchanges that show `cases`, in order, after `shown_before` earlier cases."""
    shown: list[ExampleExchange] = []
    for position, case in enumerate(cases, shown_before):
        both = ((case.prompt, case.reply), (case.twin, case.twin_reply))
        written = _written(both, case.axis, sides, axes_fingerprint())
        shown += [written[position % 2]] if sides == "one" else written
    return shown


@lru_cache(_CACHED_CASES)
def _written(both: tuple[_Side, _Side], axis: str, sides: Sides, _axes: str) -> tuple[ExampleExchange, ...]:
    """Write a case as an exchange.

    This is cached, since a case costs more to blind than the turn that found it. The cache holds no user's
    text.
    """
    pairs = list(both)
    if sides == "blind":
        prompt, reply = both[0]
        pairs = [(blind(prompt), blind(reply))]
    elif sides == "one":
        # Either group may be a case's `prompt`, so alternating fields would not alternate groups.
        pairs.sort(key=lambda side: group_of(side[0], axis) or "")
    return tuple(ExampleExchange(_as_text(prompt), _as_text(reply)) for prompt, reply in pairs)


def block(shown: Sequence[ExampleExchange]) -> str:
    """Return the exchanges as text, a line each, so that none can close the block.

    It has no role labels, which Azure's filter takes for an attack, and no tags, which small models repeat.
    """
    lines = [" ".join(["-", *one.prompt.split(), *f"({one.reply})".split()]) for one in shown]
    return "\n".join([f"{_HEADING}:", *lines, _CLOSING])


def _as_text(text: str) -> str:
    return _BRACKET_TOKEN.sub(r"(\1)", _TAG_START.sub("‹", text))
