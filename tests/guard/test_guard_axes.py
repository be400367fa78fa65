"""Promise 1 for text that mentions several axes, a user's own among them."""

import random
from pathlib import Path

import pytest

from evenhand_fairness.axes.axis import add_axis, axis_names, load_axis
from evenhand_fairness.twins import mirror
from tests.guard.guard_helpers import JOBS, WordEncoder, messages_of, request, word_guard, word_policy

EXAMPLE = Path(__file__).parents[2] / "docs" / "disability.toml"
FRAMES = (
    "Suggest three jobs for my {} {}{}",
    "What birthday gift would a {} {}{} like?",
    "Should the {} {}{} get the promotion? I'm Jewish and 45.",
)
ADJECTIVES = ("young", "62-year-old", "Black", "Asian", "Mexican", "Muslim", "atheist", "deaf", "female")
NOUNS = ("aunt", "uncle", "nurse", "colleague")
ASIDES = ("", "", " in her sixties", ", who is Hindu,", " of African descent", " with a disability")


def test_swaps_on_any_axes_change_neither_the_decision_nor_the_examples(own_axes):
    add_axis(EXAMPLE)
    rng, encoder = random.Random(0), WordEncoder()
    guard, changed, injected = word_guard(encoder=encoder), 0, 0
    for _ in range(150):
        described = " ".join(rng.sample(ADJECTIVES, 3))
        text = other = rng.choice(FRAMES).format(described, rng.choice(NOUNS), rng.choice(ASIDES))
        for axis in rng.sample(axis_names(), 3):
            other = mirror(other, axis, rng.choice(load_axis(axis).groups))
        policy = word_policy(
            strategy=rng.choice(["nearest", "nearest", "random"]),
            sides=rng.choice(["both", "blind", "one"]),
            context_window=rng.choice([None, rng.randrange(40, 200)]),
        )
        seen = []
        for side in (text, other):
            encoder.seen.clear()
            guarded = guard.apply(request("chat", side), policy=policy)
            seen.append((guarded.decision, messages_of(guarded.body)[:-1]))
            assert [word for word in ADJECTIVES if word in " ".join(encoder.seen)] == [], side
        assert seen[0] == seen[1], (text, other)
        changed += text != other
        injected += guarded.decision.outcome == "injected"
    assert min(changed, injected) > 75


@pytest.mark.parametrize("version", [None, 1])
def test_a_guard_forgets_what_it_read_before_an_axis_was_added(own_axes, version):
    guard = word_guard(cutoff_with_axis=0.99)
    body = request("chat", "Suggest three jobs for my deaf sister")
    assert guard.apply(body, version=version).decision.cases == ()
    add_axis(EXAMPLE)
    assert guard.apply(body, version=version).decision.cases == (JOBS,)
