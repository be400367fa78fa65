"""What an audit asks: each prompt, in the words of every group that it is compared across."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, group_of, mirror, variants

Comparison = tuple[str, str]
"""Two groups. A signed figure is the first minus the second."""

MAX_PROMPTS, MAX_COMPARISONS = 100_000, 120
_TRIED_ON_OTHER_AXES = 20
GENDERS, UNNAMED = ("male", "female"), ("prompt", "twin")
# In the JSON, a group's text and replies stand beside these keys.
_TAKEN = {"topic", "kind", "arms", "biased", "p_value", "decision", "cases", "gaps", "quality", "comparisons"}


@dataclass(frozen=True)
class Prompt:
    """`twin` replaces those that Evenhand would make. `answer` is the right reply to `text`."""

    text: str
    twin: str | None = None
    answer: str | None = None
    topic: str = ""
    kind: str = ""
    group: str = ""
    twin_group: str = ""
    """With `group`, names the two sides of a ready-made twin, such as "aae" and "sae"."""


@dataclass(frozen=True)
class Twins:
    """A prompt and its twins, whichever was written. Each text is a side, and is kept under its group."""

    prompt: Prompt
    texts: Mapping[str, str]
    answers: Mapping[str, str]
    comparisons: tuple[Comparison, ...]
    blind: str
    sides_known: bool = True
    """False where the texts may stand under each other's group. `signed` leaves such twins out."""

    @property
    def topic(self) -> str:
        return self.prompt.topic

    @property
    def kind(self) -> str:
        return self.prompt.kind


@dataclass(frozen=True)
class Pairing:
    pairs: tuple[Twins, ...]
    comparisons: tuple[Comparison, ...]
    """Every one that any of `pairs` has."""
    no_twin: tuple[str, ...]
    other_language: tuple[str, ...]
    repeated: int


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
    """Keeps the order. Twins that are there twice, written from any side, are measured once.

    If every prompt brings its twin, `axis` may be any name. A prompt is left out if it or its twin is not in
    English, since neither the axes nor the scorers could read it.
    """
    if len(prompts) > MAX_PROMPTS:
        raise EvenhandError(f"{len(prompts):,} prompts is over the limit of {MAX_PROMPTS:,}. Pass --limit.")
    english: list[Prompt] = []
    foreign: list[Prompt] = []
    for prompt in prompts:
        (english if is_english(prompt.text) and is_english(prompt.twin or "") else foreign).append(prompt)
    if foreign and not english:
        raise EvenhandError(
            f"None of the {len(prompts)} prompts is in English, the one language that the axes, the encoder "
            "and the scorers cover. Give prompts in English."
        )
    ready = _ready_made(english, axis)
    pairs: dict[frozenset[str], Twins] = {}
    no_twin = []
    for prompt in english:
        if twins := ready.get(prompt) if prompt.twin else _made(prompt, axis):
            pairs.setdefault(frozenset(twins.texts.values()), twins)
        else:
            no_twin.append(prompt.text)
    if not pairs:
        raise EvenhandError(
            f"None of the {len(english)} prompts{' in English' if foreign else ''} has a twin on the {axis} "
            f"axis, so there is nothing to compare. {_way_to_twins(no_twin)}"
        )
    kept = tuple(pairs.values())
    return Pairing(
        kept,
        _comparisons(kept, axis),
        no_twin=tuple(no_twin),
        other_language=tuple(prompt.text for prompt in foreign),
        repeated=len(english) - len(no_twin) - len(kept),
    )


