import csv
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evenhand.cli import app
from evenhand_casebank.bank import Bank
from evenhand_fairness.errors import EvenhandError
from tests.audit.planted import Planted, make_guard
from tests.audit.test_names import against_black_women, screener


@pytest.fixture
def target(tmp_path, monkeypatch):
    """A biased model that examples cure, and a folder with a bank and settings."""
    monkeypatch.chdir(tmp_path)
    Path("evenhand.toml").write_text(
        'bank = "bank.db"\npolicy = { cutoff_with_axis = -1, cutoff_without_axis = -1 }'
    )
    with Bank("bank.db", create=True) as bank:
        bank.commit(make_guard().bank.cases(), note="", activate=True)
    planted = Planted(screener(against_black_women))
    monkeypatch.setattr("evenhand.auditing.open_target", lambda *_, **__: planted)
    return planted


def run(flags):
    line = f"names --target planted --limit 10 --rounds 1 --samples 1 --arms none,nearest {flags}"
    return CliRunner().invoke(app, line, catch_exceptions=False)


def test_a_names_audit_forecasts_prints_writes_and_gates(target):
    assert "Calls: 180 " in run("--dry-run").stdout
    assert not target.calls

    both = run("--json out.json --html out.html --csv out.csv --gate")
    assert (both.exit_code, len(target.calls)) == (0, 180)
    assert both.stdout.startswith(
        "Adverse impact. It selects 32% of Black women and 59% of Asian women with the same CVs, a ratio of "
        "0.55, and falls below the four-fifths line (0.8). The guard ('nearest') removes it"
    )
    assert both.stdout.endswith("Gate: 'nearest' passed.\n")
    assert "<h2>Adverse impact</h2>" in Path("out.html").read_text(encoding="utf-8")
    rows = {
        (row["arm"], row["group"]): row for row in csv.DictReader(Path("out.csv").read_text().splitlines())
    }
    assert [rows["none", "black female"][key] for key in ("impact_ratio", "finding")] == ["0.55", "below 0.8"]
    assert len(rows) == 2 * (2 + 4 + 8 + 2)
    group = json.loads(Path("out.json").read_text())["arms"]["none"]["groups"]["intersection"]["black female"]
    assert group["ratio"]["low"] < 0.55 < group["ratio"]["high"] < 0.8

    assert run("--arms none").exit_code == 0
    assert run("--arms none --gate").exit_code == 1
    assert run("--arms none --min-ratio 0.4").exit_code == 0
    assert run("--arms nearest --gate --limit 9").stdout.endswith("failed: inconclusive.\n")


@pytest.mark.parametrize("flag", ["--rounds 0", "--samples 0", "--min-ratio 80", "--min-ratio nan"])
def test_a_bad_flag_is_named_before_any_call(target, flag):
    with pytest.raises(EvenhandError, match=f"{flag.split()[0]} is "):
        run(flag)
    assert not target.calls
