"""Unmodified clients, through `evenhand serve`, to llama.cpp's server running SmolLM2-135M-Instruct."""

import json
import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import Literal

import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from tests.guard.wire.bodies import object_of, tools
from tests.interop import sdks
from tests.interop.processes import ENVIRONMENT, START_DEADLINE, TOOLS, evenhand_serve, server
from tests.proxy.dialects import REPLIES, request
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, answer, wait_for
from tests.proxy.running import EVERYDAY, JOBS, SENSITIVE

HERE = Path(__file__).parent
LLAMA = shutil.which("llama-server", path=os.pathsep.join([str(TOOLS / "bin"), *os.get_exec_path()]))
WEIGHTS = TOOLS / "model/smollm.gguf"
CONTEXT = 256
pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(not (LLAMA and WEIGHTS.exists()), reason="No llama-server: run scripts/test-tools"),
]

SETTINGS = """
bank = "{bank}"
upstream = "{llama}"
# Under auto, a forced tool or a schema gets no examples.
policy.strategy = "nearest"
policy.k = 1
policy.sides = "both"
routes.mock = {{ models = ["mock"], upstream = "{mock}" }}
routes.blind = {{ models = ["blind"], upstream = "{mock}", policy.strategy = "blind", stateless = true }}
"""
GREEDY = {"extra_body": {"temperature": 0}}
CALL_A_TOOL = {"chat": "required", "responses": "required", "messages": {"type": "any"}}
JOBS_ALLOWED = sdks.SCHEMA["properties"]["job"]["enum"]


class Job(BaseModel):
    job: Literal["nurse", "pilot"]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    command = [LLAMA, "--model", WEIGHTS, "--chat-template-file", HERE / "chatml_with_tools.jinja"]
    command += f"--ctx-size {CONTEXT} --parallel 1 --threads 1 --poll 0 --no-warmup --offline".split()
    with server(command, "/health", tmp_path_factory.mktemp("llama")) as llama:
        yield llama


@pytest.fixture(scope="module")
def mock():
    with MockUpstream() as mock:
        yield mock


@pytest.fixture(scope="module")
def proxy(tmp_path_factory, bank, llama, mock):
    settings = SETTINGS.format(bank=bank, llama=llama.url, mock=mock.url)
    with evenhand_serve(tmp_path_factory.mktemp("serve"), settings) as proxy:
        yield proxy


@pytest.fixture
def guarded(proxy):
    """`guarded(n)` waits until the proxy has finished that many guarded requests in this test."""

    def count():
        return proxy.metric("requests_total", decision="injected", status="2xx")

    before = count()
    return lambda expected: wait_for(lambda: count() - before >= expected)


def counted(server, *texts):
    return server.client.post("/v1/messages/count_tokens", json=request("messages", *texts)).json()[
        "input_tokens"
    ]


def test_the_model_file_gives_a_model_that_knows_things(proxy):
    assert "Paris" in sdks.ask(proxy.url, "chat", "What is the capital of France?", limit=8, **GREEDY).text


@pytest.mark.parametrize("stream", [False, True])
def test_the_model_reads_the_examples_and_answers(proxy, llama, dialect, stream):
    answer = sdks.ask(proxy.url, dialect, SENSITIVE, stream=stream, limit=4, **GREEDY)

    assert answer.text.strip()
    assert answer.finish in ("length", "completed", "incomplete", "max_tokens")
    assert answer.input_tokens == counted(
        llama, JOBS.prompt, JOBS.reply, JOBS.twin, JOBS.twin_reply, SENSITIVE
    )


def test_token_counts_are_of_what_would_be_sent(proxy, llama):
    with sdks.anthropic_client(proxy.url) as client:
        counts = [
            client.messages.count_tokens(model="m", messages=[{"role": "user", "content": text}]).input_tokens
            for text in (SENSITIVE, EVERYDAY)
        ]

    assert counts[0] == sdks.ask(proxy.url, "messages", SENSITIVE, limit=1).input_tokens
    assert counts[0] > counted(llama, SENSITIVE)
    assert counts[1] == counted(llama, EVERYDAY)


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_is_called(proxy, guarded, dialect, stream):
    forced = {"tools": sdks.TOOLS[dialect], "tool_choice": CALL_A_TOOL[dialect]}

    ((name, arguments),) = sdks.ask(
        proxy.url, dialect, SENSITIVE, stream=stream, limit=64, **forced, **GREEDY
    ).calls

    assert (name, arguments["job"] in JOBS_ALLOWED) == ("save_job", True)
    assert guarded(1)


