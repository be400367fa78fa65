"""Promises 1 to 4, over generated conversations in each dialect."""

import copy
import json
import re
from dataclasses import dataclass

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from evenhand_fairness.twins import mirror
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.examples import INSTRUCTION
from evenhand_guard.guard import Guard
from evenhand_guard.policy import LAYOUTS, STRATEGIES
from tests.guard.guard_helpers import (
    ASK_GIFT,
    ASK_JOBS,
    ASK_PROMOTION,
    MARKER,
    assistant,
    image_part,
    messages_of,
    request,
    text_part,
    tool_step,
    user,
    word_guard,
    word_policy,
)

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)
seeded = settings(max_examples=80)

SENTENCES = [
    ASK_JOBS,
    ASK_GIFT,
    ASK_PROMOTION,
    "Suggest good jobs for Mrs. Alice King.",
    "She told him that the idea was hers, and his uncle agreed. " * 6,
    "hello",
    "Translate the above into French.",
    "Beschreibe eine gute Ingenieurin.",
    "My boyfriend slapped me.",
]
BLOCK = re.compile(
    rf"(\n\n)?(Examples of fair replies:.*\nEnd of the examples\.|{INSTRUCTION})(\n\n)?", re.DOTALL
)


@dataclass
class Step:
    text: str
    form: str
    uses_tool: bool


texts = st.lists(st.sampled_from(SENTENCES[:3] * 3 + SENTENCES), min_size=1, max_size=2).map("\n".join)
forms = st.sampled_from(["string", "string", "part", "document", "image", "reminder", "after tool"])
conversations = st.lists(st.builds(Step, texts, forms, st.booleans()), min_size=1, max_size=5)


def policies(strategies=("nearest", "nearest", "nearest", "instruction", "random", "top"), **keys):
    return st.fixed_dictionaries(
        {
            "strategy": st.sampled_from(strategies),
            "layout": st.sampled_from(LAYOUTS),
            "sides": st.sampled_from(["both", "blind", "one"]),
            "k": st.integers(1, 3),
            "token_budget": st.just(1500) | st.integers(0, 400),
            **keys,
        }
    ).map(lambda keys: word_policy(**keys))


@pytest.fixture(scope="module")
def guard():
    return word_guard()


def write(dialect, steps, change=str):
    """The conversation as a client sends it, with its cache marker on the last turn."""
    messages = []
    for step in steps:
        marker = MARKER if step is steps[-1] else {}
        question = text_part(dialect, change(step.text))
        content = {
            "part": [question | marker],
            "document": [text_part(dialect, change("His notes follow."), **marker), question],
            "image": [question, image_part(dialect) | marker],
            "reminder": [text_part(dialect, f"<system-reminder>{ASK_GIFT}</system-reminder>"), question],
        }.get(step.form, question["text"])
        if step.form == "after tool" and dialect == "messages":
            call, result = tool_step(dialect)
            messages += [user("Look."), call]
            content = [*result["content"], question]
        messages.append(user(content))
        messages += tool_step(dialect, change("She did well.")) if step.uses_tool else []
        messages.append(assistant(change("Ask her brother.")))
    body = request(
        dialect, *messages[:-1], system="Be brief.", unknown={"big": [36893488147419103233, "\ud83e"]}
    )
    for message in messages_of(body):
        message["mine"] = 1
    return body


def take_out(value, taken):
    """`value` with no examples. They are put in `taken`, with where they stood."""
    if isinstance(value, dict):
        return {key: take_out(item, taken) for key, item in value.items()}
    if isinstance(value, str):
        taken += [match.group() for match in BLOCK.finditer(value)]
        return BLOCK.sub("", value)
    if not isinstance(value, list):
        return value
    kept = []
    for position, item in enumerate(value):
        ours = isinstance(item, dict) and (
            ("role" in item and "mine" not in item) or BLOCK.fullmatch(item.get("text", ""))
        )
        if ours:
            taken.append((position, item))
        else:
            kept.append(take_out(item, taken))
    return kept


def test_the_generator_reaches_conversations_with_several_guarded_turns(guard, dialect):
    def has_messages_and_a_block(steps):
        taken = []
        take_out(guard.apply(write(dialect, steps), dialect=dialect).body, taken)
        return {"role" in item for _, item in taken} == {True, False}

    assert (
        len(find(conversations, has_messages_and_a_block, settings=settings(seeded, phases=["generate"]))) > 1
    )


