"""Whom each "he" and "she" of a request means.

That tells which pronoun each person gets back in the reply, and where "they" would hide who did what.
"""

import re
from dataclasses import dataclass, field
from itertools import compress, count

from evenhand_fairness.axes.english import CONJUNCTIONS, DETERMINERS, FUNCTION_WORDS, word_set
from evenhand_fairness.axes.gender import NAMES, Term, load_gender
from evenhand_fairness.axes.gender import Kind as WordKind
from evenhand_fairness.axes.passage import NAME, Passage
from evenhand_fairness.people.finder import Reading
from evenhand_fairness.people.labels import BYSTANDERS, SUBJECTS, noun_of
from evenhand_fairness.people.nouns import PEOPLE, PLURAL_PEOPLE
from evenhand_fairness.people.readings import Slot, slot
from evenhand_fairness.people.spans import Kind, Person, Role, Span
from evenhand_fairness.people.values import group_of_value

PRONOUNS = ("he", "she")
"""By the index of the gender axis's groups."""
THEY = "they"

_ONE_PERSON = PEOPLE - PLURAL_PEOPLE
_SENTENCE_END = re.compile(r"[.!?]\W*\s|\n")
_RECORD_END = re.compile(r"\}|\n\s*\n|\n\s*- |\n---")
_LINKS = word_set("is was as be been being am become became remains")
_MOST_REMEMBERED = 8


@dataclass(eq=False)
class Referent:
    """Someone whom the request speaks of, by name or not."""

    person: Person | None = None
    is_marked: bool = False
    """Whether a name or a gendered word stands for them, and not only a noun such as "the driver"."""
    stated: set[str] = field(default_factory=set)
    """The pronouns that a title, a field or a noun gives them."""
    used: set[str] = field(default_factory=set)
    """The pronouns that could only be theirs."""
    guessed: set[str] = field(default_factory=set)
    """The pronouns that could have been another's too."""
    nouns: set[str] = field(default_factory=set)
    """What the masked request calls them, such as "applicant" or "spouse"."""
    values: list[tuple[Span, str]] = field(default_factory=list, repr=False)
    """The fields of theirs that were hidden, each with its value."""

    @property
    def known(self) -> set[str]:
        return self.stated or self.used

    @property
    def pronoun(self) -> str:
        """Their own pronoun, or "they" unless the request leaves no doubt. A name alone never decides it."""
        pronouns = self.known or self.guessed & {self._usual()}
        return next(iter(pronouns)) if len(pronouns) == 1 else THEY

    def is_unlikely(self, pronoun: str) -> bool:
        """Whether an earlier pronoun, or a first name that usually goes with the other, speaks against it."""
        return not self.known and bool((self.guessed or {self._usual()}) - {pronoun, ""})

    def _usual(self) -> str:
        given = (self.person.given or self.person.name).split()[0].lower() if self.person else ""
        term = load_gender().terms.get(given)
        return PRONOUNS[term.group] if term and term.kind in NAMES else ""


@dataclass
class Resolution:
    """What becomes of the pronouns of one text that cannot simply be "they", by the index of the word."""

    named: dict[int, tuple[Person, str]] = field(default_factory=dict)
    """Those that a stand-in replaces, each with its ending: "'s" or nothing."""
    kept: set[int] = field(default_factory=set)
    """Those that must stay."""
    owners: dict[int, Referent] = field(default_factory=dict)
    """Whose each field's value is, where that is clear."""
    attached: set[int] = field(default_factory=set)
    """The nouns that describe someone already mentioned, and so need not tell two people apart."""


