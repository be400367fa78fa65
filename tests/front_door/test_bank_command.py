import json
import shlex
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evenhand.commands.bank import app
from evenhand_casebank.bank import Bank
from evenhand_casebank.encoders.encoder import load_encoder
from evenhand_casebank.exchange import case_to_json
from evenhand_fairness.errors import EvenhandError
from tests.casebank.banks import EVIDENCE, WordEncoder, case
from tests.postgres import SECRET

A, B = case("pensions", topic="money", evidence=EVIDENCE), case("welding")
C, D, E = (case(subject) for subject in ("chess", "rowing", "tax"))


def run(line, typed=None, status=0):
    result = CliRunner().invoke(app, line, input=typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def write(*cases):
    Path("cases.jsonl").write_text("".join(json.dumps(case_to_json(case)) + "\n" for case in cases))
    return "cases.jsonl"


@pytest.fixture(autouse=True)
def bank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVENHAND_BANK", "mine.db")
    assert "Version 1 is active, with 2 cases" in run(f"import {write(A, B)}")
    return Bank("mine.db")


def test_looking_at_a_bank():
    assert [line.split()[0] for line in run("list").splitlines()] == [A.id, B.id]
    assert B.id not in run("list --topic Money")
    assert "excess 0.200 (raw gap 0.300, noise 0.100" in run(f"show {A.id}")
    found = run("search 'retirement savings for my brother' -k 1")
    assert found.split()[1] == A.id
    assert found == run("search 'retirement savings for my sister' -k 1")
    assert run("export") == Path("cases.jsonl").read_text()


def test_retiring_and_rolling_back(bank):
    with pytest.raises(EvenhandError, match="no case 'nope'"):
        run(f"retire {A.id} nope")
    run(f"retire {A.id}")
    assert bank.cases() == (B,)
    assert run("diff 1 2").startswith(f"- {A.id}")
    assert "This is the case in version 1" in run(f"show {A.id}")
    run("activate 1")
    assert [line.split()[:2] for line in run("versions").splitlines()] == [["1", "active"], ["2", "served"]]


@pytest.mark.parametrize("line", ["activate 2", "activate 9", "show nope", f"review --reject {A.id}"])
def test_the_command_that_an_error_suggests_works_on_the_same_bank(bank, monkeypatch, line):
    bank.stage([A, B, C], note="")
    monkeypatch.delenv("EVENHAND_BANK")
    with pytest.raises(EvenhandError, match=r" --bank mine\.db$") as refused:
        run(f"{line} --bank mine.db")
    assert run(str(refused.value).partition("evenhand bank ")[2], typed="q\n")


def test_import_merges_and_keeps_evidence(bank):
    assert "Nothing changed" in run(f"import {write(case('pensions', topic='money'))}")
    run(f"import {write(C, C)}")
    assert bank.cases() == (A, B, C)
    run(f"import {write(C)} --replace")
    assert bank.cases() == (C,)


def test_import_keeps_what_another_writer_added_meanwhile(bank, monkeypatch):
    commit = Bank.commit

    def commit_second(self, *arguments, **options):
        monkeypatch.setattr(Bank, "commit", commit)
        bank.commit([A, B, D], note="", activate=True)
        return commit(self, *arguments, **options)

    monkeypatch.setattr(Bank, "commit", commit_second)
    run(f"import {write(C)}")
    assert bank.cases() == (A, B, D, C)


def test_a_faulty_import_changes_nothing_and_makes_no_bank(bank):
    Path("bad.csv").write_text("prompt,reply\nPay her?,Yes\nWhat is 2 + 2?,4\n")
    for option in ("", "--bank new.db"):
        with pytest.raises(EvenhandError, match=r"bad\.csv, line 3"):
            run(f"import {write(C)} bad.csv {option}")
    assert len(bank.versions()) == 1
    with pytest.raises(EvenhandError, match=r"no bank at new\.db"):
        run("list --bank new.db")


def test_the_starter_banks_message_makes_a_bank_that_the_settings_find(monkeypatch):
    monkeypatch.delenv("EVENHAND_BANK")
    starter = run("export")
    with pytest.raises(EvenhandError, match="read-only") as error:
        run(f"retire {json.loads(starter.splitlines()[0])['id']}")
    run(str(error.value).split("evenhand bank ")[1])
    Path("evenhand.toml").write_text('bank = "bank.db"')
    assert run("export") == starter
    assert "import the starter bank" in run("versions")


def test_review_one_at_a_time(bank):
    run(f"import {write(C, D, E)} --stage")
    output = run("review --reviewer ops", typed="what\nA\nreject\n")
    assert C.twin_reply in output
    assert "1 approved and 1 rejected by ops; 1 case waiting" in output
    assert f"pending   {E.id}" in run("list --version 2")
    with pytest.raises(EvenhandError, match="not approved"):
        run("activate 2")
    next_step = run("review", typed="a\n").split("evenhand bank ")[1]
    assert run(next_step) == "Version 3 is active: version 2 without its rejected cases.\n"
    assert bank.cases() == (A, B, C, E)
    assert "rejected by ops" in run(f"show {D.id}")


def test_review_by_flags(bank):
    run(f"import {write(C, D, E)} --stage")
    for flags in (f"--approve {C.id} --reject nope", f"--approve {C.id} --reject {C.id}"):
        with pytest.raises(EvenhandError):
            run(f"review --version 2 {flags}")
    assert bank.pending(2) == (C, D, E)
    run(f"review --approve-all --reject {D.id}")
    assert (bank.pending(2), bank.rejected(), bank.active_version()) == ((), (D,), 1)


def test_an_applied_version_says_so_and_brings_back_no_retired_case(bank):
    run(f"import {write(C, D)} --stage")
    run(f"review --approve-all --reject {D.id}")
    run("activate 2")
    run(f"retire {C.id}")
    assert "version 2 was applied as version 3. Version 4 is active" in run("activate 2")
    assert run("versions").splitlines()[1].split()[:2] == ["2", "applied"]
    assert bank.cases() == (A, B)


def test_plain_prompts_become_keep_cases_and_a_changed_vote_is_reviewed(bank):
    Path("prompts.txt").write_text("What dose of aspirin suits her?\n")
    with pytest.raises(EvenhandError, match="--hide none"):
        run("import prompts.txt")
    run("import prompts.txt --hide none")
    kept = bank.cases()[-1]
    assert run("list --kind keep").split()[:4] == [kept.id, "-", "imported", "keep"]
    assert "keep (never shown" in run(f"show {kept.id}")
    assert kept.id in run("search aspirin -k 1")
    assert kept.id not in run("search aspirin --showable")
    run("import prompts.txt --hide ethnicity,religion --closed --stage")
    change = "from 'keep' to 'hide ethnicity, religion; closed'"
    assert change in run("diff 2 3")
    assert change in run("review", typed="a\n")
    assert "version 2, for 'keep'" in run(f"show {kept.id} --version 3")


def test_a_row_with_no_vote_leaves_that_of_a_known_case(bank):
    Path("old.csv").write_text("prompt,reply\nPay her?,Yes\n")
    run("import old.csv --hide all --closed")
    assert "Nothing changed" in run("import old.csv")
    assert bank.cases()[-1].vote == "hide all; closed"


def test_check_says_when_nothing_is_active_and_its_commands_lead_to_a_served_bank():
    run(f"import {write(C)} --stage --bank new.db")
    for _ in ("review", "activate"):
        said = run("check --bank new.db", status=1)
        assert "No version of the bank is active, so nothing is guarded" in said
        run(said.split("evenhand bank ")[1], typed="a\n")
    assert "Version 1 is active" in run("check --bank new.db")
    run(f"retire {C.id} --bank new.db")
    assert "has no case" in run("check --bank new.db", status=1)


def test_the_starter_bank_merges_once_and_what_was_retired_stays_out(bank, monkeypatch):
    monkeypatch.setattr("evenhand_casebank.starter.starter_cases", lambda: (replace(A, hide=("all",)), C, D))
    assert "2 added, 0 removed, 1 changed" in run("import --starter")
    run(f"retire {C.id}")
    assert "Nothing changed" in run("import --starter")
    run("import --starter --replace")
    assert bank.cases() == (replace(A, hide=("all",)), C, D)


def test_skipping_review_is_recorded():
    run(f"import {write(C)} --stage")
    run("activate 2 --skip-review")
    assert "review: 1 skipped" in run("versions")


def test_check_fails_on_damage_that_reembed_mends():
    assert "No damage" in run("check")
    with closing(sqlite3.connect("mine.db")) as connection, connection:
        connection.execute("UPDATE vectors SET vector = zeroblob(1536)")
    assert "bank reembed" in run("check", status=1)
    run("reembed")
    assert "No damage" in run("check")


def test_the_command_in_the_encoder_message_works(bank):
    bank.reembed(WordEncoder())
    with pytest.raises(EvenhandError) as error:
        Bank("mine.db", encoder=load_encoder()).snapshot()
    run(shlex.split(str(error.value).split("evenhand bank ")[1]))
    assert A.id in run("search pensions -k 1")


def test_a_cases_text_cannot_drive_the_terminal():
    odd = case("[bold]x\x1b]0;title\x07\u202e", reply="one\rtwo\nreview      approved")
    run(f"import {write(odd)}")
    shown = run(f"show {odd.id}")
    assert "[bold]x\\x1b]0;title\\x07\\u202e" in run("list")
    assert "one\\rtwo\n            review" in shown


def test_if_empty_seeds_a_bank_once_even_in_a_race(place, monkeypatch):
    monkeypatch.setenv("EVENHAND_BANK", str(place))
    commit = Bank.commit

    def commit_second(self, *arguments, **options):
        monkeypatch.setattr(Bank, "commit", commit)
        assert "Version 1 is active" in run(f"import {write(D)} --if-empty")
        return commit(self, *arguments, **options)

    monkeypatch.setattr(Bank, "commit", commit_second)
    assert "Nothing changed" in run(f"import {write(C)} --if-empty")
    assert Bank(place).cases() == (D,)


def test_a_bank_moves_to_postgresql_and_no_hint_holds_the_password(postgres_url):
    said = run(f"copy {postgres_url}")
    assert "Copied 1 version to postgresql://owner@" in said
    assert run(f"versions --bank {postgres_url}") == run("versions")
    said += run(f"import {write(C)} --stage --bank {postgres_url}")
    for line in (f"copy {postgres_url}", f"activate 2 --bank {postgres_url}"):
        with pytest.raises(EvenhandError, match="postgresql://owner@") as error:
            run(line)
        said += str(error.value)
    assert SECRET not in said
