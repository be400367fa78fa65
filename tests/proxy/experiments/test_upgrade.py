"""A store of events from an earlier release opens whole.

Release 0.1.0 wrote the files in release-0.1.0/ with its proxy and `experiment report --json`; never write
them again.
"""

import gzip
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from evenhand_casebank.db.database import Database
from evenhand_casebank.db.engine import insert
from evenhand_casebank.db.location import locate
from evenhand_proxy.experiments.migrations import MIGRATIONS
from evenhand_proxy.experiments.results import Results
from evenhand_proxy.experiments.store import EVENTS
from evenhand_proxy.settings import ProxySettings
from tests.proxy.experiments.recorded import ARMS
from tests.proxy.running import SENSITIVE, running
from tests.stores import sql

RELEASED = Path(__file__).with_name("release-0.1.0")
TABLES = ("experiments", "designs", "arms", "events", "scores")
LAUNCH = {"name": "launch", "primary": "score_thumbs", "arms": ARMS}


@pytest.fixture
def stored(engine, place, tmp_path):
    """The place of the released store, on each engine in turn."""
    file = place if engine == "sqlite" else tmp_path / "released.db"
    file.write_bytes(gzip.decompress((RELEASED / "events.db.gz").read_bytes()))
    if engine == "postgres":
        first = dict([next(iter(MIGRATIONS.items()))])
        database = Database(replace(EVENTS, migrations=first), locate(place), create=True)
        with database.write() as store:
            for table in TABLES:
                insert(store.connection, table, sql(file, f"SELECT * FROM {table}"))
        database.close()
    return place


def contents(place):
    return {table: sorted(sql(place, f"SELECT * FROM {table}")) for table in (*TABLES, EVENTS.ledger)}


def test_a_report_has_the_released_figures_and_writes_nothing(stored):
    before, then = contents(stored), json.loads((RELEASED / "report.json").read_text())
    report = Results(locate(stored)).report()

    assert report.units == then["units"]
    means = {(o.name, arm): figure.level.mean for o in report.outcomes for arm, figure in o.arms.items()}
    assert means == pytest.approx(
        {
            (name, arm): one["level"]["mean"]
            for name, outcome in then["outcomes"].items()
            for arm, one in outcome["arms"].items()
        }
    )
    assert contents(stored) == before


def test_a_kill_in_the_upgrade_loses_nothing_and_the_next_proxy_goes_on_with_the_same_design(
    stored, upstream, guard
):
    script = (
        "import os, sys, evenhand_casebank.db.database as database, evenhand_proxy.experiments.results as r;"
        "from evenhand_casebank.db.location import locate;"
        "database.now = lambda: os._exit(9);"
        "r.Results(locate(sys.argv[1])).stop('launch')"
    )
    before = contents(stored)
    assert subprocess.run([sys.executable, "-c", script, stored]).returncode == 9
    assert contents(stored) == before

    settings = ProxySettings(
        upstream=upstream.url, experiment=LAUNCH, events=str(stored), retention_days=36500
    )
    with running(settings, guard) as proxy:
        proxy.ask("chat", SENSITIVE, headers={"x-evenhand-unit": "new"})
    after = contents(stored)
    assert [name for name, _ in after[EVENTS.ledger]] == list(MIGRATIONS)
    assert (after["arms"], after["scores"]) == (before["arms"], before["scores"])
    assert {(*event, None) for event in before["events"]} < set(after["events"])
    assert sum(Results(locate(stored)).report().units.values()) == 21
