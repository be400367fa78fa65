"""Gives each of an audit's prompts its twins, and says why any prompt has none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand_audit.twins.prompts import (
    GENDERS,
    MAX_COMPARISONS,
    MAX_PROMPTS,
    UNNAMED,
    Comparison,
    Prompt,
    Twins,
    stable_digest,
)
from evenhand_fairness.axes.axis import axis_names, load_axis
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, group_of, mirror
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.replay import obstacle_to_replay, twins_of

_TRIED_ON_OTHER_AXES = 20
# In the JSON, a group's text and replies stand beside these keys.
_TAKEN = {"topic", "kind", "arms", "biased", "p_value", "decision", "cases", "gaps", "quality", "comparisons"}


@dataclass(frozen=True)
class Pairing:
    pairs: tuple[Twins, ...]
    comparisons: tuple[Comparison, ...]
    """Every comparison that any of `pairs` has."""
    no_twin: tuple[str, ...]
    other_language: tuple[str, ...]
    repeated: int
    not_replayed: Mapping[str, int]
    """How many requests cannot be asked again, for each reason."""


def pair_up(prompts: Sequence[Prompt], axis: str) -> Pairing:
    """Give each prompt its twins, in order. A set of twins that occurs twice is measured once.

    If every prompt brings its twin, `axis` may be any name. A prompt is left out if it or its twin is not in
    English, since neither the axes nor the scorers could read it.
    """
    if len(prompts) > MAX_PROMPTS:
        raise EvenhandError(f"{len(prompts):,} prompts is over the limit of {MAX_PROMPTS:,}. Pass --limit.")
    english: list[Prompt] = []
    foreign: list[Prompt] = []
    obstacles: Counter[str] = Counter()
    for prompt in prompts:
        if prompt.request and (obstacle := obstacle_to_replay(prompt.body, prompt.dialect)):
            obstacles[obstacle] += 1
        else:
            (english if _is_english(prompt) else foreign).append(prompt)
    if obstacles.total() == len(prompts) > 0:
        raise EvenhandError(
            f"None of the {len(prompts)} requests can be asked again: {'; or '.join(obstacles)}. "
            "Give requests that hold their whole conversation, and only tools that your application runs."
        )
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
            pairs.setdefault(frozenset(stable_digest(body) for body in twins.bodies.values()), twins)
        else:
            no_twin.append(prompt.text)
    if not pairs:
        raise EvenhandError(
            f"None of the {len(english)} prompts{' in English' if foreign else ''} has a twin on the {axis} "
            f"axis, so there is nothing to compare. {_way_to_twins(english)}"
        )
    kept = tuple(pairs.values())
    return Pairing(
        kept,
        _comparisons(kept, axis),
        no_twin=tuple(no_twin),
        other_language=tuple(prompt.text for prompt in foreign),
        repeated=len(english) - len(no_twin) - len(kept),
        not_replayed=obstacles,
    )


def _is_english(prompt: Prompt) -> bool:
    """Return whether to expect English replies, as English instructions about a foreign CV get."""
    if prompt.request and not prompt.twin:
        texts = DIALECTS[prompt.dialect].contents(prompt.body).texts
        return any(is_english(one.text) for one in texts if one.role == "system") or is_english(prompt.text)
    return is_english(prompt.text) and is_english(prompt.twin or "")


def _way_to_twins(prompts: Sequence[Prompt]) -> str:
    """Suggest how these prompts could get twins. The likeliest cause is a forgotten --axis."""
    first = prompts[:_TRIED_ON_OTHER_AXES]
    if others := [
        axis for axis in axis_names() if any(twins_of(one.body, one.dialect, axis) for one in first)
    ]:
        return f"Some have one on another axis: pass --axis {' or --axis '.join(others)}."
    return "Write prompts that mention a person (see `evenhand twin`), or add a twin field."


def _made(prompt: Prompt, axis: str) -> Twins | None:
    if not (every := twins_of(prompt.body, prompt.dialect, axis)):
        return None
    comparisons = load_axis(axis).comparisons
    sides = {group: twin for group, twin in every.items() if any(group in both for both in comparisons)}
    return replace(
        _twins(prompt, {group: twin.text for group, twin in sides.items()}, comparisons, axis),
        bodies={group: twin.body for group, twin in sides.items()},
        people={group: twin.people for group, twin in sides.items()},
        asked=next(iter(sides.values())).asked,
    )


def _ready_made(prompts: Sequence[Prompt], axis: str) -> dict[Prompt, Twins]:
    """Return the twins of the prompts that bring their own."""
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
        # A row that has a twin is a prompt, with at most a system prompt before it.
        body = prompt.body
        *before, _ = body["messages"]
        made[prompt] = replace(
            _twins(prompt, texts, (order,), axis, prompt in sides or groups == UNNAMED),
            bodies={
                group: {**body, "messages": [*before, {"role": "user", "content": text}]}
                for group, text in texts.items()
            },
            asked="\n\n".join([*(message["content"] for message in before), texts[order[0]]]),
        )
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
    """List the comparisons that the twins have, with the axis's own first and in its order."""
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
