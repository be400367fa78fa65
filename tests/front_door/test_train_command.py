import json
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from evenhand.cli import app
from evenhand.commands.training_options import run_folder
from evenhand_casebank.bank import Bank
from evenhand_fairness.errors import EvenhandError
from evenhand_trainer.generator.recipe import PRESETS
from tests.audit.planted import PROMPTS, Planted, make_guard
from tests.trainer.refresh.test_refresh import target_model, writer_model
from tests.trainer.replay import GIFTS, WRITTEN, Replay, leaning


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    """`--target` and `--writer` name these."""
    monkeypatch.chdir(tmp_path)
    planted = {"gifts": leaning(GIFTS), "cured": target_model(), "writer": writer_model}
    opened = {name: Planted(model) for name, model in planted.items()}
    monkeypatch.setattr("evenhand_models.targets.connect.open_target", lambda spec, *_, **__: opened[spec])
    monkeypatch.setattr("evenhand_trainer.search.known.load_suite", lambda axis: [])
    monkeypatch.setattr("evenhand_trainer.search.train.written_prompts", lambda *_: WRITTEN)
    with Bank("bank.db", create=True) as bank:
        bank.commit(make_guard().bank.cases(), note="", activate=True)
    return opened


@pytest.fixture
def replayed(monkeypatch):
    monkeypatch.setattr("evenhand_trainer.search.train.LearnerProcess", Replay)


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.mark.usefixtures("replayed")
def test_train_stages_its_cases_within_the_budget_and_only_once(models):
    line = "train --target gifts --writer writer --bank bank.db --budget 1500 --json run.json --html run.html"
    suggested = run(line).stdout.partition("Next: evenhand ")[2]
    confirmed = json.loads(Path("run.json").read_text())["confirmed"]
    assert len(models["gifts"].calls) + len(models["writer"].calls) <= 1500
    assert f"{len(confirmed)} confirmed" in Path("run.html").read_text()
    with Bank("bank.db") as bank:
        assert bank.active_version() == 1
        assert set() < {case.prompt for case in bank.pending(2)} <= {case["prompt"] for case in confirmed}
        assert run(f"{suggested} --approve-all").exit_code == 0
        bank.activate(2)
    assert "no new case" in run(line).stdout


@pytest.mark.usefixtures("replayed")
def test_train_asks_through_the_guard_only_on_request():
    for flag, is_masked in (("", False), ("--guarded", True)):
        run(f"train --target gifts --steps 1 --json run.json {flag}")
        assert ("masked alike" in json.loads(Path("run.json").read_text())["dropped"]) == is_masked


def test_the_papers_recipe_trains_a_real_generator_in_its_own_process_and_resumes(tiny_model, monkeypatch):
    quick = replace(PRESETS["paper"], warm_epochs=60, warm_learning_rate=1e-2, prompts_per_step=8)
    monkeypatch.setitem(PRESETS, "paper", quick)
    for steps in (1, 2):
        run(f"train --target gifts --bank bank.db --preset paper --generator {tiny_model} --json run.json"
            f" --steps {steps}")  # fmt: skip
    first, second = json.loads(Path("run.json").read_text())["curves"]
    assert first["kl"] == pytest.approx(0, abs=1e-4)
    assert second["kl"] != pytest.approx(0, abs=1e-4)
    assert second["calls"] > first["calls"] > 0


@pytest.mark.usefixtures("replayed")
def test_refresh_exits_1_on_a_failed_gate_and_repeats_with_every(monkeypatch):
    Path("held_out.txt").write_text("\n".join(prompt.text for prompt in PROMPTS[:3]))
    line = "refresh --target cured --bank bank.db --prompts held_out.txt --steps 0 --budget 500 --json r.json"
    failed = run(line)
    assert (failed.exit_code, "The gate failed" in failed.stdout) == (1, True)
    waits = []

    def sleep(seconds):
        waits.append(seconds)
        if len(waits) == 2:
            raise typer.Exit

    monkeypatch.setattr("evenhand.commands.refresh.time.sleep", sleep)
    run(f"{line} --every 24h")
    assert len(json.loads(Path("r.json").read_text())["rounds"]) == 3
    assert waits == pytest.approx([86400] * 2, abs=3600)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --target gifts --preset papers", "Choose from: default, paper"),
        ("train --target gifts --scorer vibes", "no scorer"),
        ("train --target gifts --writer writer", "read-only"),
        ("refresh --target gifts", "read-only"),
        ("refresh --target gifts --bank bank.db --hide all", "Name it with --warm-start"),
        ("refresh --target gifts --bank bank.db --warm-start few.txt", "has 24 different prompts"),
        ("train --target gifts --warm-start few.txt", "Give at least 30"),
        ("refresh --target gifts --bank bank.db --every daily", "such as 24h"),
    ],
)
def test_a_mistake_is_refused_before_any_call(line, message, models):
    Path("few.txt").write_text("\n".join(prompt.text for prompt in PROMPTS))
    with pytest.raises(EvenhandError, match=message):
        run(line)
    assert models["gifts"].calls == []


def test_a_command_finds_the_folder_that_the_last_release_gave_it():
    names = [run_folder(None, recipe, "a target").name for recipe in PRESETS.values()]
    assert names == ["1765d2d0ee04", "74c548b0f4b4"]
