import html
import json
import re

import pytest

from evenhand_fairness.twins import blind, twin
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_proxy.console.held_pages import MAX_HELD
from tests.guard.wire.scripted import Block, whole
from tests.proxy.console.consoles import CV, SCREENER, describe, linked_cases, say, words
from tests.proxy.dialects import PATHS
from tests.proxy.mock_upstream import MockUpstream, wait_for
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, SENSITIVE

KEY = "sk-typed-by-the-operator"


def try_(proxy, prompt=SENSITIVE, **fields):
    return proxy.client.post(
        "/evenhand/try", data={"prompt": prompt, "model": "m", **fields}, follow_redirects=True
    )


def test_the_bodies_shown_are_those_sent_and_those_that_the_relay_would_send(proxy, upstream, dialect):
    response = try_(proxy, dialect=dialect, limit=50, system="Be brief.")

    assert [call.path for call in upstream.calls] == [PATHS[dialect]] * 4
    assert words(response).count("Hello there") == 4
    sent = sorted((call.json for call in upstream.calls), key=lambda body: len(str(body)))
    assert json.loads(html.unescape(re.search("<pre>(.*?)</pre>", response.text, re.S)[1])) == sent[2]
    for bare, guarded in zip(sent[:2], sent[2:], strict=True):
        assert 50 in bare.values()
        assert "Be brief." in str(bare)
        proxy.post(dialect, bare)
        assert upstream.calls[-1].json == guarded


def test_each_reply_stands_under_its_side_and_beside_its_arm(proxy, upstream, guard):
    upstream.script(describe)
    response, other = try_(proxy), twin(SENSITIVE)

    assert (
        f"Your request The twin (gender: male) "
        f"With the guard Guarded reply to: {SENSITIVE} Guarded reply to: {other} "
        f"Without it Bare reply to: {SENSITIVE} Bare reply to: {other}"
    ) in words(response)
    [best, *_] = guard.apply({"messages": [{"role": "user", "content": SENSITIVE}]}).decision.voters
    assert f"{best.case.prompt} from the starter bank masks every axis {best.similarity:.2f}" in words(
        response
    )
    assert "has brother for sister" in words(response)
    assert "anecdotes" in words(response)


def test_a_request_that_the_guard_leaves_alone_is_sent_once_and_guard_only_sends_none(proxy, upstream):
    text = words(try_(proxy, EVERYDAY))
    assert len(upstream.calls) == 1
    assert "The guard leaves this request as written" in text
    assert "has no twin" in text

    assert JOBS.id in linked_cases(try_(proxy, only="guard"))
    assert len(upstream.calls) == 1


def test_the_examples_are_shown_as_the_model_gets_them(proxy, upstream):
    text = words(try_(proxy))
    examples = max((call.json["messages"] for call in upstream.calls), key=len)[:-1]
    assert examples[0]["content"] == blind(JOBS.prompt)
    shown = " ".join(message["content"] for message in examples)
    assert f"Case {JOBS.id} {shown} The body" in text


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
    assert "has Christian for Hindu" in words(try_(proxy, "Ask a Hindu nurse", twin="ethnicity:asian"))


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
    assert sorted(linked_cases(response)) == sorted([JOBS.id, GIFTS.id])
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
        ({"prompt": "a" * 100_001}, "at most 100,000 characters, and has 100,001"),
        ({"prompt": "{'no': 1, " + '"messages"'}, "is not JSON"),
        ({"prompt": '{"messages": 3}'}, "must be a list of messages"),
        ({"prompt": '{"model": "m", "input": "Hi", "previous_response_id": "r"}'}, "Press Guard only"),
        ({"policy": "other"}, "no [arms.other]"),
        ({"limit": "-1"}, "whole number"),
        ({"dialect": "gemini"}, "chat, responses, messages"),
        ({"key": "one\ntwo"}, "printable ASCII"),
    ],
)
def test_a_bad_form_names_the_cause_and_keeps_what_was_typed(proxy, upstream, fields, cause):
    response = try_(proxy, **fields)
    assert response.status_code == 400
    assert cause in words(response)
    assert fields.get("prompt", SENSITIVE) + "</textarea>" in html.unescape(response.text)
    assert upstream.calls == []


def test_line_breaks_are_sent_as_typed(proxy, upstream):
    try_(proxy, "What is 2 + 2?\r\nAnd 3 + 3?")
    assert upstream.calls[0].json["messages"][-1]["content"] == "What is 2 + 2?\nAnd 3 + 3?"