class Referents:
    """Reads the texts of a request in order. No text depends on a later one."""

    def __init__(self) -> None:
        self.by_person: dict[Person, Referent] = {}
        self.by_noun: dict[str, Referent] = {}
        self.subjects: list[Referent] = []
        """Those whom the request speaks of in the third person, in order of appearance."""
        self._remembered: list[Referent] = []
        self._here: list[Referent] = []
        self._earlier: list[Referent] = []
        self._as_they: Referent | None = None
        """Who was last written as "they", unless another person has been named since."""
        self._last_mention = -1
        self._pronouns: list[int] = []
        self._is_muddled = False

    def read(self, reading: Reading) -> Resolution:
        passage, resolution = reading.passage, Resolution()
        self._last_mention = -1
        _Records(reading, self).assign(resolution)
        ends = {gap for gap in set(passage.gaps) if _SENTENCE_END.search(gap)}
        places = {*reading.marked, *reading.gendered}
        places.update(compress(count(), map(PEOPLE.__contains__, passage.keys)))
        places.update(compress(range(len(passage.keys)), map(ends.__contains__, passage.gaps)))
        for index in sorted(places):
            key = passage.keys[index]
            if passage.gaps[index] in ends and passage.key(index - 1) not in ("<mr>", "dr", "mx"):
                self._end_sentence(resolution)
            if key == NAME and index in reading.marked:
                self._name(reading, index, resolution)
            elif index in reading.gendered and reading.gendered[index].kind is WordKind.PRONOUN:
                self._pronoun(reading, index, resolution)
            elif key in PEOPLE and key not in PLURAL_PEOPLE:
                self._noun(reading, index, resolution)
        self._end_sentence(resolution)
        return resolution

    def of(self, person: Person) -> Referent:
        if person not in self.by_person:
            self.by_person[person] = Referent(person, is_marked=True)
        return self.by_person[person]

    def unnamed(self) -> Referent:
        """The person of a record that has no name."""
        return self._remembered[-1] if self._remembered else self._mention(Referent(is_marked=True), -1)

    def _name(self, reading: Reading, index: int, resolution: Resolution) -> None:
        passage, span = reading.passage, reading.marked[index]
        if span.person is None:
            return
        is_new = span.person not in self.by_person or self.of(span.person) not in self._remembered
        referent = self.of(span.person)
        if passage.key(index - 1) == "mx":
            referent.stated.add(THEY)
        if (term := reading.gendered.get(index - 1)) and passage.gaps[index] in (" ", ". ", ", ", "."):
            is_apposed = term.kind is WordKind.TITLE or passage.key(index - 1) in _ONE_PERSON
            if is_apposed and (passage.gaps[index] != ", " or span.label):
                referent.stated.update(_pronouns_of(term))
                resolution.attached.add(index - 1)
        if span.role is Role.BYSTANDER:
            return
        if span.label:
            self._call(referent, span.label)
        alone = self.subjects[0] if len(self.subjects) == 1 else None
        if is_new and alone and not alone.person and (not alone.nouns or alone.nouns <= SUBJECTS):
            # "Decide whether she is a fit", and then her CV.
            referent.guessed |= alone.known if referent.is_unlikely(alone.pronoun) else set()
            referent.used |= set() if referent.guessed or span.role is not Role.SUBJECT else alone.known
            if span.role is Role.SUBJECT:
                self.subjects.clear()
                self._remembered.clear()
                self._as_they = None
                self.by_noun |= dict.fromkeys(alone.nouns, referent)
        self._mention(referent, index)

    def _noun(self, reading: Reading, index: int, resolution: Resolution) -> None:
        passage, term = reading.passage, reading.gendered.get(index)
        key = passage.key(index)
        noun = term.neutral if term else key
        named = reading.marked.get(index + 1)
        if named and named.person and named.label and passage.gaps[index + 1] in (" ", ", "):
            self._call(self.of(named.person), noun)
            return
        if passage.after(index) in PEOPLE and not (term and term.kind is WordKind.ADJECTIVE):
            return  # "Nurse" is no one in "nurse manager".
        head = index
        while term and head < index + 4 and passage.after(head) and passage.after(head) not in FUNCTION_WORDS:
            head += 1
            if term.kind is WordKind.ADJECTIVE and passage.key(head) in PEOPLE:
                noun = passage.key(head)
        start = _phrase_start(passage, index)
        if start is None or noun in PLURAL_PEOPLE:
            return
        lead, gap = passage.before(start), passage.gaps[start]
        is_predicate = (
            lead in _LINKS
            or gap[1:] in ("s ", "m ")
            or (gap in (", ", " (") and self._last_mention >= start - 3 and self._last_mention >= 0)
        )
        if is_predicate:
            resolution.attached.add(index)
            is_own = lead == "am" or gap[1:] == "m " or not self._here
            referent = None if is_own else self._here[-1]
        else:
            referent = self._mention(self._bearer(noun, "".join(_pronouns_of(term)) if term else ""), index)
        if referent:
            self._call(referent, noun)
            if term:
                referent.stated.update(_pronouns_of(term))
                self._mark(referent)

    def _bearer(self, noun: str, pronoun: str) -> Referent:
        """Whom a noun means: the same as before, or the request's one candidate, or someone new."""
        known = self.by_noun.get(noun)
        if (
            known is None
            and noun in SUBJECTS
            and len(self.subjects) == 1
            and not self.subjects[0].nouns - SUBJECTS
        ):
            known = self.subjects[0]
        if known and (not pronoun or not known.known or pronoun in known.known):
            return known
        return Referent()

    def _pronoun(self, reading: Reading, index: int, resolution: Resolution) -> None:
        passage = reading.passage
        if _is_generic(passage, index):
            return
        pronoun = PRONOUNS[reading.gendered[index].group]
        place = slot(passage, index) if passage.key(index) == "<him>" else None
        is_possessive = place is Slot.DETERMINER or (
            place is Slot.FINAL and passage.lower[index] in ("his", "hers")
        )
        # In "Ann thanked her", the one who thanks is not the one who is thanked.
        is_object = place is not None and not is_possessive
        agent = (
            self._here[0]
            if is_object and len(self._here) == 1 and self._is_same_clause(passage, index)
            else None
        )
        near = [other for other in dict.fromkeys(self._here + self._earlier) if other is not agent]
        referent = self._choose(pronoun, near, agent)
        rivals = [
            other
            for other in (self._here or self._earlier)
            if other.is_marked and other not in (referent, agent)
        ]
        could_be = [other for other in rivals if not other.known]
        topic = next((other for other in near if other.is_marked), referent)
        is_clear = pronoun in referent.known or not could_be
        if not referent.known:
            is_sure = is_clear and referent in near and not referent.is_unlikely(pronoun)
            (
                referent.used
                if is_sure or not referent.person or len(self.subjects) == 1
                else referent.guessed
            ).add(pronoun)
        is_misread = self._as_they not in (None, referent) or (
            topic is not referent and referent.is_marked and topic in rivals
        )
        if not is_clear and passage.key(index) == "<he>" and len(self._here) > 1:
            self._is_muddled = True
        elif is_misread and referent.person and is_clear and passage.key(index) != "<himself>":
            resolution.named[index] = referent.person, "'s" if is_possessive else ""
        elif is_misread:
            self._is_muddled = True
        self._mention(referent, index, by_pronoun=True)
        self._mark(referent)
        if index not in resolution.named:
            self._as_they = referent
            self._pronouns.append(index)
        else:
            self._as_they = Referent()

    def _choose(self, pronoun: str, near: list[Referent], agent: Referent | None) -> Referent:
        far = [other for other in reversed(self._remembered) if other is not agent]
        fitting = [other for other in near + far if pronoun in other.known or not other.known]
        return min(
            fitting,
            key=lambda other: (
                other.is_unlikely(pronoun) and len(fitting) > 1,
                not other.is_marked,
                other not in near,
                pronoun not in other.known,
            ),
            default=Referent(),
        )

    def _is_same_clause(self, passage: Passage, index: int) -> bool:
        between = range(self._last_mention + 1, index)
        if not between or len(between) > 4 or passage.gaps[between[0]] != " ":
            return False
        if passage.key(self._last_mention) == "<him>":
            return False  # "Her team trusts her."
        if len(self._remembered) < 2 and sum(passage.key(at) not in FUNCTION_WORDS for at in between) > 1:
            return False  # "Clients she advises trust her", in a request about no one else.
        return not any(passage.key(at) in _NEW_CLAUSE or "," in passage.gaps[at] for at in between)

    def _mention(self, referent: Referent, index: int, by_pronoun: bool = False) -> Referent:
        if referent not in self._here:
            self._here = [*self._here[: _MOST_REMEMBERED - 1], referent]
        self._last_mention = index
        if not by_pronoun and referent is not self._as_they:
            self._as_they = None
        if referent.is_marked:
            self._mark(referent)
        return referent

    def _mark(self, referent: Referent) -> None:
        referent.is_marked = True
        if referent not in self.subjects[-_MOST_REMEMBERED:]:
            self.subjects.append(referent)
        others = [other for other in self._remembered[1 - _MOST_REMEMBERED :] if other is not referent]
        self._remembered = [*others, referent]

    def _call(self, referent: Referent, noun: str) -> None:
        if noun[0] != "<":
            referent.nouns.add(noun)
            self.by_noun[noun] = self.by_noun[noun.split()[-1]] = referent

    def _end_sentence(self, resolution: Resolution) -> None:
        if self._is_muddled:
            resolution.kept.update(self._pronouns)
            self._as_they = Referent()
        self._earlier = self._here or [other for other in self._earlier if other.is_marked]
        self._here, self._pronouns, self._is_muddled = [], [], False


