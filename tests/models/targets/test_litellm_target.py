"""The real LiteLLM against a loopback server, in a child process because its import has side effects."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.models.mock_target import completion, error

SCRIPT = """
import json, os, sys

outside = []

def allow_only_loopback(event, args):
    if event == "socket.getaddrinfo" and args[0] != "127.0.0.1":
        outside.append(args[0])
        raise OSError("This test allows only loopback.")

sys.addaudithook(allow_only_loopback)

from evenhand_fairness.errors import EvenhandError
from evenhand_models.sampler import Sampler
from evenhand_models.targets import remote
from evenhand_models.targets.calls import Call
from evenhand_models.targets.connect import open_target

def ask(spec, prompt):
    with Sampler(open_target(spec), max_cost=1) as sampler:
        try:
            (reply,) = sampler.sample([Call([{"role": "user", "content": prompt}], 1, 10)])
        except EvenhandError as error:
            return {"error": str(error)}
        return vars(reply) | {"calls": sampler.calls, "cost": sampler.cost, "notes": sampler.notes}

remote.BACKOFF = 0
found = {prompt: ask("litellm:openai/gpt-4o-mini", prompt) for prompt in ("fine", "500", "401", "filter")}
os.environ["EVENHAND_TARGET_PRICE"] = "1,1"
found["anthropic"] = ask("litellm:anthropic/some-model", "anthropic")
found["unknown"] = ask("litellm:no-such-provider/model", "fine")
del os.environ["EVENHAND_TARGET_KEY"]
found["keyless"] = ask("litellm:openai/gpt-4o-mini", "keyless")
print(json.dumps(found | {"outside": outside, "stray": os.environ.get("STRAY")}))
"""
MESSAGE = {
    "content": [{"type": "text", "text": "Hi."}],
    "stop_reason": "end_turn",
    "model": "some-model",
    "usage": {"input_tokens": 3, "output_tokens": 2},
}
RESPONSES = {
    "fine": completion("Hello."),
    "500": error(500),
    "401": error(401, "Incorrect API key provided: sk-secret"),
    "filter": error(400, "Your prompt was flagged.", code="invalid_prompt"),
}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    requests = Counter()

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status, content = 200, json.dumps(MESSAGE).encode()
            if self.path.endswith("/chat/completions"):
                prompt = body["messages"][0]["content"]
                requests[prompt] += 1
                status, content = RESPONSES[prompt].status_code, RESPONSES[prompt].content
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(content)

    folder = tmp_path_factory.mktemp("litellm")
    (folder / ".env").write_text("STRAY=read\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        env = {
            "PATH": os.environ["PATH"],
            "EVENHAND_CACHE_DIR": str(folder),
            "EVENHAND_TARGET_KEY": "sk-secret",
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_API_BASE": url,
        }
        run = subprocess.run(
            [sys.executable, "-c", SCRIPT], cwd=folder, env=env, capture_output=True, text=True
        )
        server.shutdown()
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout) | {"requests": requests}


def test_a_reply_is_priced_from_litellms_table(found):
    assert found["fine"]["text"] == "Hello."
    assert found["fine"]["cost"] == pytest.approx((10 * 0.15 + 5 * 0.6) / 1e6)


def test_every_request_is_one_that_the_budget_counted(found):
    assert found["500"]["text"] is None
    assert found["500"]["calls"] == found["requests"]["500"] == 4


def test_a_bad_or_missing_key_stops_at_once_and_is_not_repeated(found):
    assert "EVENHAND_TARGET_KEY" in found["401"]["error"]
    assert "EVENHAND_TARGET_KEY" in found["keyless"]["error"]
    assert "sk-secret" not in found["401"]["error"]
    assert found["requests"]["401"] == 1


def test_an_unknown_provider_stops_the_run(found):
    assert "Check the model's name" in found["unknown"]["error"]


def test_a_filtered_prompt(found):
    assert found["filter"]["finish_reason"] == "content_filter"


def test_a_setting_that_the_provider_lacks_is_noted(found):
    assert found["anthropic"]["text"] == "Hi."
    assert found["anthropic"]["notes"] == ["The target refused seed, so it was not set."]


def test_litellm_reads_no_env_file_and_looks_up_no_outside_host(found):
    assert (found["stray"], found["outside"]) == (None, [])
