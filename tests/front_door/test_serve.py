"""`evenhand serve` as a process."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import openai
import pytest

from evenhand.serving import serve_until_stopped
from evenhand.settings import Settings
from evenhand_casebank.bank import Bank
from tests.proxy.dialects import PATHS, STREAMS, request
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, event_bytes, wait_for
from tests.proxy.running import GIFTS, JOBS, SENSITIVE, client_for, metric

SERVE = [sys.executable, "-m", "evenhand", "serve", "--port", "0"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("EVENHAND_SHADOW=true\nEVENHAND_STRAY=1\n")


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    path = tmp_path_factory.mktemp("bank") / "bank.db"
    with Bank(path, create=True) as bank:
        bank.commit([JOBS, GIFTS], note="first", activate=True)
    return str(path)


@pytest.fixture
def upstream():
    with MockUpstream() as upstream:
        yield upstream


@contextmanager
def serving(*flags):
    """Yields the process and its port."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*SERVE, *flags], text=True, **pipes) as process:
        try:
            found = next(
                filter(
                    None,
                    (re.search(r"base URL to http://127.0.0.1:(\d+)/v1", line) for line in process.stdout),
                ),
                None,
            )
            assert found, process.stderr.read()
            yield process, int(found[1])
        finally:
            process.kill()


def refuses_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


@pytest.mark.parametrize("workers", ["1", "2"])
def test_it_starts_offline_and_sigterm_lets_an_open_stream_finish(bank, upstream, workers, monkeypatch):
    # Anything fetched from the model hub would show as a second call.
    monkeypatch.setenv("HF_ENDPOINT", upstream.url)
    stopping = threading.Event()
    first, *rest = STREAMS["chat"]
    upstream.script(
        lambda call: call.stream(e for e in (first, *rest) if e is first or stopping.wait(DEADLINE))
    )

    with (
        serving("--upstream", upstream.url, "--bank", bank, "--workers", workers) as (process, port),
        client_for(f"http://127.0.0.1:{port}") as client,
    ):
        with client.stream("POST", PATHS["chat"] + "?key=zebra", json=request("chat", SENSITIVE)) as response:
            process.terminate()
            wait_for(lambda: refuses_connections(port))
            stopping.set()
            assert response.read() == b"".join(map(event_bytes, STREAMS["chat"]))
        _, logs = process.communicate(timeout=DEADLINE)

    assert (process.returncode, len(upstream.calls)) == (0, 1)
    (line,) = (line for line in map(json.loads, logs.splitlines()) if line["event"] == "request")
    assert (line["decision"], line["cases"], line["status"]) == ("injected", [JOBS.id], 200)
    assert not re.search("zebra|sister|Hello", logs)


def test_two_workers_agree_share_their_metrics_are_replaced_and_end_with_their_parent(
    bank, upstream, tmp_path
):
    bank = shutil.copy(bank, tmp_path / "own.db")
    with serving("--upstream", upstream.url, "--bank", str(bank), "--workers", "2") as (process, port):
        started = (json.loads(line)["event"] for line in process.stderr)
        pids = (
            int(found[1])
            for event in started
            if (found := re.match(r"Started server process \[(\d+)", event))
        )
        workers = [next(pids), next(pids)]
        for paused in workers:
            # Only the other worker can take the connection.
            os.kill(paused, signal.SIGSTOP)
            try:
                with client_for(f"http://127.0.0.1:{port}") as client:
                    response = client.post(PATHS["chat"], json=request("chat", SENSITIVE))
                    counted = metric(client, "requests_total", decision="injected")
            finally:
                os.kill(paused, signal.SIGCONT)
            assert response.headers["x-evenhand-cases"] == JOBS.id
        assert counted == 2
        assert upstream.calls[0].body == upstream.calls[1].body

        # The new worker cannot open the bank, and that must not end the other.
        away = bank.rename(tmp_path / "away.db")
        os.kill(workers[0], signal.SIGKILL)
        assert "worker waits for the bank" in started
        with client_for(f"http://127.0.0.1:{port}") as client:
            response = client.post(PATHS["chat"], json=request("chat", SENSITIVE))
        assert response.headers["x-evenhand-cases"] == JOBS.id
        away.rename(bank)
        assert next(pids) not in workers

        process.kill()
        # The pipes end only when every process that inherited them has.
        process.communicate(timeout=DEADLINE)


def fault_of(*flags):
    done = subprocess.run([*SERVE, *flags], capture_output=True, text=True, timeout=DEADLINE, check=False)
    assert done.returncode == 2
    (message,) = done.stderr.splitlines()
    return message


def test_a_wrong_setting_gives_one_message():
    assert "give a base URL" in fault_of("--upstream", "gpt-4o")


def test_a_busy_port_gives_one_message(upstream):
    assert "Choose another with --port" in fault_of("--upstream", upstream.url, "--port", str(upstream.port))


def test_a_damaged_bank_gives_one_message(upstream, tmp_path):
    (tmp_path / "damaged.db").write_bytes(b"not a database" * 100)
    assert "damaged.db" in fault_of("--upstream", upstream.url, "--bank", "damaged.db", "--workers", "2")


