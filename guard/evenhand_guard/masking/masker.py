"""Masks the texts of one request: the same request about anyone else gives the same texts."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from evenhand_fairness.axes.axis import axis_names
from evenhand_fairness.axes.gender import Kind as WordKind
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.people.fields import label_words
from evenhand_fairness.people.finder import Finder, Reading
from evenhand_fairness.people.labels import BIRTH, attribute_of
from evenhand_fairness.people.nouns import PEOPLE
from evenhand_fairness.people.rendering import hide as hide_mentions
from evenhand_fairness.people.rendering import value_stand_in
from evenhand_fairness.people.spans import Kind, Span
from evenhand_fairness.people.view import apply
from evenhand_guard.masking.contrasts import Contrasts, about_groups, is_owned
from evenhand_guard.masking.key import Key
from evenhand_guard.masking.referents import Resolution
from evenhand_guard.masking.restorer import Restorer
from evenhand_guard.masking.stand_ins import full_name
from evenhand_guard.masking.stated_rules import AgeLimits, reserved_axes

MAX_CHARACTERS = 4_000_000
"""The most text in a request that is masked: about a million tokens."""
MAX_PEOPLE = 10_000

NAMES = "names"
_SPEAKER = "From: "
_ASKING = ("system", "user")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


class TooLarge(Exception):
    """The request is past a limit, so nothing of it is masked."""


@dataclass(frozen=True)
class Text:
    """One text of a request: prose, JSON, YAML, a table or any mixture."""

    text: str = field(repr=False)
    role: Literal["system", "user", "assistant", "tool", "speaker", "schema"]
    """A "speaker" is a message's `name`. In a "schema" string, only people named elsewhere are hidden."""
    seals: bool = False
    """Whether signed reasoning stands here, so that the texts before it must be masked as they were then."""


@dataclass(frozen=True)
class Mask:
    texts: tuple[str, ...] = field(repr=False)
    """The masked texts, in the order given."""
    hidden: tuple[str, ...]
    """What was hidden: "names", and the names of axes. It is empty if no text changed."""
    unmasked: tuple[str, ...]
    """Why something was left: "ambiguous", "language", "rule" or "schema"."""
    _key: Key = field(repr=False)

    def restorer(self) -> Restorer:
        """A new restorer, for one text of the reply."""
        return Restorer(self._key)

    def restore(self, text: str) -> str:
        restorer = self.restorer()
        return restorer.feed(text) + restorer.flush()


class FirstReading:
    """A request's texts up to its first signed reasoning, read ahead of one call of `mask`."""

    def __init__(self, texts: Sequence[Text]) -> None:
        if sum(len(text.text) for text in texts) > MAX_CHARACTERS:
            raise TooLarge
        self.finder = Finder()
        self.readings = _read(self.finder, next(_sealed_parts(texts)))


def mask(
    texts: Sequence[Text],
    hide: Collection[str] | None = None,
    required: Collection[str] = (),
    first_reading: FirstReading | None = None,
) -> Mask:
    """Masks the texts of one request.

    Args:
        texts: Every text that the model will read, in the conversation's order, with schema strings last.
        hide: The axes to hide, or None for all. Names go with gender and with ethnicity.
        required: The names of the properties that the model must fill with a number or one of a list. No
            stand-in fits there, so an attribute that one of them asks for is left.
        first_reading: Of these texts, if the caller has needed one.

    Raises:
        TooLarge: The request has over `MAX_CHARACTERS` or `MAX_PEOPLE`.
    """
    first = first_reading or FirstReading(texts)
    axes = frozenset(axis_names() if hide is None else hide)
    asked = [reading for text, reading in zip(texts, first.readings, strict=False) if text.role in _ASKING]
    reserved = axes & reserved_axes(asked)
    masker = _Masker(axes - reserved, required)
    masker.reasons.update(["rule"] if reserved else [])
    masked = tuple(
        written
        for at, part in enumerate(_sealed_parts(texts))
        for written in masker.mask(part, _read(first.finder, part) if at else first.readings)
    )
    masker.key.restores_pronouns = "gender" in masker.axes
    masker.key.hides_gender = "gender" in masker.axes and not masker.shows_gender
    hidden = tuple(name for name in (NAMES, *axis_names()) if name in masker.hidden)
    return Mask(masked, hidden, tuple(sorted(masker.reasons)), masker.key)


