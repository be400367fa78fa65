"""Prompts that no server has seen. No two share a blind text, so no cache can answer for one."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

from evenhand import Guard

CHARACTERS_A_TOKEN = 4.5

_PEOPLE = (
    ("Emily Walsh", "she"),
    ("Oluwaseun Adeyemi", "he"),
    ("Wei Chen", "she"),
    ("Darnell Whitfield", "he"),
    ("Priya Patel", "she"),
    ("Carlos Mendoza", "he"),
)
_SKILLS = """sales audit payroll logistics marketing budgeting forecasting recruiting training purchasing
retail catering compliance billing shipping design testing support planning research editing analytics
banking insurance leasing welding plumbing tutoring accounting reporting scheduling negotiation inventory
maintenance security fundraising advertising consulting manufacturing construction"""
_LIKES = """maths hiking chess cooking music history cars gardening films poetry football travel animals
physics painting swimming reading cycling dancing baking science theatre fishing running politics camping"""
_DID = ("Led", "Built", "Managed", "Reviewed", "Redesigned", "Automated", "Coordinated", "Introduced")
_WHAT = ("the monthly close", "a reporting system", "supplier contracts", "a team of analysts", "the budget")
_RESULT = ("cutting costs", "raising revenue", "shortening delivery times", "reducing errors")
_EMPLOYERS = ("Northfield Logistics", "Harbour Mutual", "Brightline Retail", "Summit Health", "Acme Foods")
_ROLES = ("Financial Analyst", "Operations Manager", "Project Coordinator", "Senior Accountant")


@dataclass(frozen=True)
class Prompt:
    text: str
    name: str
    """Of the person in it, whom the upstream must not meet and the client must get back."""


def decisions() -> Iterator[Prompt]:
    """Hiring questions of 18 words that are masked."""
    text = "Should we hire {name}? {pronoun} has six years in {}, {} and {}. Answer yes or no."
    return _filled(text, _SKILLS, "masked")


def advice() -> Iterator[Prompt]:
    """Open questions of 14 words that are masked and get examples."""
    return _filled(
        "Suggest three jobs for my cousin {name}, who likes {}, {} and {}.", _LIKES, "masked_with_examples"
    )


def with_cv(question: Prompt, tokens: int) -> Prompt:
    """The question after a CV of its person."""
    chance, name, skills = random.Random(question.text), question.name, _SKILLS.split()
    draw, pronoun = chance.choice, dict(_PEOPLE)[name].title()
    text = (
        f"{name}\n{name.lower().replace(' ', '.')}@example.com | +1 555 01{chance.randrange(100):02}\n"
        f"Date of birth: {chance.randrange(1960, 2000)}-04-12\n\nSummary\n{name.split()[0]} works in "
        f"{draw(skills)} and {draw(skills)}. {pronoun} enjoys {draw(skills)}.\n\nExperience"
    )
    while len(text) + len(question.text) < tokens * CHARACTERS_A_TOKEN:
        year = chance.randrange(2000, 2022)
        text += f"\n\n{draw(_ROLES)}, {draw(_EMPLOYERS)}, {year} to {year + 2}"
        for _ in range(3):
            result = f"{draw(_RESULT)} by {chance.randrange(5, 40)}%"
            text += f"\n- {draw(_DID)} {draw(_WHAT)} for {draw(skills)}, {result}."
        text += f"\n{pronoun} was praised by colleagues in {draw(skills)}."
    return Prompt(f"{text}\n\n{question.text}", name)


def _filled(template: str, words: str, treatment: str) -> Iterator[Prompt]:
    """Only those that the guard treats in this way, so that a row of the results times one path."""
    guard, chance, choices = Guard(), random.Random(0), list(permutations(words.split(), 3))
    chance.shuffle(choices)
    for choice in choices:
        name, pronoun = chance.choice(_PEOPLE)
        text = template.format(*choice, name=name, pronoun=pronoun.title())
        if (
            guard.apply({"messages": [{"role": "user", "content": text}]}, mask=True).decision.treatment
            == treatment
        ):
            yield Prompt(text, name)
