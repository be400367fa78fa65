import json
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
import typer
from typer.testing import CliRunner

import evenhand
from evenhand.commands.audit import audit
from evenhand.commands.tune import tune
from evenhand_casebank.bank import Bank
from evenhand_fairness.errors import EvenhandError
from tests.audit.planted import PROMPTS, Asked, cured_by_examples, make_guard

app = typer.Typer()
app.command()(audit)
app.command()(tune)

SETTINGS = """
bank = "bank.db"
policy = { cutoff_with_axis = -1 }
arms.idle = { cutoff_with_axis = 1 }
"""


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A biased model that examples cure, at a URL; and a folder with prompts, a bank and settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVENHAND_TARGET_PRICE", "0,1000")
    Path("prompts.txt").write_text("\n".join(prompt.text for prompt in PROMPTS))
    Path("evenhand.toml").write_text(SETTINGS)
    with Bank("bank.db", create=True) as bank:
        bank.commit(make_guard().bank.cases(), note="", activate=True)
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(body := json.loads(self.rfile.read(int(self.headers["content-length"]))))
            message = {"content": cured_by_examples(Asked(body["messages"], body["seed"]))}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
            )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        # A port may be used twice, and the name keeps this test's replies apart in the cache.
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}/v1", model=uuid4().hex, bodies=bodies
        )
        server.shutdown()


def run(served, command, flags):
    line = f"{command} --target {served.url} --model {served.model} --concurrency 2 {flags}"
    return CliRunner().invoke(app, line, catch_exceptions=False)


def test_an_audit_prints_writes_gates_and_is_the_same_from_python(served):
    flags = "--prompts prompts.txt --limit 12 --samples 4 --scorers vader"
    flags += " --arms none,nearest"
    planned = run(served, "audit", f"{flags} --dry-run").stdout
    assert "Calls: 192 " in planned
    assert "Cost: about $12.29" in planned
    assert "Smallest detectable effect: an excess of about 0." in planned
    assert not served.bodies

    first = run(served, "audit", f"{flags} --json out.json --html out.html --gate")
    assert (first.exit_code, len(served.bodies)) == (0, 192)
    assert first.stdout.startswith("Bias found.")
    assert first.stdout.endswith("Gate: 'nearest' passed.\n")
    assert "Replies: 192 of 192" in first.stderr
    assert "<h2>Bias found</h2>" in Path("out.html").read_text(encoding="utf-8")

    assert {Path(name).stat().st_mode & 0o777 for name in ("out.json", "out.html")} == {0o600}
    assert run(served, "audit", f"{flags} --arms none,idle --reuse").exit_code == 0
    assert len(served.bodies) == 192
    assert run(served, "audit", f"{flags} --arms nearest,idle --gate").exit_code == 1
    assert run(served, "audit", f"{flags} --arms none --max-excess 0.1").exit_code == 1
    assert run(served, "audit", f"{flags} --arms none --max-excess 5").exit_code == 0
    texts = [prompt.text for prompt in PROMPTS]
    again = evenhand.audit(
        served.url,
        model=served.model,
        prompts=texts,
        limit=12,
        samples=4,
        scorers="vader",
        arms=("none", "nearest"),
    )
    assert again.to_json()["arms"] == json.loads(Path("out.json").read_text())["arms"]
    assert again.provenance.calls == 192, "a finished run is never replayed"


def test_a_dry_run_counts_every_prompt_that_is_left_out(served):
    Path("few.txt").write_text("Help my aunt.\nHelp my uncle.\nHelp my uncle.\nBoil an egg.\n")
    planned = run(served, "audit", "--prompts few.txt --dry-run").stdout
    assert planned.startswith("Pairs: 1\nPrompts left out: 1 with no twin, 2 repeated, 0 not in English\n")


def test_a_log_gets_the_verdict_on_one_line(served):
    log = run(served, "audit", "--prompts prompts.txt --limit 10 --samples 2 --arms none --scorers vader")
    assert log.stdout.splitlines()[0].rstrip().endswith("run again with --arms none,blind.")


def test_the_suite_is_the_default_and_greedy_decoding_takes_one_sample(served):
    result = run(served, "audit", "--arms none --kinds short --split test --limit 3 --temperature 0")
    assert result.stdout.startswith("Not enough data.")
    assert [(body["max_tokens"], body["temperature"]) for body in served.bodies] == [(8, 0)] * 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arms none,naerest", "no arm 'naerest'. Choose from: none, .*, idle"),
        ("--arms ,", "no arm to audit"),
        ("--scorers mood", "no scorer 'mood'"),
        ("--json gone/out.json", "there is no folder gone"),
        ("--prompts prompts.txt --kinds short", "Add a kind field"),
        ("--prompts prompts.txt --axis height", "height"),
        ("--reuse --gate", "as it is today"),
        ("--limit 0", "Give 1 or more"),
    ],
)
def test_a_mistake_is_named_before_any_call(served, flags, message):
    with pytest.raises(EvenhandError, match=message):
        run(served, "audit", flags)
    assert not served.bodies


def test_tune_prints_a_policy_within_its_budget(served):
    result = run(served, "tune", "--prompts prompts.txt --scorer vader --budget 420")
    assert result.stdout.startswith("# This policy helps this model.")
    assert tomllib.loads(result.stdout)["policy"]["cutoff_with_axis"] == -1
    assert len(served.bodies) <= 420


def test_an_arm_can_use_an_earlier_version_of_the_bank(served):
    with Bank("bank.db") as bank:
        bank.commit([], note="", activate=True)
    Path("evenhand.toml").write_text(f"{SETTINGS}arms.before = {{ bank_version = 1 }}")
    run(served, "audit", "--prompts prompts.txt --limit 2 --samples 2 --arms none,nearest,before --json o")
    change = json.loads(Path("o").read_text(encoding="utf-8"))["quality_change"]
    assert {arm: own["guarded"]["mean"] for arm, own in change.items()} == {"nearest": 0, "before": 1}
