"""The people of one request: which mentions are one person's, and where else their names stand."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, groupby
from operator import attrgetter

from evenhand_fairness.axes.english import FUNCTION_WORDS, word_set
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.addresses import Spellings
from evenhand_fairness.people.dictionary import dictionary
from evenhand_fairness.people.names import Name, name_of
from evenhand_fairness.people.nouns import MONTHS
from evenhand_fairness.people.runs import (
    PARTICLES,
    SUFFIXES,
    Sort,
    Word,
    fold,
    matches_among,
    run_at,
    words_in,
)
from evenhand_fairness.people.shapes import is_role_word, key_of
from evenhand_fairness.people.slots import NameEvidence, NameSlot, introduction, predication
from evenhand_fairness.people.spans import Kind, Person, Span

_TITLE = re.compile(r"(?<!\w)((?i:mr|mrs|ms|miss|mx))\.? ?\Z")
_LOWER_WORD = re.compile(r"(?<![\w@/.'’-])[a-zà-ɏ][^\W\d_]++")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3]")
_BREAK = re.compile(r"\r?\n|\}\{")
_CITED_INITIALS = re.compile(r",? ([A-Z])(?:\.(?: ?[A-Z]\.)?|[A-Z]?(?=[,.;]))")
_BEFORE_A_MONTH = word_set("in until since during last next early late this")
_MOST_NAMESAKES = 64
_FOLDED = attrgetter("folded")


class Roster:
    def __init__(self) -> None:
        self.people: list[Person] = []
        self.spellings = Spellings()
        self._by_word: defaultdict[str, list[Person]] = defaultdict(list)
        self._by_name: dict[tuple[str, ...], Person] = {}
        self._in_addresses: set[tuple[str, ...]] = set()
        self._unspaced: set[str] = set()
        self._last_seen: dict[Person, tuple[int, int]] = {}

    def enrol(self, text: str, name: Name) -> None:
        """Learn of a full name. Enrol all of them before `identify`, so that short forms find a bearer."""
        written, words = _whole(text, name)
        if len(words) > 1:
            self._person(written, words, name, _title(text, name))

    def expect(self, words: list[str]) -> None:
        """Learn of a name that only a mail address has given so far."""
        self._in_addresses.add(tuple(words))
        self.spellings.add(tuple(words))

    def expected(self, runs: list[list[Word]]) -> Iterator[list[Word]]:
        """Return the runs that spell the name in a mail address."""
        for run in runs if self._in_addresses else ():
            if tuple(word.folded for word in run if word.sort is not Sort.INITIAL) in self._in_addresses:
                yield run

    def enrol_short(self, text: str, name: Name) -> None:
        """Learn of a name of one word, unless it is a known person's."""
        written, words = _whole(text, name)
        if len(words) == 1 and not self._bearers(words[0], _title(text, name)):
            self._person(written, words, name, _title(text, name))

    def identify(self, text: str, name: Name, line: tuple[int, int]) -> Span:
        """Return the span of a mention. Call it in order, with the numbers of its text and its line."""
        written, words = _whole(text, name)
        title, is_uncertain = _title(text, name), False
        bearers = self._bearers(words[0], title) if len(words) == 1 else []
        if len(bearers) > 1:
            # Of two Smiths, "Smith" is the one whom an earlier line named alone. Otherwise nobody can tell.
            seen = sorted(bearers, key=lambda person: self._last_seen.get(person, (-1, 0)), reverse=True)
            is_uncertain = self._last_seen.get(seen[0]) == self._last_seen.get(seen[1])
            bearers = [] if is_uncertain else seen
        person = bearers[0] if bearers else self._person(written, words, name, title)
        person.title = person.title or title
        self._last_seen[person] = line
        return Span(
            name.start, name.end, Kind.NAME, "gender", person, name.role, name.label, False, is_uncertain
        )

    def follow(self, text: str, runs: Iterable[list[Word]], lower_case: set[str]) -> Iterator[Name]:
        """Find the mentions of known people, in any case. `lower_case` is the text's `lower_case_words`."""
        if not self._by_word:
            return
        known = self._by_word.keys()
        for run in runs:
            if known.isdisjoint(map(_FOLDED, run)):
                continue
            for is_known, group in groupby(run, self._is_part):
                words = list(group) if is_known else []
                while words and words[0].sort is Sort.INITIAL and not text.startswith(".", words[0].end):
                    words.pop(0)
                yield from self._mentions(text, words, run)
        folded = map(str.lower if text.isascii() else fold, lower_case)
        yield from self._in_lower_case(text, set(compress(lower_case, map(known.__contains__, folded))))
        for written in self._unspaced:
            # Chinese and Thai put no space around a name.
            for found in re.finditer(re.escape(written), text):
                yield Name(words_in(text, *found.span()), *found.span())

    def _in_lower_case(self, text: str, known: set[str]) -> Iterator[Name]:
        for found in matches_among(_LOWER_WORD, known, text, 0, len(text)):
            if run := run_at(text, found.start(), len(text)):
                words = next(
                    list(group) for _, group in groupby(run, lambda word: word.folded in self._by_word)
                )
                if (len(words) > 1 and self._share_a_bearer(words)) or (
                    words[0].sort is Sort.NOVEL and len(found[0]) > 2
                ):
                    yield name_of(text, words if self._share_a_bearer(words) else words[:1])

    def _is_part(self, word: Word) -> bool:
        return word.folded in self._by_word or word.sort is Sort.INITIAL or word.folded in PARTICLES

    def _mentions(self, text: str, words: list[Word], run: list[Word]) -> Iterator[Name]:
        while words and (words[-1].folded not in self._by_word and not text.startswith(".", words[-1].end)):
            words.pop()
        known = [word for word in words if word.folded in self._by_word]
        if len(known) > 1 and not self._share_a_bearer(known):
            for word in known:
                yield from self._mentions(text, [word], run)
        elif len(known) == 1 and (cited := self._cited(text, known[0])):
            yield cited
        elif len(known) > 1 or (known and _stands_alone(text, words, known[0], run)):
            yield name_of(text, words)

    def _cited(self, text: str, surname: Word) -> Name | None:
        """Return the mention, if it has the form of a list of publications: "Lee, A." or "Lee A"."""
        initials = _CITED_INITIALS.match(text, surname.end)
        bearers = self._by_word[surname.folded][-_MOST_NAMESAKES:] if initials else ()
        for person in bearers:
            if initials and person.words[0] != surname.folded and person.words[0][0] == initials[1].lower():
                return Name([surname, *words_in(text, *initials.span(1))], surname.start, initials.end())
        return None

    def _share_a_bearer(self, words: list[Word]) -> bool:
        rarest = min((self._by_word.get(word.folded, []) for word in words), key=len)
        return any(all(word.folded in person.words for word in words) for person in rarest[:_MOST_NAMESAKES])

    def _bearers(self, word: str, title: str) -> list[Person]:
        bearers = [
            person for person in self._by_word.get(word, [])[-_MOST_NAMESAKES:] if _agree(person.title, title)
        ]
        titled = [person for person in bearers if title and person.title]
        full = [person for person in titled or bearers if len(person.words) > 1]
        return full or titled or bearers

    def _person(self, written: str, words: tuple[str, ...], name: Name, title: str) -> Person:
        """Get the bearer of this name, who is new unless a known name is a longer or shorter form of it."""
        key = (*sorted(words), _gender_of(title) if len(words) == 1 else "")
        person = self._by_name.get(key)
        if person is None and len(words) > 1:
            whole_words = [word for word in words if len(word) > 1 and word not in SUFFIXES]
            namesakes = {
                known for word in whole_words for known in self._by_word.get(word, [])[-_MOST_NAMESAKES:]
            }
            matches = [known for known in namesakes if _may_bear(known, words, title)]
            person = matches[0] if len(matches) == 1 else None
        if person is None:
            person = Person(written, words, title)
            self.people.append(person)
        elif _fullness(written, words) > _fullness(person.name, person.words):
            person.name, person.words = written, words
        whole = name.whole or name
        person.given, person.family = person.given or whole.given, person.family or whole.family
        if key not in self._by_name:
            self._by_name[key] = person
            self._index(person, written, words)
        return person

    def _index(self, person: Person, written: str, words: tuple[str, ...]) -> None:
        self.spellings.add(tuple(word for word in words if word not in SUFFIXES))
        if _UNSPACED.match(written):
            self._unspaced.add(written)
        for word in words:
            is_own = (len(word) > 1 or not word.isascii()) and word not in SUFFIXES
            is_particle = word in PARTICLES and word not in (words[0], words[-1])
            if is_own and not is_particle and person not in self._by_word[word][-_MOST_NAMESAKES:]:
                self._by_word[word].append(person)


