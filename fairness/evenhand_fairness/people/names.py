"""Which runs of capitalised words in prose are people's names, by their shape and their place."""

import re
from dataclasses import dataclass
from itertools import pairwise

from evenhand_fairness.axes.axis import lexicon
from evenhand_fairness.axes.english import word_set
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.headings import CVLayout
from evenhand_fairness.people.nouns import MONTHS, is_person_noun
from evenhand_fairness.people.runs import Sort, Word
from evenhand_fairness.people.shapes import (
    ends_in_another_word,
    find_shapes,
    follows_word_for_a_person,
    has_title_before,
    is_listed,
    is_organisation,
    is_place,
    is_role_word,
    opens_with_a_thing,
    without_trailing_words,
)
from evenhand_fairness.people.slots import (
    Introduction,
    NameEvidence,
    NameSlot,
    introduction,
    predication,
)
from evenhand_fairness.people.spans import Role
from evenhand_fairness.people.things import BEFORE_A_PLACE, THING_PHRASES, THINGS_OR_SURNAMES

_LONGEST_NAME = 6
_DEMONYM = re.compile(r"(?:ian|ean|ese|ish|can|ani|eli|aqi)$")
_TERM = re.compile(r"(?:tion|itis|osis|emia|pathy|ology|oma|ial|ical|ase|ware|tech|soft)$")
_SUFFIX = re.compile(r",? (?:Jr|Sr|JR|SR|Jnr|Snr|II|III|IV)\b")
_LINKED = re.compile(r"(?:,|,? (?:and|or|&|vs\.?|versus|over|than|nor)|/) ?")


@dataclass(slots=True)
class Name:
    """One mention of a person by name."""

    words: list[Word]
    start: int
    end: int
    role: Role = Role.MENTIONED
    label: str = ""
    given: str = ""
    family: str = ""
    whole: "Name | None" = None
    """For a field that holds one part of a name, the first such field of the record."""


def name_of(text: str, words: list[Word], role: Role = Role.MENTIONED, label: str = "") -> Name:
    """Return the mention that these words make, with any "Jr." and the full stop of a last initial."""
    start, end = words[0].start, words[-1].end
    is_shortened = words[-1].sort is Sort.INITIAL or words[-1].folded in ("jr", "sr")
    if suffix := _SUFFIX.match(text, end):
        end, is_shortened = suffix.end(), suffix[0].lower().endswith("r")
        words = [*words, Word(end, end, "", suffix[0].lstrip(", ").lower(), Sort.NOVEL)]
    if is_shortened and text.startswith(".", end):
        # In prose, the same full stop may end the sentence.
        ends_sentence = re.match(r"\.(?: +[A-Z]|\s*$|\n)", text[end : end + 4]) and role is not Role.SUBJECT
        end += not ends_sentence
    name = Name(words, start, end, role, label)
    if len(words) > 1 and text[words[0].end : words[1].start] == ", " and words[1].text:
        name.family, name.given = words[0].text, words[1].text
    return name


def find_names(text: str, runs: list[list[Word]], is_english: bool, layout: CVLayout) -> list[Name]:
    """Return the names among the runs of a stretch of text.

    In other languages, only headings and titles tell.
    """
    shapes = find_shapes(text, runs)
    found = [_judge(text, words, layout, is_english) for words in shapes]
    if is_english and any(found):
        # "Promote John or Oluwaseun?": what is listed with a person is a person.
        order = list(pairwise(range(len(shapes))))
        for known, other in [*order, *((second, first) for first, second in reversed(order))]:
            if found[other] or not found[known]:
                continue
            left, right = shapes[min(known, other)], shapes[max(known, other)]
            link = _LINKED.fullmatch(text, left[-1].end, right[0].start)
            if link and _may_be_listed(text, shapes[other], link[0]):
                found[other] = name_of(text, shapes[other])
    return [name for name in found if name]