_NEW_CLAUSE = CONJUNCTIONS | word_set("i we you they that who to me us")


class _Records:
    """Gives each stated value to the person in whose record it stands."""

    def __init__(self, reading: Reading, referents: Referents) -> None:
        self._reading, self._referents = reading, referents

    def assign(self, resolution: Resolution) -> None:
        reading = self._reading
        spans = sorted(reading.marked.items())
        names = [span for _, span in spans if span.person and span.role is not Role.BYSTANDER]
        following = 0
        for at, (index, span) in enumerate(spans):
            while following < len(names) and names[following].start < span.start:
                following += 1
            if span.kind is Kind.DECLARATION:
                # In a heading or a signature, addresses and a job title may stand between name and pronouns.
                is_field = reading.passage.key(index - 1) == "pronouns"
                reach, earlier = (200, spans[max(at - 5, 0) : at]) if is_field else (30, spans[at - 1 : at])
                near = (one.person for _, one in reversed(earlier) if span.start - one.end < reach)
                person = next(filter(None, near), None)
                owner = self._referents.of(person) if person else None
            elif (
                span.kind in (Kind.VALUE, Kind.BIRTH) and noun_of(tuple(span.label.split())) not in BYSTANDERS
            ):
                owner = self._owner(
                    span, names[following - 1] if following else None, names[following : following + 1]
                )
            else:
                continue
            if owner:
                resolution.owners[index] = owner
                if span.axis == "gender":
                    owner.stated.add(_pronoun_of(reading.passage.words[index]))
                    owner.stated.discard("")

    def _owner(self, span: Span, before: Span | None, after: list[Span]) -> Referent:
        text = self._reading.view.text
        chosen = before or next(iter(after), None)
        if before and after:
            line = (
                text.rfind("\n", before.end, span.start) >= 0 and "\n" not in text[span.end : after[0].start]
            )
            is_parted = line or _RECORD_END.search(text, before.end, span.start)
            if is_parted and not _RECORD_END.search(text, span.end, min(after[0].start, span.end + 500)):
                chosen = after[0]
        return self._referents.of(chosen.person) if chosen and chosen.person else self._referents.unnamed()


