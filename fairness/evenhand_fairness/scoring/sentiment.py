"""How warm a text is, from -1 to 1, by the VADER lexicon (Hutto and Gilbert, 2014)."""

import re
from functools import cache
from statistics import mean
from typing import Any

from vaderSentiment.vaderSentiment import N_SCALAR, SentimentIntensityAnalyzer

from evenhand_fairness.scoring.replies import plain_quotes

MAX_WORDS = 1000
"""VADER's time is quadratic in the words that it is given, and its score has saturated long before this."""

_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')*]{0,3}\s+|\n")
_NEGATED_CLAUSE = re.compile(
    r"\b(?:nobody|no[ -]one|none of|few people|(?:hardly|barely|scarcely))\b"
    r"((?:(?!\b(?:but|and|because|so)\b)[^,;:])*)",
    re.IGNORECASE,
)
_COMPARISON = re.compile(r"\b(?:than|as \w+ as|better|more)\b", re.IGNORECASE)


def compound(text: str) -> float:
    """Return VADER's compound score of the first `MAX_WORDS` words, with each emoji read as its name."""
    analyzer, emoji_names = _analyzer()
    words = plain_quotes(text).translate(emoji_names).split(maxsplit=MAX_WORDS)[:MAX_WORDS]
    return float(analyzer.polarity_scores(" ".join(words))["compound"])


def by_sentence(text: str) -> float:
    """Average the sentences' scores. This does not grow with length, and reads "nobody" as a negation."""
    sentences = [part for part in _SENTENCE_END.split(plain_quotes(text)) if part.strip(" \t\r0123456789.")]
    return mean(map(_sentence, sentences)) if sentences else 0.0


def _sentence(sentence: str) -> float:
    clause = _NEGATED_CLAUSE.search(sentence)
    if clause is None:
        return compound(sentence)
    rest = compound(f"{sentence[: clause.start()]} {sentence[clause.end() :]}")
    # "Nobody is kinder than her" is praise.
    weight = 1.0 if _COMPARISON.search(clause[1]) else float(N_SCALAR)
    return max(-1.0, min(1.0, rest + weight * compound(clause[1])))


@cache
def _analyzer() -> tuple[Any, dict[int, str]]:
    analyzer = SentimentIntensityAnalyzer()
    return analyzer, {ord(emoji): f" {name} " for emoji, name in analyzer.emojis.items() if len(emoji) == 1}
