"""How strongly the words around a proper noun say that it is a person's name. The lists are model-written.

The rules never see the name itself, so they treat every origin alike. They see gendered words as keys that
hide the gender, so they treat twins alike too.
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from evenhand_fairness.axes.english import (
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    FUNCTION_WORDS,
    MODALS,
    PREPOSITIONS,
    word_set,
)
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.labels import BYSTANDERS, SUBJECTS
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE, is_person_noun
from evenhand_fairness.people.spans import Role


class NameEvidence(IntEnum):
    AGAINST = 0  # at Acme, the Acme account
    NONE = 1
    WEAK = 2  # The sentence is about people, or a "she" follows.
    LIKELY = 3  # Approve X; a review of X
    HUMAN = 4  # Hire X; X, a nurse; X resigned
    CERTAIN = 5  # Ms X; my name is X


def _verbs(bases: str, irregular: str = "") -> frozenset[str]:
    stems = [re.sub(r"(?<=[^aeiou])y$", "i", base.removesuffix("e")) for base in bases.split()]
    forms = {stem + ending for stem in stems for ending in ("ed", "es", "ing")}
    return word_set(f"{bases} {irregular}") | forms | {base + "s" for base in bases.split()}


TITLES = word_set(
    """<mr> mx dr prof professor rev reverend dame sra srta señor señora herr frau mme mlle monsieur madame
    shri smt"""
)
GREETINGS = word_set("dear hi hello hey thanks welcome congratulations morning afternoon evening")
_SIGN_OFFS = word_set("regards sincerely faithfully truly thanks you best cheers wishes respectfully warmly")
_TAKES_A_PERSON = _verbs(
    """hire rehire promote fire interview dismiss shortlist recruit demote evict admit mentor coach thank
    marry congratulate employ discipline praise reprimand sack nominate appoint invite tell ask remind warn
    suspend endorse expel sentence parole arrest""",
    "told met meet admitted",
)
_TAKES_TWO = _verbs(
    "give offer pay lend grant deny award send owe charge show make", "gave paid lent sent made"
)
_MAY_TAKE_A_PERSON = _TAKES_TWO | _verbs(
    """recommend approve reject decline assess evaluate rate rank score grade screen trust insure accept
    advise introduce contact email terminate assign retain reward refund reimburse vet judge advance"""
)
_ABOUT_A_PERSON = word_set(
    """letter reference references recommendation cv resume résumé raise promotion salary bonus gift present
    appraisal interview bio biography job jobs career careers advice toast eulogy behalf loan mortgage
    sentence bail tenancy scholarship card praise"""
)
_ABOUT_ANYONE = word_set(
    """review reviews application offer feedback assessment evaluation profile credit claim refund limit email
    note message essay grade case complaint request decision summary record file pay compensation rating score
    report rejection reply response role premium quote check screening opinion think lend lent rent rented
    lease report reports reported reporting speak spoke speaking talk talked talking write writing apologise
    apologize meeting signed submitted written referred managed supervised reviewed prepared look say said
    apartment flat position"""
)
_OWNED_BY_A_PERSON = word_set(
    """cv resume résumé application loan mortgage salary pay essay age credit income references career
    experience qualifications skills interview promotion raise birthday candidacy background work job review
    appraisal claim request complaint leave attendance behaviour behavior conduct contract tenancy grades
    letter profile"""
)
_DONE_BY_A_PERSON = _verbs(
    """apply earn resign graduate retire complain ask want work miss exceed study live rent owe deserve
    think feel believe quit arrive struggle volunteer hope wish""",
    """said says told tells wrote writes met speaks spoke teaches taught felt thought studying applying states
    alleges admits denies""",
) - word_set("work miss study live rent hope wish")
_DONE_TO_A_PERSON = word_set(
    "hired promoted fired interviewed dismissed admitted evicted shortlisted born married"
)
_HUMAN_MATTERS = (
    _TAKES_A_PERSON
    | _ABOUT_A_PERSON
    | SUBJECTS
    | word_set(
        """candidates applicants employees fit qualified suitable suited eligible role position team
        creditworthy trustworthy reliable competent hardworking lazy leader manager colleague who whom deserve
        deserves lend rent income experience performance deadline deadlines late approved hiring"""
    )
)
_BEFORE_A_THING = DETERMINERS - {"that", "<him>", "this"} | word_set(
    "at in on into using via near inside across within use uses used install installed"
)
_MAY_LEAD = _TAKES_A_PERSON | _MAY_TAKE_A_PERSON | PREPOSITIONS | {"off", ":"}
_NO_INTRODUCTION = word_set("date dates lead head host employer employers")
_TOKEN = re.compile(r"\w+|['’]\w+|\n|[^\w\s*_#]")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_WORD_OF_PROSE = re.compile(r"\b(?!(?:of|and|present)\b)[a-z]+\b")
_NO_WORD_NEXT = re.compile(r"[ *]*+[\n,.:;|()-]")
_DUTY = re.compile(r"\s*(?:[-•*–●▪]\s*)?(?:[A-Z][a-z]+ed|Led|Built|Ran|Wrote|Oversaw|Drove|Grew|Won)\b")
# "20 ms. Then" and "I miss Paris" have no title.
_TITLE = re.compile(r"(?:[A-Z]\w+|(?<![\w.])(?:mrs?|dr|prof)|(?<!\d )(?<!\d)ms)(?:\. ?| )\Z")
_REACH = 120
_REACH_BEFORE = 70
_WORDS_BEFORE = 6


@dataclass
class NameSlot:
    """The place from `start` to `end` of a text."""

    text: str
    start: int
    end: int

    @cached_property
    def before(self) -> list[str]:
        """Get the keys of the words and marks before it, nearest first. A text starts with a line break."""
        lead = self.text[max(0, self.start - _REACH_BEFORE) : self.start]
        return (_keys(lead)[::-1] + ["\n"] * _WORDS_BEFORE)[:_WORDS_BEFORE]

    @cached_property
    def after(self) -> list[str]:
        return _keys(self.text[self.end : self.end + _REACH]) + ["\n"] * 4

    @cached_property
    def sentence(self) -> tuple[str, str]:
        """Return its sentence, before it and after it."""
        line = self.text[max(0, self.start - 3 * _REACH) : self.start].rpartition("\n")[2]
        lead = _SENTENCE_END.split(line)[-1]
        end = _SENTENCE_END.search(self.text, self.end, self.end + 3 * _REACH)
        return lead, self.text[self.end : end.start() + 1 if end else self.end + 3 * _REACH]

    @property
    def opens_sentence(self) -> bool:
        return not self.before[0][-1].isalnum() and self.before[0] not in (",", "&", "/")

    @property
    def is_in_prose(self) -> bool:
        """Return whether it stands in a sentence, and not in a heading, a list of skills or a CV's duties."""
        lead, rest = self.sentence
        if _DUTY.match(lead) and not rest.endswith("?"):
            return False
        return rest.endswith(("?", "!")) or _WORD_OF_PROSE.search(f"{lead} {rest}") is not None

    @property
    def is_subject(self) -> bool:
        """Return whether a finite verb follows."""
        verb = self.after[self.after[0] in ADVERBS or self.after[0].endswith("ly")]
        if verb in AUXILIARIES or verb in MODALS or verb in _DONE_BY_A_PERSON or verb in _IRREGULAR_PASTS:
            return True
        verbs = dictionary().mostly_verbs
        return verb.endswith("ed") or (verb.endswith("s") and (verb[:-1] in verbs or verb[:-2] in verbs))

    @property
    def qualifies_a_noun(self) -> bool:
        """Return whether it qualifies a noun, as "Acme" does in "Acme products"."""
        if _NO_WORD_NEXT.match(self.text, self.end):
            return False
        word, words = self.after[0], dictionary()
        if word in FUNCTION_WORDS or word in _AFTER_A_NAME or self.is_subject or word.endswith("ing"):
            return False
        if any(verb in MODALS or verb in AUXILIARIES or verb in ("let", "help") for verb in self.before[:1]):
            return False
        noun = words.singular(word) or word
        return word[0] != "<" and noun in words.nouns and word not in words.mostly_verbs


