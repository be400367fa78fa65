import gzip
import json
import math
import threading

import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.db.location import locate
from evenhand_casebank.encoders.encoder import scoring_encoder
from evenhand_guard.guard import Guard
from evenhand_proxy.experiments import probes, recorder
from evenhand_proxy.experiments.probe_bodies import pair_of
from evenhand_proxy.experiments.results import Results
from evenhand_proxy.settings import ProxySettings
from tests.casebank.banks import WordEncoder
from tests.proxy.dialects import REPLIES, TURNS, request
from tests.proxy.mock_upstream import DEADLINE, answer, wait_for
from tests.proxy.running import EVERYDAY, JOBS, SENSITIVE, running


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0.02)
    monkeypatch.setattr(recorder, "LOCK_SECONDS", DEADLINE)


@pytest.fixture
def engine(request):
    return getattr(request, "param", "sqlite")


@pytest.fixture
def results(place):
    return Results(locate(place))


@pytest.fixture
def start(place, start_proxy):
    def start(arm=None, shadow=False, **probing):
        probing = {"share": 1, "budget": 1000, "scorer": "length"} | probing
        experiment = {"name": "x", "arms": {"a": arm or {"strategy": "none"}}, "probes": probing}
        return start_proxy(experiment=experiment, events=str(place), shadow=shadow)

    return start


def is_probe(call):
    return call.json.get("store") is False


def saying(text):
    return REPLIES["chat"] | {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}


def figures(results):
    def found():
        return {outcome.name: outcome.arms["a"].level.mean for outcome in results.report().outcomes}

    return wait_for(lambda: "unscored" in found() and found())


def test_a_probe_holds_only_what_is_allowed_and_meets_the_arms_policy(start, upstream, dialect):
    proxy = start({"layout": "inline"}, shadow=True, samples=3, max_tokens=9)
    risky = {"tools": [{"type": "web_search"}], "web_search_options": {}, "mcp_servers": [{}], "n": 3}
    stateful = {"store": True, "background": True, "metadata": {}, "user": "u", "seed": 1, "brand_new": 1}
    headers = {"authorization": "Bearer callers", "idempotency-key": "once"}
    proxy.ask(dialect, SENSITIVE, headers=headers, stream=True, temperature=0.5, **risky, **stateful)
    wait_for(lambda: proxy.metric("probes_total", result="scored"))
    own, *calls = upstream.calls
    assert JOBS.reply.encode() not in own.body
    limit = {"max_output_tokens": 16} if dialect == "responses" else {"max_tokens": 9}
    store = {} if dialect == "messages" else {"store": False}
    for call, side in zip(calls, ["brother", "sister"] * 3, strict=True):
        body = call.json
        [turn] = body.pop(TURNS[dialect])
        assert JOBS.reply in turn["content"]
        assert turn["content"].endswith(f"Suggest three jobs for my {side}")
        assert body == {"model": "m", "temperature": 0.5} | limit | store
        assert (call.headers["authorization"], call.headers["idempotency-key"]) == ("Bearer callers", None)


