"""The names that people type with no capitals, as they do in a chat."""

import re
from collections.abc import Iterator

from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.gender import Kind, load_gender
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.names import Name, name_of
from evenhand_fairness.people.runs import Sort, matches_among, run_at
from evenhand_fairness.people.shapes import is_listed
from evenhand_fairness.people.slots import NameEvidence, NameSlot, introduction

_LOWER_WORD = re.compile(r"(?<![\w@#$/\\.'’-])[a-zà-ɏ]{2,}+(?![\w@/]|\.\w)")
_SAYS_OWN_NAME = re.compile(r"ame(?<=\b[Nn]ame)(?: is|['’]s) (?=[a-z])")
_COMMON_TOO = word_set(
    "more left rather best good nice cash job jobs born set major key early begin said west"
)


def find_lower_case_names(text: str, start: int, end: int, words: set[str]) -> Iterator[Name]:
    """Find names without capitals, which takes more evidence. `words` are the `lower_case_words`."""
    terms, ordinary = load_gender().terms, dictionary().ordinary
    unusual = {word for word in words - ordinary if word not in terms and len(word) > 1}
    unusual |= {word for word in filter(terms.__contains__, words) if terms[word].kind is Kind.NAME}
    starts = {said.end() for said in _SAYS_OWN_NAME.finditer(text, start, end)}
    starts.update(word.start() for word in matches_among(_LOWER_WORD, unusual, text, start, end))
    return _lower_case_names(text, starts, start, end)


def _lower_case_names(text: str, starts: set[int], start: int, end: int) -> Iterator[Name]:
    done = start
    for at in sorted(starts):
        run = run_at(text, at, end) if at >= done else []
        if not run or run[0].sort not in (Sort.NOVEL, Sort.EITHER):
            continue
        words = run[:1]
        introduced = introduction(NameSlot(text, at, run[0].end))
        for word in run[1:3]:
            slot = NameSlot(text, at, word.end)
            is_last = word.sort is Sort.EITHER and len(words) == 1 and not slot.qualifies_a_noun
            is_last = is_last and word.folded not in FUNCTION_WORDS and word.folded not in _COMMON_TOO
            if word.sort is not Sort.NOVEL and not (
                is_last and introduction(slot).evidence >= NameEvidence.LIKELY
            ):
                break
            words.append(word)
            introduced = introduction(slot)
        needed = NameEvidence.LIKELY if len(words) > 1 else NameEvidence.CERTAIN
        is_known = is_listed(run[0]) and run[0].sort is Sort.NOVEL
        is_known = is_known and NameSlot(text, at, run[0].end).before[0] not in ("the", "a")
        if introduced.evidence >= needed or is_known:
            done = words[-1].end
            yield name_of(text, words, introduced.role, introduced.label)
