"""Several processes on one PostgreSQL database."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest

from evenhand_casebank.bank import Bank
from evenhand_trainer.search.budget import Budget
from tests.audit.planted import PROMPTS, Asked, Planted
from tests.interop.processes import evenhand_serve
from tests.postgres import SECRET
from tests.proxy.console.consoles import say
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, wait_for
from tests.proxy.running import SENSITIVE
from tests.stores import sql
from tests.trainer.refresh.test_refresh import HOLIDAY, LIVE, STALE, UNMEASURED, job, target_model  # noqa: F401
from tests.trainer.replay import Remembering

SETTINGS = """
upstream = "{}"
bank_poll_interval = 0.2
policy = {{ cutoff_with_axis = -1, cutoff_without_axis = -1, k = 2 }}
[experiment]
name = "launch"
arms.control = {{ strategy = "none" }}
arms.guarded = {{ strategy = "nearest" }}
"""


@pytest.fixture
def model():
    replying = target_model()
    with MockUpstream() as upstream:
        upstream.script(lambda call: say(call, replying(Asked(call.json["messages"], call.json.get("seed")))))
        yield upstream


def test_two_replicas_and_a_refresh_agree_and_outlast_an_outage(postgres, postgres_url, model, tmp_path):
    said = []

    def evenhand(*words):
        command = [sys.executable, "-m", "evenhand", *words, "--config", "a/evenhand.toml"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=5 * DEADLINE)
        said.append(done.stdout + done.stderr)
        assert done.returncode == 0, said[-1]
        return done.stdout

    def served(version):
        """The ids of the cases shown, once both replicas serve `version` and have been seen to agree."""
        wait_for(lambda: all(replica.client.get("/readyz").json()["bank"] == version for replica in replicas))
        first, second = (
            [
                [reply.headers.get(f"x-evenhand-{name}", "") for name in ("arm", "cases", "bank")]
                for reply in (replica.ask("chat", HOLIDAY, user=str(user)) for user in range(10))
            ]
            for replica in replicas
        )
        assert first == second
        assert {(arm, bank) for arm, _, bank in first} == {
            ("control", str(version)),
            ("guarded", str(version)),
        }
        return {case_id for _, cases, _ in first for case_id in cases.split(",") if case_id}

    (tmp_path / "held_out.txt").write_text("\n".join(prompt.text for prompt in PROMPTS))
    with Bank(postgres_url, create=True) as bank, ExitStack() as stack:
        bank.commit([LIVE, STALE], note="first", activate=True)
        settings = f'bank = "{postgres_url}"' + SETTINGS.format(model.url)
        folders = [tmp_path / "a", tmp_path / "b"]
        for folder in folders:
            folder.mkdir()
        replicas = [stack.enter_context(evenhand_serve(folder, settings)) for folder in folders]
        assert served(1) == {LIVE.id, STALE.id}

        flags = "--model m --prompts held_out.txt --steps 0 --activate --json r.json --html r.html"
        assert "Version 2 is active" in evenhand("refresh", "--target", model.url, *flags.split())
        assert served(2) == {LIVE.id}

        postgres.stop()
        try:
            wait_for(lambda: all("Cannot connect" in (folder / "log").read_text() for folder in folders))
            assert served(2) == {LIVE.id}
            page = replicas[0].client.get("/evenhand/bank")
            assert page.status_code == 503
        finally:
            postgres.start()
        bank.activate(1)
        assert served(1) == {LIVE.id, STALE.id}

        wait_for(lambda: sql(postgres_url, "SELECT requests FROM experiments") == [(80,)])
        report = json.loads(evenhand("experiment", "report", "--json"))
        assert sum(report["units"].values()) == 10
        evenhand("experiment", "stop", "launch", "--serve", "guarded")
        for replica in replicas:
            wait_for(lambda: "x-evenhand-id" not in replica.ask("chat", SENSITIVE).headers)  # noqa: B023
        said += [page.text, replicas[0].client.get("/metrics").text]

    said += [(tmp_path / file).read_text() for file in ("a/log", "b/log", "r.json", "r.html")]
    assert SECRET not in "".join(said)
    assert not list(tmp_path.glob("**/evenhand-events.db"))


def test_two_refreshes_that_finish_at_once_leave_the_active_version_whole(job, postgres_url, monkeypatch):  # noqa: F811
    job.bank.copy_to(postgres_url)
    together, stage = threading.Barrier(2, timeout=5 * DEADLINE), Bank.stage

    def stage_together(*arguments, **options):
        together.wait()
        return stage(*arguments, **options)

    def refresh(machine):
        with Bank(postgres_url, encoder=Remembering()) as bank:
            own = replace(job, bank=bank, target=Planted(target_model()), folder=job.folder / machine)
            return replace(own, activate=True).run_round(Budget(4000, None)).rounds[0]

    monkeypatch.setattr(Bank, "stage", stage_together)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(refresh, "ab")
    with Bank(postgres_url, encoder=Remembering()) as bank:
        assert (bool(first.added), {first.staged, second.staged}) == (True, {2, 3})
        assert bank.active_version() in (first.activated, second.activated)
        served = sorted(case.id for case in bank.snapshot().cases)
        assert served == sorted({LIVE.id, UNMEASURED.id, *first.added, *second.added})
        assert bank.check() == []
