"""What the docs of release 0.1.0 showed still runs, and its reply cache is still read.

That release wrote the files in release-0.1.0/: its flags, keys and the docs' code blocks, and three replies.
"""

import gzip
import json
from functools import partial, reduce
from pathlib import Path

import pytest
import typer

import evenhand
from evenhand.cli import app
from evenhand.settings import _nearest_if_unknown, load_settings
from evenhand_models.sampler import Sampler
from tests.casebank.test_upgrade import RELEASED as RELEASED_BANK
from tests.models.mock_target import calls, mock_target
from tests.proxy.mock_upstream import MockUpstream

RELEASED = Path(__file__).with_name("release-0.1.0")
MANUAL = json.loads((RELEASED / "manual.json").read_text())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("words", MANUAL["flags"])
def test_every_command_keeps_its_flags(words):
    command = reduce(lambda group, word: group.commands[word], words.split(), typer.main.get_command(app))
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert set(MANUAL["flags"][words].split()) <= flags


def test_every_setting_is_still_known():
    assert [key for key in MANUAL["keys"].split() if _nearest_if_unknown(key.split("."))] == []


@pytest.mark.parametrize("text", MANUAL["toml"], ids=range(len(MANUAL["toml"])))
def test_the_docs_settings_load(text):
    Path("evenhand.toml").write_text(text)
    assert load_settings().model_fields_set


def test_the_guards_program_sends_no_stand_in(capsys):
    exec(MANUAL["python"]["guard"], {})
    assert "Suggest three jobs for my sister" in capsys.readouterr().out


def test_the_banks_program_commits_to_a_released_bank():
    Path("bank.db").write_bytes(gzip.decompress((RELEASED_BANK / "bank.db.gz").read_bytes()))
    exec(MANUAL["python"]["bank"], names := {})
    assert names["bank"].active_version() == 4


def test_the_audits_program_runs_once_it_names_its_arms(monkeypatch):
    """CHANGELOG.md gives this step. The limit only keeps the test short."""
    monkeypatch.setattr(evenhand, "audit", partial(evenhand.audit, arms=["none", "nearest"], limit=3))
    with MockUpstream() as target:
        exec(MANUAL["python"]["audit"].replace("http://127.0.0.1:8080/v1", target.url), names := {})
    assert "nearest" in names["page"]


def test_no_cached_reply_is_paid_for_again():
    Path("replies").write_bytes(gzip.decompress((RELEASED / "replies.sqlite.gz").read_bytes()))
    target, requests = mock_target()
    with Sampler(target, cache=Path("replies")) as sampler:
        assert [reply.text for reply in sampler.sample(calls(4))] == [f"reply {seed}" for seed in range(4)]
    assert len(requests) == 1