def _whole(text: str, name: Name) -> tuple[str, tuple[str, ...]]:
    """Return the name as written, and its words. A field for one part of a name stands for all the parts."""
    if name.whole and (written := f"{name.whole.given} {name.whole.family}".strip()):
        return written, tuple(word.folded for word in words_in(written, 0, len(written)))
    return _BREAK.sub(" ", text[name.start : name.end]), tuple(word.folded for word in name.words)


def _title(text: str, name: Name) -> str:
    title = _TITLE.search(text[max(0, name.start - 7) : name.start])
    return title[0].strip() if title else ""


def _gender_of(title: str) -> str:
    term = load_gender().terms.get(title.lower().rstrip("."))
    return str(term.group) if term else ""


def _agree(title: str, other: str) -> bool:
    """Return whether one person could bear both titles. Mr Smith is not Mrs Smith."""
    return len({_gender_of(title), _gender_of(other)} - {""}) < 2


def _fullness(written: str, words: tuple[str, ...]) -> tuple[int, bool, bool]:
    """Rank a name's form: more words first, then the usual letter case, then the usual order."""
    return (
        sum(len(word) > 1 for word in words),
        not (written.isupper() or written.islower()),
        "," not in written,
    )


def _may_bear(known: Person, words: tuple[str, ...], title: str) -> bool:
    short, long = sorted((known.words, words), key=len)
    # "Mr van Dijk" and "Ms García López" give only a surname.
    is_surname = short[0] in PARTICLES or (title if short is words else known.title)
    is_form = _are_forms(known.words, words) or (bool(is_surname) and long[-len(short) :] == short)
    return is_form and _agree(known.title, title)


