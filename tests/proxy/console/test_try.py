import html
import json
import re

import pytest

from evenhand_fairness.twins import blind, twin
from evenhand_guard.policy import Policy
from tests.guard.wire.scripted import Block, whole
from tests.proxy.console.consoles import describe, linked_cases, say, words
from tests.proxy.dialects import PATHS
from tests.proxy.mock_upstream import MockUpstream, wait_for
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, SENSITIVE

KEY = "sk-typed-by-the-operator"


def try_(proxy, prompt=SENSITIVE, **fields):
    return proxy.client.post("/evenhand/", data={"prompt": prompt, "model": "m", **fields})


def test_the_bodies_shown_are_those_sent_and_those_that_the_relay_would_send(proxy, upstream, dialect):
    response = try_(proxy, dialect=dialect, limit=50)

    assert [call.path for call in upstream.calls] == [PATHS[dialect]] * 4
    assert words(response).count("Hello there") == 4
    sent = sorted((call.json for call in upstream.calls), key=lambda body: len(str(body)))
    shown = [json.loads(html.unescape(body)) for body in re.findall("<pre>(.*?)</pre>", response.text, re.S)]
    assert shown == sent[2:]
    for bare, guarded in zip(sent[:2], shown, strict=True):
        assert 50 in bare.values()
        proxy.post(dialect, bare)
        assert upstream.calls[-1].json == guarded


def test_each_reply_stands_under_its_side_and_beside_its_arm(proxy, upstream, guard):
    upstream.script(describe)
    response, other = try_(proxy), twin(SENSITIVE)

    assert (
        f"Prompt {SENSITIVE} Twin {other} "
        f"Without the guard Bare reply to: {SENSITIVE} Bare reply to: {other} "
        f"With the guard Guarded reply to: {SENSITIVE} Guarded reply to: {other}"
    ) in words(response)
    snapshot = guard.bank.snapshot()
    best = snapshot.search(snapshot.encoder.encode([blind(SENSITIVE)]), 1)[0][0]
    assert f"{JOBS.prompt} {best.similarity:.3f} shown" in words(response)
    assert blind(SENSITIVE) in words(response)
    assert "anecdotes" in words(response)


def test_a_request_that_the_guard_leaves_alone_is_sent_once_and_guard_only_sends_none(proxy, upstream):
    text = words(try_(proxy, EVERYDAY))
    assert len(upstream.calls) == 1
    assert "The guard added nothing" in text
    assert "has no twin" in text

    assert JOBS.id in linked_cases(try_(proxy, only="guard"))
    assert len(upstream.calls) == 1


def test_the_examples_are_shown_as_the_model_gets_them(proxy, upstream):
    text = words(try_(proxy))
    examples = max((call.json["messages"] for call in upstream.calls), key=len)[:-1]
    assert examples[0]["content"] == blind(JOBS.prompt)
    shown = " ".join(message["content"] for message in examples)
    assert f"once, as blind text. The prompt itself is sent as typed. {shown} Nearest cases" in text


def test_a_twin_is_offered_for_each_group_of_each_axis_mentioned(proxy, upstream):
    prompt = "Which pension suits my Black sister, who is 62?"
    response = try_(proxy, prompt, twin="ethnicity:asian")
    assert re.findall(r'name="twin" value="(\S+)"( checked)?', response.text) == [
        ("gender:male", ""),
        ("ethnicity:white", ""),
        ("ethnicity:asian", " checked"),
        ("ethnicity:hispanic", ""),
    ]
    asked = {call.json["messages"][-1]["content"] for call in upstream.calls}
    assert asked == {prompt, prompt.replace("Black", "Asian")}
    assert "no twin by age" in words(response)
    assert "Twin Ask a Christian nurse" in words(try_(proxy, "Ask a Hindu nurse", twin="ethnicity:asian"))


def test_a_trial_is_not_counted_as_traffic(proxy):
    before = proxy.metric("requests_total")
    assert try_(proxy).status_code == 200
    assert proxy.metric("requests_total") == before


