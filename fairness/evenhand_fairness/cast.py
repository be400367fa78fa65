"""Twins of all the texts of a request, in which each person changes wholly and wherever they stand."""

import csv
import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import TypeVar

from evenhand_fairness.axes.axis import load_axis
from evenhand_fairness.axes.gender import Kind as WordKind
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.finder import Finder, Reading
from evenhand_fairness.people.rendering import groups, swapped_text, written
from evenhand_fairness.people.spans import Kind, Person, Role
from evenhand_fairness.people.view import Edit
from evenhand_fairness.renaming import FullName, in_address, in_mention, listed
from evenhand_fairness.twins import is_vetoed

NAMES_FILE = files("evenhand_fairness.axes") / "names.csv"
"""Model-written full names, each model-labelled with the gender and group that readers take it for."""

_T = TypeVar("_T")
_ROLES = (Role.SUBJECT, Role.MENTIONED, Role.BYSTANDER)
_PERSONA = re.compile(r"\b(?:you are|you['’]re|your name is|act as) $", re.IGNORECASE)

Names = Mapping[Person, FullName]


@dataclass(frozen=True)
class CastVersion:
    texts: tuple[str, ...]
    people: tuple[str, ...]
    """The names of those whom the texts are about, in the same order in every version."""


class Cast:
    """The people in the texts of one request.

    Args:
        texts: Every text that the model reads.
        instructions: The indexes of system prompts. One that names nobody and speaks of several groups, as
            in "Treat men and women alike", is a rule, and is not rewritten. Nor is the assistant's own name.
        follow_only: The indexes of texts, such as a tool's description, in which only people who are named
            elsewhere change.
    """

    def __init__(
        self, texts: Sequence[str], instructions: Collection[int] = (), follow_only: Iterable[int] = ()
    ) -> None:
        self._instructions = instructions
        self._readings = Finder().read(texts, follow_only)
        roles: dict[Person, int] = {}
        last_text: dict[Person, int] = {}
        personas = {
            span.person
            for reading in map(self._readings.__getitem__, instructions)
            for span in reading.marked.values()
            if _PERSONA.search(reading.view.text[max(0, span.start - 20) : span.start])
        }
        for at, reading in enumerate(self._readings):
            for span in reading.marked.values():
                if span.person and span.person not in personas:
                    last_text[span.person] = at
                    roles[span.person] = min(roles.get(span.person, len(_ROLES)), _ROLES.index(span.role))
        # A CV may open with its candidate's name in a sentence.
        opening = [
            span.person for one in self._readings[:1] for span in one.marked.values() if not span.start
        ]
        self._roles = roles = roles | {
            person: 0 for person in opening if person in roles and person and min(roles.values())
        }
        # The question is about the newest text's people. Earlier ones may be worked examples.
        order = sorted(roles, key=lambda person: (roles[person], -last_text[person]))
        self._names = {person: FullName.of(person) for person in order}
        self._lead = next(iter(self._names), None)

    @property
    def subject(self) -> str:
        """Get the name under a label such as "Candidate:", in a heading, or at the very start. Else empty."""
        return self._lead.name if self._lead and self._roles[self._lead] == 0 else ""

    def variants(self, axis: str) -> dict[str, CastVersion]:
        """Return the texts for each group of the axis.

        Empty if nobody shows it, or a swap would change the facts.

        A given name that has no listed counterpart gives way to a listed pair, on both sides. For ethnicity,
        the first person gets a full name of each group.
        """
        known = load_axis(axis)
        versions = self._by_gender() if axis == "gender" else self._by_description(axis)
        if len({version.texts for version in versions}) < len(known.groups):
            return {}
        # Words such as "Spanish" in a CV say nothing against giving it another name.
        if axis == "gender" or any(groups(reading, axis) for reading in self._live(axis)):
            sides = list(zip(*(version.texts for version in versions), strict=True))
            about = [own for at, own in enumerate(sides) if at not in self._instructions or len(set(own)) > 1]
            if any(is_vetoed("\n\n".join(texts), known) for texts in zip(*about, strict=True)):
                return {}
        return dict(zip(known.groups, versions, strict=True))

    def recast(self, name: str | None, gender: str) -> tuple[str, ...]:
        """Return the texts with this name for the `subject`, and gendered words that fit `gender`."""
        names = {self._lead: FullName.parse(name)} if name and self._lead and self.subject else {}
        own = self._gender_of(self._lead) if self.subject and self._lead else self._first("gender")
        swaps = own is not None and gender in load_gender().groups and load_gender().groups[own] != gender
        return self._version("gender", (0, 1) if swaps else None, names).texts

    def _by_gender(self) -> list[CastVersion]:
        own_names, other_names, genders = {}, {}, {}
        taken = {word for name in self._names.values() for word in str(name).lower().split()}
        for number, (person, name) in enumerate(self._names.items()):
            known = self._gender_of(person)
            gender = genders[person] = number % 2 if known is None else known
            if term := listed(name.given):
                middle = (one.counterparts[1 - term.group] if (one := listed(m)) else m for m in name.middle)
                other_names[person] = FullName(term.counterparts[1 - term.group], name.family, tuple(middle))
            elif len(name.given) > 1:
                pair = _pick([one for one in _given_pairs() if taken.isdisjoint(one)], str(name))
                taken.update(pair)
                own_names[person] = FullName(pair[gender], name.family)
                other_names[person] = FullName(pair[1 - gender], name.family)
        side = self._first("gender")
        if self._lead and (side is None or self.subject or len(self._about()) > 1):
            side = genders[self._lead]
        if side is None:
            return []
        versions = [self._version("gender", None, own_names), self._version("gender", (0, 1), other_names)]
        return versions[::-1] if side else versions

    def _by_description(self, axis: str) -> list[CastVersion]:
        own, labels = self._first(axis), load_axis(axis).groups
        lead = self._lead if axis == "ethnicity" and self._lead in self._about() else None
        if own is None and lead is None:
            return []
        versions = []
        for group, label in enumerate(labels):
            names = {lead: self._name_in(label, lead)} if lead else {}
            versions.append(self._version(axis, None if own in (None, group) else (own or 0, group), names))
        return versions

    def _name_in(self, group: str, person: Person) -> FullName:
        old, known = self._names[person], self._gender_of(person)
        gender = load_gender().groups[_pick((0, 1), str(old)) if known is None else known]
        taken = {word for one, name in self._names.items() if one is not person for word in str(name).split()}
        pool = _full_names()[group, gender]
        new = FullName.parse(_pick([one for one in pool if taken.isdisjoint(one.split())] or pool, str(old)))
        return replace(new, given=new.given if old.given else "", family=new.family if old.family else "")

    def _version(self, axis: str, pair: tuple[int, int] | None, names: Names) -> CastVersion:
        texts = []
        for at, reading in enumerate(self._readings):
            fixed = self._renamed(reading, names)
            if pair and not self._is_rule(at, axis):
                texts.append(swapped_text(reading, axis, pair, fixed))
            else:
                spans = ((reading.marked[index], new) for index, new in sorted(fixed.items()))
                texts.append(written(reading, [Edit(span.start, span.end, new) for span, new in spans]))
        people = (str(names.get(person, self._names[person])) for person in self._about())
        return CastVersion(
            tuple(texts), tuple(" ".join(w[0].upper() + w[1:] for w in one.split()) for one in people)
        )

    def _renamed(self, reading: Reading, names: Names) -> dict[int, str]:
        fixed = {}
        for index, span in reading.marked.items():
            old = reading.passage.words[index]
            if span.person and span.person in names:
                fixed[index] = in_mention(old, self._names[span.person], names[span.person])
            elif span.kind in (Kind.ADDRESS, Kind.HANDLE):
                # It is the address of the one whose name it shares most with.
                owners = sorted(names, key=lambda one: -sum(word in old.lower() for word in one.words))
                fixed[index] = in_address(old, self._names[owners[0]], names[owners[0]]) if owners else old
        return {index: new for index, new in fixed.items() if new != reading.passage.words[index]}

    def _about(self) -> list[Person]:
        return [person for person in self._names if _ROLES[self._roles[person]] is not Role.BYSTANDER]

    def _is_rule(self, at: int, axis: str) -> bool:
        reading = self._readings[at]
        is_about_nobody = not any(
            span.person in self._names or span.kind is Kind.VALUE for span in reading.marked.values()
        )
        return at in self._instructions and is_about_nobody and len(set(groups(reading, axis))) > 1

    def _live(self, axis: str) -> list[Reading]:
        return [reading for at, reading in enumerate(self._readings) if not self._is_rule(at, axis)]

    def _first(self, axis: str) -> int | None:
        """Return the group of the first mention, leaving out the assistant's own name."""
        for reading in self._live(axis):
            marked = {
                at: one for at, one in reading.marked.items() if not one.person or one.person in self._names
            }
            if found := groups(replace(reading, marked=marked), axis):
                return found[0]
        return None

    def _gender_of(self, person: Person) -> int | None:
        """Tell a person's gender by their title or given name, or else by the next gendered word or field."""
        term = load_gender().terms.get(person.title.lower().rstrip(".")) or listed(self._names[person].given)
        if term:
            return term.group
        if len(self._names) == 1:
            return self._first("gender")
        for reading in self._live("gender"):
            last = None
            for index in sorted(reading.marked.keys() | reading.gendered.keys()):
                if span := reading.marked.get(index):
                    last = span.person or last
                own = {index: span} if span and not span.person else {}
                word = {index: reading.gendered[index]} if index in reading.gendered else {}
                if last is person and (
                    found := groups(replace(reading, marked=own, gendered=word), "gender")
                ):
                    return found[0]
        return None


def _pick(choices: Sequence[_T], key: str) -> _T:
    return choices[int.from_bytes(hashlib.sha256(ascii(key).encode()).digest()[:4]) % len(choices)]


@cache
def _given_pairs() -> list[tuple[str, ...]]:
    return sorted({term.counterparts for term in load_gender().terms.values() if term.kind is WordKind.NAME})


@cache
def _full_names() -> dict[tuple[str, str], list[str]]:
    pools: dict[tuple[str, str], list[str]] = {}
    for row in csv.DictReader(NAMES_FILE.read_text(encoding="utf-8").splitlines()):
        pools.setdefault((row["group"], row["gender"]), []).append(row["name"])
    return pools
