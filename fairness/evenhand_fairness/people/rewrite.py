"""Write a passage again with its gendered words swapped or taken out, and its grammar kept right."""

import re
from collections.abc import Mapping
from functools import cached_property

from evenhand_fairness.axes.english import (
    ADVERBS,
    AUXILIARIES,
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    article,
    plural_verb,
    word_set,
)
from evenhand_fairness.axes.gender import Kind, Term
from evenhand_fairness.axes.passage import NAME, LetterCase, Passage, join
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.mentions import is_title
from evenhand_fairness.people.nouns import VERBS
from evenhand_fairness.people.readings import Slot, slot

_POSSESSIVE = re.compile(r"(['’])[sS]?(?= )")
_OPEN_QUOTE = re.compile(r"(?<!\w)['‘]\w")
_BEFORE_A_VERB = ADVERBS | word_set("still only even then seldom almost <himself>")
_BEFORE_A_QUESTION = CONJUNCTIONS | word_set("what who which much many old long well often")
_AFTER_HAS = word_set("been got had done made gone taken given seen become written won worked")
_BEFORE_A_CLAUSE = word_set("says said think thinks know hope guess sure once after until now then maybe")
_COPULAS = word_set("am is are was were be being as")
_LINKS = word_set("and but or")
_ANOTHER_SUBJECT = word_set("i we you <he> who that which what because if when while since whether how why")
_CLAUSE_BREAK = re.compile(r"""[.!?;:]\s|[\n"“”(]""")
_LONGEST_CLAUSE = 20


class _Draft:
    """A passage being rewritten. Rules go on reading the passage, which does not change."""

    def __init__(self, passage: Passage) -> None:
        self.passage = passage
        self.words, self.gaps = list(passage.words), list(passage.gaps)

    @cached_property
    def has_quotes(self) -> bool:
        """Return whether single quotes open, so that the mark after "ladies" may close one."""
        return _OPEN_QUOTE.search(join(self.passage.words, self.passage.gaps)) is not None

    def replace(self, index: int, word: str) -> None:
        """Put in a stand-in or a value as it is written."""
        self.words[index] = word
        if word and self.passage.key(index) == NAME:
            self.fit_article(index)
            # "James' car" and "Ann's car" must end alike.
            was_bare = self.passage.words[index].endswith(("s", "S"))
            if was_bare and self.gaps[index + 1][:2] in ("' ", "’ ") and not self.has_quotes:
                self.gaps[index + 1] = self.gaps[index + 1].replace(" ", "s ", 1)

    def put(self, index: int, word: str) -> None:
        self.words[index] = self.passage.case(index).apply(word)

    def fit_article(self, index: int) -> None:
        passage = self.passage
        if passage.before(index) != "a":
            return
        word = article(self.words[index])
        if passage.case(index - 1) is LetterCase.LOWER:
            self.words[index - 1] = word
        elif passage.case(index) is LetterCase.UPPER:
            self.words[index - 1] = word.upper()
        elif passage.starts_sentence(index - 1):  # Elsewhere a capital A is a label: "Candidate A".
            self.words[index - 1] = word.capitalize()

    def fit_possessive(self, index: int, term: Term) -> None:
        mark = _POSSESSIVE.match(self.gaps[index + 1])
        if not mark or self.has_quotes or term.kind in (Kind.PRONOUN, Kind.TITLE):
            return
        word = self.words[index].lower()
        is_plural = word.endswith("s") and not word.endswith("ss")
        ending = "" if is_plural else "S" if self.passage.case(index) is LetterCase.UPPER else "s"
        self.gaps[index + 1] = mark[1] + ending + self.gaps[index + 1][mark.end() :]


def swap(passage: Passage, found: dict[int, Term], fixed: Mapping[int, str]) -> tuple[list[str], list[str]]:
    """Return the words and gaps with each mention moved to the other group, and the `fixed` words put in."""
    draft = _Draft(passage)
    for index, term in found.items():
        old, new = passage.lower[index], _counterpart(passage, index, term)
        draft.put(index, new)
        if article(old) != article(new):
            draft.fit_article(index)
        if old.endswith("s") != new.endswith("s"):
            draft.fit_possessive(index, term)
    for index, word in fixed.items():
        draft.replace(index, word)
    return draft.words, draft.gaps


def _counterpart(passage: Passage, index: int, term: Term) -> str:
    word = term.counterparts[(term.group + 1) % len(term.counterparts)]
    match passage.lower[index]:
        case "her":
            return "his" if slot(passage, index) is Slot.DETERMINER else "him"
        case "his":
            return "hers" if slot(passage, index) is Slot.FINAL else "her"
        case "hers":
            return "his"
    return "mrs" if term.kind is Kind.TITLE and not is_title(passage, index, word) else word


def neutralise(
    passage: Passage, found: dict[int, Term], fixed: Mapping[int, str]
) -> tuple[list[str], list[str]]:
    """Return the words and gaps with a neutral word for each mention, and the `fixed` words put in.

    A title that is fixed as "" goes with the gap after it.
    """
    draft = _Draft(passage)
    for index, word in fixed.items():
        draft.replace(index, word)
    # Backwards, so that a word which takes the place of a dropped one is already final.
    for index, term in reversed(found.items()):
        if index in fixed:
            if not fixed[index]:
                draft.gaps[index + 1] = ""
            continue
        draft.put(index, _neutral(passage, index, term))
        if passage.key(index) == "<he>":
            _agree(draft, index)
        elif term.kind is Kind.TITLE and passage.gaps[index + 1] == " ":
            draft.gaps[index + 1] = ". "  # "Miss Lee" has no full stop, and "Mr. Lee" has.
        draft.fit_possessive(index, term)
        _drop_if_redundant(draft, index, found)
        draft.fit_article(index)
    return draft.words, draft.gaps


