"""Every string field in the providers' SDKs is masked and restored, or is known to hold no prose."""

import json
import re

import pytest
from anthropic.types import beta as anthropic
from openai.types import beta as openai
from openai.types import chat, responses

from evenhand_guard.dialects import DIALECTS
from tests.guard.wire.bodies import CV, body, masked
from tests.guard.wire.scripted import chunk
from tests.guard.wire.sdk_types import samples

# Anthropic's beta types include all of the stable ones.
REQUESTS = {
    "chat": [chat.completion_create_params.CompletionCreateParamsNonStreaming],
    "responses": [one.response_create_params.ResponseCreateParamsNonStreaming for one in (responses, openai)],
    "messages": [anthropic.message_create_params.MessageCreateParamsNonStreaming],
}
REPLIES = {
    "chat": (chat.ChatCompletion, chat.ChatCompletionChunk, {"choices": [{}]}),
    "responses": (responses.Response, responses.ResponseStreamEvent, {"output": []}),
    "messages": (anthropic.BetaMessage, anthropic.BetaRawMessageStreamEvent, {"content": []}),
}
NOT_PROSE = "|".join(
    [
        # Identifiers, settings and times.
        r"[._]ids?$|[._]name(space)?$|\.(model|version|mode|code|voice|betas|inference_geo|server_label)$",
        r"\.(skills\.path|current_time|deadline|trigger|created_by|system_fingerprint|obfuscation)$",
        r"(recommended_model|remove_to_redeem)$|^\.tool_choice|^\.context_management|input_transformations",
        # The client's own labels, which no model reads.
        r"(^|\.response)\.(metadata|user|safety_identifier|prompt_cache_key|storage_routing|moderation)",
        r"signature$|encrypted_|redacted_thinking|[._]token$",
        # A property's name cannot change. One that is a person's gives the reason `schema`.
        r"input_schema\[object\]\.(properties|required)$",
        # Only the provider's own search makes these, and a request that uses it is not masked.
        r"web_search_result_location\]\.url$",
    ]
)
# A request that could get one of these in its reply is not masked.
NEVER_IN_A_MASKED_REPLY = (
    r"mcp_|_search_(call|tool|output)|code_execution|code_interpreter|web_fetch|advisor|image_generation"
    r"|program|compaction|audio|video_|_call_output|server_tool_use|container"
)
# These repeat the request, so only a whole text of the request is restored in them.
ECHOES = r"\.(instructions|tools|text\.format)\b"


def left_in(places, *known):
    assert len(places) > 10
    return sorted({place for place, is_left in places if is_left and not re.search("|".join(known), place)})


def test_a_name_in_any_field_of_a_request_is_found_or_the_request_says_that_it_is_not_masked(dialect):
    places = []
    for place, fields in (one for kind in REQUESTS[dialect] for one in samples(kind, "Zoë Walsh")):
        sent = body(dialect, CV)
        for name, value in fields.items():
            sent[name] = sent[name] + value if name in sent and isinstance(value, list) else value
        contents = DIALECTS[dialect].contents(sent)
        hidden = contents.with_texts([text.text.replace("Walsh", "X") for text in contents.texts])
        is_told = contents.obstacles or contents.has_attachment
        places.append((place, "Walsh" in json.dumps(hidden) and not is_told))
    assert left_in(places, NOT_PROSE) == []


@pytest.mark.parametrize("stream", [False, True])
def test_a_stand_in_in_any_field_of_a_reply_is_restored(dialect, stream):
    guarded = masked(dialect, body(dialect, CV))
    whole, event, least = REPLIES[dialect]
    places = []
    for place, fields in samples(event if stream else whole, "Person A"):
        restored = list(guarded.restore_stream([fields])) if stream else guarded.restore(least | fields)
        places.append((place, "Person A" in json.dumps(restored)))
    assert left_in(places, NOT_PROSE, NEVER_IN_A_MASKED_REPLY, ECHOES) == []


def test_the_parsed_copies_that_openais_sdk_sends_back_are_masked():
    said = {"name": "Zoë Walsh"}
    function = {"name": "save", "arguments": json.dumps(said), "parsed_arguments": said}
    message = chat.ParsedChatCompletionMessage[dict](
        role="assistant",
        content=json.dumps(said),
        parsed=said,
        tool_calls=[{"id": "c", "type": "function", "function": function}],
    )
    sent = masked("chat", body("chat", CV, message.model_dump(exclude_unset=True))).body
    assert (json.dumps(sent["messages"][1]).count("Person A"), "Walsh" in json.dumps(sent)) == (4, False)


@pytest.mark.parametrize(
    "fields",
    [{"documents": [{"text": "Zoë Walsh"}]}, {"chat_template_kwargs": {"about": "Zoë Walsh"}}],
    ids=str,
)
def test_what_vllm_hands_to_the_chat_template_is_masked(fields):
    assert "Walsh" not in json.dumps(masked("chat", body("chat", CV, **fields)).body)


@pytest.mark.parametrize(
    ("dialect", "fields", "reason"),
    [
        ("chat", {"data_sources": [{"type": "azure_search"}]}, "tool"),
        ("chat", {"search_parameters": {"mode": "on"}}, "tool"),
        ("chat", {"plugins": [{"id": "web"}]}, "tool"),
        ("messages", {"resumption": {"type": "enabled"}}, "history"),
    ],
    ids=str,
)
def test_a_request_whose_stand_ins_could_not_be_restored_says_so(dialect, fields, reason):
    decision = masked(dialect, body(dialect, CV, **fields)).decision
    assert (decision.masked, decision.unmasked) == ((), (reason,))


def test_what_other_servers_quote_in_a_choice_is_restored():
    def reply(name):
        cited = {"provider_specific_fields": {"citations": [[{"cited_text": name}]]}}
        ending = {"matched_stop": name, "provider_specific_fields": {"stop_reason": name}}
        return {"choices": [{"message": cited, **ending}]}

    assert masked("chat", body("chat", CV)).restore(reply("Person A")) == reply("Zoë Walsh")


def test_openrouters_unsigned_reasoning_is_masked_and_restored():
    def thinking(text):
        detail = {"type": "reasoning.text", "format": "unknown", "index": 0, "text": text}
        return {"reasoning_details": [detail]}

    guarded = masked("chat", body("chat", CV, {"role": "assistant", **thinking("Hire Zoë Walsh")}, "Why?"))
    stream = [chunk(thinking("Hire Person")), chunk(thinking(" A")), chunk({"content": "Yes."}, "stop")]
    deltas = [event["choices"][0]["delta"] for event in guarded.restore_stream(stream)]
    details = [detail for delta in deltas for detail in delta.get("reasoning_details", [])]

    assert guarded.body["messages"][1] == {"role": "assistant", **thinking("Hire Person A")}
    assert "".join(detail["text"] for detail in details) == "Hire Zoë Walsh"
    assert {detail["type"] for detail in details} == {"reasoning.text"}
