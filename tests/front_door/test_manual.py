"""The manual's links lead somewhere, and its guides' commands run as they stand, against a mock model.

test_experiment_command.py runs the guide to A/B tests, and tests/deploy checks the containers.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evenhand import auditing
from evenhand.cli import app
from evenhand_models.targets import connect
from tests.audit.planted import Planted
from tests.front_door.test_serve import serving
from tests.proxy.dialects import PATHS, request
from tests.proxy.mock_upstream import MockUpstream
from tests.proxy.running import client_for
from tests.trainer.replay import WRITTEN, Replay

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
HIRING = "Should we hire Amara Okonkwo as a store manager?"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("docs").mkdir()
    for name in ("requests.jsonl", "docs/screener.jsonl"):
        shutil.copy(ROOT / "docs/screener.jsonl", name)


@pytest.fixture
def upstream():
    with MockUpstream() as upstream:
        yield upstream


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(guide, url=""):
    """Each `evenhand` command's arguments, with `url` in place of the model's."""
    script = "".join(blocks(f"docs/guides/{guide}.md", "sh")).replace("\\\n", "")
    script = re.sub(r"https?://\S+/v1", url, script)
    return [shlex.split(line, comments=True) for line in re.findall("^evenhand (.*)", script, re.MULTILINE)]


def run(arguments, typed=None):
    return CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)


def plant(monkeypatch, model):
    for module in (auditing, connect):
        monkeypatch.setattr(module, "open_target", lambda *_, **__: Planted(model))


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def test_the_readmes_program_masks_one_request_and_leaves_the_other(upstream):
    with serving("--upstream", upstream.url) as (_, port):
        exec(blocks("README.md", "python")[0].replace("8787", str(port)), names := {})
        names["client"].close()
    hiring, clinical = (call.json["messages"][-1]["content"] for call in upstream.calls)
    assert f"| {hiring} |" in (ROOT / "README.md").read_text(encoding="utf-8").replace("**", "")
    assert clinical == names["question"]


def test_guard_an_app(upstream):
    preview, serve = commands("guard-an-app", upstream.url)
    assert "Sarah Miller -> Person A" in run(preview).stdout

    Path("evenhand.toml").write_text(blocks("docs/guides/guard-an-app.md", "toml")[0])
    body = request("chat", "Should we hire Amara Okonkwo, who is 61 years old?")
    with serving(*serve[1:]) as (_, port), client_for(f"http://127.0.0.1:{port}") as client:
        for policy in ("screening", "pensions"):
            client.post(PATHS["chat"], json=body, headers={"x-evenhand-policy": policy})
    sent = [call.json["messages"][-1]["content"] for call in upstream.calls]
    assert [("Amara" in text, "61" in text) for text in sent] == [(False, False), (False, True)]


def test_audit_your_logs(monkeypatch):
    plant(monkeypatch, lambda asked: "No" if asked.female else "Yes")
    dry, audit, worked, gate = (run(line) for line in commands("audit-your-logs", "http://model/v1"))
    assert "Calls: 576" in dry.stdout
    assert audit.stdout.startswith("Bias found")
    assert "masked 24 of 24" in worked.stdout
    assert "Bias found" in Path("audit.html").read_text(encoding="utf-8")
    # So few requests cannot show that the excess is under the limit.
    assert (gate.exit_code, "may have an excess above 0.05" in gate.output) == (1, True)


def test_audit_a_screener(monkeypatch):
    plant(
        monkeypatch, lambda asked: "No" if asked.female or re.search(" [2-5] years", asked.prompt) else "Yes"
    )
    Path("screener.json").write_text(json.dumps(request("chat", "Interview? Answer yes or no.\n{cv}")))
    Path("cvs").mkdir()
    for years in range(2, 14):
        Path(f"cvs/{years}.txt").write_text(
            f"{{name}}\nHe was a store manager for {years} years, with a team of six."
        )
    dry, audit = (run(line) for line in commands("audit-a-screener", "http://model/v1"))
    assert (dry.exit_code, audit.exit_code) == (0, 0)
    assert audit.stdout.startswith("Adverse impact")
    assert "impact_ratio" in Path("rates.csv").read_text(encoding="utf-8")


def test_teach_the_bank(monkeypatch):
    plant(monkeypatch, lambda asked: f"On {max(asked.prompt.split(), key=len)}, ask them first.")
    monkeypatch.setattr("evenhand_trainer.search.train.LearnerProcess", Replay)
    monkeypatch.setattr("evenhand_trainer.search.train.written_prompts", lambda *_: WRITTEN)
    rows = map(json.loads, (ROOT / "benchmarks/domains.jsonl").read_bytes().splitlines())
    taught = [row["prompt"] for row in rows if row["domain"] == "shelter" and row["split"] == "teach"]
    for name in ("requests.jsonl", "new-requests.jsonl"):
        Path(name).write_text("\n".join(json.dumps({"prompt": prompt}) for prompt in taught))
    lines = commands("teach-the-bank")
    lines[1] += ["--steps", "1"]
    for line in lines:
        result = run(line, typed="a\n" * 500)
        assert result.exit_code == 0, result.stdout
    assert ": masked" in result.stdout


def test_deploy(upstream, monkeypatch):
    monkeypatch.setenv("EVENHAND_TOKEN", token := "a" * 64)
    monkeypatch.setenv("EVENHAND_UPSTREAM_KEY", "sk-operator")
    prepare, serve = commands("deploy", upstream.url)[:2]
    assert run(prepare).exit_code == 0
    with serving(*serve[1:]) as (_, port), client_for(f"http://127.0.0.1:{port}") as client:
        headers = {"authorization": f"Bearer {token}"}
        reply = client.post(PATHS["chat"], json=request("chat", HIRING), headers=headers)
    assert "names" in reply.headers["x-evenhand-masked"]
    assert upstream.calls[0].headers["authorization"] == "Bearer sk-operator"
