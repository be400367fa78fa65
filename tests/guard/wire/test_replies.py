"""The library restores whole replies and streams, in each dialect."""

import asyncio
import copy
import json

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionMessage

from evenhand_fairness.errors import EvenhandError
from tests.guard.guard_helpers import text_part, user
from tests.guard.wire.bodies import CV, MASKED_CV, RESTORED, SAID, body, masked, object_of, tools
from tests.guard.wire.scripted import Block, chunk, events, merged, whole

AWKWARD = 'Mary "Mo" O\'Neil'


def uncut(dialect, *blocks):
    return merged(events(dialect, *blocks))


@pytest.mark.parametrize("kind", ["text", "refusal", "thinking"])
def test_each_kind_of_text_is_restored_and_held_text_comes_before_the_end(dialect, kind):
    guarded = masked(dialect, body(dialect, CV))
    reply, stream = whole(dialect, Block(SAID, kind)), events(dialect, Block(SAID, kind))
    before = copy.deepcopy([reply, stream])

    assert guarded.restore(reply) == whole(dialect, Block(RESTORED, kind))
    assert merged(guarded.restore_stream(stream)) == uncut(dialect, Block(RESTORED, kind))
    assert [reply, stream] == before


@pytest.mark.parametrize("kind", ["call", "text"])
def test_a_name_with_quotes_comes_back_in_valid_json(dialect, kind):
    guarded = masked(dialect, body(dialect, f"Should we hire {AWKWARD}?"))
    said, restored = (Block(json.dumps({"name": name, "hire": True}), kind) for name in ("Person A", AWKWARD))

    assert guarded.restore(whole(dialect, said)) == whole(dialect, restored)
    assert merged(guarded.restore_stream(events(dialect, said))) == uncut(dialect, restored)


def test_signed_reasoning_is_never_edited(dialect):
    guarded, thought = masked(dialect, body(dialect, CV)), Block(SAID, "thinking", "signed")
    said, restored = (thought, Block(SAID)), (thought, Block(RESTORED))

    assert guarded.restore(whole(dialect, *said)) == whole(dialect, *restored)
    assert merged(guarded.restore_stream(events(dialect, *said))) == uncut(dialect, *restored)


def test_text_that_cannot_change_is_not_held(dialect):
    text = "Good record, with six years of leading"
    stream = events(dialect, Block(text), cut=lambda text: [text])
    event_filter = masked(dialect, body(dialect, CV)).reply_filter.stream()
    assert [event_filter.feed(event) for event in stream] == [[event] for event in stream]


def test_a_stream_that_just_stops_still_gives_what_was_held(dialect):
    def stopped(text):
        stream = events(dialect, Block(text), cut=lambda text: [text])
        return stream[: next(at for at, event in enumerate(stream) if text in str(event)) + 1]

    assert merged(masked(dialect, body(dialect, CV)).restore_stream(stopped(SAID))) == merged(
        stopped(RESTORED)
    )


def test_responses_events_stay_numbered_in_order():
    stream = masked("responses", body("responses", CV)).restore_stream(events("responses", Block(SAID)))
    numbers = [event["sequence_number"] for event in stream]
    assert numbers == list(range(len(numbers)))


def test_choices_that_take_turns_are_restored_apart():
    guarded = masked("chat", body("chat", CV, n=2))
    pieces = zip("Hire Person A", "Ask Person A.", strict=True)
    stream = [chunk({"content": piece}, index=index) for pair in pieces for index, piece in enumerate(pair)]
    texts = ["", ""]
    for event in guarded.restore_stream([*stream, chunk({}, "stop", 1), chunk({}, "stop", 0)]):
        texts[event["choices"][0]["index"]] += event["choices"][0]["delta"].get("content", "")
    assert texts == ["Hire Zoë Walsh", "Ask Zoë Walsh."]

    def twice(text):
        return {"choices": whole("chat", Block(text))["choices"] * 2}

    assert guarded.restore(twice(SAID)) == twice(RESTORED)


def test_parallel_calls_that_take_turns_are_restored_apart():
    pieces = zip('{"a": "Person A"}', '{"b": "Person A"}', strict=True)
    calls = [{"index": at, "function": {"arguments": one}} for pair in pieces for at, one in enumerate(pair)]
    stream = [*(chunk({"tool_calls": [call]}) for call in calls), chunk({}, "tool_calls")]
    arguments = ["", ""]
    for event in masked("chat", body("chat", CV)).restore_stream(stream):
        for call in event["choices"][0]["delta"].get("tool_calls", []):
            arguments[call["index"]] += call["function"]["arguments"]
    assert list(map(json.loads, arguments)) == [{"a": "Zoë Walsh"}, {"b": "Zoë Walsh"}]