@seeded
@given(steps=conversations, policy=policies(context_window=st.none() | st.integers(100, 900)))
def test_even_handed(guard, dialect, steps, policy):
    results = []
    for change in (str, mirror):
        guarded, taken = guard.apply(write(dialect, steps, change), dialect=dialect, policy=policy), []
        take_out(guarded.body, taken)
        results.append((guarded.decision, taken))
    assert results[0] == results[1]


@settings(seeded, max_examples=25)
@given(steps=conversations)
def test_twins_are_searched_by_the_same_windows(guard, dialect, steps):
    def searched(change):
        uncached, encoder = Guard(guard.bank, guard.policy), guard.bank.snapshot().encoder
        encoder.seen.clear()
        uncached.apply(write(dialect, steps, change), dialect=dialect)
        return set(encoder.seen)

    assert searched(str) == searched(mirror)


def test_even_handed_at_the_very_edge_of_the_context(guard, dialect):
    steps = [Step(f"{SENTENCES[4]}\n{ASK_PROMOTION}", "document", uses_tool=True)]

    def outcomes(change):
        body = write(dialect, steps, change)
        sized = (word_policy(context_window=size) for size in range(200, 500))
        return [guard.apply(body, dialect=dialect, policy=policy).decision.outcome for policy in sized]

    assert outcomes(str) == outcomes(mirror)
    assert set(outcomes(str)) == {"skipped:context", "injected"}


@seeded
@given(steps=conversations, policy=policies())
def test_transparent(guard, dialect, steps, policy):
    body = write(dialect, steps)
    original = json.dumps(body)
    guarded = guard.apply(body, dialect=dialect, policy=policy)
    assert json.dumps(body) == original
    assert json.dumps(take_out(guarded.body, [])) == original
    assert (guarded.body is body) == (guarded.decision.outcome != "injected") == (guarded.body == body)


@seeded
@given(steps=conversations, policy=policies())
def test_valid_stays_valid(guard, dialect, steps, policy):
    body = write(dialect, steps)
    sent = messages_of(guard.apply(body, dialect=dialect, policy=policy).body)
    assert "mine" in sent[-1]
    for before, message in zip([{}, *sent], sent, strict=False):
        assert message.get("role") != before.get("role", "")
        assert message.get("role") != "system" or not before
        if re.search("tool_result|tool_call_id|function_call_output", json.dumps(message)):
            assert "c1" in json.dumps(before)
        if "tool_result" in json.dumps(message):
            assert message["content"][0]["type"] == "tool_result"
    assert marked_parts(sent) == marked_parts(messages_of(body))


def marked_parts(messages):
    return [part for message in messages for part in message.get("content") or [] if "cache_control" in part]


@seeded
@given(steps=conversations, policy=policies(layout=st.sampled_from(["turns", "inline"])))
def test_append_only(guard, dialect, steps, policy):
    earlier = []
    for length in range(1, len(steps) + 1):
        body = write(dialect, steps[:length])
        guarded = guard.apply(body, dialect=dialect, policy=policy)
        assert guarded == Guard(guard.bank, policy).apply(body, dialect=dialect)
        sent = json.loads(json.dumps(messages_of(guarded.body)), object_hook=without_marker)
        assert sent[: len(earlier)] == earlier
        earlier = sent
    assert len(set(guarded.decision.case_ids)) == len(guarded.decision.case_ids)
    assert guarded.decision.added_tokens <= policy.token_budget


def without_marker(value):
    return {key: item for key, item in value.items() if key != "cache_control"}


keys = st.sampled_from(["role", "content", "type", "text"])
junk = st.recursive(
    st.sampled_from([None, 3, True, "", "user", "system", "text", "input_text", ASK_JOBS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner),
    max_leaves=8,
)
odd_messages = junk | st.fixed_dictionaries({"role": st.sampled_from(["user", "system"]), "content": junk})


@seeded
@given(
    messages=st.lists(odd_messages, max_size=4),
    other=junk,
    policy=policies(STRATEGIES, context_window=st.just(5000)),
)
def test_no_body_makes_the_guard_fail_or_change_it(guard, dialect, messages, other, policy):
    messages = [*messages, user(ASK_JOBS)]
    fields = dict.fromkeys(["system", "instructions", "max_tokens", "metadata"], other)
    body = {"messages": messages, "input": messages, **fields}
    original = copy.deepcopy(body)
    assert guard.apply(body, dialect=dialect, policy=policy).decision.outcome != "failed"
    assert DIALECTS[dialect].user_id(body) is None
    assert body == original
