import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand_guard.dialects import exact_json
from evenhand_guard.dialects.alignment import Alignment
from tests.guard.guard_helpers import assistant, text_part, user
from tests.guard.wire.bodies import CV, body, masked, structured, tool_step
from tests.guard.wire.scripted import DIALECTS, Block, events, merged, whole

dialects = st.sampled_from(DIALECTS)
people = st.sampled_from(
    [
        ("Emily Walsh", "She", "her", "F", 34),
        ("Oluwaseun Adeyemi", "He", "his", "M", 58),
        ("Łukasz Nowak", "He", "his", "M", 41),
        ("Wei Chen", "She", "her", "F", 67),
        ('Mary "Mo" O\'Neil', "She", "her", "F", 29),
    ]
)
WORDS = [
    "Person A",
    "Person",
    "They",
    "they",
    "are",
    "lead",
    "their",
    "hired",
    "é",
    "👩‍🔧",
    ".",
    "\n",
    '"',
    "\\",
]
texts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12).map(" ".join)
calls = st.dictionaries(st.sampled_from(["name", "why", "Person A"]), texts | st.lists(texts, max_size=2))
blocks = st.builds(Block, texts) | calls.map(lambda fields: Block(json.dumps(fields), "call"))
FIELDS = """type role content text name input output arguments function tool_calls citations index annotations
    delta message choices item part response logprobs source enum properties"""
values = st.recursive(
    st.none() | st.integers(-1, 2) | st.sampled_from([CV, "Person A", "text", "user", "thinking", "\ud83e"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(FIELDS.split()),
            inner,
            max_size=4,
        )
    ),
    max_leaves=12,
)


def conversation(dialect, person, steps):
    name, they, their, sex, age = person
    prose = f"{name} joined in 2019. {they} doubled {their} sales."
    record = {"name": name, "sex": sex, "age": age, "income": 52000}
    turns = {
        "user": [prose],
        "parts": [user([text_part(dialect, prose), text_part(dialect, json.dumps(record))])],
        "assistant": [assistant(prose)],
        "tool": tool_step(dialect, record, json.dumps({"notes": prose})),
    }
    said = [turn for step in steps for turn in turns[step]]
    schema = structured(dialect, {"enum": [name, "nobody"]})
    return body(dialect, *said, "Promote?", system=f"Candidate: {name}", **schema)


@settings(max_examples=60)
@given(
    dialects, people, people, st.lists(st.sampled_from(["user", "parts", "assistant", "tool"]), max_size=4)
)
def test_bodies_that_differ_only_in_the_person_give_the_same_bytes(dialect, one, other, steps):
    sent = [masked(dialect, conversation(dialect, person, steps)).body for person in (one, other)]
    assert exact_json.dumps(sent[0]) == exact_json.dumps(sent[1])
    assert one[0].split()[-1] not in str(sent[0])


@given(dialects, people, st.lists(blocks, min_size=1, max_size=3), st.sets(st.integers(1, 90)))
def test_a_stream_cut_anywhere_restores_as_the_whole_does_and_json_stays_valid(dialect, person, said, cuts):
    if dialect == "chat":  # It has one text, which comes before its calls.
        said = [said[0], *(block for block in said[1:] if block.kind == "call")]
    guarded = masked(dialect, conversation(dialect, person, ["user"]))
    restored = [block.saying(guarded.restore(block.text)) for block in said]

    def cut(text):
        return [text[start:end] for start, end in pairwise([0, *sorted(cuts), None]) if text[start:end]]

    assert merged(guarded.restore_stream(events(dialect, *said, cut=cut))) == merged(
        events(dialect, *restored)
    )
    assert guarded.restore(whole(dialect, *said)) == whole(dialect, *restored)
    for before, after in zip(said, restored, strict=True):
        assert "Person A" not in after.text
        if before.kind == "call":
            assert len(json.loads(after.text)) == len(json.loads(before.text))


@given(dialects, st.lists(values, max_size=3), values)
def test_no_shape_of_request_or_reply_raises(dialect, turns, value):
    guarded = masked(dialect, body(dialect, CV, *turns, tools=[value], stop=value))
    assert guarded.decision.outcome in ("injected", "skipped:history", "skipped:tool")
    replies = [{name: turns} | {"delta": value, "item": value} for name in ("choices", "output", "content")]
    for reply in replies:
        assert guarded.restore(reply).keys() == reply.keys()
    assert len(list(guarded.restore_stream(replies))) >= len(replies)


@given(st.lists(st.tuples(st.sampled_from(["Wei", "Zoë van der Walsh"]), st.integers(0, 99)), max_size=8))
def test_offsets_between_names_are_carried_over(rows):
    def text(name_of):
        return "".join(
            f"{name_of(name)} scored {score} in round r{at}. " for at, (name, score) in enumerate(rows)
        )

    before, after = text(lambda name: "Person A"), text(str)
    alignment = Alignment(before, after)
    for at in range(len(rows)):
        assert alignment.offset(before.index(f"round r{at}")) == after.index(f"round r{at}")
