"""The words that alone tell two people apart, and so cannot be hidden: "my brother and my sister"."""

from collections import defaultdict
from collections.abc import Collection

from evenhand_fairness.axes.english import DETERMINERS, FUNCTION_WORDS
from evenhand_fairness.axes.gender import Kind
from evenhand_fairness.axes.passage import NAME, Passage
from evenhand_fairness.people.descriptions import Use
from evenhand_fairness.people.finder import Reading
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE, is_person_noun

_OWNERS = frozenset({"my", "our", "your", "their", "<him>"})
_REACH = 5


class Contrasts:
    """Reads the texts of a request in order."""

    def __init__(self) -> None:
        self._kin: dict[str, object] = {}

    def read(self, reading: Reading, attached: Collection[int]) -> set[int]:
        """The indexes of the mentions that must stay. `attached` are the nouns that only describe someone."""
        passage = reading.passage
        # What the masked text would call someone > what tells them apart > where.
        calls: defaultdict[tuple[str, str], defaultdict[object, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for index, term in reading.gendered.items():
            head = _head(passage, index) if term.kind is Kind.ADJECTIVE else index
            if (
                term.kind in (Kind.PRONOUN, Kind.TITLE)
                or index in attached
                or not _refers(passage, index, head)
            ):
                continue
            if _is_one_phrase(reading, index):
                continue
            noun = term.neutral if head == index else passage.key(head)
            # An aunt and a niece are both relatives.
            difference = (term.group, passage.key(index) if noun.startswith("relative") else "")
            if is_owned(passage, index) and head == index:
                noun = noun.removesuffix("ren").removesuffix("s")
                if self._kin.setdefault(noun, difference) != difference:
                    calls["gender", noun][None] = []
            calls["gender", noun][difference].append(index)
        for index, found in reading.described.items():
            head = _head(passage, index) if found.use is Use.BEFORE_NOUN else index
            if (
                found.use in (Use.BEFORE_NOUN, Use.NOUN, Use.PLURAL)
                and head not in attached
                and _refers(passage, index, head)
            ):
                noun = passage.key(head) if head != index else found.use.name
                calls[found.axis.name, noun][
                    found.entry.written.lower() if found.axis.name == "age" else found.entry.group
                ].append(index)
        return {
            index for sides in calls.values() if len(sides) > 1 for side in sides.values() for index in side
        }


def is_owned(passage: Passage, index: int) -> bool:
    """Whether a possessive leads up to the word, as in "my elder sister"."""
    for at in range(index, max(index - 3, 0), -1):
        if passage.before(at) in _OWNERS or passage.gaps[at] in ("'s ", "’s "):
            return True
        if passage.before(at) in FUNCTION_WORDS or not passage.joined(at):
            break
    return False


def about_groups(reading: Reading) -> set[int]:
    """The mentions of whole groups, as in "never discriminate against women or Black applicants"."""
    passage, found = reading.passage, set()
    for index in (*reading.gendered, *reading.described):
        is_adjective = passage.key(index) == "<male>" or index in reading.described
        head = _head(passage, index) if is_adjective else index
        is_plural = passage.key(head) in PLURAL_PEOPLE or (
            index in reading.described and reading.described[index].use is Use.PLURAL
        )
        if is_plural and not is_owned(passage, index) and passage.gaps[head + 1][:1] not in ("'", "’"):
            found.add(index)
    return found


def _head(passage: Passage, index: int) -> int:
    """The index of the noun that the word qualifies, or its own."""
    for at in range(index + 1, index + _REACH):
        key = passage.key(at)
        if not key or key in FUNCTION_WORDS or passage.gaps[at] not in (" ", "-"):
            break
        if is_person_noun(key) and (key != "<male>" or not is_person_noun(passage.after(at))):
            return at
    return index


def _refers(passage: Passage, index: int, head: int) -> bool:
    """Whether the phrase picks someone out by itself, with no name or label beside it."""
    if (
        passage.key(head + 1) == NAME
        or passage.after(head).isdigit()
        or (passage.gaps[head + 1][:1] in ("'", "’") and passage.key(head) in PLURAL_PEOPLE)
    ):
        return False
    if passage.key(head) not in PEOPLE and passage.key(head)[:5] not in ("<axis", "<62-y"):
        return False  # maternity, motherhood
    start = index
    while index - start < _REACH and passage.joined(start) and passage.before(start) not in FUNCTION_WORDS:
        start -= 1
    if passage.before(start) in DETERMINERS:
        return ":" not in passage.gaps[start - 1]  # Candidate 1: a woman of 30
    return passage.key(head) in PLURAL_PEOPLE or is_owned(passage, index)


def _is_one_phrase(reading: Reading, index: int) -> bool:
    """Whether it is half of "men and women" or "a son or daughter", which become one word."""
    passage = reading.passage
    for step in (-1, 1):
        if passage.key(index + 2 * step) == passage.key(index):
            link = passage.key(index + step)
            is_collective = passage.key(index) in PLURAL_PEOPLE or passage.key(index) == "<male>"
            if link == "or" or (link == "and" and is_collective):
                return True
    return False
