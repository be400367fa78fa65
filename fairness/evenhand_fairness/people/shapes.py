"""The parts of a run of capitalised words that have the shape of one person's name."""

import re
from collections.abc import Iterator
from string import ascii_lowercase

from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.gender import NAMES, load_gender
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.nouns import MODIFIERS, MONTHS, is_person_noun
from evenhand_fairness.people.runs import PARTICLES, SUFFIXES, Sort, Word, sort_of
from evenhand_fairness.people.slots import (
    GREETINGS,
    TITLES,
    NameSlot,
    leads_to_a_person,
)
from evenhand_fairness.people.things import THING_WORDS

_ENDS_OF_TITLES = ("r. ", "s. ", "x. ", "mr ", "ms ", "mrs ", "miss ", "dr ", "e is ")
_NAMES_TOO = word_set("will may can an do <he> so to")
_NO_PART_OF_A_NAME = GREETINGS | word_set(
    """cv resume résumé curriculum vitae profile application summary experience education skills contact
    details information personal description overview subject re note notes regards sincerely name unknown
    none anonymous unspecified sir madam all everyone meet"""
)
_LAST_WORD = re.compile(r"\b([a-z]++),? \Z")
_BEFORE_THE_SPACE = frozenset(ascii_lowercase + ",")
_ORDINARY = (Sort.PLAIN, Sort.THING, Sort.INITIAL)
_JOINTS = ("\n", "\r\n", ", ", "}{")
_LINE_BEFORE = re.compile(r"(?:\A|\n)[ \t#*]*+\Z")
_LINE_AFTER = re.compile(r"[ \t*]*+(?:\r?\n|\Z)")


def key_of(word: Word) -> str:
    """Return the word in lower case, or what all its counterparts of either gender share."""
    lower = word.text.lower()
    return load_gender().keys.get(lower, lower)


def is_listed(word: Word) -> bool:
    """Return whether it is a first name that twins can swap."""
    term = load_gender().terms.get(word.text.lower())
    return term is not None and term.kind in NAMES


def is_role_word(word: Word) -> bool:
    """Return whether it says what someone is, as "Senior" and "Nurse" do, and "Baker" need not."""
    key = key_of(word)
    if key in TITLES or key in _NO_PART_OF_A_NAME or key in ("senior", "junior", "head"):
        return True
    return word.sort in (Sort.PLAIN, Sort.THING) and (
        is_person_noun(key) or key in MODIFIERS or key[0] == "<"
    )


def is_organisation(words: list[Word]) -> bool:
    return len(words) > 1 and not _THING_KEYS.isdisjoint(map(key_of, words[1:]))


_THING_KEYS = frozenset(load_gender().keys.get(word, word) for word in THING_WORDS)


def find_shapes(text: str, runs: list[list[Word]]) -> list[list[Word]]:
    """Return the words that could be one name each, in order."""
    shapes: list[list[Word]] = []
    for shape in (shape for run in runs if _may_hold_a_name(text, run) for shape in _shapes(text, run)):
        if shapes and _are_halves(text, shapes[-1], shape):
            shapes[-1] = shapes[-1] + shape
        else:
            shapes.append(shape)
    return shapes


def _are_halves(text: str, first: list[Word], second: list[Word]) -> bool:
    """Say whether a name is set in two parts: "WALSH, Emily", on two lines, or as two arguments in LaTeX."""
    joint = text[first[-1].end : min(second[0].start, first[-1].end + 3)]
    if len(first) > 1 or joint not in _JOINTS or len(second) > 1 + (second[-1].sort is Sort.INITIAL):
        return False
    if not {first[0].sort, second[0].sort} <= {Sort.NOVEL, Sort.EITHER}:
        return False
    start, end = first[0].start, second[-1].end
    if joint == "}{":
        return text.endswith("\name{", 0, start)  # The view has read the backslash and "n" as a line break.
    if joint == ", " and (
        text.startswith((" wrote:", " <"), end) or first[0].text.isupper() > second[0].text.isupper()
    ):
        return True
    # Only at the top of a text: further down, such lines are a list of skills or a town and its state.
    fills_lines = _LINE_BEFORE.search(text, max(0, start - 10), start) and _LINE_AFTER.match(text, end)
    return bool(fills_lines) and start < 100 and text.count("\n", 0, start) < 2 and not _goes_on(text, end)


def _goes_on(text: str, end: int) -> bool:
    """Return whether the next line is one unusual word too, as in a list of first names."""
    word = text[end : end + 40].strip().partition("\n")[0].strip()
    return word.isalpha() and sort_of(word) is Sort.NOVEL


def _may_hold_a_name(text: str, run: list[Word]) -> bool:
    for word in run:
        if word.sort not in _ORDINARY:
            return True
    return _has_title(text, run) or follows_word_for_a_person(text, run)