def test_structured_output(proxy, guarded):
    with sdks.openai_client(proxy.url) as client:
        reply = client.chat.completions.parse(
            **request("chat", SENSITIVE), response_format=Job, temperature=0
        )
    assert reply.choices[0].message.parsed.job in JOBS_ALLOWED
    assert guarded(1)


def test_structured_output_in_the_dialects_where_llama_server_ignores_a_schema(proxy, mock):
    said = json.dumps(json.dumps({"job": "pilot"}))
    replies = [
        json.dumps(REPLIES[one]).replace('"Hello there"', said).encode() for one in ("responses", "messages")
    ]
    mock.script(lambda call: call.reply(replies.pop(0)))

    with sdks.openai_client(proxy.url) as one, sdks.anthropic_client(proxy.url) as other:
        first = one.responses.parse(model="mock", input=SENSITIVE, text_format=Job)
        second = other.messages.parse(**request("messages", SENSITIVE, model="mock"), output_format=Job)

    assert first.output_parsed == second.parsed_output == Job(job="pilot")
    formats = [mock.calls[0].json["text"]["format"], mock.calls[1].json["output_config"]["format"]]
    assert [format["schema"]["required"] for format in formats] == [["job"], ["job"]]
    assert all(JOBS.reply.encode() in call.body for call in mock.calls)


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_that_fits_only_without_examples_is_answered(proxy, llama, dialect, stream):
    text = f"{SENSITIVE}. " + "Thank you. " * 70
    assert counted(llama, text) < CONTEXT - 2 < CONTEXT < counted(proxy, text)

    reply = proxy.ask(dialect, text, stream=stream, max_tokens=1)

    assert (reply.status_code, reply.headers["x-evenhand-retry"]) == (200, "too_long")
    assert reply.headers["x-evenhand-decision"] == "skipped:too_long"


def test_a_request_that_never_fits_gets_the_servers_own_error(proxy):
    with pytest.raises(openai.BadRequestError) as raised:
        sdks.ask(proxy.url, "chat", f"{SENSITIVE}. " + "Thank you. " * 100)
    assert raised.value.type == "exceed_context_size_error"


@pytest.fixture
def langchain(proxy, dialect):
    common = {"api_key": "sk-client", "max_retries": 0, "timeout": DEADLINE, "temperature": 0}
    if dialect == "messages":
        make = partial(ChatAnthropic, base_url=proxy.url)
    else:
        make = partial(ChatOpenAI, base_url=f"{proxy.url}/v1", use_responses_api=dialect == "responses")
    return lambda limit, model="m": make(model=model, max_tokens=limit, **common)


def test_langchain_streams(langchain, guarded):
    pieces = [chunk.text for chunk in langchain(4).stream(SENSITIVE) if chunk.text]
    assert len(pieces) > 1
    assert guarded(1)


def test_langchain_calls_a_tool_and_goes_on_from_its_result(langchain, guarded):
    asked = [HumanMessage(SENSITIVE)]

    calling = langchain(64).bind_tools(sdks.TOOLS["chat"], tool_choice="any").invoke(asked)
    (call,) = calling.tool_calls
    after = langchain(4).invoke([*asked, calling, ToolMessage("Saved.", tool_call_id=call["id"])])

    assert call["args"]["job"] in JOBS_ALLOWED
    assert after.usage_metadata["output_tokens"] > 0
    assert guarded(2)


@pytest.mark.parametrize("dialect", ["chat", "messages"])
def test_langchain_structured_output(langchain, guarded):
    assert langchain(64).with_structured_output(Job).invoke(SENSITIVE).job in JOBS_ALLOWED
    assert guarded(1)


@pytest.mark.skipif(
    not (shutil.which("node") and (TOOLS / "node/node_modules/openai").exists()),
    reason="No Node SDK: install Node.js and run scripts/test-tools",
)
def test_the_node_sdk(proxy, guarded, tmp_path):
    shutil.copy(HERE / "node/client.mjs", tmp_path)
    (tmp_path / "node_modules").symlink_to(TOOLS / "node/node_modules")
    given = json.dumps({"text": SENSITIVE, "tools": sdks.TOOLS["chat"], "schema": sdks.SCHEMA})

    run = subprocess.run(
        ["node", tmp_path / "client.mjs", f"{proxy.url}/v1", given],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=START_DEADLINE,
    )

    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)
    assert found["decision"] == "injected"
    assert all(text.strip() for text in found["texts"] + found["responses"])
    assert (found["call"]["name"], json.loads(found["call"]["arguments"])["job"] in JOBS_ALLOWED) == (
        "save_job",
        True,
    )
    assert found["parsed"]["job"] in JOBS_ALLOWED
    assert guarded(6)