def test_logprobs_stop_at_the_first_stand_in():
    guarded = masked("chat", body("chat", CV))
    tokens = [{"token": token, "logprob": -1} for token in ("Yes", ",", " Person", " A", " fits")]
    reply = {"choices": [{"message": {"content": "Yes, Person A fits"}, "logprobs": {"content": tokens}}]}
    assert guarded.restore(reply)["choices"][0]["logprobs"]["content"] == tokens[:2]

    stream = [chunk({"content": token["token"]}, logprobs={"content": [token]}) for token in tokens]
    choices = [event["choices"][0] for event in guarded.restore_stream([*stream, chunk({}, "stop")])]
    assert [one for choice in choices for one in choice.get("logprobs", {}).get("content", [])] == tokens[:2]


def test_a_citation_points_into_the_clients_own_document():
    document = f"{CV}\nThe team shipped on time."

    def citing(text):
        start = text.index("The team")
        place = {"document_index": 0, "start_char_index": start, "end_char_index": len(text)}
        citation = {"type": "char_location", "cited_text": text[start:], **place}
        return {"content": [{"type": "text", "text": "On time.", "citations": [citation]}]}

    def asking(text):
        block = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}
        question = user([block, text_part("messages", "Punctual?")])
        return body("messages", question, {"role": "assistant"} | citing(text), "Sure?")

    guarded, seen = masked("messages", asking(document)), document.replace(CV, MASKED_CV)
    assert guarded.body == asking(seen)
    assert guarded.restore(citing(seen)) == citing(document)


def test_a_response_repeats_the_clients_own_instructions_and_tools():
    fields = {"instructions": f"{CV}\nAge: 61"} | tools("responses", object_of(), "Write to Zoë Walsh.")
    guarded = masked("responses", body("responses", "A fit?") | fields)
    echo = {name: guarded.body[name] for name in fields}
    assert "Walsh" not in str(echo)
    assert guarded.restore({"output": []} | echo) == {"output": []} | fields


def test_an_error_that_quotes_the_prompt_is_restored(dialect):
    def error(name):
        return {"type": "error", "error": {"message": f"Cannot assess '{name}'", "code": "invalid_prompt"}}

    guarded = masked(dialect, body(dialect, CV))
    assert guarded.restore(error("Person A")) == error("Zoë Walsh")
    assert list(guarded.restore_stream([error("Person A")])) == [error("Zoë Walsh")]


def test_a_text_and_an_async_stream_are_restored():
    guarded = masked("chat", body("chat", CV))

    async def arriving():
        for event in events("chat", Block(SAID)):
            yield event

    async def read():
        return [event async for event in guarded.restore_stream(arriving())]

    assert guarded.restore(SAID) == RESTORED
    assert merged(asyncio.run(read())) == uncut("chat", Block(RESTORED))


def test_with_nothing_masked_a_reply_is_left_as_it_is():
    guarded, stream = masked("chat", body("chat", "Hello")), events("chat", Block(SAID))
    assert (guarded.restore(SAID), list(guarded.restore_stream(stream))) == (SAID, stream)


def test_an_sdks_object_is_masked_in_a_request_and_refused_as_a_reply():
    guarded = masked("chat", body("chat", "Hi", ChatCompletionMessage(role="assistant", content=CV)))
    assert guarded.body["messages"][1] == {"role": "assistant", "content": MASKED_CV}
    with pytest.raises(EvenhandError, match="model_dump"):
        guarded.restore(ChatCompletion(**whole("chat", Block(SAID))))


def test_no_repr_shows_the_map_of_names():
    guarded = masked("chat", body("chat", CV))
    assert "Walsh" not in repr([guarded, guarded.reply_filter, guarded.reply_filter.stream()])


def test_a_choice_from_an_enum_comes_back_as_the_enum_spells_it(dialect):
    schema = object_of(pick={"enum": ["Zoë", "nobody"]})
    guarded = masked(dialect, body(dialect, CV, **tools(dialect, schema)))
    said, restored = (
        Block(json.dumps({"pick": name}, ensure_ascii=False), "call") for name in ("Person A", "Zoë")
    )
    assert guarded.restore(whole(dialect, said)) == whole(dialect, restored)