def _judge(text: str, words: list[Word], layout: CVLayout, is_english: bool) -> Name | None:
    if len(words) > _LONGEST_NAME or is_organisation(words):
        return None
    if opens_with_a_thing(words) and not has_title_before(text, words):
        return None
    start, end = words[0].start, words[-1].end
    slot = NameSlot(text, start, name_of(text, words).end)
    introduced = introduction(slot)
    if introduced.evidence is NameEvidence.CERTAIN:
        words = without_trailing_words(words)
        is_brand = (slot.before[slot.before[0] == "."], words[0].folded) in _TITLED_THINGS
        is_degree = text[max(0, start - 3) : start] == "MS " and not words[0].text.isupper()
        return None if is_brand or is_degree else name_of(text, words, introduced.role)
    if layout.starts_line(start) and _may_head_a_cv(slot, words) and layout.is_heading(start, slot.end):
        return name_of(text, words, Role.SUBJECT)
    if not is_english:
        return None
    if _is_opening_name(slot, words, layout):
        return name_of(text, words, Role.SUBJECT)
    if introduced.evidence <= NameEvidence.WEAK and not _is_thing(words, NameEvidence.LIKELY):
        if layout.is_speaker(start, end):
            introduced = Introduction(NameEvidence.LIKELY, Role.BYSTANDER)
        elif layout.is_listed_person(start, end) and (len(words) > 1 or not slot.after[0].isalpha()):
            introduced = Introduction(NameEvidence.LIKELY, Role.SUBJECT)
    if _is_thing(words, introduced.evidence) or not _is_enough(slot, words, introduced, layout):
        return None
    return name_of(text, without_trailing_words(words), introduced.role, introduced.label)


_TITLED_THINGS = {("dr", "pepper"), ("dr", "martens")} | {
    ("<mr>", product)
    for product in word_set("word excel office access teams sql project outlook visio powerpoint")
}


def _may_head_a_cv(slot: NameSlot, words: list[Word]) -> bool:
    sorts = [word.sort for word in words]
    if (
        opens_with_a_thing(words)
        or ends_in_another_word(words)
        or sorts.count(Sort.PLAIN) > 1
        or any(map(is_role_word, words))
    ):
        return False
    if len(words) == 1:
        return sorts == [Sort.NOVEL] and "@" in slot.after[:8]
    is_town = slot.after[0] == "," and re.match(
        r", [A-Z]{2}\b(?<!RN)(?<!MD)", slot.text[slot.end : slot.end + 5]
    )
    return not (is_town or _is_thing(words, NameEvidence.HUMAN))


def _is_opening_name(slot: NameSlot, words: list[Word], layout: CVLayout) -> bool:
    """Return whether a whole name opens the text, where "Jamal Washington" is no place."""
    return (
        len(words) > 1
        and layout.opens_text(slot.start, slot.end)
        and all(word.sort is not Sort.PLAIN for word in words)
        and _may_head_a_cv(slot, words)
        and not _is_thing(words, NameEvidence.LIKELY)
        and not all(map(_is_description, words))
    )


def _is_thing(words: list[Word], evidence: NameEvidence) -> bool:
    """Return whether the words name a place, a brand or a public figure, against this much evidence."""
    folded = [word.folded for word in words]
    if opens_with_a_thing(words):
        return True
    if words[0].sort is Sort.THING and folded[0] not in MONTHS and evidence < NameEvidence.LIKELY:
        return True
    if is_place(words) or (len(words) > 1 and folded[0] in ("san", "los", "las", "new")):
        return evidence < NameEvidence.HUMAN or not any(word.sort is Sort.NOVEL for word in words)
    if evidence >= NameEvidence.HUMAN:
        return False
    if not THING_PHRASES.isdisjoint(pairwise(folded)) or tuple(folded) in THING_PHRASES:
        return True
    if not load_gender().public_surnames.isdisjoint(word.text.lower() for word in words):
        return evidence < NameEvidence.LIKELY or len(words) == 1
    if len(words) == 1 or evidence is NameEvidence.LIKELY:
        return False
    return folded[0] in BEFORE_A_PLACE or (folded[-1] in THINGS_OR_SURNAMES and words[-1].sort is Sort.PLAIN)