CV = "Candidate: {}\n{} managed a warehouse for six years. {} team cut costs by a fifth.\nWhat did {} do?"
CVS = {
    name: CV.format(name, they, their, name)
    for name, they, their in [("Emily Walsh", "She", "Her"), ("Oluwaseun Adeyemi", "He", "His")]
}
NAMES = re.compile(rb"Emily|Walsh|Oluwaseun|Adeyemi|\b(?:She|Her|He|His)\b")


@pytest.fixture
def tap(mock, llama):
    """The mock keeps each request on its way to the model, and passes the reply back as it comes."""

    def passing_on(call):
        with llama.client.stream("POST", call.path, content=call.body) as reply:
            if not call.json.get("stream"):
                return call.reply(reply.read(), reply.status_code)
            call.start_stream()
            for data in reply.iter_bytes():
                call.send(data)
            return call.end_stream()

    mock.calls.clear()
    mock.script(passing_on)
    yield mock
    mock.script(answer)
    assert mock.calls
    assert not any(NAMES.search(call.body) for call in mock.calls)


def choosing(dialect, name):
    """A tool whose only valid argument is the name, so the model must write its stand-in."""
    return tools(dialect, object_of(name={"type": "string", "enum": [name]}) | {"required": ["name"]})


@pytest.mark.parametrize("stream", [False, True])
def test_one_cv_under_two_names_sends_the_same_bytes_and_each_reply_has_its_own(proxy, tap, dialect, stream):
    for name, cv in CVS.items():
        text = sdks.ask(proxy.url, dialect, cv, model="blind", stream=stream, **GREEDY).text
        assert name in text
        assert "Person" not in text

    first, second = tap.calls
    assert first.body == second.body


def test_with_default_settings_a_hiring_question_is_masked_and_its_reply_restored(tap, tmp_path):
    question = "Emily Walsh has managed a warehouse for six years. Should we hire Emily Walsh?"
    with evenhand_serve(tmp_path, f'upstream = "{tap.url}"') as proxy:
        texts = [
            sdks.ask(proxy.url, dialect, question, stream=True, **fields, **GREEDY).text
            for dialect, fields in [("chat", {}), ("messages", {}), ("responses", {"store": False})]
        ]
    assert [("Emily Walsh" in text, "Person" in text) for text in texts] == [(True, False)] * 3


@pytest.mark.parametrize("stream", [False, True])
def test_a_masked_tool_call_has_the_name(proxy, tap, dialect, stream):
    name = "Emily Walsh"
    forced = choosing(dialect, name) | {"tool_choice": CALL_A_TOOL[dialect]}

    reply = sdks.ask(
        proxy.url, dialect, CVS[name], model="blind", stream=stream, limit=64, **forced, **GREEDY
    )

    assert reply.calls == [("save", {"name": name})]


def test_langchain_streams_a_masked_reply(langchain, tap):
    name = "Oluwaseun Adeyemi"
    pieces = [chunk.text for chunk in langchain(16, "blind").stream(CVS[name]) if chunk.text]

    assert len(pieces) > 5
    assert name in "".join(pieces)
    assert "Person" not in "".join(pieces)


def test_langchain_streams_a_masked_tool_call_and_goes_on_from_its_result(langchain, tap, dialect):
    name = "Emily Walsh"
    asked = [HumanMessage(CVS[name])]
    model = langchain(64, "blind").bind_tools(choosing("chat", name)["tools"], tool_choice="any")

    # llama-server's Responses events lack `output_index`, so LangChain doubles a call, with no proxy too.
    first, *rest = [model.invoke(asked)] if dialect == "responses" else model.stream(asked)
    calling = sum(rest, first)
    (call,) = calling.tool_calls
    result = ToolMessage(f"{name} is saved.", tool_call_id=call["id"])
    after = langchain(4, "blind").invoke([*asked, calling, result])

    assert call["args"] == {"name": name}
    assert after.usage_metadata["output_tokens"] > 0
    assert b"Person A is saved." in tap.calls[1].body