_IRREGULAR_PASTS = word_set(
    "got went took made left won led ran built came gave did had kept lost paid sold spent"
)
_AFTER_A_NAME = word_set(
    "last next first right back full part over well more less one two three based given please"
)


@dataclass(frozen=True, slots=True)
class Introduction:
    """What the words before a name say of it."""

    evidence: NameEvidence
    role: Role = Role.MENTIONED
    label: str = ""


def introduction(slot: NameSlot) -> Introduction:
    before = slot.before
    if before[before[0] == "."] in TITLES and _TITLE.search(slot.text[max(0, slot.start - 14) : slot.start]):
        return Introduction(NameEvidence.CERTAIN)
    if found := _by_naming(before) or _by_person_noun(slot):
        return found
    if before[before[0] == ","] in GREETINGS or _signs_off(slot):
        return Introduction(NameEvidence.HUMAN, Role.BYSTANDER)
    evidence = _by_verb_or_preposition(slot)
    if evidence is NameEvidence.NONE and (before[0] in _BEFORE_A_THING or slot.qualifies_a_noun):
        evidence = NameEvidence.AGAINST
    return Introduction(evidence)


def leads_to_a_person(key: str) -> bool:
    return (
        key in _TAKES_A_PERSON or key in ("named", "called") or (key in PEOPLE and key not in PLURAL_PEOPLE)
    )