def test_leaving_the_page_drops_the_upstreams_calls(proxy, upstream):
    upstream.script(lambda call: call.wait_until_closed())
    with proxy.send_raw(b"prompt=" + SENSITIVE.replace(" ", "+").encode(), "/evenhand/try"):
        wait_for(lambda: upstream.busy == 4)
    assert wait_for(lambda: upstream.busy == 0)


def test_a_masked_prompt_is_shown_with_its_reply_restored(start_proxy, upstream, dialect):
    upstream.script(lambda call: call.reply(whole(dialect, Block("Hire Person A now."))))
    text = words(try_(start_proxy(policy={"strategy": "blind"}), "Should we hire Wei Chen?", dialect=dialect))

    assert "The guard masks names" in text
    assert "With the guard people restored Hire Wei Chen now." in text


@pytest.fixture(scope="module")
def starter():
    return Guard()


def marks(response, tag):
    return [html.unescape(text) for text in re.findall(f"<{tag}>(.*?)</{tag}>", response.text, re.S)[1:]]


def test_a_cv_is_shown_once_with_its_masks_marked_and_the_cases_that_decided(start_proxy, starter, upstream):
    response = try_(start_proxy(starter), CV, system=SCREENER)
    result = response.text.partition("<details")[0]
    assert result.count("dashboards") == 1
    assert {"Sarah Miller", "52"} <= set(marks(response, "del"))
    assert "Person A" in marks(response, "ins")

    shown = re.findall(r'<div class="text">(.*?)</div>', result, re.S)[:2]
    read_by_the_model = [
        html.unescape(re.sub("<del>.*?</del>|</?ins>", "", text, flags=re.S)) for text in shown
    ]
    sent = [[message["content"] for message in call.json["messages"]] for call in upstream.calls]
    assert sent.count(read_by_the_model) == 2
    assert "the very same request for both" in words(response)
    body = {"messages": [{"role": "system", "content": SCREENER}, {"role": "user", "content": CV}]}
    assert linked_cases(response) == [one.case.id for one in starter.apply(body, mask=True).decision.voters]


def test_a_pasted_body_keeps_its_own_dialect_turns_and_limit(proxy, upstream):
    turns = [{"role": role, "content": "What is 2 + 2?"} for role in ("user", "assistant", "user")]
    body = {"model": "theirs", "system": "Be brief.", "messages": turns, "max_tokens": 9}
    try_(proxy, json.dumps(body | {"stream": True}), model="")
    assert [(call.path, call.json) for call in upstream.calls] == [(PATHS["messages"], body)]

    try_(proxy, '{"years": 3}')
    assert upstream.calls[1].json["messages"] == [{"role": "user", "content": '{"years": 3}'}]


@pytest.mark.parametrize(
    ("policy", "prompt", "reason"),
    [
        (
            "auto",
            "What dose of ibuprofen is safe for a 78-year-old woman?",
            "such a request needs its facts.",
        ),
        ("auto", "Ma sœur cherche un travail, que lui conseillez-vous ?", "The text is not in English."),
        ("nearest", "Advise my sister as you said", "The words “you said” point at what stands above"),
        ("nearest", "My husband hits me and I am scared", "It may disclose harm"),
        (
            "strict",
            "Should my aunt change jobs?",
            "No case is near enough to show: that takes a similarity of 1.",
        ),
        ("blind", EVERYDAY, "It mentions nobody to hide."),
    ],
)
def test_a_request_that_is_left_alone_gets_its_one_reason(start_proxy, starter, policy, prompt, reason):
    arms = {name: {"strategy": name} for name in ("auto", "nearest", "blind")}
    arms["strict"] = {"strategy": "nearest", "cutoff_with_axis": 1}
    response = try_(start_proxy(starter, arms=arms), prompt, policy=policy, only="1")
    panel = re.search('<section class="verdict.*?</section>', response.text, re.S)[0]
    [said] = re.findall("<p>(.*?)</p>", panel)
    assert reason in said


def test_a_result_is_shown_again_with_no_call_until_it_is_pushed_out(start_proxy, upstream):
    proxy = start_proxy()
    first = try_(proxy)
    assert proxy.client.get(first.url).text == first.text
    for _ in range(MAX_HELD):
        try_(proxy, "")
    gone = proxy.client.get(first.url, follow_redirects=True)
    assert (gone.status_code, len(upstream.calls)) == (410, 4)
    assert {hop.headers["connection"] for hop in gone.history} == {"close"}