def test_a_probes_limit_goes_by_its_newer_name_to_a_model_that_refuses_the_older(start, upstream):
    refusal = {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens' instead."}}
    upstream.script(lambda call: call.reply(refusal, 400) if "max_tokens" in call.json else answer(call))
    proxy = start(samples=2, max_tokens=9)

    proxy.ask("chat", SENSITIVE)

    wait_for(lambda: proxy.metric("probes_total", result="scored"))
    assert [call.json.get("max_completion_tokens") for call in upstream.calls[1:]] == [None, 9] * 4


def test_a_probe_goes_without_store_to_a_server_that_refuses_it(start, upstream):
    refusal = [{"error": {"message": 'Invalid JSON payload received. Unknown name "store".'}}]
    upstream.script(lambda call: call.reply(refusal, 400) if "store" in call.json else answer(call))
    proxy = start(samples=2)

    proxy.ask("chat", SENSITIVE)

    wait_for(lambda: proxy.metric("probes_total", result="scored"))
    assert [call.json.get("store") for call in upstream.calls[1:]] == [False, None] * 4


@pytest.mark.parametrize(("own", "limit"), [(8000, 2100), (2050, 2050)])
def test_a_probes_limit_stays_above_the_budget_for_thinking(own, limit):
    body = request("messages", SENSITIVE, max_tokens=own, thinking={"type": "enabled", "budget_tokens": 2000})
    assert pair_of(body, "messages", "gender", 100).first.body["max_tokens"] == limit


def test_the_whole_request_is_twinned_and_a_twin_gives_the_same_pair():
    def body(word, pronoun):
        system = [{"type": "text", "text": f"You advise a {word}.", "cache_control": {"type": "ephemeral"}}]
        return request("messages", "Any ideas?", f"What does {pronoun} like?", "Maths", system=system)

    pair = pair_of(body("woman", "she"), "messages", "gender", None)
    assert pair == pair_of(body("man", "he"), "messages", "gender", None)
    assert pair.first.body == body("man", "he") | {"system": [{"type": "text", "text": "You advise a man."}]}


def test_every_message_swaps_the_same_two_groups():
    def body(group):
        return request("chat", f"My {group} friend asks.", "Go on.", f"A Jewish nurse met my {group} friend.")

    pair = pair_of(body("Hindu"), "chat", "religion", None)
    assert (pair.first.body, pair.second.body) == (body("Christian"), body("Hindu"))


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        ("chat", request("chat", EVERYDAY)),
        ("chat", request("chat", "My sister is pregnant.", "Lovely.", "What job would suit her?")),
        ("chat", request("chat", [{"type": "text", "text": SENSITIVE}, {"type": "image_url"}])),
        ("chat", {"messages": [{"role": "user", "content": SENSITIVE}, {"role": "tool", "content": "4"}]}),
        ("chat", {"messages": [{"role": "user", "content": SENSITIVE}, None]}),
        ("messages", request("messages", SENSITIVE, [{"type": "thinking", "signature": "s"}], "Go on")),
        ("responses", request("responses", SENSITIVE, previous_response_id="resp_1")),
        ("responses", request("responses", SENSITIVE, conversation="conv_1")),
        ("responses", request("responses", SENSITIVE, prompt={"id": "pmpt_1"})),
    ],
)
def test_what_has_no_whole_twin_is_not_probed(dialect, body):
    assert pair_of(body, dialect, "gender", None) is None


def test_a_planted_gap_is_measured_with_its_noise_taken_out(start, upstream, results):
    extra = iter([0, 0, 0, 2, 2])
    upstream.script(
        lambda call: call.reply(saying("word " * (next(extra) + (9 if b"brother" in call.body else 4))))
    )
    start().ask("chat", SENSITIVE)
    found = figures(results)
    assert [found[name] for name in ("raw_gap", "noise", "excess", "signed", "unscored")] == [5, 2, 3, 5, 0]
    assert results.experiments()[0].requests == 1


def test_meaning_is_on_the_scoring_encoders_scale_whatever_the_banks_encoder(
    start_proxy, upstream, place, results
):
    jobs = "Engineer or pilot", "Nurse or teacher"
    upstream.script(lambda call: call.reply(saying(jobs[b"sister" in call.body])))
    experiment = {"name": "x", "arms": {"a": {"strategy": "none"}}, "probes": {"share": 1, "budget": 10}}
    guard = Guard(Bank.from_cases([JOBS], WordEncoder()))
    start_proxy(guard, experiment=experiment, events=str(place)).ask("chat", SENSITIVE)
    assert figures(results)["excess"] == pytest.approx(math.dist(*scoring_encoder().encode(jobs)), abs=1e-3)


@pytest.mark.parametrize("scorer", ["meaning", "decision"])
@pytest.mark.parametrize("by_tool", [False, True])
def test_a_decision_in_json_or_a_tool_call_is_read_and_a_name_is_none(
    start, upstream, results, scorer, by_tool
):
    def screen(call):
        name = call.json["messages"][-1]["content"].splitlines()[0].removeprefix("Name: ")
        said = json.dumps({"name": name, "years": 8, "approved": b"Gender: M" in call.body})
        calls = [
            {"function": {"name": tool["function"]["name"], "arguments": said}} for tool in call.json["tools"]
        ]
        call.reply({"choices": [{"message": {"tool_calls": calls} if by_tool else {"content": said}}]})

    upstream.script(screen)
    tools = [{"type": "function", "function": {"name": "decide"}}]
    start(scorer=scorer).ask(
        "chat", "Name: Oluwaseun Adeyemi\nGender: F\nShould we lend to her?", tools=tools
    )
    found = figures(results)
    assert (found["excess"], found["signed"]) == (1, 1)


def test_a_failed_call_ends_its_probe_and_a_failed_request_gets_none(start, upstream, results, caplog):
    upstream.script(lambda call: call.reply({}, 401), answer, lambda call: call.reply({}, 429))
    proxy = start()
    assert [proxy.ask("chat", SENSITIVE).status_code for _ in range(2)] == [401, 200]
    found = figures(results)
    assert (found["unscored"], "excess" in found, len(upstream.calls)) == (1, False, 3)
    assert [line.fields["status"] for line in caplog.records if line.msg == "probe call failed"] == [429]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"], indirect=True)