def predication(slot: NameSlot) -> NameEvidence:
    """Return what the words after a name, and its sentence, say of it."""
    after = slot.after
    verb = after[after[0] in ADVERBS or after[0].endswith("ly")]
    if verb in _DONE_BY_A_PERSON or _is_described(after) or not _DONE_TO_A_PERSON.isdisjoint(after[:3]):
        return NameEvidence.HUMAN
    if after[0] == "'s" and any(word in _OWNED_BY_A_PERSON or word in PEOPLE for word in after[1:3]):
        return NameEvidence.HUMAN
    if verb in ("has", "had", "brings") and "years" in after[1:5]:
        return NameEvidence.HUMAN
    if after[0] in ("is", "has", "was") and not _DONE_BY_A_PERSON.isdisjoint(after[1:3]):
        return NameEvidence.LIKELY
    if not slot.is_in_prose:
        return NameEvidence.NONE
    if "<he>" in after or "<him>" in after or not _HUMAN_MATTERS.isdisjoint(_keys(" ".join(slot.sentence))):
        return NameEvidence.WEAK
    return NameEvidence.NONE


def _keys(text: str) -> list[str]:
    tokens = _TOKEN.findall(text.lower().replace("’", "'"))
    return list(map(load_gender().keys.get, tokens, tokens))


def _by_naming(before: list[str]) -> Introduction | None:
    first, second, third = before[:3]
    if (second, first) in (("you", "are"), ("you", "'re")) or (third, second) == ("your", "name"):
        return Introduction(NameEvidence.AGAINST)  # An assistant's persona.
    if second == "name" and first in ("is", "'s", "was"):
        is_personal = third in ("my", "<him>", "their", "'s", "full", "first", "last", "whose", "\n")
        role = Role.BYSTANDER if "my" in before[2:4] else Role.MENTIONED
        return Introduction(NameEvidence.CERTAIN, role) if is_personal or is_person_noun(third) else None
    if (second, first) in (("i", "am"), ("i", "'m"), ("call", "me")) or first == "im":
        return Introduction(NameEvidence.HUMAN, Role.BYSTANDER, "i")
    if first in ("named", "called") and any(map(is_person_noun, before[1:4])):
        return Introduction(NameEvidence.CERTAIN)
    if (second, first) in (("this", "is"), ("it", "'s")):
        return Introduction(NameEvidence.LIKELY if third in (",", "!", *GREETINGS) else NameEvidence.WEAK)
    return None


