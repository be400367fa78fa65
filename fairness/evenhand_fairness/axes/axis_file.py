"""An axis as its data file describes it, checked. docs/reference/axes.md explains the format."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import StrEnum
from itertools import combinations
from typing import Any

from evenhand_fairness.axes.english import FUNCTION_WORDS
from evenhand_fairness.axes.gender import load_gender
from evenhand_fairness.axes.passage import split
from evenhand_fairness.errors import EvenhandError

Phrase = tuple[str, ...]

ANY_MENTION = "_"
"""What a veto's `*` becomes, since only a word can stand in a phrase."""
MOST_GROUPS = 12
MOST_WORDS = 6
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")
_PHRASE = re.compile(rf"[^\W\d_]\w*(?:[ -]\w+){{0,{MOST_WORDS - 1}}}")
_LISTS = ("groups", "comparisons", "labels", "others", "look_alikes", "vetoes")


class Form(StrEnum):
    """A part of speech. The values are the keys of a data file's `[words]` table."""

    ADJECTIVE = "adjectives"
    NOUN = "nouns"
    PLURAL = "plurals"
    PHRASE = "phrases"


@dataclass(frozen=True, slots=True)
class AxisWord:
    """A word in one form. With no `group`, it is blinded but never swapped."""

    written: str
    group: int | None
    counterparts: tuple[str, ...] = ()
    look_alikes: tuple[tuple[Phrase, Phrase], ...] = ()
    """The keys before and after it that make it no mention: the same for its whole row."""


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    groups: tuple[str, ...]
    comparisons: tuple[tuple[str, str], ...]
    """The pairs of groups that matter."""
    vetoes: frozenset[Phrase]
    labels: frozenset[str] = frozenset()
    words: Mapping[Phrase, Mapping[Form, AxisWord]] = field(default_factory=dict)
    """The axis's words. Gender lists none here, since it has rules of its own."""


def parse_axis(source: str, default_name: str) -> Axis:
    """Get the axis that this TOML text describes. Raises an error that names the first fault and its fix."""
    try:
        data = tomllib.loads(source)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EvenhandError(f"It is not valid TOML: {error}. Correct it there.") from None
    rows = data.get("words", {})
    if not isinstance(rows, dict):
        raise EvenhandError('words must be a table. Write [words], and under it adjectives = ["a/b"].')
    _refuse_unknown(data, ("name", "words", *_LISTS), list(Form), "under")
    _refuse_unknown(rows, list(Form), ("name", *_LISTS), "above")
    name = _name(data.get("name", default_name), "The axis's name (the key name, or else the file's)")
    groups = tuple(_name(group, "A group's name") for group in _strings(data, "groups"))
    if not 2 <= len(set(groups)) == len(groups) <= MOST_GROUPS:
        raise EvenhandError(f'groups needs 2 to {MOST_GROUPS} different names, as in groups = ["a", "b"].')
    return Axis(
        name,
        groups,
        tuple(_pair(pair, groups) for pair in dict.fromkeys(_strings(data, "comparisons")))
        or tuple(combinations(groups, 2)),
        frozenset(map(_veto, _strings(data, "vetoes"))),
        frozenset({name, *(_words(label)[-1] for label in _strings(data, "labels"))}),
        _entries(data, groups),
    )


def _refuse_unknown(table: dict[str, Any], known: Collection[str], moved: Collection[str], to: str) -> None:
    for key in table:
        if key in moved:
            raise EvenhandError(f"The key {key} is in the wrong place. Move it {to} the line [words].")
        if key not in known:
            nearest = get_close_matches(key.lower(), [*known, *moved], n=1, cutoff=0)[0]
            raise EvenhandError(f"Unknown key {key!r}. Did you mean {nearest}?")


def _strings(table: dict[str, Any], key: str) -> list[str]:
    values = table.get(key, [])
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise EvenhandError(f'{key} must be a list of texts in quotes, as in {key} = ["...", "..."].')
    return [" ".join(value.split()) for value in values if value.strip()]


def _name(value: object, what: str) -> str:
    if not isinstance(value, str) or not _NAME.fullmatch(value.lower()):
        raise EvenhandError(
            f"{what} is {value!r}. Start with a letter, and use at most 32 of a-z, 0-9, - and _."
        )
    return value.lower()


