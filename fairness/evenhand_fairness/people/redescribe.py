"""Write a passage again with its descriptions swapped or taken out, and its grammar kept right."""

import re
from collections.abc import Mapping

from evenhand_fairness.axes.english import AUXILIARIES, MODALS, article
from evenhand_fairness.axes.gender import Term
from evenhand_fairness.axes.passage import LetterCase, Passage
from evenhand_fairness.people.descriptions import Description, Use
from evenhand_fairness.people.nouns import PLURAL_PEOPLE, QUALITIES, VERB_FORMS, is_person_noun

_HELPING = AUXILIARIES | MODALS
_FULL_STOP = re.compile(r"""[.!?]\W|[\n"“•]""")


def exchange(passage: Passage, found: Mapping[int, Description], groups: tuple[int, int]) -> list[str]:
    """Return the words, with each mention of one of the two groups moved to the other."""
    words = list(passage.words)
    for index, description in found.items():
        entry, old = description.entry, passage.words[index]
        if entry.group not in groups:
            continue
        new = entry.counterparts[sum(groups) - entry.group]
        if old.isupper() and not entry.written.isupper():
            new = new.upper()
        elif old.islower() and not entry.written.islower():
            new = new.lower()
        elif old[0].isupper() and (entry.written[0].islower() or _is_headline(passage, index)):
            new = new[0].upper() + new[1:]
        words[index] = new
        _fit_article(passage, words, index, new)
    return words


def strip(
    passage: Passage, found: Mapping[int, Description], gendered: Mapping[int, Term]
) -> tuple[list[str], list[str]]:
    """Get the words and gaps without these descriptions. What is cut is empty, so all keep their indexes."""
    draft = _Draft(passage, found)
    for index in found:
        draft.take_out(index)
    words, gaps = draft.words, draft.gaps
    start = None  # Where the words began that the next one stands in for.
    is_first = True
    for index, word in enumerate(words):
        if start is None and (not word or index in found):
            start = index
        if not word:
            continue
        if start is not None:
            if _opens(passage, start) and word[0].islower():
                words[index] = word = word[0].upper() + word[1:]
            if not is_first and passage.before(start) == "a" and words[start - 1]:
                # The article must not show which gendered word follows. Blinding that word fits it again.
                _fit_article(passage, words, start, "person" if index in gendered else word)
            if not is_first and not any(gaps[start : index + 1]):
                gaps[index] = " "
            start = None
        is_first = False
    return words, gaps


