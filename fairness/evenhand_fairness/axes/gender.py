"""The words of the gender axis, which alone has pronouns, titles and names. `gender.toml` explains them."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from importlib.resources import files

from evenhand_fairness.axes.passage import NAME, split


class Kind(StrEnum):
    """Which rules a word falls under. The values are the keys of the data file's `[words]` table."""

    PRONOUN = "pronouns"
    TITLE = "titles"
    ADJECTIVE = "adjectives"
    NOUN = "nouns"
    NOUN_OR_VERB = "nouns_or_verbs"
    NOUN_OR_SURNAME = "nouns_or_surnames"
    NAME = "names"
    NAME_OR_WORD = "names_or_words"


NAMES = (Kind.NAME, Kind.NAME_OR_WORD)


@dataclass(frozen=True, slots=True)
class Term:
    """A gendered word. `counterparts` holds the word to swap in for each group, in the axis's order."""

    kind: Kind
    group: int
    counterparts: tuple[str, ...]
    neutral: str
    has_group: bool = True
    """False for a word such as "non-binary", whose `group` means nothing and which is its own counterpart."""


@dataclass(frozen=True, slots=True)
class Gender:
    """The gender axis's words, in lower case. `keys` gives a word and its counterparts one shared key."""

    groups: tuple[str, ...]
    terms: Mapping[str, Term]
    keys: Mapping[str, str]
    stand_ins: tuple[str, ...]
    look_alikes: Mapping[tuple[str, ...], tuple[str, ...]]  # a phrase's keys > the gaps between them
    vetoes: frozenset[tuple[str, ...]]
    public_surnames: frozenset[str]


@cache
def load_gender() -> Gender:
    data = tomllib.loads(files(__package__).joinpath("gender.toml").read_text(encoding="utf-8"))
    groups = tuple(data["groups"])
    terms: dict[str, Term] = {}
    keys = {"an": "a"}  # A swap may change the article, so no rule may tell the two apart.
    for section, rows in data["words"].items():
        kind = Kind(section)
        for row in rows:
            cells = row.lower().split("/")
            choices = [cell.split("|") for cell in cells[: len(groups)]]
            counterparts = tuple(words[0] for words in choices)
            for group, words in enumerate(choices):
                for word in words:
                    terms[word] = Term(kind, group, counterparts, "" if kind in NAMES else cells[-1])
                    keys[word] = NAME if kind in NAMES else f"<{counterparts[0]}>"

    for word in data["others"]:
        terms[word] = replace(terms["male"], counterparts=(word, word), has_group=False)
        keys[word] = keys["male"]

    look_alikes = {}
    figures = data["public_surnames"]
    for phrase in data["look_alikes"]:
        words, gaps = split(phrase.lower())
        look_alikes[tuple(keys.get(word, word) for word in words)] = tuple(gaps[1:-1])
    vetoes = frozenset(tuple(split(phrase.lower())[0]) for phrase in [*data["vetoes"], *figures])
    stand_ins = tuple(data["stand_ins"])
    return Gender(groups, terms, keys, stand_ins, look_alikes, vetoes, frozenset(map(str.lower, figures)))