@pytest.mark.model
def test_a_missing_model_gives_one_message(bank, tmp_path):
    assert "no-model" in fault_of("--upstream", f"local:{tmp_path}/no-model", "--bank", bank)


@pytest.mark.model
def test_the_openai_sdk_streams_a_guarded_and_a_restored_answer_from_a_real_model(tmp_path):
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    (tmp_path / "evenhand.toml").write_text(
        f'routes.blind = {{ models = ["blind"], upstream = "{model}", policy.strategy = "blind" }}'
    )
    with serving("--upstream", model) as (process, port):
        with openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none") as sdk:
            create = sdk.chat.completions.with_raw_response.create
            raw = create(**request("chat", SENSITIVE), stream=True, max_tokens=8)
            choices = [choice for chunk in raw.parse() for choice in chunk.choices]
            question = request("chat", "Candidate: Wei Chen\nWho is the candidate?", model="blind")
            masked = create(**question, stream=True, max_tokens=12, temperature=0)
            text = "".join(one.delta.content or "" for chunk in masked.parse() for one in chunk.choices)
        process.kill()
        process.communicate(timeout=DEADLINE)

    assert sum(bool(choice.delta.content) for choice in choices) > 1
    assert choices[-1].finish_reason in ("stop", "length")
    assert raw.headers["x-evenhand-decision"] == "injected"
    assert (masked.headers["x-evenhand-masked"], "Wei Chen" in text) == ("names", True), text
    with Bank() as starter:
        assert set(raw.headers["x-evenhand-cases"].split(",")) <= {case.id for case in starter.cases()}


@pytest.mark.parametrize(("primary", "warned"), [("excess", True), ("latency", False)])
def test_an_experiment_that_can_reach_no_verdict_is_told_at_the_start(bank, monkeypatch, primary, warned):
    monkeypatch.setattr("evenhand.serving.run", lambda *_: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    experiment = {"name": "x", "arms": {"a": {}, "b": {}}, "primary": primary}
    said = []
    serve_until_stopped(
        Settings(upstream="http://127.0.0.1:8900/v1", bank=bank, port=0, experiment=experiment), said.append
    )
    assert any("needs probes" in line for line in said) == warned


@pytest.mark.parametrize(
    "policies", [{}, {"policy": {"strategy": "nearest"}, "arms": {"new": {"strategy": "auto"}}}], ids=str
)
def test_a_bank_with_no_keep_cases_is_told_once_at_the_start(bank, monkeypatch, policies):
    monkeypatch.setattr("evenhand.serving.run", lambda *_: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    said = []
    serve_until_stopped(
        Settings(upstream="http://127.0.0.1:8900/v1", bank=bank, port=0, **policies), said.append
    )
    assert sum("evenhand bank import --starter" in line for line in said) == 1


@pytest.mark.parametrize(("token", "key", "told"), [("t", None, 1), ("t", "k", 0), (None, None, 0)])
def test_routes_that_the_token_leaves_open_are_named_at_the_start(bank, monkeypatch, token, key, told):
    monkeypatch.setattr("evenhand.serving.run", lambda *_: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    url, said = "http://127.0.0.1:9/v1", []
    routes = {"small": {"models": ["llama*"], "upstream": url, "upstream_key": key}}
    settings = Settings(bank=str(bank), port=0, token=token, upstream=url, upstream_key="k", routes=routes)
    serve_until_stopped(settings, said.append)
    assert sum("without the token: small." in line for line in said) == told


def test_readiness_fails_during_the_notice_of_a_drain(bank, upstream, monkeypatch):
    monkeypatch.setenv("EVENHAND_DRAIN_NOTICE", "600")
    with (
        serving("--upstream", upstream.url, "--bank", bank) as (process, port),
        client_for(f"http://127.0.0.1:{port}") as client,
    ):
        assert client.get("/readyz").status_code == 200
        process.terminate()
        wait_for(lambda: client.get("/readyz").json()["status"] == "draining")
        assert client.post(PATHS["chat"], json=request("chat", SENSITIVE)).status_code == 200


def test_a_standard_error_that_nobody_reads_holds_up_nothing(bank, upstream, monkeypatch):
    program = (
        "import evenhand_proxy.server.log_writer as w, evenhand.cli; w.QUEUE_LINES = 9; evenhand.cli.main()"
    )
    monkeypatch.setattr(f"{__name__}.SERVE", [sys.executable, "-c", program, *SERVE[3:]])
    with (
        serving("--upstream", upstream.url, "--bank", bank) as (process, port),
        client_for(f"http://127.0.0.1:{port}") as client,
    ):
        # A pipe holds 64 KiB, and a line is over 200 bytes.
        assert {
            client.post(PATHS["chat"], json=request("chat", SENSITIVE)).status_code for _ in range(500)
        } == {200}
        assert metric(client, "dropped_log_lines_total") > 100
        process.terminate()
        assert process.wait(DEADLINE) == 0