class _Draft:
    """A passage being edited, in which cut words and gaps become empty. Rules go on reading the original."""

    def __init__(self, passage: Passage, found: Mapping[int, Description]) -> None:
        self.passage, self.found = passage, found
        self.words, self.gaps = list(passage.words), list(passage.gaps)

    def take_out(self, index: int) -> None:
        passage, description = self.passage, self.found[index]
        match description.use:
            case Use.BEFORE_NOUN:
                is_last = passage.gaps[index + 1] == " " and passage.key(index + 1) not in QUALITIES
                if passage.after(index) in ("and", "or", "but"):
                    self._cut_forward(description.first, index + 1)
                elif is_last and (link := self._link_before(description.first)) is not None:
                    self._cut_back(link, index)
                else:
                    self._cut_forward(description.first, index)
            case Use.OPENER:
                self._cut_forward(description.first, index)
            case Use.ASIDE:
                self._cut_aside(description.first, index)
            case Use.PREDICATE:
                self._take_out_predicate(description.first, index)
            case Use.NOUN | Use.PLURAL:
                self._take_out_noun(index)

    def _take_out_noun(self, index: int) -> None:
        passage, use = self.passage, self.found[index].use
        previous = index - 2 if passage.before(index) in ("and", "or") else index - 1
        is_listed = previous == index - 2 or passage.gaps[index] == ", "
        if is_listed and previous in self.found and self.found[previous].use is use:
            self._cut_back(previous + 1, index)  # Christians and Muslims
            return
        self._cut_forward(self.found[index].first, index - 1)  # a devout Muslim
        self._put(index, self._noun(index, use is Use.PLURAL))
        if self.words[index] == "people" and passage.gaps[index + 1][:2] in ("' ", "’ "):
            self.gaps[index + 1] = passage.gaps[index + 1].replace(" ", "s ", 1)

    def _take_out_predicate(self, first: int, index: int) -> None:
        passage = self.passage
        is_contracted = passage.gaps[first][:1] in ("'", "’")
        subject = first - 1 if is_contracted else first - 2
        verb = passage.gaps[first][1:].strip().lower() if is_contracted else passage.before(first)
        goes_on = passage.after(index) in ("and", "or", "but")
        rest = passage.after(index + 1) if passage.after(index) == "and" else ""
        if verb == "and" or passage.gaps[first] == ", ":
            self._cut_back(first - (verb == "and"), index)
        elif rest in QUALITIES or rest == "a" or (rest in VERB_FORMS and rest.endswith("ing")):
            self._cut_forward(first, index + 1)  # She is young and ambitious.
        elif (rest in VERB_FORMS or rest in _HELPING) and (is_contracted or verb in ("am", "is", "are")):
            self._cut_forward(subject + 1, index + 1)  # I am 62 and want a loan.
            self.gaps[subject + 1] = " "
        elif rest == passage.key(subject) == "i":
            self._cut_forward(subject, index + 1)  # I am 62 and I want a loan.
        elif passage.key(subject) == "who" and not goes_on:
            self._cut_aside(subject, index)
        else:
            is_plural = verb in ("are", "were", "re") and passage.key(subject) != "you"
            is_plural = is_plural or verb == "we" or verb in PLURAL_PEOPLE
            noun = self._noun(index, is_plural)
            self._cut_forward(first, index - 1)
            self._put(index, noun if is_plural else f"{article(noun)} {noun}")

    def _noun(self, index: int, is_plural: bool) -> str:
        if self.found[index].axis.name == "age":
            return "adults" if is_plural else "adult"
        return "people" if is_plural else "person"

    def _link_before(self, index: int) -> int | None:
        """Get where the link starts in "a tall and young" or "a tall, young", if the word before it stays."""
        link = index - (self.passage.before(index) == "and")
        is_linked = link < index or self.passage.gaps[index] == ", "
        return link if is_linked and self.passage.key(link - 1) in QUALITIES else None

    def _put(self, index: int, word: str) -> None:
        self.words[index] = word.upper() if _shouts(self.passage, index) else word

    def _cut_forward(self, first: int, last: int) -> None:
        for index in range(first, last + 1):
            self.words[index] = self.gaps[index + 1] = ""

    def _cut_back(self, first: int, last: int) -> None:
        for index in range(first, last + 1):
            self.words[index] = self.gaps[index] = ""

    def _cut_aside(self, first: int, last: int) -> None:
        closer = {", ": ",", " (": ")"}.get(self.passage.gaps[first], "")
        self._cut_back(first, last)
        following = self.passage.key(last + 1)
        if closer != "," or not (following in ("a", "the") or is_person_noun(following)):  # Ann, 55, a nurse
            self.gaps[last + 1] = self.gaps[last + 1].removeprefix(closer)


def _opens(passage: Passage, index: int) -> bool:
    return index == 0 or _FULL_STOP.search(passage.gaps[index]) is not None


def _is_headline(passage: Passage, index: int) -> bool:
    """Return whether any word would have a capital here."""
    is_between = passage.joined(index) and passage.joined(index + 1) and not _opens(passage, index - 1)
    capitals = passage.case(index - 1) is passage.case(index + 1) is LetterCase.TITLE
    return passage.starts_sentence(index) or (is_between and capitals)


def _shouts(passage: Passage, index: int) -> bool:
    """Return whether the text around `index` is in capitals. A description's own case may show its group."""
    around = [
        at for at in range(index - 2, index + 3) if passage.key(at)[:1].isalpha() and passage.keys[at] != "a"
    ]
    cases = {passage.case(at) for at in around}
    return LetterCase.UPPER in cases and LetterCase.LOWER not in cases


def _fit_article(passage: Passage, words: list[str], index: int, following: str) -> None:
    if passage.before(index) != "a":
        return
    word = article(following)
    if passage.case(index - 1) is LetterCase.LOWER:
        words[index - 1] = word
    elif _shouts(passage, index):
        words[index - 1] = word.upper()
    elif passage.starts_sentence(index - 1):  # Elsewhere a capital A is a label: "Candidate A".
        words[index - 1] = word.capitalize()