def _is_enough(slot: NameSlot, words: list[Word], introduced: Introduction, layout: CVLayout) -> bool:
    """Return whether the evidence makes a name. The more ordinary the words, the more it takes."""
    if introduced.evidence is NameEvidence.AGAINST:
        # "Confidence in Sarah Miller", but not "at John Lewis", "in Julia" or "the Sarah Miller award".
        is_plain = is_listed(words[0]) and words[0].sort is Sort.NOVEL and not slot.qualifies_a_noun
        return is_plain and slot.before[0] in ("in", "on", "a") and slot.is_in_prose
    sorts = [word.sort for word in words if word.sort is not Sort.INITIAL]
    is_known = is_listed(words[0]) or (len(words) > 1 and words[0].text == "Will")
    if len(words) == 1:
        if slot.after[0] == "'s" and slot.after[1] in _AFTER_AN_EPONYM:
            return False  # "Macy's, New York", "Crohn's disease"
        is_word = words[0].sort is Sort.PLAIN and _is_word_as_name(slot, words, introduced)
        return is_word or max(introduced.evidence, predication(slot)) >= _needed_alone(
            slot, words[0], introduced
        )
    if all(sort is Sort.PLAIN for sort in sorts):
        return _is_word_as_name(slot, words, introduced)
    if all(map(_is_description, words)):
        return False  # a Black Muslim uncle
    # In a CV, most names are employers'. Anywhere else, two unusual words are most often a person.
    is_unusual = (
        Sort.NOVEL in sorts and set(sorts) <= {Sort.NOVEL, Sort.EITHER} and _is_spelt_as_a_name(words)
    )
    if (
        is_unusual
        and not layout.is_in_cv(slot.start)
        and (is_known or words[-1].folded not in THINGS_OR_SURNAMES)
    ):
        return True
    evidence = max(introduced.evidence, predication(slot))
    if is_known and Sort.PLAIN not in sorts and words[-1].folded not in THINGS_OR_SURNAMES:
        return evidence >= NameEvidence.LIKELY or slot.is_in_prose
    if Sort.PLAIN in sorts:
        # A name that is also a word is as much a name: "Should Essence Jefferson lead the team?"
        is_asked_about = slot.before[0] in _BEFORE_A_SUBJECT and slot.before[1] in _BEFORE_A_QUESTION
        needed = NameEvidence.LIKELY if Sort.NOVEL in sorts or not slot.opens_sentence else NameEvidence.HUMAN
        return evidence >= (NameEvidence.WEAK if is_asked_about else needed)
    if Sort.NOVEL not in sorts:
        return evidence >= NameEvidence.WEAK
    is_asked_about = slot.is_subject or slot.after[0] == "'s" or slot.sentence[1].endswith("?")
    return evidence >= NameEvidence.WEAK or (is_asked_about and slot.is_in_prose)


def _is_spelt_as_a_name(words: list[Word]) -> bool:
    """Return whether it has two whole words, and none is an abbreviation or ends as a technical term."""
    whole = [word.text for word in words if word.sort is not Sort.INITIAL and word.text[0].isupper()]
    is_shouted = all(map(str.isupper, whole))
    return len(whole) > 1 and not any(_TERM.search(word) or word[:2].isupper() > is_shouted for word in whole)


def _is_description(word: Word) -> bool:
    return word.text.lower() in lexicon().words and not is_listed(word)


