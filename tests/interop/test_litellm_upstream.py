"""`litellm:` upstreams: the real LiteLLM inside `evenhand serve`, against mocks of providers."""

import gzip
import json
import socket
import threading
from importlib.util import find_spec

import httpx
import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_guard import dialects
from evenhand_guard.dialects.summary import Summary
from evenhand_proxy.relay.events import EventSplitter
from evenhand_proxy.server.access import Access
from evenhand_proxy.settings import ProxySettings
from tests.guard.wire.bodies import CV, MASKED_CV, RESTORED, SAID
from tests.guard.wire.scripted import Block
from tests.interop import providers, sdks
from tests.interop.processes import evenhand_serve
from tests.proxy.dialects import PATHS, REPLIES, TURNS, request
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, wait_for
from tests.proxy.running import EVERYDAY, JOBS, SENSITIVE

pytestmark = pytest.mark.skipif(not find_spec("litellm"), reason="LiteLLM is absent: scripts/setup litellm")

SETTINGS = """
bank = "{bank}"
upstream = "litellm:anthropic/claude-haiku-4-5"
upstream_key = "sk-operator"
routes.ollama = {{ models = ["ollama"], upstream = "litellm:ollama_chat/m" }}
routes.blind.models = ["blind"]
routes.blind.upstream = "litellm:anthropic/claude-haiku-4-5"
routes.blind.upstream_key = "sk-operator"
routes.blind.policy.strategy = "blind"
routes.opus = {{ models = ["opus"], upstream = "litellm:anthropic/claude-opus-4-8", upstream_key = "k" }}
routes.gpt = {{ models = ["gpt"], upstream = "litellm:openai/gpt-5", upstream_key = "sk-operator" }}
routes.gemini = {{ models = ["gemini"], upstream = "litellm:gemini/gemini-2.5-flash", upstream_key = "k" }}
routes.dead = {{ models = ["dead"], upstream = "litellm:hosted_vllm/m" }}
"""


class Provider(MockUpstream):
    """LiteLLM also asks Ollama about its models. Those calls are answered, and left out of `calls`."""

    def taking(self, call):
        if call.path in ("/api/show", "/api/tags"):
            return self._describer.taking(call)
        return super().taking(call)

    def __enter__(self):
        self._describer = MockUpstream().__enter__()
        self._describer.script(lambda call: call.reply({"template": "tools", "model_info": {}, "models": []}))
        return super().__enter__()

    def __exit__(self, *_):
        self._describer.__exit__()
        super().__exit__()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    (folder / ".env").write_text("OLLAMA_API_KEY=stray\n")
    return folder