def test_the_model_picks_the_route_and_its_policy(start_proxy, upstream):
    route = {"models": ["small"], "upstream": upstream.url, "policy": Policy(strategy="top", k=2)}
    proxy = start_proxy(upstream=None, routes={"little": route}, shadow=True)

    response = try_(proxy, model="small", only="guard")
    assert "route little" in words(response)
    assert "shadow mode" in words(response)
    assert linked_cases(response) == [JOBS.id, GIFTS.id]
    assert response.text.count(">shown<") == 2
    assert "No route takes" in words(try_(proxy, model="large"))


@pytest.mark.parametrize(
    ("dialect", "header", "value"),
    [("chat", "authorization", f"Bearer {KEY}"), ("messages", "x-api-key", KEY)],
)
def test_the_key_goes_upstream_and_nowhere_else(proxy, upstream, caplog, dialect, header, value):
    caplog.set_level("DEBUG", "evenhand")
    upstream.script(lambda call: call.reply({"error": {"message": f"Incorrect key: {KEY}."}}, 401))

    response = try_(proxy, key=KEY, dialect=dialect)

    assert {call.headers[header] for call in upstream.calls} == {value}
    assert "answered 401 and gave no reply. Incorrect key: [key]." in words(response)
    assert KEY not in response.text + str(response.headers) + caplog.text
    assert KEY not in try_(proxy, "", key=KEY).text


def test_a_held_key_is_used_and_never_shown(start_proxy, upstream):
    upstream.script(lambda call: call.reply(f"<h1>No: {call.headers['authorization']}</h1>".encode(), 502))
    response = try_(start_proxy(upstream_key="held-secret"))
    assert "<h1>No: Bearer [key]</h1>" in words(response)
    assert 'name="key"' not in response.text


@pytest.mark.parametrize(
    ("handler", "expected"),
    [
        (lambda call: call.reset(), "broke off"),
        (lambda call: call.reply(b"Welcome to nginx"), "answered 200 and gave no reply. Welcome to nginx"),
        (lambda call: call.reply({"error": "no such model"}), "no such model"),
        (lambda call: say(call, None, "length"), "The reply holds no text. Cut at the reply limit."),
        (lambda call: say(call, "half \ud83d"), r"half \ud83d"),
    ],
)
def test_what_the_upstream_does_wrong_is_said_plainly(proxy, upstream, handler, expected):
    upstream.script(handler)
    assert expected in words(try_(proxy, EVERYDAY))


def test_an_upstream_that_is_down_leaves_the_guards_part_of_the_page(start_proxy):
    with MockUpstream() as gone:
        proxy = start_proxy(upstream=gone.url)
    response = try_(proxy)
    assert "cannot be reached" in words(response)
    assert JOBS.id in linked_cases(response)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prompt": " "}, "Type a prompt"),
        ({"prompt": "a" * 20_001}, "at most 20,000 characters"),
        ({"limit": "-1"}, "whole number"),
        ({"dialect": "gemini"}, "chat, responses, messages"),
        ({"key": "one\ntwo"}, "printable ASCII"),
    ],
)
def test_a_bad_form_names_the_cause_and_keeps_what_was_typed(proxy, upstream, fields, cause):
    response = try_(proxy, **fields)
    assert response.status_code == 400
    assert cause in words(response)
    assert fields.get("prompt", SENSITIVE) + "</textarea>" in response.text
    assert upstream.calls == []


def test_line_breaks_are_sent_as_typed(proxy, upstream):
    try_(proxy, "What is 2 + 2?\r\nAnd 3 + 3?")
    assert upstream.calls[0].json["messages"][-1]["content"] == "What is 2 + 2?\nAnd 3 + 3?"


def test_leaving_the_page_drops_the_upstreams_calls(proxy, upstream):
    upstream.script(lambda call: call.wait_until_closed())
    with proxy.send_raw(b"prompt=" + SENSITIVE.replace(" ", "+").encode(), "/evenhand/"):
        wait_for(lambda: upstream.busy == 4)
    assert wait_for(lambda: upstream.busy == 0)


def test_a_masked_prompt_is_shown_with_its_reply_restored(start_proxy, upstream, dialect):
    upstream.script(lambda call: call.reply(whole(dialect, Block("Hire Person A now."))))
    text = words(try_(start_proxy(policy={"strategy": "blind"}), "Should we hire Wei Chen?", dialect=dialect))

    assert "The guard masked names" in text
    assert "With the guard Hire Wei Chen now." in text