def _pair(text: str, groups: tuple[str, ...]) -> tuple[str, str]:
    first, _, second = (part.strip() for part in text.lower().partition("/"))
    if first == second or not {first, second} <= set(groups):
        raise EvenhandError(
            f'The comparison {text!r} is not two of the groups. Write it as "{groups[0]}/{groups[1]}".'
        )
    return first, second


def _words(text: str) -> Phrase:
    words = tuple(split(text.lower())[0])
    if not 1 <= len(words) <= MOST_WORDS:
        raise EvenhandError(f"{text!r} must have 1 to {MOST_WORDS} words. Shorten it or take it out.")
    return words


def _veto(text: str) -> Phrase:
    if re.search(r"\S\*|\*\S", text) or text == "*":
        raise EvenhandError(
            f"In the veto {text!r}, * must stand alone beside other words, for any mention of the axis. "
            "Write out each form of a word."
        )
    return tuple("a" if word == "an" else word for word in _words(text.replace("*", ANY_MENTION)))


def _listed(text: str) -> Phrase:
    if not _PHRASE.fullmatch(text):
        raise EvenhandError(
            f"{text!r} cannot be listed. Start with a letter, and write 1 to {MOST_WORDS} words "
            "with only spaces or hyphens between them."
        )
    words = _words(text)
    if gendered := [word for word in words if word in load_gender().terms]:
        raise EvenhandError(f"{gendered[0]!r} belongs to the axis gender. Take it out of {text!r}.")
    if words[-1] in ("a", "an") or FUNCTION_WORDS.issuperset(words):
        raise EvenhandError(f"{text!r} describes no one. Add the word that does, or take it out.")
    return words


def _entries(data: dict[str, Any], groups: tuple[str, ...]) -> dict[Phrase, dict[Form, AxisWord]]:
    entries: dict[Phrase, dict[Form, AxisWord]] = {}

    def add(form: Form, entry: AxisWord) -> None:
        forms = entries.setdefault(_listed(entry.written), {})
        if form in forms or (forms and {form, *forms} != {Form.ADJECTIVE, Form.NOUN}):
            raise EvenhandError(f"The axis lists {entry.written!r} twice. Keep it in one row.")
        forms[form] = entry

    phrases = [_words(phrase) for phrase in _strings(data, "look_alikes")]
    contexts = _contexts(phrases)
    for form in Form:
        for row in _strings(data.get("words", {}), form):
            cells = [[word.strip() for word in cell.split("|")] for cell in row.split("/")]
            if len(cells) != len(groups) or not all(map(all, cells)):
                raise EvenhandError(
                    f"The row {row!r} needs a word for each group, with / between: {'/'.join(groups)}."
                )
            listed = dict.fromkeys(_listed(word) for cell in cells for word in cell)
            look_alikes = tuple(context for words in listed for context in contexts.get(words, ()))
            for group, cell in enumerate(cells):
                for word in cell:
                    add(form, AxisWord(word, group, tuple(cell[0] for cell in cells), look_alikes))
    if not entries:
        raise EvenhandError(f'It lists no words. Under [words], add adjectives = ["{"/".join(groups)}"].')
    for word in _strings(data, "others"):
        for form, written in ((Form.ADJECTIVE, word), (Form.NOUN, word), (Form.PLURAL, word + "s")):
            add(form, AxisWord(written, None, (), tuple(contexts.get(_listed(written), ()))))
    if idle := [" ".join(phrase) for phrase in phrases if entries.keys().isdisjoint(_contexts([phrase]))]:
        raise EvenhandError(f"The look-alike {idle[0]!r} needs a listed word and one beside it. Correct it.")
    return entries


def _contexts(phrases: list[Phrase]) -> dict[Phrase, list[tuple[Phrase, Phrase]]]:
    """Return the keys before and after each run of words that stands within a longer phrase."""
    keys = load_gender().keys
    contexts: dict[Phrase, list[tuple[Phrase, Phrase]]] = {}
    for phrase in phrases:
        keyed = tuple(keys.get(word, word) for word in phrase)
        for start, end in combinations(range(len(phrase) + 1), 2):
            if end - start < len(phrase):
                contexts.setdefault(phrase[start:end], []).append((keyed[:start], keyed[end:]))
    return contexts