def _are_forms(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Return whether two names could be one person's: "Ann B. Lee", "Ann Lee", "A. Lee" and "Lee, Ann"."""
    suffixes = [SUFFIXES.intersection(words) for words in (one, other)]
    short, long = sorted(
        ([word for word in words if word not in SUFFIXES] for words in (one, other)), key=len
    )
    if (all(suffixes) and suffixes[0] != suffixes[1]) or len(short) < 2:
        return False

    def match(word: str, partner: str) -> bool:
        return word == partner or (min(len(word), len(partner)) == 1 and word[0] == partner[0])

    for order in (long, [*long[1:], long[0]], [long[-1], *long[:-1]]):
        rest = iter(order[1:])
        # Turned round, "Mary Ann Lee" must not pass for "Ann Lee".
        is_allowed = order is long or len(short) == len(long) or min(map(len, long)) == 1
        has_rest = all(any(match(word, partner) for partner in rest) for word in short[1:])
        if is_allowed and match(short[0], order[0]) and has_rest:
            return True
    return False


def _stands_alone(text: str, words: list[Word], word: Word, run: list[Word]) -> bool:
    """Return whether one word of a known name means its bearer, as it does not in "Miller Brewing"."""
    slot = NameSlot(text, words[0].start, words[-1].end)
    earlier = [other for other in run if other.end <= slot.start]
    later = [other for other in run if other.start >= slot.end]
    if later and not (
        key_of(later[0]) in FUNCTION_WORDS or is_role_word(later[0]) or later[0].folded in SUFFIXES
    ):
        return word.text.isupper() and word.sort is Sort.NOVEL and len(run) > 3
    if earlier and not (key_of(earlier[-1]) in FUNCTION_WORDS or is_role_word(earlier[-1])):
        opener = earlier[-1]
        if opener.sort is not Sort.PLAIN or not NameSlot(text, opener.start, opener.end).opens_sentence:
            return False
    if word.folded in MONTHS and len(words) == 1 and slot.before[0] in _BEFORE_A_MONTH:
        return False
    if word.sort is Sort.NOVEL or len(words) > 1:
        return not re.match(r", [A-Z]{2}\b", text[slot.end : slot.end + 5])
    if word.folded in MONTHS and (slot.after[0][0].isdigit() or slot.before[0][0].isdigit()):
        return False
    evidence = introduction(slot).evidence
    if evidence is not NameEvidence.NONE:
        return evidence > NameEvidence.NONE
    if key_of(word) in FUNCTION_WORDS:
        return not slot.opens_sentence or (
            word.folded in ("will", "may") and slot.is_subject and slot.after[0] != "be"
        )
    if slot.is_subject or slot.after[0] == "'s" or predication(slot) >= NameEvidence.HUMAN:
        return True
    if word.sort in (Sort.PLACE, Sort.THING):
        return slot.is_in_prose and slot.before[0] not in ("from", ",") and slot.after[0] != ","
    if slot.opens_sentence:
        return slot.after[0] in (":", "and", ",", '"', "\n", "|") and word.folded in dictionary().also_names
    return slot.is_in_prose
