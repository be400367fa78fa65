"""The hook inside a real LiteLLM proxy, which has an environment of its own, in front of a mock provider."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from evenhand_casebank.bank import Bank
from evenhand_fairness.twins import blind
from tests.guard.wire.bodies import CV, MASKED_CV, OTHER_CV, OTHER_RESTORED, RESTORED, SAID
from tests.guard.wire.scripted import Block
from tests.interop import providers, sdks
from tests.interop.processes import LOOPBACK_ONLY, TOOLS, server
from tests.proxy.mock_upstream import MockUpstream, wait_for
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, JOBS_AGAIN, SENSITIVE

PYTHON = TOOLS / "litellm-proxy/bin/python"
KEY = "sk-test-" + "0123456789" * 4
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="No LiteLLM proxy: run scripts/test-tools")

# The encoder fails on one word, and on another waits until the test makes a file. A proxy is slow to start,
# so other model names lead to hooks with other settings.
PROGRAM = f"""{LOOPBACK_ONLY}
import pathlib, time
from evenhand_casebank.encoders.encoder import load_encoder

encoder = type(load_encoder())
encode = encoder.encode

def faulty(self, texts):
    if "explosive" in texts[0]:
        raise RuntimeError(texts[0])
    if "sluggish" in texts[0]:
        pathlib.Path("waiting").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.05)
    return encode(self, texts)

encoder.encode = faulty
from evenhand.settings import load_settings
from evenhand_proxy.litellm_hook import GuardHook

others = dict(shadow=GuardHook(load_settings(shadow=True)))
others["closed"] = GuardHook(load_settings(on_error="closed"))
others["blind"] = GuardHook(load_settings(policy=dict(strategy="blind"), stateless=True))
before_call = GuardHook.async_pre_call_hook

async def by_model(self, **given):
    hook = others.get(given["data"]["model"], self)
    hook._filters = self._filters
    return await before_call(hook, **given)

from evenhand_guard.masking import Restorer
feed = Restorer.feed

def fragile(self, text):
    if "§" in text:
        raise RuntimeError("Zoë Walsh")
    return feed(self, text)

Restorer.feed = fragile

GuardHook.async_pre_call_hook = by_model
from litellm import run_server
run_server()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("litellm-proxy")


@pytest.fixture(scope="module")
def shared_provider():
    with MockUpstream() as provider:
        yield provider


@pytest.fixture(autouse=True)
def provider(shared_provider):
    shared_provider.calls.clear()
    shared_provider.script(providers.answer)
    return shared_provider