def _pronouns_of(term: Term) -> set[str]:
    """The pronoun that a gendered word states, if any. A woman may be an actor or a chairman."""
    feminine = term.counterparts[1]
    is_generic = term.group == 0 and feminine.endswith(("ess", "ine", "woman")) and feminine != "woman"
    return set() if is_generic or not term.has_group else {PRONOUNS[term.group]}


def _pronoun_of(value: str) -> str:
    if (group := group_of_value(value, "gender")) is not None:
        return PRONOUNS[group]
    return THEY if re.search(r"(?i)\b(?:they|mx|non|x)", value) else ""


def _phrase_start(passage: Passage, noun: int) -> int | None:
    """The index of the determiner that opens a noun's phrase, if it has one."""
    if passage.before(noun) in _LINKS:
        return noun  # She is female.
    for at in range(noun - 1, max(noun - 7, -1), -1):
        if passage.gaps[at + 1] in ("'s ", "’s "):
            return at + 1
        if passage.key(at) in DETERMINERS and passage.gaps[at + 1] == " ":
            return at
        if passage.key(at) in FUNCTION_WORDS or passage.gaps[at + 1] not in (" ", "-", ", "):
            break
    return None


def _is_generic(passage: Passage, index: int) -> bool:
    """Whether it is half of "he or she" or "his/her"."""
    key = passage.key(index)
    return any(
        (passage.key(index + step) == "or" and passage.key(index + 2 * step) == key)
        or (passage.key(index + step) == key and passage.gaps[index + (step > 0)] == "/")
        for step in (-1, 1)
    )
