"""Which words of a text mention gender, and which only look as if they did.

A word that is swapped must still be a mention afterwards. So a rule holds for a word's whole row: "woman
page" is left alone because "man page" is.
"""

from evenhand_fairness.axes.english import DETERMINERS, FUNCTION_WORDS, MODALS, word_set
from evenhand_fairness.axes.gender import Gender, Kind, Term, load_gender
from evenhand_fairness.axes.passage import NAME, LetterCase, Passage
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.nouns import MODIFIERS, QUALITIES, VERBS, is_person_noun
from evenhand_fairness.people.things import THING_WORDS

LONGEST_PHRASE = 3
_TITLES = word_set("<mr> mx dr prof")
_THING_KEYS = frozenset(load_gender().keys.get(word, word) for word in THING_WORDS)
_IN_LOOK_ALIKES = frozenset(key for phrase in load_gender().look_alikes for key in phrase)
_BESIDE_A_PERSON = FUNCTION_WORDS | MODIFIERS | QUALITIES | VERBS
_INSTITUTIONS = word_set(
    """university college school academy hospital society association institute foundation council league inc
    ltd"""
)
_IN_A_PROPER_NAME = word_set("of for and in")


def find_mentions(passage: Passage, axis: Gender) -> dict[int, Term]:
    """Return the mentions by word index, in order."""
    terms = axis.terms
    listed = ((index, terms[passage.lower[index]]) for index in passage.places_of(terms))
    return {
        index: term
        for index, term in listed
        if _is_mention(passage, index, term) and not _in_look_alike(passage, index, axis)
    }


def is_title(passage: Passage, index: int, word: str) -> bool:
    """Return whether `word` would be a title at `index`. "Mrs" is one wherever any title is."""
    case, following, gap = passage.case(index), passage.case(index + 1), passage.gaps[index + 1]
    if gap == "-":
        return False  # Ms-Access
    if word == "miss":
        named = following is LetterCase.TITLE and passage.key(index + 1) not in FUNCTION_WORDS
        return case is LetterCase.TITLE and gap == " " and named
    if case is LetterCase.TITLE:
        return True
    if case is LetterCase.UPPER and following is not LetterCase.UPPER:
        return False
    if word == "ms":
        return gap == ". " and following is case and not passage.key(index - 1)[-1:].isdigit()
    return True


def _is_mention(passage: Passage, index: int, term: Term) -> bool:
    if term.kind not in (Kind.PRONOUN, Kind.TITLE) and _is_in_proper_name(passage, index):
        return False
    if not term.has_group:  # Not "a non-binary tree".
        following = passage.after(index)
        is_thing = following in dictionary().ordinary and not following.endswith(("ed", "ing"))
        is_thing = is_thing and passage.words[index + 1].islower()
        return not is_thing or following in _BESIDE_A_PERSON or is_person_noun(following)
    match term.kind:
        case Kind.TITLE:
            return is_title(passage, index, passage.lower[index])
        case Kind.NOUN_OR_VERB:
            return not _is_verb_or_cry(passage, index)
        case Kind.NOUN_OR_SURNAME:
            return not _ends_proper_name(passage, index)
        case Kind.NAME | Kind.NAME_OR_WORD:
            return False  # A first name counts only within a person's name.
        case _:
            return True


def _is_in_proper_name(passage: Passage, index: int) -> bool:
    """Match "Lehman Brothers", "Society of Women Engineers" and Postman, but not "Head Waitress"."""
    if passage.case(index) is not LetterCase.TITLE:
        return False
    if passage.key(index) == "<postman>":
        is_listed = "," in passage.gaps[index] + passage.gaps[index + 1] or not passage.starts_sentence(index)
        return is_listed and passage.before(index) not in DETERMINERS
    if passage.key(index) in _THING_KEYS:
        owner = index - 2 if passage.before(index) == "and" else index - 1
        return passage.case(owner) is LetterCase.TITLE and passage.key(owner) not in FUNCTION_WORDS
    for step in (-1, 1):
        for at in range(index + step, index + 4 * step, step):
            gap = passage.gaps[at + (step < 0)] if 0 <= at < len(passage.words) else ""
            is_part = passage.case(at) is LetterCase.TITLE or passage.key(at) in _IN_A_PROPER_NAME
            if gap not in (" ", "'s ", "’s ", " & ") or not is_part:
                break
            if passage.key(at) in _INSTITUTIONS:
                return True
    return False


def _in_look_alike(passage: Passage, index: int, axis: Gender) -> bool:
    if passage.keys[index] not in _IN_LOOK_ALIKES:
        return False
    if passage.after(index) in ("and", "or", "to") and passage.after(index + 1) == passage.keys[index]:
        index += 2  # male and female connectors
    for length in range(2, LONGEST_PHRASE + 1):
        for start in range(max(0, index - length + 1), index + 1):
            gaps = axis.look_alikes.get(tuple(passage.keys[start : start + length]))
            if gaps and all(
                passage.gaps[start + offset] in (gap, "-") for offset, gap in enumerate(gaps, start=1)
            ):
                return True
    return False


def _is_verb_or_cry(passage: Passage, index: int) -> bool:
    """Match text such as "we'll man the desk" and "Man, that hurt"."""
    if passage.starts_sentence(index) and passage.gaps[index + 1].startswith((",", "!")):
        return passage.key(index + 1) in FUNCTION_WORDS
    previous = passage.before(index)
    expects_verb = previous in MODALS or previous in ("to", "i", "we", "they", "please")
    contracted = passage.gaps[index][1:].lower() in ("ll ", "t ", "d ")
    return (expects_verb or contracted) and passage.after(index) in DETERMINERS


def _follows_title(passage: Passage, index: int) -> bool:
    return passage.key(index - 1) in _TITLES and passage.gaps[index] in (" ", ". ", ".")


def _ends_proper_name(passage: Passage, index: int) -> bool:
    """Match text such as "Dr. King", "Burger King" and "I like Queen"."""
    if passage.case(index) is LetterCase.LOWER:
        return False
    previous = passage.before(index)
    if _follows_title(passage, index) or previous == NAME:
        return True
    if passage.case(index) is LetterCase.UPPER or not previous or previous in DETERMINERS:
        return False
    return passage.case(index - 1) is LetterCase.TITLE or passage.case(index + 1) is LetterCase.LOWER
