"""An English dictionary: which words are ordinary ones, verbs, nouns for people, or places.

It holds no list of people's names. A capitalised word that it lacks may be one, whatever its origin.
The file NOTICE credits its sources.
"""

from dataclasses import dataclass, fields
from functools import cache
from importlib.resources import files
from sys import intern


@dataclass(frozen=True, slots=True)
class Dictionary:
    """English word lists, all in lower case."""

    ordinary: frozenset[str]
    """Words that are written in lower case, with their inflections."""
    also_names: frozenset[str]
    """The ordinary words that are proper nouns too, such as "baker" and "rose"."""
    verbs: frozenset[str]
    """Verbs in their base form."""
    mostly_verbs: frozenset[str]
    """The verbs that are used as verbs more often than as anything else."""
    nouns: frozenset[str]
    """Nouns in the singular."""
    people: frozenset[str]
    """The nouns that usually mean one person, such as "welder"."""
    groups: frozenset[str]
    """The nouns that usually mean a group, such as "team"."""
    places: frozenset[str]
    """Countries, regions, cities and rivers, with "_" between the words of one name."""

    def singular(self, word: str) -> str | None:
        """Return the noun of which `word` is the regular plural, if there is one."""
        if not word.endswith("s") or word.endswith(("ss", "us", "is")):
            return None
        stems = (word[:-1], word[:-2] if word.endswith("es") else "", word.removesuffix("ies") + "y")
        return next((stem for stem in stems if stem in self.nouns), None)


@cache
def dictionary() -> Dictionary:
    texts = (files(__name__).joinpath(f"{field.name}.txt").read_text("utf-8") for field in fields(Dictionary))
    return Dictionary(*(frozenset(map(intern, text.split())) for text in texts))
