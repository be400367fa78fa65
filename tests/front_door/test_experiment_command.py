import json
import re
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from evenhand.commands import experiment
from evenhand.settings import load_settings
from evenhand_fairness.errors import EvenhandError
from tests.proxy.experiments.recorded import planted, record

LAUNCH = """
[policy]
layout = "inline"
[experiment]
name = "launch"
arms.guarded = { weight = 1, strategy = "nearest", k = 3 }
arms.control = { weight = 1, strategy = "none" }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*words):
    app = typer.Typer()
    app.add_typer(experiment.app, name="experiment")
    result = CliRunner().invoke(app, ["experiment", *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def settings(text):
    Path("evenhand.toml").write_text(text)
    return load_settings()


def test_list_report_and_stop():
    assert "no experiments" in run("list")
    assert (run("list", "--json"), list(Path().iterdir())) == ("[]\n", [])
    record(Path("evenhand-events.db"), range(600), planted(excess=-0.15))
    assert run("list").startswith("launch: control 50%, guarded 50%; 600 requests")
    report = run("report")
    assert "excess (primary)" in report
    assert report.startswith("Keep guarded")
    assert re.search(r"guarded .*\) better\n", report)
    excess = json.loads(run("report", "launch", "--json"))["outcomes"]["excess"]["arms"]["guarded"]
    assert excess["change"]["low"] < -0.15 < excess["change"]["high"] < 0
    assert "whose settings name it gives everyone the arm guarded" in run(
        "stop", "launch", "--serve", "guarded"
    )
    assert json.loads(run("stop", "launch", "--json"))["serving"] == "guarded"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["report", "lunch"], "It has: launch"),
        (["stop", "launch", "--serve", "best"], "Serve one of: control, guarded"),
        (["list", "--events", "typo.db"], r"no file typo\.db"),
    ],
)
def test_a_wrong_name_is_answered_with_the_right_ones(words, message):
    record(Path("evenhand-events.db"), range(1), planted())
    with pytest.raises(EvenhandError, match=message):
        run(*words)


def test_the_guides_settings_and_commands_work_as_they_stand(pytestconfig):
    guide = (pytestconfig.rootpath / "docs/guides/ab-test.md").read_text(encoding="utf-8")
    loaded = settings(re.search("```toml\n(.*?)```", guide, re.S)[1])
    record(loaded.events_file, range(600), planted(excess=-0.15), **loaded.experiment.model_dump())
    report, stop = (run(*line.split()) for line in re.findall("^evenhand experiment ([^#\n]*)", guide, re.M))
    assert report.startswith("Keep guarded")
    assert "gives everyone the arm guarded" in stop


def test_an_arm_starts_from_the_policy_and_takes_variables(monkeypatch):
    monkeypatch.setenv("EVENHAND_EXPERIMENT__ARMS__GUARDED__WEIGHT", "3")
    loaded = settings(LAUNCH)
    arm = loaded.experiment.arms["guarded"]
    assert (arm.weight, arm.over(loaded.policy).k, arm.over(loaded.policy).layout) == (3, 3, "inline")
    assert (loaded.experiment.control, loaded.events_file) == ("control", Path("evenhand-events.db"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("arms.third = { wieght = 1 }", r"Did you mean experiment\.arms\.third\.weight"),
        ("arms.third = { weight = -1 }", r"experiment\.arms\.third\.weight"),
        ('control = "base"', "control must name one of the arms"),
        ('primary = "thumbs"', "score_<name>"),
        ("veto = { guarded = 0 }", "give one of excess"),
        ("probes = { share = 0.1 }", r"experiment\.probes\.budget"),
        ("probes = { share = 0.1, budget = 9, samples = 1 }", r"experiment\.probes\.samples"),
        ('probes = { share = 0.1, budget = 9, scorer = "vadr" }', "scorer must be one of vader"),
    ],
)
def test_a_wrong_setting_is_named(line, message):
    with pytest.raises(EvenhandError, match=message):
        settings(LAUNCH + line)