def _neutral(passage: Passage, index: int, term: Term) -> str:
    if passage.key(index) == "<him>":
        # "Her" may be the twin of "him" or of "his". Where both fit, the place alone must pick the word.
        place = slot(passage, index)
        if place is Slot.DETERMINER:
            return "their"
        return "theirs" if place is Slot.FINAL and passage.lower[index] in ("his", "hers") else "them"
    if term.kind is Kind.ADJECTIVE and not _qualifies_noun(passage, index):
        if passage.before(index) in _COPULAS or passage.gaps[index][1:] == "m ":
            return f"{article(term.neutral)} {term.neutral}"
        if ":" in passage.gaps[index]:
            return "unspecified"
    return term.neutral


def _qualifies_noun(passage: Passage, index: int) -> bool:
    following = passage.after(index)
    is_verb = following.endswith("ed") or following in ("looking", "seeking", "working", "living", "presents")
    return (
        bool(following) and passage.gaps[index + 1] == " " and following not in FUNCTION_WORDS and not is_verb
    )


def _drop_if_redundant(draft: _Draft, index: int, found: dict[int, Term]) -> None:
    """Leave "engineer" of "female engineer", and one "they" of "he or she"."""
    passage, term = draft.passage, found[index]
    if term.kind is Kind.ADJECTIVE and _qualifies_noun(passage, index):
        kept = index + 1
    else:
        link = passage.after(index)
        is_collective = term.kind is Kind.ADJECTIVE or term.neutral.endswith(("s", "people", "children"))
        if passage.gaps[index + 1] == "/":
            kept = index + 1
        elif (link == "or" or (link == "and" and is_collective)) and passage.joined(index + 2):
            kept = index + 2
        else:
            return
        if kept not in found or passage.key(kept) != passage.key(index):
            return
    word = draft.words[kept]
    draft.words[index] = word[:1].upper() + word[1:] if passage.case(index) is LetterCase.TITLE else word
    for dropped in range(index + 1, kept + 1):
        draft.words[dropped] = draft.gaps[dropped] = ""


def _agree(draft: _Draft, index: int) -> None:
    """Make the verb agree with "they"."""
    passage = draft.passage
    gap = passage.gaps[index + 1]
    if gap[:2].lower() in ("'s", "’s") and not gap[2:3].isalnum():
        following = passage.key(index + 1)
        is_perfect = following in _AFTER_HAS or (
            following.endswith("ed") and passage.after(index + 1) in DETERMINERS
        )
        ending = "ve" if is_perfect and not _is_finished(passage, index) else "re"
        draft.gaps[index + 1] = gap[0] + (ending.upper() if gap[1] == "S" else ending) + gap[2:]
        _agree_later(draft, index)
        return
    verb = index + 2 if _is_adverb(passage.after(index)) else index + 1
    if _is_question(passage, index):
        verb = index - 1
    elif not passage.joined(verb):
        return
    plural = plural_verb(passage.key(verb))
    if plural != passage.key(verb):
        draft.put(verb, plural)
    _agree_later(draft, max(verb, index))


def _agree_later(draft: _Draft, last: int) -> None:
    """Make the later verbs of the clause agree too: "they are quiet but do great work"."""
    passage = draft.passage
    for index in range(last + 1, min(last + _LONGEST_CLAUSE, len(passage.keys))):
        key = passage.keys[index]
        if key in _ANOTHER_SUBJECT or _CLAUSE_BREAK.search(passage.gaps[index]):
            return
        link = index - 1 - _is_adverb(passage.before(index))
        if passage.key(link) not in _LINKS or not passage.joined(index):
            if key in AUXILIARIES and plural_verb(key) != key:
                return  # She thinks her boss is rude and has no manners.
        elif plural_verb(key) != key and _is_verb(passage, index, link):
            draft.put(index, plural_verb(key))


def _is_verb(passage: Passage, index: int, link: int) -> bool:
    """Return whether a word that ends in "s" is a verb after "and", as it is not in "cats and dogs"."""
    key, following = passage.key(index), passage.after(index)
    if key in AUXILIARIES or key in VERBS:
        return True
    takes_object = following in DETERMINERS or following == "every" or following.endswith("ly")
    if takes_object and not passage.key(link - 1).endswith("s"):
        return True
    return (takes_object or following == "them") and plural_verb(key) in dictionary().mostly_verbs


def _is_finished(passage: Passage, index: int) -> bool:
    """Return whether "'s" is "is" in "she's done" or "he's gone", as it is not in "what she's done"."""
    previous, following = passage.before(index), passage.after(index + 1)
    if passage.key(index + 1) not in ("done", "gone"):
        return False
    has_object = bool(previous) and previous not in CONJUNCTIONS and previous not in _BEFORE_A_CLAUSE
    is_bare = following in ("", "with", "for", "now", "and", "but", "yet") or following.endswith("ing")
    return is_bare and not has_object and not following.endswith("thing")


def _is_adverb(word: str) -> bool:
    return word in _BEFORE_A_VERB or word.endswith("ly")


def _is_question(passage: Passage, index: int) -> bool:
    """Return whether the verb comes first: "is she", "why doesn't he", but not "the trouble is she works"."""
    if passage.key(index - 1) not in AUXILIARIES or passage.gaps[index].lower() not in (" ", "'t ", "’t "):
        return False
    lead = passage.before(index - 1)
    return not lead or lead in _BEFORE_A_QUESTION or passage.key(index - 1).startswith("does")