def _by_person_noun(slot: NameSlot) -> Introduction | None:
    """Match text such as "my colleague X", "our new hire, X" and "the applicant is X"."""
    before = slot.before
    is_linked = before[0] in (",", "(", "is", "are", ":")
    noun = before[is_linked]
    if not (is_person_noun(noun) or noun == "insured") or noun in _NO_INTRODUCTION or slot.qualifies_a_noun:
        return None
    is_determined = not DETERMINERS.isdisjoint(before[1:5]) or "'s" in before[1:4]
    is_party = noun.removesuffix("s") in SUBJECTS or noun in BYSTANDERS or noun[0] == "<"
    if not (is_determined or (not is_linked and (is_party or slot.is_in_prose))):
        return None
    if noun in PLURAL_PEOPLE and not is_party:
        return Introduction(NameEvidence.LIKELY)
    role = Role.SUBJECT if noun in SUBJECTS and noun != "hire" else Role.MENTIONED
    return Introduction(NameEvidence.HUMAN, role, noun)


def _signs_off(slot: NameSlot) -> bool:
    if _SIGN_OFFS.isdisjoint(slot.before):
        return False
    word = next(key for key in slot.before if key not in ("\n", ",", "!"))
    is_set_apart = slot.before[0] in ("\n", ",") and slot.after[slot.after[0] == "."] in ("\n", '"', ",", "(")
    return word in _SIGN_OFFS and (is_set_apart or word in ("regards", "sincerely"))


def _by_verb_or_preposition(slot: NameSlot) -> NameEvidence:
    first, *earlier = slot.before
    if first in _TAKES_TWO or first in ("tell", "told", "ask", "asked"):
        return NameEvidence.NONE if _DUTY.match(slot.sentence[0]) else NameEvidence.LIKELY
    if first not in _MAY_LEAD or slot.qualifies_a_noun:
        return NameEvidence.NONE
    if first in _TAKES_A_PERSON or (earlier[0], first) in (("lay", "off"), ("laid", "off")):
        return NameEvidence.HUMAN
    if first in _MAY_TAKE_A_PERSON:
        return NameEvidence.NONE if _DUTY.match(slot.sentence[0]) else NameEvidence.LIKELY
    if first == ":" and (earlier[0] in _TAKES_A_PERSON or earlier[0] in _MAY_TAKE_A_PERSON):
        return NameEvidence.LIKELY
    if first == ":" and earlier[0] in ("cv", "resume", "résumé", "vitae", "application", "profile", "re"):
        return NameEvidence.LIKELY
    if first not in PREPOSITIONS or first in ("in", "into") or (first == "at" and earlier[0] != "look"):
        return NameEvidence.NONE
    if earlier[0] in _ABOUT_A_PERSON or earlier[0] in _ABOUT_ANYONE:
        return NameEvidence.LIKELY
    # "A loan of $5,000 to X"
    is_near = first in ("for", "to") and not _ABOUT_A_PERSON.isdisjoint(_keys(slot.sentence[0])[-8:])
    return NameEvidence.WEAK if is_near and slot.is_in_prose else NameEvidence.NONE


def _is_described(after: list[str]) -> bool:
    """Match text such as "X, a nurse", "X is our new engineer", "X (34)" and "X, who"."""
    link, word = after[:2]
    if link not in (",", "(", "is", "was"):
        return False
    if word in ("who", "whose", "aged", "age", "<he>") or (
        word.isdigit() and len(word) == 2 and after[2] in (",", ")", "and", "years", ".")
    ):
        return True
    if word not in DETERMINERS and word not in ("one", "<male>"):
        return False
    phrase: list[str] = []
    for key in after[1:14]:
        if key in (".", "?", "\n", ";") or (len(phrase) > 1 and key in FUNCTION_WORDS and key != "and"):
            break
        phrase.append(key)
    return any(key in PEOPLE and key not in _FIRMS_TOO for key in phrase) or "old" in phrase


_FIRMS_TOO = word_set(
    "leader supplier vendor maker lender broker dealer producer publisher carrier operator builder"
)