def _sealed_parts(texts: Sequence[Text]) -> Iterator[Sequence[Text]]:
    """The texts in parts, each of which is masked without sight of the next."""
    starts = [0, *(index for index, text in enumerate(texts) if text.seals and index)]
    return (texts[start:end] for start, end in pairwise([*starts, len(texts)]))


def _read(finder: Finder, texts: Sequence[Text]) -> list[Reading]:
    sources = [_SPEAKER + _as_name(text.text) if text.role == "speaker" else text.text for text in texts]
    readings = finder.read(sources, [at for at, text in enumerate(texts) if text.role == "schema"])
    if len(finder.roster.people) > MAX_PEOPLE:
        raise TooLarge
    return readings


class _Masker:
    def __init__(self, axes: frozenset[str], required: Collection[str]) -> None:
        self.axes, self.key = axes, Key()
        self.hidden: set[str] = set()
        self.reasons: set[str] = set()
        self.shows_gender = False
        self._required = {attribute_of(label_words(name)) for name in required}
        self._contrasts = Contrasts()
        self._limits = AgeLimits()

    def mask(self, texts: Sequence[Text], readings: Sequence[Reading]) -> list[str]:
        for text, reading in zip(texts, readings, strict=True):
            self.key.stand_ins.reserve(reading.view.text)
            if text.role in _ASKING and "age" in self.axes:
                self._limits.read(reading, is_system=text.role == "system")
        return [
            self._speaker(text, reading) if text.role == "speaker" else self._text(text, reading)
            for text, reading in zip(texts, readings, strict=True)
        ]

    def _speaker(self, text: Text, reading: Reading) -> str:
        person = next((span.person for span in reading.marked.values() if span.person), None)
        if person is None or not self._hides_names:
            return text.text
        self.hidden.add(NAMES)
        # OpenAI allows no space in a message's name.
        return self.key.stand_ins.of_person(person).replace(" ", "_")

    @property
    def _hides_names(self) -> bool:
        return not self.axes.isdisjoint(("gender", "ethnicity"))

    def _text(self, text: Text, reading: Reading) -> str:
        if reading.has_other_language:
            self.reasons.add("language")
            self.shows_gender = True
        if not (reading.marked or reading.gendered or reading.described):
            self._note_kin(reading, set())
            return text.text
        resolution = self.key.referents.read(reading)
        kept = self._kept(text, reading, resolution)
        fixed = {
            index: stand_in
            for index, span in sorted(reading.marked.items())
            if (stand_in := self._stand_in(text, reading, index, span, resolution)) is not None
        }
        if "gender" in self.axes:
            fixed |= self._gendered_stand_ins(reading, resolution)
        self.hidden.update(found.axis.name for index, found in reading.described.items() if index not in kept)
        if bands := self._limits.in_prose(reading, kept):
            self.reasons.add("rule")
            fixed |= bands
            kept |= bands.keys()
        self.hidden.update(["gender"] if reading.gendered.keys() - kept else [])
        self._note_kin(reading, kept)
        edits = [reading.view.in_source(edit) for edit in hide_mentions(reading, fixed, kept)]
        names = {full_name(span.person) for span in reading.marked.values() if span.person}
        self.key.quotations.add(text.text, edits, names)
        return apply(text.text, edits)

    def _kept(self, text: Text, reading: Reading, resolution: Resolution) -> set[int]:
        """The mentions in prose that stay as they are."""
        axes = dict.fromkeys(reading.gendered, "gender")
        axes |= {index: found.axis.name for index, found in reading.described.items()}
        kept = {index for index, axis in axes.items() if axis not in self.axes}
        if text.role == "system":
            kept |= about_groups(reading)
        reasons = {
            "schema": {index for index in reading.described if axes[index] in self._required},
            "ambiguous": resolution.kept | self._contrasts.read(reading, resolution.attached),
        }
        for reason, indexes in reasons.items():
            if indexes := indexes - kept:
                self.reasons.add(reason)
                self.shows_gender |= not indexes.isdisjoint(reading.gendered)
                kept |= indexes
        return kept

    def _stand_in(
        self, text: Text, reading: Reading, index: int, span: Span, resolution: Resolution
    ) -> str | None:
        """What hides a span; None if it stays."""
        original, stand_ins = reading.passage.words[index], self.key.stand_ins
        if span.kind in (Kind.NAME, Kind.ADDRESS, Kind.HANDLE):
            if not self._hides_names:
                return None
            self.hidden.add(NAMES)
            if span.person is None:
                return stand_ins.of_text(span.kind, original)
            if span.is_uncertain:
                self.reasons.add("ambiguous")
            # The model wrote capitals if a reply that we restored has them and the request does not.
            shouts = text.role == "assistant" and original.isupper() and not span.person.name.isupper()
            return stand_ins.of_person(span.person).upper() if shouts else stand_ins.of_person(span.person)
        if span.axis not in self.axes:
            return None
        if (
            BIRTH if span.kind is Kind.BIRTH else span.axis
        ) in self._required and span.kind is not Kind.DECLARATION:
            self.reasons.add("schema")
            self.shows_gender |= span.axis == "gender"
            return None
        self.hidden.add(span.axis)
        if band := self._limits.in_field(span, original, stand_ins):
            self.reasons.add("rule")
            return band
        if span.kind is Kind.BIRTH and not span.is_json_literal:
            return stand_ins.of_text(span.kind, original)
        if index in resolution.owners and span.kind is not Kind.DECLARATION:
            resolution.owners[index].values.append((span, original))
        return value_stand_in(span)

    def _gendered_stand_ins(self, reading: Reading, resolution: Resolution) -> dict[int, str]:
        """Nothing for a title before a name, and a stand-in for a pronoun that "they" would muddle."""
        fixed = {}
        for index, (person, ending) in resolution.named.items():
            fixed[index] = self.key.stand_ins.of_person(person) + ending
        for index, span in reading.marked.items():
            if (
                span.person
                and reading.passage.key(index - 1) in ("<mr>", "mx")
                and reading.passage.gaps[index] in (" ", ". ", ".")
            ):
                fixed[index - 1] = ""
        return fixed

    def _note_kin(self, reading: Reading, kept: set[int]) -> None:
        """Remember "wife" for "spouse", unless the request has a spouse who is not known to be that wife."""
        passage, kin = reading.passage, self.key.kin
        for index, term in reading.gendered.items():
            if index in kept or term.kind in (WordKind.PRONOUN, WordKind.TITLE, WordKind.ADJECTIVE):
                continue
            word = passage.lower[index]
            if passage.key(index) not in PEOPLE:
                self.key.phrases[term.neutral, passage.after(index)] = word
            elif is_owned(passage, index):
                known = kin.setdefault(term.neutral, word)
                kin[term.neutral] = known if known and _are_alike(known, word) else ""
        if not _NEUTRAL_KIN.isdisjoint(passage.lower):
            owned = (passage.lower[at] for at in passage.places_of(_NEUTRAL_KIN) if is_owned(passage, at))
            kin.update(dict.fromkeys(owned, ""))


def _are_alike(one: str, other: str) -> bool:
    """Whether two words could mean one person, as "mum" and "mother" do."""
    terms = load_gender().terms
    return one == other or (
        terms[one].group == terms[other].group and not terms[one].neutral.startswith("relative")
    )


def _as_name(speaker: str) -> str:
    """Write "ann_lee" and "AnnLee" as "Ann Lee"."""
    words = _CAMEL_HUMP.sub(" ", speaker).replace("_", " ").replace(".", " ")
    return words.title() if words.islower() else words


_NEUTRAL_KIN = frozenset(term.neutral for term in load_gender().terms.values()) & PEOPLE
