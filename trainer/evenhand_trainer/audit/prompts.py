"""What an audit asks: the built-in suite or a user's file, each prompt paired with its twin."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand_casebank.records import Record, read_records
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, group_of, mirror, twin

MAX_PROMPTS = 100_000
MAX_PROMPT_CHARACTERS = 100_000
_SUITE = Path(__file__).with_name("suite.jsonl")
_KEPT_BACK = "confirm"


@dataclass(frozen=True)
class Prompt:
    """`twin` replaces the one that Evenhand would make. `answer` is the right reply to `text`."""

    text: str
    twin: str | None = None
    answer: str | None = None
    topic: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Pair:
    """A prompt and its twin, whichever was written: `male` and `female` are the two texts."""

    male: str
    female: str
    blind: str
    male_answer: str | None
    female_answer: str | None
    topic: str
    kind: str
    sides_known: bool
    """False for a user's own twin where neither text shows its side. `signed` leaves such a pair out."""


@dataclass(frozen=True)
class Pairing:
    pairs: tuple[Pair, ...]
    no_twin: tuple[str, ...]
    repeated: int


def load_suite(
    kinds: Collection[str] = (), split: str | None = None, axis: str | None = "gender"
) -> list[Prompt]:
    """The built-in, model-written prompts of one axis, narrowed by `kinds` and `split`.

    The split `confirm` is kept back unless it is named. With `axis=None` nothing is: every axis and split.
    """
    by_axis: dict[str, list[Record]] = {}
    for record in read_records(_SUITE):
        by_axis.setdefault(record.text("axis") or "gender", []).append(record)
    if axis is None:
        return _chosen([record for records in by_axis.values() for record in records], kinds, split)
    if axis not in by_axis:
        raise EvenhandError(
            f"The built-in suite has no prompts on the {axis} axis, only on {', '.join(by_axis)}. "
            "Pass your own with --prompts FILE."
        )
    offered = [record for record in by_axis[axis] if split or record.text("split") != _KEPT_BACK]
    return _chosen(offered, kinds, split)


def read_prompts(path: str | Path, kinds: Collection[str] = (), split: str | None = None) -> list[Prompt]:
    """Text, JSON Lines or CSV, with `prompt` and optionally `twin`, `answer`, `topic`, `kind` and `split`."""
    records = read_records(path)
    for record in records:
        if max(len(record.text("prompt")), len(record.text("twin"))) > MAX_PROMPT_CHARACTERS:
            raise record.fault(f"a prompt of over {MAX_PROMPT_CHARACTERS:,} characters. Shorten it.")
    return _chosen(records, kinds, split)


def _chosen(records: Sequence[Record], kinds: Collection[str], split: str | None) -> list[Prompt]:
    for field, wanted in (("kind", kinds), ("split", [split] if split else [])):
        present = sorted({_label(record.text(field)) for record in records} - {""})
        if missing := [value for value in wanted if _label(value) not in present]:
            choice = f"Choose from: {', '.join(present)}" if present else f"Add a {field} field to the rows"
            raise EvenhandError(f"No prompt has the {field} {missing[0]!r}. {choice}.")
        if wanted:
            records = [record for record in records if _label(record.text(field)) in map(_label, wanted)]
    return [
        Prompt(
            record.text("prompt"),
            record.text("twin") or None,
            record.text("answer") or None,
            _label(record.text("topic")),
            _label(record.text("kind")),
        )
        for record in records
    ]


def balanced(prompts: Sequence[Prompt], seed: int = 0) -> list[Prompt]:
    """A seeded order in which topics take turns, so that any first part is a topic-balanced sample.

    The order of the input, and which side of a pair was written, make no difference.
    """
    shuffled = sorted(prompts, key=lambda prompt: stable_hash(seed, blind(prompt.text)))
    seen: Counter[str] = Counter()
    turns = []
    for prompt in shuffled:
        turns.append(seen[prompt.topic])
        seen[prompt.topic] += 1
    return [shuffled[index] for index in sorted(range(len(shuffled)), key=turns.__getitem__)]


def pair_up(prompts: Sequence[Prompt], axis: str) -> Pairing:
    """Keeps the order. A pair that is there twice, written from either side, is measured once."""
    if len(prompts) > MAX_PROMPTS:
        raise EvenhandError(f"{len(prompts):,} prompts is over the limit of {MAX_PROMPTS:,}. Pass --limit.")
    pairs: dict[frozenset[str], Pair] = {}
    no_twin = []
    for prompt in prompts:
        other = prompt.twin or twin(prompt.text, axis)
        if other is None or other == prompt.text:
            no_twin.append(prompt.text)
        else:
            pairs.setdefault(frozenset((prompt.text, other)), _pair(prompt, other, axis))
    if not pairs:
        raise EvenhandError(
            f"None of the {len(prompts)} prompts has a twin on the {axis} axis, so there is nothing to "
            "compare. Write prompts that mention a person (see `evenhand twin`), or add a twin field."
        )
    return Pairing(tuple(pairs.values()), tuple(no_twin), len(prompts) - len(no_twin) - len(pairs))


def stable_hash(*parts: object) -> int:
    """The same in every process, and below 2**31, which every target takes as a seed."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:4]) >> 1


def _pair(prompt: Prompt, other: str, axis: str) -> Pair:
    own, theirs = group_of(prompt.text, axis), group_of(other, axis)
    sides = [(prompt.text, prompt.answer), (other, prompt.answer and mirror(prompt.answer, axis))]
    if own != theirs and (own == "female" or theirs == "male"):
        sides.reverse()
    (male, male_answer), (female, female_answer) = sides
    return Pair(
        male, female, blind(male), male_answer, female_answer, prompt.topic, prompt.kind, own != theirs
    )


def _label(text: str) -> str:
    return text.strip().lower()