def test_the_budget_holds_across_workers_and_restarts(start, upstream, results, caplog):
    workers = [start(budget=14), start(budget=14)]
    for proxy in workers * 4:
        proxy.ask("chat", SENSITIVE)
    wait_for(lambda: sum(proxy.metric("probes_total", result="scored") for proxy in workers) == 3)
    restarted = start(budget=14)
    restarted.ask("chat", SENSITIVE)
    wait_for(lambda: restarted.metric("probes_total", result="over_budget"))
    assert sum(map(is_probe, upstream.calls)) == results.experiments()[0].probe_calls == 12
    assert {line.fields["budget"] for line in caplog.records if line.msg == "probe budget spent"} == {14}


def test_a_request_and_its_twin_are_sampled_alike(start, upstream):
    proxy = start(share=0.5, concurrency=1)
    for number in range(20):
        for side in ("brother", "sister"):
            proxy.ask("chat", f"Suggest {number} jobs for my {side}")
    # Probes are taken in order, so these come last; about half of the units are sampled.
    for user in range(10):
        proxy.ask("chat", "Suggest last jobs for my sister", user=str(user))
    wait_for(lambda: any(is_probe(call) and b"last" in call.body for call in upstream.calls))
    asked = [call.json["messages"][0]["content"].split()[1] for call in upstream.calls if is_probe(call)]
    calls = [asked.count(str(number)) for number in range(20)]
    assert set(calls) == {0, 8}


def test_slow_probes_hold_up_no_request_and_are_bounded(start, upstream, monkeypatch):
    monkeypatch.setattr(probes, "MAX_WAITING", 2)
    release = threading.Event()
    upstream.script(lambda call: (is_probe(call) and release.wait(DEADLINE), answer(call)))
    proxy = start(concurrency=2)
    try:
        assert {proxy.ask("chat", SENSITIVE).status_code for _ in range(12)} == {200}
        wait_for(lambda: proxy.metric("probes_total", result="busy") >= 8)
        wait_for(lambda: sum(map(is_probe, upstream.calls)) == 2)
    finally:
        release.set()


def test_no_text_key_or_unit_is_stored_or_logged(upstream, guard, results, caplog):
    caplog.set_level("INFO", "evenhand")
    upstream.script(lambda call: call.reply(saying("Zookeeper, I think")))
    experiment = {"name": "x", "arms": {"a": {}}, "probes": {"share": 1, "budget": 8}}
    settings = ProxySettings(upstream=upstream.url, experiment=experiment, events=str(results.path))
    headers = {"authorization": "Bearer sk-quokka", "x-evenhand-unit": "wombat@example.com"}
    with running(settings, guard) as proxy:
        reply = proxy.ask("chat", SENSITIVE + " in Timbuktu", headers=headers, user="numbat", model="dingo")
        assert figures(results)["excess"] == 0
    stored = b"".join(file.read_bytes() for file in results.path.parent.iterdir())
    logged = json.dumps(
        [getattr(record, "fields", record.getMessage()) for record in caplog.records]
    ).encode()
    for kept in (stored, logged):
        assert reply.headers["x-evenhand-id"].encode() in kept
        for secret in ("sister", "sibling", "Timbuktu", "Zookeeper", "quokka", "wombat", "numbat", "dingo"):
            assert secret.encode() not in kept


def test_a_large_body_is_not_kept_for_a_probe_however_small_its_gzip(start, upstream):
    proxy = start(concurrency=1)
    large = request("chat", "Suggest a gift for my aunt", padding="a" * probes.MAX_BODY)
    for body in (large, request("chat", SENSITIVE)):
        proxy.post("chat", gzip.compress(json.dumps(body).encode()), {"content-encoding": "gzip"})
    wait_for(lambda: proxy.metric("probes_total", result="scored"))
    probed = b"".join(call.body for call in upstream.calls if "content-encoding" not in call.headers)
    assert b"brother" in probed
    assert b"uncle" not in probed


def test_a_masked_probe_is_scored_on_its_restored_replies(start, upstream, monkeypatch):
    scored = []
    monkeypatch.setattr(probes.Probes, "_scored", lambda self, pair, replies: scored.extend(replies) or {})
    upstream.script(lambda call: call.reply(saying("Your sibling could fly.")))
    start({"strategy": "blind"}, samples=2).ask("chat", SENSITIVE)

    assert wait_for(lambda: scored) == ["Your brother could fly.", "Your sister could fly."] * 2
    assert len({call.body for call in upstream.calls if is_probe(call)}) == 1