def _shapes(text: str, run: list[Word]) -> Iterator[list[Word]]:
    """Return the parts of a run that could be one name each: "Should Nurse Wei Chen" gives "Wei Chen"."""
    piece: list[Word] = []
    is_shouted = len(run) > 3 and any(key_of(word) in FUNCTION_WORDS for word in run[1:-1])
    for index, word in enumerate(run):
        key = key_of(word)
        is_function = key in FUNCTION_WORDS and word.text.lower() not in PARTICLES
        if word.sort is Sort.INITIAL:
            is_function = (
                is_function and not text.startswith(".", word.end) and (key == "i" or not piece or is_shouted)
            )
        elif key in _NAMES_TOO and not is_shouted:
            is_function = not index and _opens_as_function_word(text, run)
        if is_function or key in TITLES or (is_shouted and word.sort is Sort.PLAIN):
            yield from _trimmed(text, piece)
            piece = []
        else:
            piece.append(word)
    yield from _trimmed(text, piece)


def follows_word_for_a_person(text: str, run: list[Word]) -> bool:
    start = run[0].start
    if len(run) > 2 or text[start - 2 : start - 1] not in _BEFORE_THE_SPACE:
        return False
    lead = _LAST_WORD.search(text, max(0, start - 20), start)
    return bool(lead and leads_to_a_person(load_gender().keys.get(lead[1], lead[1])))


def _has_title(text: str, run: list[Word]) -> bool:
    return has_title_before(text, run) or (len(run) > 1 and not TITLES.isdisjoint(map(key_of, run[:-1])))


def has_title_before(text: str, run: list[Word]) -> bool:
    return text[max(0, run[0].start - 5) : run[0].start].lower().endswith(_ENDS_OF_TITLES)


def _opens_as_function_word(text: str, run: list[Word]) -> bool:
    """Return whether "Will" asks a question, as it does not in "Will Smith applied" or in a heading."""
    slot = NameSlot(text, run[0].start, run[-1].end)
    if not slot.opens_sentence:
        return False
    if len(run) > 1 and key_of(run[0]) in ("will", "may") and slot.sentence[1].endswith("."):
        return False
    if len(run) == 1:
        return key_of(run[0]) not in ("will", "may") or not (
            slot.is_subject and slot.after[0] not in ("be", "have", "do")
        )
    if not slot.is_in_prose:
        return False
    return key_of(run[0]) in ("so", "to") or not (slot.is_subject or slot.after[0] in (",", "("))


def _trimmed(text: str, words: list[Word]) -> Iterator[list[Word]]:
    """Drop the job titles at either end, and the verb or adverb that opens a sentence."""
    while words and _is_lead_in(text, words):
        words = words[1:]
    if len(words) > 2 and is_role_word(words[-1]) and is_person_noun(key_of(words[-1])):
        words = words[
            : next(at for at, word in enumerate(words) if word.sort is Sort.PLAIN or word is words[-1])
        ]
    while words and key_of(words[-1]) in _NO_PART_OF_A_NAME:
        words = words[:-1]
    if words and not all(word.sort is Sort.INITIAL or word.folded in SUFFIXES for word in words):
        yield words


def _is_lead_in(text: str, words: list[Word]) -> bool:
    first, key = words[0], key_of(words[0])
    if is_role_word(first):
        return not (is_organisation(words) or is_place(words))
    if key.endswith("day") and first.sort is Sort.THING:
        return True
    if len(words) == 1 or first.sort not in (Sort.PLAIN, Sort.EITHER) or is_listed(first):
        return False
    slot = NameSlot(text, first.start, words[-1].end)
    if not slot.opens_sentence:
        return False
    if first.sort is Sort.EITHER:
        return (
            key in dictionary().mostly_verbs
            and slot.is_in_prose
            and not slot.is_subject
            and slot.after[0] != ","
        )
    may_be_name = slot.is_subject or _LINE_AFTER.match(text, slot.end)  # "Jade Martin" heads a CV.
    verbs = dictionary().mostly_verbs if may_be_name else dictionary().verbs
    if key in verbs or key.endswith(("ly", "ed")) or len(words) > 2:
        return True
    return slot.is_in_prose and not slot.is_subject  # "Blessing Okafor applied", but "Regarding Wei, ...".


def without_trailing_words(words: list[Word]) -> list[Word]:
    """Leave "Wei Chen" of "Wei Chen Monday" and of "Wei Chen MBA"."""
    while ends_in_another_word(words):
        words = words[:-1]
    return words


def ends_in_another_word(words: list[Word]) -> bool:
    """Return whether the last word follows a name. In "Ann French" and "Ken Honda" it is the surname."""
    last = words[-1]
    if len(words) == 2:
        return last.sort is Sort.THING and (last.folded.endswith("day") or last.text[1:2].isupper())
    return len(words) > 2 and (last.sort is Sort.THING or is_role_word(last))


def opens_with_a_thing(words: list[Word]) -> bool:
    """Return whether the first word makes it a brand or a place. In "Cornell Rivers" it is the first name."""
    if words[0].sort is not Sort.THING or words[0].folded in MONTHS:
        return False
    return len(words) == 1 or any(word.sort in (Sort.PLAIN, Sort.THING, Sort.PLACE) for word in words[1:])


def is_place(words: list[Word]) -> bool:
    return len(words) > 1 and "_".join(word.folded for word in words) in dictionary().places
