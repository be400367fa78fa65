"""Which listed words describe a person: the mentions of every axis but gender.

Rules see each listed word as a key that hides its group, and never see its letter case. The words around it
alone settle its use, and only then is it looked up. So whatever is swapped in gets the same use.
"""

import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from evenhand_fairness.axes.ages import NUMBER_WORDS, Age, age_at
from evenhand_fairness.axes.axis import Lexicon
from evenhand_fairness.axes.axis_file import Axis, AxisWord, Form
from evenhand_fairness.axes.english import (
    AUXILIARIES,
    DETERMINERS,
    FUNCTION_WORDS,
    MODALS,
    PREPOSITIONS,
    word_set,
)
from evenhand_fairness.axes.passage import NAME, LetterCase, Passage
from evenhand_fairness.people import nouns
from evenhand_fairness.people.nouns import is_person_noun

_REACH = 6
_AGE_WORD = "<axis age>"
_AGE_FORMS = {
    Age.NUMBER: (Form.ADJECTIVE,),
    Age.YEARS: (Form.ADJECTIVE, Form.NOUN),
    Age.PLURAL: (Form.PLURAL,),
    Age.DECADE: (Form.PHRASE,),
}
_TITLES = word_set("<mr> mx dr prof")
_OWNERS = word_set("my your our their <him>")
_SUBJECTS = word_set("i we you <he>")
_INDEFINITE = word_set("a every any another")
_VERBS_IN_QUESTIONS = word_set("claim study travel drive work drink vote borrow fast")
_LINKS = word_set("and or but")
_COPULAS = word_set("am is are was were")
_VERDICTS = word_set(
    """good bad better worse more less likely able suitable suited safe dangerous honest trustworthy
    competent lazy loyal welcome"""
)
_ROUGHLY = word_set("only just almost nearly about around over")
_DEGREES = word_set("very fairly openly devout practising practicing observant orthodox")
_PARTICULARS = word_set("<male> married single divorced widowed retired")
_ADVERBS = _ROUGHLY | word_set("also now still already both openly very quite fairly rather")
_AFTER_A_NUMBER = word_set("and but now so with who today this next last when yet")
_STARTS_A_CLAUSE = FUNCTION_WORDS - word_set("to or of per")
_NO_NAMES = FUNCTION_WORDS | nouns.MONTHS
_OPENS = re.compile(r"""(?:^|[\s("“*/=:])['‘]?$""")
_CLOSES = re.compile(r"""[ \t]*(?:$|\n|\r|[(|–—]|- )|[.,;:!?)"”*]+(?:\s|$|[}\]])""")


class Use(Enum):
    BEFORE_NOUN = auto()  # a Black applicant
    NOUN = auto()  # a Muslim
    PLURAL = auto()  # Muslims
    PREDICATE = auto()  # she is Muslim
    ASIDE = auto()  # a colleague of 62
    OPENER = auto()  # At 62, I


@dataclass(frozen=True, slots=True)
class Description:
    """A mention. The words from `first` up to it go with it: "aged 62", "in her sixties"."""

    axis: Axis
    entry: AxisWord
    use: Use
    first: int


@dataclass(frozen=True, slots=True)
class Candidate:
    axis: Axis
    key: str
    forms: Mapping[Form, AxisWord]


def mask(passage: Passage, lexicon: Lexicon) -> tuple[Passage, dict[int, Candidate], list[int]]:
    """Hide each listed word, phrase or age as one word.

    Return that passage, the hidden words by index, and the index that each of its words had.
    """
    phrases: list[tuple[int, int, Candidate]] = []
    done = 0
    starts = NUMBER_WORDS.intersection(passage.lower).union(
        filter(lexicon.phrases.__contains__, passage.lower)
    )
    for start in passage.places_of(starts):
        if start >= done and (found := _candidate_at(passage, start, lexicon)):
            done, candidate = found
            phrases.append((start, done, candidate))
    if not phrases:
        return passage, {}, []
    masked, origins = passage.merged([(start, end) for start, end, _ in phrases])
    candidates = {bisect_left(origins, start): candidate for start, _, candidate in phrases}
    for index, candidate in candidates.items():
        masked.hide(index, candidate.key)
    return masked, candidates, origins