@pytest.fixture(scope="module")
def shared_provider():
    with Provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def proxy(folder, bank, shared_provider):
    url = f"http://127.0.0.1:{shared_provider.port}"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bases = {f"{name}_API_BASE": url for name in ("ANTHROPIC", "OLLAMA", "OPENAI", "GEMINI")}
        bases["HOSTED_VLLM_API_BASE"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with evenhand_serve(folder, SETTINGS.format(bank=bank), **bases) as proxy:
            yield proxy


@pytest.fixture(autouse=True)
def provider(shared_provider):
    shared_provider.calls.clear()
    shared_provider.script(providers.answer)
    return shared_provider


@pytest.fixture(params=["anthropic", "ollama"])
def model(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


def streaming(proxy, dialect, model):
    return proxy.client.stream(
        "POST", PATHS[dialect], json=request(dialect, EVERYDAY, model=model, stream=True)
    )


def summary_of(dialect, received):
    summary = Summary()
    for data in EventSplitter().feed(received):
        if data != b"[DONE]":
            dialects.DIALECTS[dialect].summarise(summary, json.loads(data))
    return summary


def test_a_guarded_request_is_translated(proxy, provider, dialect, model, stream):
    answer = sdks.ask(proxy.url, dialect, SENSITIVE, model=model, stream=stream)

    assert (answer.text, answer.input_tokens) == ("Hello there", 7)
    assert answer.finish == {"chat": "stop", "responses": "completed", "messages": "end_turn"}[dialect]
    (call,) = provider.calls
    assert [message["role"] for message in call.json["messages"]] == ["user", "assistant", "user"]
    assert JOBS.reply.encode() in call.body
    assert "sk-client" not in str(call.headers)
    if model == "anthropic":
        assert (call.json["model"], call.headers["x-api-key"]) == ("claude-haiku-4-5", "sk-operator")


def test_a_masked_request_is_translated_and_its_reply_restored(proxy, provider, dialect, stream):
    provider.script(providers.saying(Block(SAID), Block('{"job": "Person A"}', "call")))
    answer = sdks.ask(proxy.url, dialect, CV, model="blind", stream=stream, tools=sdks.TOOLS[dialect])

    assert (answer.text, answer.calls) == (RESTORED, [("save", {"job": "Zoë Walsh"})])
    (message,) = provider.calls[0].json["messages"]
    assert message["content"] in (MASKED_CV, [{"type": "text", "text": MASKED_CV}])


def test_the_sdk_can_put_a_responses_stream_together(proxy, model):
    with (
        sdks.openai_client(proxy.url) as client,
        client.responses.stream(model=model, input=SENSITIVE) as events,
    ):
        assert events.get_final_response().output_text == "Hello there"


def test_a_tool_call_is_translated(proxy, dialect, model, stream):
    answer = sdks.ask(proxy.url, dialect, SENSITIVE, model=model, stream=stream, tools=sdks.TOOLS[dialect])
    assert answer.calls == [("save_job", providers.ARGUMENTS)]


@pytest.mark.parametrize("status", [401, 429, 500, 529])
def test_a_providers_error_keeps_its_status_after_one_call(proxy, provider, dialect, model, stream, status):
    provider.script(providers.refusing(status, "Not today.", {"retry-after": "7"}))

    reply = proxy.ask(dialect, SENSITIVE, model=model, stream=stream)

    assert (reply.status_code, reply.headers["retry-after"], len(provider.calls)) == (status, "7", 1)
    assert reply.json()["error"]["message"] == "Not today."
    assert (reply.json().get("type") == "error") == (dialect == "messages")


@pytest.mark.parametrize("model", ["gpt", "gemini"])
def test_so_does_an_error_that_comes_through_another_of_litellms_clients(proxy, provider, dialect, model):
    provider.script(lambda call: call.reply({"error": {"message": "Not today."}}, 503, {"retry-after": "7"}))

    # LiteLLM opens a Messages stream before it calls Gemini, whose error is then an event.
    reply = proxy.ask(dialect, SENSITIVE, model=model, stream=(dialect, model) != ("messages", "gemini"))

    assert (reply.status_code, reply.headers["retry-after"], len(provider.calls)) == (503, "7", 1)
    assert reply.json()["error"]["message"] == "Not today."


def test_a_stream_of_geminis_that_ends_early_gets_no_stop(proxy, provider, dialect):
    said = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Hello"}]}}]}
    provider.script(lambda call: call.stream([said]))

    summary = summary_of(dialect, proxy.ask(dialect, EVERYDAY, model="gemini", stream=True).content)

    assert (summary.text, summary.finish in (None, "failed")) == ("Hello", True)


def test_effort_is_passed_on_or_refused(proxy, provider):
    provider.script(providers.answer, lambda call: call.reply(REPLIES["chat"]))
    models = ("opus", "gpt", "haiku")

    replies = [proxy.ask("messages", EVERYDAY, model=one, output_config={"effort": "low"}) for one in models]

    assert [reply.status_code for reply in replies] == [200, 200, 400]
    opus, gpt = provider.calls
    assert (opus.json["output_config"], gpt.json["reasoning_effort"]) == ({"effort": "low"}, "low")


@pytest.mark.parametrize("model", ["opus", "haiku", "ollama"])
def test_a_later_system_message_stays_one_or_is_refused(proxy, provider, dialect, model):
    body = request(dialect, EVERYDAY, model=model)
    body[TURNS[dialect]].append({"role": "system", "content": "Be brief."})

    reply = proxy.post(dialect, body)

    is_refused = model == ("ollama" if dialect == "messages" else "haiku")
    roles = [call.json["messages"][-1]["role"] for call in provider.calls]
    assert (reply.status_code, roles) == ((400, []) if is_refused else (200, ["system"]))


def test_a_dropped_connection_is_not_tried_again(proxy, provider, dialect, model):
    provider.script(lambda call: setattr(call, "close_connection", True))
    reply = proxy.ask(dialect, EVERYDAY, model=model)
    assert (reply.status_code, len(provider.calls)) == (502, 1)


def test_signed_reasoning_is_passed_on_and_left_out_only_once_it_is_refused(proxy, provider):
    refusal = providers.refusing(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    provider.script(refusal, providers.answer)
    body = request("messages", EVERYDAY, "391", "And 18 times 23?")
    thought = {"type": "thinking", "thinking": "Multiply.", "signature": "abc"}
    body["messages"][1]["content"] = [thought, {"type": "text", "text": "391"}]

    assert proxy.post("messages", body).status_code == 200
    assert [thought in call.json["messages"][1]["content"] for call in provider.calls] == [True, False]


def test_messages_keep_their_cache_marker_user_and_betas(proxy, provider):
    part = {"type": "text", "text": SENSITIVE, "cache_control": {"type": "ephemeral"}}
    beta = "interleaved-thinking-2025-05-14"

    proxy.ask("messages", [part], metadata={"user_id": "u1"}, headers={"anthropic-beta": beta})

    (call,) = provider.calls
    assert (call.json["messages"][-1]["content"], call.json["metadata"]) == ([part], {"user_id": "u1"})
    assert beta in call.headers["anthropic-beta"]


def test_a_schema_for_the_reply_reaches_the_provider(proxy, provider, dialect):
    sdks.ask(proxy.url, dialect, SENSITIVE, model="ollama", **sdks.STRUCTURED[dialect])
    assert provider.calls[0].json["format"]["properties"] == sdks.SCHEMA["properties"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("prompt is too long: 201000 tokens > 200000 maximum", "too_long"),
        ("Output blocked by content filtering policy", "filtered"),
    ],
)
def test_a_rejection_of_the_examples_is_sent_again_without_them(
    proxy, provider, dialect, stream, message, reason
):
    provider.script(providers.refusing(400, message), providers.answer)

    reply = proxy.ask(dialect, SENSITIVE, stream=stream)

    assert (reply.status_code, reply.headers.get("x-evenhand-retry")) == (200, reason)
    assert [len(call.json["messages"]) for call in provider.calls] == [3, 1]


def test_a_reset_mid_stream_is_an_error_and_no_stop(proxy, provider, dialect, model):
    seen = threading.Event()
    provider.script(lambda call: (providers.begin(call), seen.wait(DEADLINE), call.reset()))
    received, broke = b"", False

    with streaming(proxy, dialect, model) as reply:
        try:
            for chunk in reply.iter_raw():
                received += chunk
                if b"Hello" in received:
                    seen.set()
        except httpx.RemoteProtocolError:
            broke = True

    summary = summary_of(dialect, received)
    assert broke or summary.error, received
    assert (summary.text, summary.finish, len(provider.calls)) == ("Hello", None, 1)


def test_a_stream_that_ends_early_gets_no_stop(proxy, provider, dialect, model):
    provider.script(lambda call: (providers.begin(call), call.end_stream()))

    reply = proxy.ask(dialect, EVERYDAY, model=model, stream=True)

    summary = summary_of(dialect, reply.content)
    assert summary.text == "Hello"
    assert summary.finish in (None, "failed"), reply.text
    assert "[DONE]" not in reply.text


def test_an_error_inside_a_stream_is_an_error_event(proxy, provider, dialect):
    def overloaded(call):
        providers.begin(call)
        call.send(providers.error(call, "Overloaded", "overloaded_error"))
        call.end_stream()

    provider.script(overloaded)
    reply = proxy.ask(dialect, EVERYDAY, stream=True)

    summary = summary_of(dialect, reply.content)
    assert "Overloaded" in str(summary.error), reply.text
    assert summary.finish in (None, "failed")


@pytest.mark.parametrize("begun", [False, True])
def test_the_provider_is_dropped_when_the_client_leaves(proxy, provider, dialect, model, begun):
    provider.script(lambda call: (begun and providers.begin(call), call.wait_until_closed()))
    body = json.dumps(request(dialect, EVERYDAY, model=model, stream=True)).encode()

    with proxy.send_raw(body, PATHS[dialect]) as connection:
        wait_for(lambda: provider.busy)
        assert not begun or connection.recv(12) == b"HTTP/1.1 200"

    assert wait_for(lambda: not provider.busy)


@pytest.mark.parametrize(
    "fields",
    [
        {"api_base": "URL"},
        {"base_url": "URL"},
        {"api_key": "sk-mine"},
        {"extra_body": {"api_base": "URL"}},
        {"metadata": {"deep": [{"api_base": "URL"}]}},
        {"tools": [{"type": "function", "name": "f", "base_url": "URL"}]},
        {"tools": [{"type": "advisor_20260301", "name": "advisor", "model": "openai/gpt-4o"}]},
        {"mock_response": "Hi."},
        {"num_retries": 5},
        {"previous_response_id": "resp_1"},
    ],
    ids=str,
)
def test_settings_in_the_body_are_refused(proxy, provider, dialect, fields):
    fields = json.loads(json.dumps(fields).replace("URL", provider.url))

    reply = proxy.ask(dialect, SENSITIVE, **fields)

    assert (reply.status_code, reply.json()["error"]["code"]) == (400, "unsupported_parameter")
    assert not provider.calls


def test_a_tool_may_have_a_parameter_called_base_url(proxy, provider):
    schema = {"type": "object", "properties": {"base_url": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "fetch", "parameters": schema}}]

    assert proxy.ask("chat", EVERYDAY, tools=tools).status_code == 200
    assert provider.calls[0].json["tools"][0]["input_schema"]["properties"] == schema["properties"]


def test_a_gzipped_body_is_read_and_a_faulty_one_is_explained(proxy):
    zipped = gzip.compress(json.dumps(request("chat", EVERYDAY)).encode())
    assert proxy.post("chat", zipped, {"content-encoding": "gzip"}).status_code == 200
    route = {"x-evenhand-route": "default"}
    codes = [proxy.post("chat", body, route).json()["error"]["code"] for body in (b"[]", b"{", b"{}")]
    assert codes == ["invalid_json", "invalid_json", "missing_parameter"]


def test_a_setting_that_the_provider_lacks_is_refused_and_not_dropped(proxy, provider):
    reply = proxy.ask("chat", EVERYDAY, seed=1)
    assert (reply.status_code, provider.calls) == (400, [])
    assert "seed" in reply.json()["error"]["message"]


def test_a_dead_provider_is_explained(proxy, dialect):
    reply = proxy.ask(dialect, EVERYDAY, model="dead")
    assert reply.status_code == 502
    assert "litellm:hosted_vllm/m cannot be reached" in reply.json()["error"]["message"]


def test_the_one_model_is_listed_and_other_paths_are_404(proxy):
    with sdks.openai_client(proxy.url) as one, sdks.anthropic_client(proxy.url) as other:
        listed = [model.id for client in (one, other) for model in client.models.list()]
    assert listed == ["anthropic/claude-haiku-4-5"] * 2
    for path in ("/v1/embeddings", "/v1/messages/count_tokens"):
        assert proxy.client.post(path, json=request("messages", EVERYDAY)).status_code == 404


def test_the_access_rule_applies_with_no_upstream_key(proxy, provider):
    foreign = proxy.ask("chat", EVERYDAY, model="ollama", headers={"origin": "https://other.invalid"})
    assert (foreign.status_code, provider.calls) == (403, [])
    with pytest.raises(EvenhandError, match="EVENHAND_TOKEN"):
        Access(ProxySettings(upstream="litellm:ollama_chat/m", host="0.0.0.0"))


def test_an_unknown_provider_stops_the_start(bank, tmp_path):
    settings = f'bank = "{bank}"\nupstream = "litellm:no-such-provider/m"'
    with (
        pytest.raises(AssertionError, match="LiteLLM has no provider for"),
        evenhand_serve(tmp_path, settings),
    ):
        pass
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_no_env_file_is_read_no_outside_host_looked_up_and_no_text_logged(proxy, provider, folder):
    provider.script(providers.refusing(400, f"Cannot answer: {SENSITIVE}"))
    proxy.ask("chat", SENSITIVE, model="ollama")
    proxy.ask("chat", SENSITIVE, private_key_name=1)
    assert SENSITIVE in proxy.ask("messages", SENSITIVE).text

    assert not any("stray" in f"{call.path} {call.headers}" for call in provider.calls)
    log = (folder / "log").read_text()
    assert '"route": "ollama"' in log
    assert [
        word for word in ("OUTSIDE", "sister", "Hello", "sk-operator", "private_key") if word in log
    ] == []


def test_a_provider_with_no_store_can_be_asked_not_to_store(proxy, provider, model):
    def status(**fields):
        body = request("chat", EVERYDAY, model=model, **fields)
        return proxy.client.post(PATHS["chat"], json=body).status_code

    assert [status(store=False), status(store=True), status(store=False, verbosity="low")] == [200, 400, 400]
    (call,) = provider.calls
    assert "store" not in call.json