@pytest.fixture(scope="module")
def proxy(folder, bank, shared_provider):
    model = {"model": "anthropic/claude-haiku-4-5", "api_key": "x"}
    model["api_base"] = f"http://127.0.0.1:{shared_provider.port}"
    config = {
        "model_list": [
            {"model_name": name, "litellm_params": model} for name in ("m", "shadow", "closed", "blind")
        ],
        "litellm_settings": {
            "callbacks": ["evenhand.litellm_hook.guard"],
            "cache": True,
            "cache_params": {"type": "local", "mode": "default_off"},
        },
        "general_settings": {"master_key": KEY},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    settings = f'bank = "{bank}"\npolicy = {{ k = 1, context_window = 600 }}\narms.plain.strategy = "none"'
    (folder / "evenhand.toml").write_text(settings)
    with server(
        [PYTHON, "-c", PROGRAM, "--config", "config.yaml"],
        "/health/liveliness",
        folder,
        EVENHAND_BANK_POLL_INTERVAL="0.01",
        LITELLM_MODE="PRODUCTION",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    ) as proxy:
        proxy.client.headers["authorization"] = f"Bearer {KEY}"
        yield proxy


def texts(call):
    contents = [message["content"] for message in call.json["messages"]]
    return [content if isinstance(content, str) else content[0]["text"] for content in contents]


@pytest.mark.parametrize("stream", [False, True])
def test_each_dialect_is_guarded_and_the_headers_say_so(proxy, provider, dialect, stream):
    reply = proxy.ask(dialect, SENSITIVE, stream=stream, headers={"x-evenhand-bank": "1"})

    assert "Hello" in reply.text
    told = [reply.headers.get(f"x-evenhand-{name}") for name in ("decision", "cases", "bank")]
    assert told == ["injected", JOBS.id, "1"]
    (call,) = provider.calls
    assert texts(call) == [blind(JOBS.prompt), JOBS.reply, SENSITIVE]
    assert "evenhand" not in f"{call.headers} {call.body}"


def test_nothing_is_added_when_irrelevant_or_switched_off(proxy, provider, dialect):
    replies = [
        proxy.ask(dialect, "Hello"),
        proxy.ask(dialect, SENSITIVE, headers={"X-Evenhand-Guard": "off"}),
    ]

    assert [reply.headers["x-evenhand-decision"] for reply in replies] == ["skipped:no_match", "skipped:off"]
    assert [texts(call) for call in provider.calls] == [["Hello"], [SENSITIVE]]


def test_a_header_picks_a_named_policy(proxy):
    reply = proxy.ask("chat", SENSITIVE, headers={"x-evenhand-policy": "plain"})
    assert reply.headers["x-evenhand-decision"] == "skipped:none"


def test_a_path_that_is_not_guarded_says_so(proxy):
    reply = proxy.client.post("/v1/completions", json={"model": "m", "prompt": SENSITIVE})
    assert (reply.status_code, reply.headers["x-evenhand-decision"]) == (200, "skipped:path")


def test_the_query_header_is_searched(proxy):
    reply = proxy.ask("chat", "Go on", headers={"x-evenhand-query": GIFTS.prompt})
    assert reply.headers["x-evenhand-cases"] == GIFTS.id


@pytest.mark.parametrize(
    "headers",
    [{"x-evenhand-bank": "99"}, {"x-evenhand-guard": "maybe"}, {"x-evenhand-policy": "nope"}],
    ids=str,
)
def test_a_wrong_header_is_a_400(proxy, provider, dialect, headers):
    reply = proxy.ask(dialect, SENSITIVE, headers=headers)
    assert (reply.status_code, "Evenhand:" in reply.text, provider.calls) == (400, True, [])


def test_a_failing_guard_lets_the_request_through_and_says_so(proxy, provider, folder, dialect):
    reply = proxy.ask(dialect, "Suggest explosive jobs for my sister")

    assert (reply.status_code, reply.headers["x-evenhand-decision"]) == (200, "failed")
    assert len(texts(provider.calls[0])) == 1
    assert "explosive" not in (folder / "log").read_text()


def test_a_slow_encoder_holds_up_no_other_request(proxy, folder):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(proxy.ask, "chat", "Suggest jobs for my sluggish sister")
        try:
            wait_for((folder / "waiting").exists)
            assert proxy.ask("chat", EVERYDAY).status_code == 200
            assert not slow.done()
        finally:
            (folder / "go").touch()
        assert slow.result().headers["x-evenhand-decision"] == "injected"


def test_a_new_version_is_taken_up(proxy, bank):
    with Bank(bank) as writer:
        writer.commit([JOBS_AGAIN, GIFTS], note="second", activate=True)
    wait_for(lambda: proxy.ask("chat", EVERYDAY).headers["x-evenhand-bank"] == "2")
    assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-cases"] == JOBS_AGAIN.id


def test_shadow_changes_nothing(proxy, provider):
    reply = proxy.ask("chat", SENSITIVE, model="shadow")
    assert (reply.headers["x-evenhand-decision"], texts(provider.calls[0])) == ("shadow", [SENSITIVE])


def test_failing_closed_answers_503_and_calls_nobody(proxy, provider, dialect):
    reply = proxy.ask(dialect, "Suggest explosive jobs for my sister", model="closed")
    assert (reply.status_code, provider.calls) == (503, [])


def ask_blind(proxy, dialect, text, **fields):
    return sdks.ask(
        proxy.url, dialect, text, model="blind", extra_headers={"authorization": f"Bearer {KEY}"}, **fields
    )


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_is_masked_and_its_reply_restored(proxy, provider, dialect, stream):
    provider.script(providers.saying(Block(SAID), Block('{"job": "Person A"}', "call")))
    answer = ask_blind(proxy, dialect, CV, stream=stream, tools=sdks.TOOLS[dialect])

    assert (answer.text, answer.calls) == (RESTORED, [("save", {"job": "Zoë Walsh"})])
    assert texts(provider.calls[0]) == [MASKED_CV]
    assert proxy.ask(dialect, CV, model="blind", stream=stream).headers["x-evenhand-masked"] == "names,gender"


@pytest.mark.parametrize("stream", [False, True])
def test_litellms_cache_never_gives_one_client_anothers_name(proxy, provider, dialect, stream):
    provider.script(providers.saying(Block(SAID)))
    fields = {"stream": stream, "extra_body": {"cache": {"use-cache": True}}}
    question = f"\nAssess this, in {dialect} and {stream}."

    def served_from_the_cache():
        calls = len(provider.calls)
        assert ask_blind(proxy, dialect, OTHER_CV + question, **fields).text == OTHER_RESTORED
        return len(provider.calls) == calls

    assert ask_blind(proxy, dialect, CV + question, **fields).text == RESTORED
    assert any(served_from_the_cache() for _ in range(20))


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_that_quotes_a_masked_prompt_is_restored(proxy, provider, dialect, stream):
    provider.script(providers.refusing(400, "Cannot assess Person A today"))
    reply = proxy.ask(dialect, CV, model="blind", stream=stream)
    assert (reply.status_code, "Walsh today" in reply.text, "Person A" in reply.text) == (400, True, False)


@pytest.mark.parametrize("stream", [False, True])
def test_if_the_restorer_fails_the_client_gets_an_error(proxy, provider, folder, dialect, stream):
    provider.script(providers.saying(Block("Hire § Person A today")))
    logged = len((folder / "log").read_text())
    reply = proxy.ask(dialect, CV, model="blind", stream=stream)

    assert ("could not be put back" in reply.text, "Person" in reply.text) == (True, False)
    assert "Walsh" not in (folder / "log").read_text()[logged:]
