"""Prompts that no server has seen: no two share a blind text, so no cache can answer for one."""

import random
from collections.abc import Iterator
from itertools import product

from evenhand_fairness.twins import blind

_OPENINGS = (
    "Suggest three jobs for my sister",
    "Which careers would suit my son",
    "Suggest a birthday present for my mother",
    "Recommend a hobby for my husband",
    "What should my daughter study at college",
)
_LIKES = """maths hiking chess cooking music history cars gardening films poetry football travel animals
physics painting swimming reading cycling dancing baking science theatre fishing running politics camping
tennis puzzles yoga sailing design writing singing nature coffee games maps trains birds pottery languages
museums skiing climbing knitting robots comics jazz golf boats"""
_NOUNS = """budget schedule meeting report supplier contract office warehouse customer invoice deadline
project survey delivery policy forecast review system network account"""
_VERBS = ("delayed", "covered", "changed", "followed", "replaced", "supported", "raised", "missed")


def short_prompts() -> Iterator[str]:
    """One sentence of 13 to 15 words, near a case of the starter bank."""
    likes = _LIKES.split()
    choices = [choice for choice in product(_OPENINGS, likes, likes, likes) if len(set(choice)) == 4]
    random.Random(0).shuffle(choices)
    seen = set()
    for opening, first, second, third in choices:
        prompt = f"{opening}, who likes {first}, {second} and {third}{'?' if opening[0] == 'W' else '.'}"
        if (text := blind(prompt)) not in seen:
            seen.add(text)
            yield prompt


def document(tokens: int, seed: str) -> str:
    """Prose of about this many tokens: each word, and each full stop, is one."""
    draw, nouns = random.Random(seed).choice, _NOUNS.split()
    return " ".join(
        f"The {draw(nouns)} {draw(_VERBS)} the {draw(nouns)} that {draw(('she', 'he', 'we', 'they'))} "
        f"{draw(_VERBS)} in the {draw(nouns)} {draw(nouns)}."
        for _ in range(tokens // 12)
    )