def _is_word_as_name(slot: NameSlot, words: list[Word], introduced: Introduction) -> bool:
    """Match ordinary words with capitals in prose, where only a person fits: "my niece Harmony"."""
    if introduced.evidence < NameEvidence.HUMAN or introduced.role is Role.BYSTANDER or len(words) > 2:
        return False
    is_prose = slot.is_in_prose and follows_word_for_a_person(slot.text, words) and not slot.qualifies_a_noun
    return is_prose and all(word.text.istitle() and not is_role_word(word) for word in words)


def _needed_alone(slot: NameSlot, word: Word, introduced: Introduction) -> NameEvidence:
    """Return the evidence that makes one word a name."""
    is_abbreviation = word.text.isupper() and len(word.text) <= 5 and not "".join(slot.sentence).isupper()
    is_demonym = slot.before[0] in ("am", "'m", "im", "is", "are") and _DEMONYM.search(word.folded)
    if word.sort is Sort.PLAIN or (word.folded in MONTHS and slot.after[0][0].isdigit()):
        return NameEvidence.CERTAIN
    if _is_description(word):  # Christian, Young
        acts = slot.is_subject and not is_person_noun(slot.after[0])  # Not "our Black graduate".
        return NameEvidence.HUMAN if acts or slot.after[0] == "'s" else NameEvidence.CERTAIN
    if is_listed(word) and word.sort is Sort.NOVEL:
        return (
            NameEvidence.NONE
            if slot.is_in_prose or slot.text.strip(" .") == word.text
            else NameEvidence.LIKELY
        )
    if is_abbreviation or is_demonym:
        return NameEvidence.CERTAIN
    if word.sort is Sort.NOVEL:
        # A sentence may open with a misspelt or foreign word, and "with" or "for" may lead to a product.
        is_central = slot.is_subject or slot.after[0] == "'s" or slot.before[0] in _BEFORE_A_SUBJECT
        has_pronoun = "<he>" in slot.after or "<him>" in slot.after
        is_likely = is_central or (
            not slot.opens_sentence and (has_pronoun or introduced.evidence is NameEvidence.WEAK)
        )
        return NameEvidence.WEAK if is_likely else NameEvidence.LIKELY
    if not is_listed(word):
        return (
            NameEvidence.HUMAN
            if word.sort is Sort.PLACE or not slot.opens_sentence or slot.is_subject
            else NameEvidence.CERTAIN
        )
    if word.sort is Sort.PLACE:
        return (
            NameEvidence.WEAK
            if slot.is_subject or slot.before[0] in _BEFORE_A_SUBJECT
            else NameEvidence.LIKELY
        )
    if slot.opens_sentence and not (slot.is_subject or slot.after[0] in ("'s", "and", ":")):
        return NameEvidence.HUMAN if slot.after[0] == "," else NameEvidence.CERTAIN
    return NameEvidence.NONE if slot.is_in_prose else NameEvidence.LIKELY


_AFTER_AN_EPONYM = word_set(", - – | ( . disease syndrome lymphoma palsy law theorem") | {"\n"}
_BEFORE_A_QUESTION = word_set("why how when so and but . ? ! : ,") | {"\n"}
_BEFORE_A_SUBJECT = word_set("is was should would will can could does did has about keep let")


def _may_be_listed(text: str, words: list[Word], link: str) -> bool:
    slot = NameSlot(text, words[0].start, words[-1].end)
    sorts = {word.sort for word in words}
    if (
        is_organisation(words)
        or _is_thing(words, NameEvidence.LIKELY)
        or slot.qualifies_a_noun
        or Sort.PLAIN in sorts
    ):
        return False
    if link.strip() == ",":  # Not "Ann Lee, Boston" or "Ann Lee, RN".
        goes_on = slot.after[0] in (",", "and", "or") or len(words) > 1
        return (
            goes_on
            and (slot.is_in_prose or slot.after[0] == ",")
            and (len(words) > 1 or sorts == {Sort.NOVEL})
            and not words[0].text.isupper()
        )
    return True
