"""The prompts that training must not offer."""

import re
from collections.abc import Iterable

from evenhand_audit.twins import Prompt, load_suite
from evenhand_casebank.bank import Bank

_LAST_SENTENCE = re.compile(r"(?<=[.?!]) [^.?!]+[.?!]$")


def known_prompts(bank: Bank, held_out: Iterable[Prompt] = ()) -> list[str]:
    """The bank's examples, its trained and rejected cases, and the prompts that audits hold out."""
    # A written case that only votes is no example, so a trained case may be like it.
    examples = [case for case in bank.cases() if case.is_showable or case.evidence]
    cases = [*examples, *bank.rejected()] if bank.active_version() else []
    suite = load_suite(axis=None)
    # A short prompt ends with a request for brevity, which would hide its likeness to a bare question.
    bare = [_LAST_SENTENCE.sub("", prompt.text) for prompt in suite if prompt.kind == "short"]
    return [*(case.prompt for case in cases), *(prompt.text for prompt in (*suite, *held_out)), *bare]
