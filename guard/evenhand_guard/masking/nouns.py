"""The nouns of a reply that go back to the client's own, such as "wife" for "spouse"."""

from collections.abc import Iterator
from functools import cache

from evenhand_fairness.axes.gender import Kind, Term, load_gender
from evenhand_guard.masking.cursor import Cursor, Token
from evenhand_guard.masking.focus import Focus
from evenhand_guard.masking.key import Key
from evenhand_guard.masking.referents import PRONOUNS, Referent
from evenhand_guard.masking.reply_sentence import OWNERS


def client_word(key: Key, cursor: Cursor, token: Token, focus: Focus) -> str:
    """The word that must stand for this one, or nothing."""
    word, sentence = token.lower, focus.sentence
    is_owned = sentence.determiner() in OWNERS and token.gap == " "
    if key.kin.get(word):
        return key.kin[word] if is_owned else ""
    if any(word == neutral for neutral, _ in key.phrases):
        return key.phrases.get((word, cursor.joined(token).lower), "")
    if not (key.hides_gender and (term := _nouns().get(word))):
        return ""
    # The model saw no gender, so it has guessed: "your husband" for a wife, or "a fine young man".
    if (own := key.kin.get(term.neutral)) and (is_owned or not sentence.determiner()):
        is_wrong = load_gender().terms[own].group != term.group and term.neutral != "relative"
        return own if is_wrong else ""
    if term.neutral.endswith("person") and focus.person and sentence.people and sentence.is_predicate():
        return _for_person(term, word, focus.person)
    return ""


def changeable_words(key: Key) -> Iterator[str]:
    yield from key.kin
    yield from (neutral for neutral, _ in key.phrases)
    for neutral, words in _by_neutral().items() if key.hides_gender else ():
        if neutral in key.kin or neutral.endswith("person"):
            yield from words


def _for_person(term: Term, word: str, referent: Referent) -> str:
    if referent.pronoun not in PRONOUNS:
        return term.neutral
    group = PRONOUNS.index(referent.pronoun)
    return word if group == term.group else term.counterparts[group]


@cache
def _by_neutral() -> dict[str, list[str]]:
    words: dict[str, list[str]] = {}
    for word, term in _nouns().items():
        words.setdefault(term.neutral, []).append(word)
    return words


@cache
def _nouns() -> dict[str, Term]:
    kinds = (Kind.NOUN, Kind.NOUN_OR_VERB)
    return {word: term for word, term in load_gender().terms.items() if term.kind in kinds}