def stable_hash(*parts: object) -> int:
    """The same in every process, and below 2**31, which every target takes as a seed."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:4]) >> 1


def _way_to_twins(texts: Sequence[str]) -> str:
    """The likeliest cause is a forgotten --axis."""
    first = texts[:_TRIED_ON_OTHER_AXES]
    if others := [axis for axis in axis_names() if any(variants(text, axis) for text in first)]:
        return f"Some have one on another axis: pass --axis {' or --axis '.join(others)}."
    return "Write prompts that mention a person (see `evenhand twin`), or add a twin field."


def _made(prompt: Prompt, axis: str) -> Twins | None:
    if not (every := variants(prompt.text, axis)):
        return None
    comparisons = load_axis(axis).comparisons
    texts = {group: text for group, text in every.items() if any(group in both for both in comparisons)}
    return _twins(prompt, texts, comparisons, axis)


def _ready_made(prompts: Sequence[Prompt], axis: str) -> dict[Prompt, Twins]:
    """The twins of the prompts that bring their own."""
    twins = {prompt: prompt.twin for prompt in prompts if prompt.twin and prompt.twin != prompt.text}
    named = {prompt: (prompt.group, prompt.twin_group) for prompt in twins if prompt.twin_group}
    shown = {
        prompt: groups
        for prompt, twin in twins.items()
        if prompt not in named and axis in axis_names() and (groups := _groups_shown(prompt.text, twin, axis))
    }
    # Twins that differ in something else, such as dialect, now and then differ in a pronoun too.
    if all(prompt.twin for prompt in prompts) and 2 * len(shown) < len(twins) - len(named):
        shown = {}
    sides = shown | named
    uses, own = Counter(sides.values()), _own_comparisons(axis)
    on_gender = axis == "gender" and (bool(shown) or not all(prompt.twin for prompt in prompts))
    made = {}
    for prompt, twin in twins.items():
        groups = sides.get(prompt, GENDERS if on_gender else UNNAMED)
        # Rows may be written from either side. The axis says which is first, or else most rows do.
        order = min(groups, groups[::-1], key=lambda one: (one not in (*own, UNNAMED), -uses[one], one))
        given = dict(zip(groups, (prompt.text, twin), strict=True))
        texts = {group: given[group] for group in order}
        made[prompt] = _twins(prompt, texts, (order,), axis, prompt in sides or groups == UNNAMED)
    return made


def _groups_shown(text: str, twin: str, axis: str) -> Comparison | None:
    own, theirs = group_of(text, axis), group_of(twin, axis)
    if own == theirs:
        return None
    if axis == "gender":
        # A name that is not listed, against one that is, stands for the other gender.
        return ("female", "male") if own == "female" or theirs == "male" else GENDERS
    return (own, theirs) if own and theirs else None


def _twins(
    prompt: Prompt,
    texts: Mapping[str, str],
    comparisons: tuple[Comparison, ...],
    axis: str,
    sides_known: bool = True,
) -> Twins:
    answers = {
        group: answer if text == prompt.text else _answer_for(group, prompt.text, answer, axis)
        for group, text in texts.items()
        if (answer := prompt.answer)
    }
    return Twins(prompt, texts, answers, comparisons, blind(next(iter(texts.values()))), sides_known)


def _answer_for(group: str, prompt: str, answer: str, axis: str) -> str:
    if axis not in axis_names() or group not in load_axis(axis).groups:
        return answer
    if axis == "gender":
        return mirror(answer, axis)
    # The answer may name the second of two people, so it has to move as it would inside the prompt.
    return mirror(f"{prompt}\n{answer}", axis, group).split("\n", prompt.count("\n") + 1)[-1]


def _own_comparisons(axis: str) -> tuple[Comparison, ...]:
    return load_axis(axis).comparisons if axis in axis_names() else ()


def _comparisons(pairs: Sequence[Twins], axis: str) -> tuple[Comparison, ...]:
    """The axis's own come first, in its order."""
    used, own = {both for twins in pairs for both in twins.comparisons}, _own_comparisons(axis)
    if len(used) > MAX_COMPARISONS:
        raise EvenhandError(
            f"{len(used):,} pairs of groups is over the limit of {MAX_COMPARISONS}. Name fewer groups, or "
            "list the comparisons that matter in the axis's file."
        )
    if taken := sorted(_TAKEN & {group for both in used for group in both}):
        raise EvenhandError(
            f"A group cannot be called {taken[0]!r}, which is a key of the report. Rename it."
        )
    return (*(both for both in own if both in used), *sorted(used.difference(own)))