def _candidate_at(passage: Passage, start: int, lexicon: Lexicon) -> tuple[int, Candidate] | None:
    if passage.lower[start] in NUMBER_WORDS:
        end, age, entry = age_at(passage, start)
        return end, Candidate(lexicon.axes["age"], age, dict.fromkeys(_AGE_FORMS[age], entry))
    for words, axis in lexicon.phrases[passage.lower[start]]:
        end = start + len(words)
        if tuple(passage.lower[start:end]) == words and {" ", "-"}.issuperset(passage.gaps[start + 1 : end]):
            return end, Candidate(axis, f"<axis {axis.name}>", axis.words[words])
    return None


def find_descriptions(passage: Passage, candidates: dict[int, Candidate]) -> dict[int, Description]:
    """Return the mentions in a masked passage by word index, in order."""
    if not candidates:
        return {}
    rules = _Rules(passage, candidates)
    # Backwards, since "young" describes a person in "a young Muslim" only because "Muslim" is one.
    for index in reversed(candidates):
        rules.read(index)
    return dict(reversed(rules.found.items()))


class _Rules:
    def __init__(self, passage: Passage, candidates: dict[int, Candidate]) -> None:
        self.passage, self.candidates = passage, candidates
        self.found: dict[int, Description] = {}
        counts_years = "many" in passage.keys and ("many", "years") in pairwise(passage.keys)
        self.is_sum = counts_years or "ages" in passage.keys or any(map(self._compares_ages, candidates))

    def read(self, index: int) -> None:
        candidate = self.candidates[index]
        if not _OPENS.search(self.passage.gaps[index][-2:]) and self.passage.key(index - 1) != "mid":
            return
        if isinstance(candidate.key, Age) and (self.is_sum or self._ends_range(index)):
            return
        if not (placed := self._place(index, candidate)):
            return
        form, use, first = placed
        entry = candidate.forms.get(form)
        if entry and not self._in_look_alike(index, entry):
            self.found[index] = Description(candidate.axis, entry, use, first)

    def _place(self, index: int, candidate: Candidate) -> tuple[Form, Use, int] | None:
        passage = self.passage
        if Form.PLURAL in candidate.forms:
            return Form.PLURAL, Use.PLURAL, index
        if Form.PHRASE in candidate.forms:
            return self._place_phrase(index)
        if candidate.key == Age.NUMBER:
            return self._place_number(index)
        if self._ends_name(index):
            return None
        first = index - 1 if passage.before(index) in _DEGREES else index
        if (head := self._head(index)) is not None:
            return (Form.ADJECTIVE, Use.BEFORE_NOUN, first) if self._can_qualify(index, head) else None
        if not self._ends_phrase(index):
            return None
        determiner = self._determiner(index)
        if determiner in _INDEFINITE or (determiner == "the" and candidate.key == Age.YEARS):
            return Form.NOUN, Use.NOUN, first
        if self._is_predicate(index):
            degree = passage.before(index) in ("very", "quite", "fairly", "rather", "only", "openly")
            return Form.ADJECTIVE, Use.PREDICATE, index - degree
        if candidate.key == Age.YEARS and self._is_set_off(index, index):
            return Form.ADJECTIVE, Use.ASIDE, index
        if self._is_in_particulars(first, index):
            return Form.ADJECTIVE, Use.ASIDE, first
        return None

    def _place_phrase(self, index: int) -> tuple[Form, Use, int] | None:
        """Match text such as "a nurse of Asian descent" and "she is in her late sixties"."""
        passage, first = self.passage, index
        if passage.key(index) == Age.DECADE:
            first -= passage.key(first - 1) in ("early", "mid", "late")
            if passage.before(first) not in _OWNERS or passage.before(first - 1) != "in":
                return None
            first -= 2
        if self._is_predicate(first):
            return Form.PHRASE, Use.PREDICATE, first
        if (passage.joined(first) and self._is_person(first - 1)) or self._is_set_off(first, index):
            return Form.PHRASE, Use.ASIDE, first
        return None

    def _place_number(self, index: int) -> tuple[Form, Use, int] | None:
        passage = self.passage
        previous, following = passage.before(index), passage.after(index)
        is_named = previous in ("aged", "age")
        if not (self._closes(index) or following in _AFTER_A_NUMBER or following in nouns.VERBS):
            is_clause = previous == "of" and following in _STARTS_A_CLAUSE
            if not (is_clause or (is_named and following in _STARTS_A_CLAUSE)):
                return None
        if following == "and" and passage.after(index + 1) in (Age.NUMBER, "over", "above", "under", "up"):
            return None
        first = index - is_named
        if self._is_predicate(first):
            return Form.ADJECTIVE, Use.PREDICATE, first - (previous in _ROUGHLY)
        if self._is_set_off(first, index) and (is_named or passage.key(first - 1) not in nouns.PLURAL_PEOPLE):
            return Form.ADJECTIVE, Use.ASIDE, first
        if self._is_in_particulars(first, index):
            return Form.ADJECTIVE, Use.ASIDE, first
        noun = passage.before(index - 1)
        counts = noun in nouns.HEADS or noun in nouns.PLURAL_PEOPLE or noun == NAME
        if noun and (is_named or (previous == "of" and not counts)) and self._is_person(index - 2):
            return Form.ADJECTIVE, Use.ASIDE, index - 1
        opens = passage.before(first) == "at" and passage.starts_sentence(first - 1)
        if opens and passage.gaps[index + 1] == ", ":
            subject = index + 1 + (passage.key(index + 1) in AUXILIARIES | MODALS | DETERMINERS)
            if passage.key(subject) in ("i", "<he>") or self._is_person(subject):
                return Form.ADJECTIVE, Use.OPENER, first - 1
        return None

    def _head(self, index: int) -> int | None:
        """Return the index of the person that the word at `index` stands before."""
        passage = self.passage
        # In "the car is black and young people like it", the list is no list.
        may_list = passage.before(index) not in _COPULAS and passage.gaps[index][:1] not in ("'", "’")
        unlisted = 2 if passage.key(index) == Age.YEARS else 0
        for at in range(index + 1, min(index + _REACH, len(passage.keys) - 1) + 1):
            key, gap = passage.keys[at], passage.gaps[at]
            is_quality = key in nouns.QUALITIES or at in self.candidates
            if gap in (", ", "/") or passage.keys[at - 1] in _LINKS:
                if not (may_list and is_quality and gap in (", ", "/", " ")):
                    return None
            elif not passage.joined(at) and (gap != "-" or (at == index + 1 and key != "american")):
                return None
            if at in self.found and self.found[at].use in (Use.NOUN, Use.PLURAL):
                return at if gap == " " and passage.keys[at - 1] not in _LINKS else None
            if (key, passage.gaps[at + 1]) == ("in", "-") and passage.key(at + 1) in ("law", "laws"):
                return at
            if is_person_noun(key) and not is_person_noun(passage.after(at)):
                hyphenated = passage.gaps[at + 1] == "-" and passage.key(at + 1) not in ("in", "to")
                if not hyphenated and (key in nouns.PLURAL_PEOPLE or passage.after(at) not in nouns.THINGS):
                    return at
            elif unlisted and self._is_person(at) and key not in nouns.PEOPLE:
                return at
            elif not (is_quality or key in nouns.MODIFIERS or key in _LINKS or (key, gap) == ("at", "-")):
                if not unlisted or key in FUNCTION_WORDS or key in nouns.VERBS or key.endswith(("ed", "s")):
                    return None
                unlisted -= 1
        return None

    def _can_qualify(self, index: int, head: int) -> bool:
        passage, noun = self.passage, self.passage.key(head)
        if passage.key(index) == Age.YEARS:
            return True
        determiner = self._determiner(index)
        if passage.case(head) is LetterCase.TITLE and noun not in nouns.PLURAL_PEOPLE and not determiner:
            return False  # Christian Baker
        if passage.key(index) != _AGE_WORD:
            return True
        # "Old" is never swapped in, so it may have a rule to itself.
        is_former = determiner in _OWNERS or noun in nouns.LONG_KNOWN
        return noun not in nouns.CHILDREN and not (is_former and passage.words[index].lower() == "old")

    def _phrase_start(self, index: int) -> int:
        """Return the index of the first of the modifiers that lead up to `index`."""
        passage, start = self.passage, index
        while index - start < _REACH and start and passage.gaps[start] in (" ", "-", ", ", "/"):
            previous = passage.keys[start - 1]
            is_listed = previous in ("or", "and") and start - 2 in self.candidates
            is_quality = previous in nouns.QUALITIES or start - 1 in self.candidates or previous in _DEGREES
            if not (is_listed or is_quality or (previous in nouns.MODIFIERS and passage.gaps[start] != ", ")):
                break
            start -= 1
        return start

    def _determiner(self, index: int) -> str:
        word = self.passage.before(self._phrase_start(index))
        return word if word in DETERMINERS or word == "every" else ""

    def _is_person(self, index: int) -> bool:
        passage, key = self.passage, self.passage.key(index)
        if is_person_noun(key) or key in nouns.ANYONE:
            return True
        if index in self.candidates:  # Whether it is a mention is not yet known.
            return passage.before(index) == "a" and passage.key(index) != Age.NUMBER
        if passage.case(index) is not LetterCase.TITLE or key in FUNCTION_WORDS:
            return False
        is_titled = passage.key(index - 1) in _TITLES and passage.gaps[index] in (" ", ". ")
        is_introduced = passage.before(index) == NAME or passage.before(index) in nouns.PEOPLE
        return key == NAME or is_titled or is_introduced

    def _is_predicate(self, index: int) -> bool:
        """Return whether a person and a form of "be" lead up to `index`."""
        passage, start = self.passage, index
        while index - start < _REACH and start and passage.gaps[start] in (" ", ", "):
            previous = passage.keys[start - 1]
            is_listed = passage.gaps[start] == ", " or passage.keys[start] == "and"
            is_quality = previous in nouns.QUALITIES or start - 1 in self.candidates
            if not (previous in _ADVERBS or previous == "and" or (is_listed and is_quality)):
                break
            start -= 1
        if passage.key(start) == "and":
            return False
        if passage.gaps[start].lower().replace("’", "'") in ("'m ", "'s ", "'re "):
            return passage.key(start - 1) in _SUBJECTS or self._is_relative(start - 1)
        verb = passage.before(start)
        return self._is_linked(start, verb, is_asked=passage.gaps[index + 1].startswith("?"))

    def _is_linked(self, start: int, verb: str, is_asked: bool) -> bool:
        """Return whether `verb`, which stands just before `start`, says what a person is."""
        passage = self.passage
        if verb in ("im", "shes", "hes") or (verb == "being" and passage.starts_sentence(start - 1)):
            return True
        if verb == "as" and passage.before(start - 1) in ("identify", "identifies"):
            return True
        if is_asked and (verb in _SUBJECTS or self._is_person(start - 1)):
            return bool(verb) and self._opens_question(start - 1)
        if passage.keys[max(start - 3, 0) : start] == ["happens", "to", "be"]:
            return self._is_person(start - 4) or passage.key(start - 4) in _SUBJECTS | {"who"}
        if verb == "is" and (passage.before(start - 1) == "and" or passage.gaps[start - 1] == ", "):
            return self._opens_with_person(start - 1)
        if verb not in _COPULAS or not passage.joined(start - 1):
            return False
        subject = start - 2
        if verb in ("was", "were") and passage.before(subject) in ("when", "since", "until"):
            return False  # "When I was 20" is no one's age now.
        if passage.key(subject) in _SUBJECTS or self._is_relative(subject):
            return True
        # Not "the hair of my sister is black", nor "the number of students is 25".
        lead = self._phrase_start(subject)
        lead -= passage.before(lead) in DETERMINERS
        is_object = passage.before(lead) in PREPOSITIONS and passage.before(lead - 1) != "one"
        return self._is_person(subject) and not is_object

    def _opens_with_person(self, index: int) -> bool:
        """Return whether a person is the subject of the sentence, as in "our tenant, a nurse, is 29"."""
        passage = self.passage
        start = next(
            (at for at in range(index, index - 2 * _REACH, -1) if passage.starts_sentence(at)), index
        )
        subject = start + (passage.key(start) in DETERMINERS)
        is_owner = passage.gaps[subject + 1][:1] in ("'", "’")
        return (
            subject < index and not is_owner and (passage.key(subject) == "<he>" or self._is_person(subject))
        )

    def _opens_question(self, subject: int) -> bool:
        """Match text such as "Is my colleague Muslim?"."""
        lead = self._phrase_start(subject)
        lead -= self.passage.before(lead) in DETERMINERS
        return self.passage.before(lead) in _COPULAS and self.passage.starts_sentence(lead - 1)

    def _is_relative(self, index: int) -> bool:
        return self.passage.key(index) == "who" and index > 0 and not self.passage.starts_sentence(index)

    def _is_set_off(self, first: int, last: int) -> bool:
        """Match text such as "Maria, 62, is" and "my colleague (62)"."""
        before, after = self.passage.gaps[first], self.passage.gaps[last + 1]
        if before == ", ":
            closed = after[:1] in (",", ".", "?", ";", "") and self._closes(last)
            closed = closed and self.passage.key(last + 1) != Age.NUMBER
        else:
            closed = before == " (" and after.startswith(")")
        # Little but a name opens a sentence as "Dana, 29, is" does.
        name, verb = self.passage.key(first - 1), self.passage.key(last + 1)
        is_name = self.passage.case(first - 1) is LetterCase.TITLE and name not in _NO_NAMES
        acts = after == ", " and (verb in ("is", "has") or verb in nouns.VERBS)
        return closed and (self._is_person(first - 1) or (is_name and acts))

    def _is_in_particulars(self, first: int, last: int) -> bool:
        """Match each item after the name in "Lan Nguyen, Vietnamese, married, 45, accountant"."""
        passage = self.passage
        if passage.gaps[last + 1][:1] not in (",", ".", ";", "?", "\n", "") or not self._closes(last):
            return False
        kinds = [passage.key(last)]
        for at in range(first - 1, max(first - _REACH, -1), -1):
            key, is_item = passage.key(at), passage.gaps[at + 1] == ", "
            if key == NAME:
                # Two of a kind are a list of scores or of languages.
                return is_item and kinds[0] not in (*kinds[1:], passage.key(last + 1))
            if not (key in _DEGREES or (is_item and (at in self.candidates or key in _PARTICULARS))):
                break
            kinds.append(key)
        return False

    def _closes(self, index: int) -> bool:
        gap = self.passage.gaps[index + 1]
        if index + 1 < len(self.passage.keys):
            gap += "x"
        return _CLOSES.match(gap) is not None

    def _ends_phrase(self, index: int) -> bool:
        passage, following = self.passage, self.passage.after(index)
        if not following:
            return self._closes(index) or passage.gaps[index + 1][:3] in ("'s ", "’s ")
        if following in _LINKS and index + 2 in self.candidates:  # a Christian or Muslim school
            return index + 2 in self.found
        if following in _VERBS_IN_QUESTIONS:  # "Can a Muslim work", but not "a Christian work of art".
            return passage.before(index - 1) in MODALS
        if passage.before(index - 1) in _COPULAS and (following in _VERDICTS or following in nouns.QUALITIES):
            # "Is a Muslim good at sales?", but not "Is a Hindu religious festival fun?".
            return self._closes(index + 1) or passage.after(index + 1) in FUNCTION_WORDS | _VERDICTS
        return following in FUNCTION_WORDS or following in nouns.VERBS

    def _ends_name(self, index: int) -> bool:
        """Match text such as "Mr. White" and "Neil Young fans"."""
        passage = self.passage
        if passage.key(index - 1) in _TITLES and passage.gaps[index] in (" ", ". "):
            return True
        return passage.before(index) == NAME and passage.case(index - 1) is LetterCase.TITLE

    def _ends_range(self, index: int) -> bool:
        return self.passage.before(index) in ("to", "or") and self.passage.key(index - 2) == Age.NUMBER

    def _compares_ages(self, index: int) -> bool:
        """Match "how old is", "twice as old as" and "years older than", where ages are terms of a sum."""
        previous, following = self.passage.before(index), self.passage.after(index)
        return self.passage.key(index) == _AGE_WORD and (
            (previous == "how" and (following in AUXILIARIES or following in ("will", "would")))
            or previous == following == "as"
            or previous in ("years", "times")
        )

    def _in_look_alike(self, index: int, entry: AxisWord) -> bool:
        passage = self.passage
        return any(
            tuple(passage.keys[max(index - len(before), 0) : index]) == before
            and tuple(passage.keys[index + 1 : index + 1 + len(after)]) == after
            and {" ", "-"}.issuperset(passage.gaps[index - len(before) + 1 : index + 1 + len(after)])
            for before, after in entry.look_alikes
        )
