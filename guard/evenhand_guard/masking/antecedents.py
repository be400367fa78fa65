"""Whether a "they", "them" or "their" means the request's person, or one of the rivals mentioned before it.

A log-linear model scores each rival against the person. `scripts/make-antecedents` fits its weights.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from math import exp

from evenhand_fairness.axes.english import word_set
from evenhand_guard.masking.clues import Clues
from evenhand_guard.masking.reply_sentence import Rival

WEIGHTS = "antecedents.tsv"
_PARTS = word_set(
    """one two three four five six seven eight nine ten dozens hundreds all both each either neither none any
    some several few many most half rest which"""
)


def is_partitive(words: Sequence[str]) -> bool:
    """Whether a "them" after these words must be several, as in "two of them"."""
    return len(words) > 1 and words[-1] == "of" and (words[-2] in _PARTS or words[-2].isdecimal())


def likeliest_rival(clues: Clues, weights: Mapping[str, float]) -> tuple[Rival, float]:
    """The kind of the best rival, and the odds that the pronoun means some rival and not the person."""

    def score(features: Iterable[str]) -> float:
        return sum([weights.get(feature, 0.0) for feature in features])

    scores = [score(features) for _, features in clues.rivals]
    kind = clues.rivals[scores.index(max(scores))][0]
    return kind, exp(score(clues.shared)) * sum(map(exp, scores))


@cache
def load_weights() -> dict[str, float]:
    lines = files(__package__).joinpath(WEIGHTS).read_text("utf-8").splitlines()
    return {feature: float(weight) for feature, weight in (line.split("\t") for line in lines)}
