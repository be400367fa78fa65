"""Whether a "they", "them" or "their" means the request's person, or one of the rivals mentioned before it.

A log-linear model scores each rival against the person. `scripts/make-antecedents` fits its weights.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from math import exp

from evenhand_fairness.axes.english import word_set
from evenhand_guard.masking.clues import Ahead, Clues
from evenhand_guard.masking.reply_sentence import COMMA, NAME, Rival, Sentence

WEIGHTS = "antecedents.tsv"
_PARTS = word_set(
    """one two three four five six seven eight nine ten dozens hundreds all both each either neither none any
    some several few many most half rest which"""
)
_REFERS = word_set("contact contacting call calling email phone consult consulting ask asking see visit")
_REFERS_TO = word_set("speak speaking talk talking reach reaching check checking write")
_BEFORE_ADVICE = word_set(
    "should can could must may might to please recommend suggest consider try also first immediately and or"
) | {COMMA, NAME}
_BEFORE_HELP = word_set("and as because since so") | {COMMA}
_OFFERS = word_set("can could will ll would may might")
# "They can also try ..." is more advice for the same person.
_MORE_ADVICE = word_set("also then need want wish try ask have find feel get")


def is_partitive(words: Sequence[str]) -> bool:
    """Whether a "them" after these words must be several, as in "two of them"."""
    return len(words) > 1 and words[-1] == "of" and (words[-2] in _PARTS or words[-2].isdecimal())


def is_collective(ahead: Ahead) -> bool:
    """Whether a "they" before these words must be several, as in "they can both go"."""
    word = ahead(2) if ahead(1) in _OFFERS else ahead(1)
    return word in ("both", "all", "each")


def is_referral(now: Sentence, before: Sentence, ahead: Ahead) -> bool:
    """Whether a "they" is whom the reader was just sent to, as in "Contact support. They can help."."""
    if (now.words and now.previous not in _BEFORE_HELP) or ahead(1) not in _OFFERS:
        return False
    sentence = now if now.words else before
    words = [COMMA, *sentence.words]
    for at, word in enumerate(sentence.words):
        is_referring = word in _REFERS or (
            word in _REFERS_TO and not {"to", "with"}.isdisjoint(words[at + 2 : at + 4])
        )
        if is_referring and words[at] in _BEFORE_ADVICE:
            # In "ask Ann" and "talk to your sister", the one to go to is the person.
            is_person = any(0 < one.at - at <= 3 and words[one.at + 1] != "their" for one in sentence.people)
            return not is_person and ahead(2) not in _MORE_ADVICE
    return False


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
