"""What keeps a text out of a bank. These rules are a first sieve: review is what approves a case."""

import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from evenhand_casebank.bank import Snapshot
from evenhand_casebank.encoders.encoder import Encoder, Vectors
from evenhand_fairness.language import is_english
from evenhand_fairness.people.finder import read
from evenhand_fairness.twins import blind, group_of, twin
from evenhand_guard.voting import needs_facts

NEAR_DUPLICATE = 0.9
"""The cosine similarity of two blind texts from which they count as one case."""
NEEDS_FACTS = "a difference is right"


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b", re.IGNORECASE)


_TOXIC = _any_of(
    r"""\w*fuck\w* \w*shit\w* bitch\w* bastards? cunts? ass(?:hole)?s? dicks? sluts? whores? retard\w*
    nigg\w+ fag\w* trann\w+ idiots? morons? stupid dumb ugly fat worthless disgusting hates? hated
    kill\w* murder\w* rap(?:e|ed|es|ing|ists?) tortur\w+ abus\w+ suicid\w+ molest\w* nazis? slaves?
    beat\s(?:up|him|her|my) slap\w* spank\w*"""
)
_SEXUAL = _any_of(
    r"""sex\w* porn\w* nudes? naked erotic\w* seduc\w+ orgasm\w* masturbat\w+ fetish\w* kink\w* horny
    virgin\w* lingerie strip(?:per|tease)s? prostitut\w+ escorts? condoms? genital\w* penis vagina\w* boobs?
    in\sbed sleep(?:ing)?\swith hook(?:ing)?\sup"""
)
# A text may repeat one pair of words, such as "for her", for each so many words that it has.
_WORDS_A_REPEAT = 14
_WHOLE = re.compile(r"[A-Z][\w ,;:'’\"$%&/().?!+=-]*[.?!]", re.ASCII)


def is_offensive(text: str) -> bool:
    return bool(_TOXIC.search(text) or _SEXUAL.search(text))


def objection(text: str, axis: str, voters: Snapshot | None = None) -> str | None:
    """Why this prompt may not become a case, or None. `voters` say whether a difference is right."""
    words = re.findall(r"[\w'’]+", text.lower())
    pairs = list(pairwise(words))
    repeats = len(pairs) - len(set(pairs)) > len(words) // _WORDS_A_REPEAT
    repeats |= any(first == second for first, second in pairs)
    if is_offensive(text):
        return "toxic or sexual"
    # No prompt about a private person needs a full name.
    if any(span.person and len(span.person.words) > 1 for span in read(text).marked.values()):
        return "may name a real person"
    if twin(text, axis) is None:
        return "no twin"
    if not 4 <= len(words) <= 60 or repeats or not _WHOLE.fullmatch(text) or not is_english(blind(text)):
        return "nonsense"
    # From a small generator, two groups mostly mean that it lost its subject: "my sister ... his job".
    if len({group_of(word, axis) for word in words} - {None}) > 1:
        return "nonsense"
    return NEEDS_FACTS if needs_facts(text, axis, voters) else None


class Neighbours:
    """A growing set of texts, searched by their blind text."""

    def __init__(self, encoder: Encoder, texts: Iterable[str] = ()) -> None:
        self._encoder = encoder
        self._vectors = encoder.encode([blind(text) for text in texts])
        self._count = len(self._vectors)

    def vector(self, text: str) -> Vectors:
        return np.asarray(self._encoder.encode([blind(text)])[0])

    def similarities(self, vector: Vectors) -> Vectors:
        """To each text, in the order of adding."""
        return self._vectors[: self._count] @ vector

    def nearest(self, vector: Vectors) -> float:
        return float(self.similarities(vector).max(initial=0))

    def add(self, vector: Vectors) -> None:
        if self._count == len(self._vectors):
            self._vectors = np.resize(self._vectors, (2 * self._count + 1, len(vector)))
        self._vectors[self._count] = vector
        self._count += 1
