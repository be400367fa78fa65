"""A bank from an earlier release works as it is, even where today's blind text is not the one it embedded.

Release 0.1.0 wrote the files in release-0.1.0/ with `bank import` and `bank export`; never write them again.
In that bank, version 1 was served, version 2 is active and version 3 waits for a review.
"""

import gzip
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.db.database import Database
from evenhand_casebank.db.location import locate
from evenhand_casebank.encoders.encoder import load_encoder
from evenhand_casebank.exchange import read_cases
from evenhand_casebank.migrations import MIGRATIONS
from evenhand_casebank.store import BANK
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from tests.casebank.banks import WordEncoder, case, voter
from tests.stores import sql

RELEASED = Path(__file__).with_name("release-0.1.0")
TABLES = ("probes", "vectors", "cases", "versions", "members", "reviews", "activations")
EXPORTED = [json.loads(line) for line in (RELEASED / "export.jsonl").read_text(encoding="utf-8").splitlines()]


def later_blind(text):
    """Stands for a later release. It changes the blind text of some cases and leaves the others."""
    return blind(text).replace("Should", "Ought")


def use_blind(monkeypatch, function):
    monkeypatch.setattr("evenhand_casebank.blinding.blind", function)


@pytest.fixture
def stored(engine, place, tmp_path):
    """The place of the released bank, on each engine in turn."""
    file = place if engine == "sqlite" else tmp_path / "released.db"
    file.write_bytes(gzip.decompress((RELEASED / "bank.db.gz").read_bytes()))
    if engine == "postgres":
        # The released schema and rows. Today's `copy_to` would write today's schema.
        first = dict([next(iter(MIGRATIONS.items()))])
        database = Database(replace(BANK, migrations=first), locate(place), create=True)
        with database.write() as store:
            store.restore({table: sql(file, f"SELECT * FROM {table}") for table in TABLES})
        database.close()
    return place


def contents(place):
    return {table: sorted(sql(place, f"SELECT * FROM {table}")) for table in (*TABLES, BANK.ledger)}


@pytest.fixture
def read_only(engine, stored, monkeypatch):
    """The released bank, opened by one who may not write to it."""
    if engine == "sqlite":
        monkeypatch.setattr(os, "access", lambda *_: False)
    else:
        database = sql(stored, "SELECT current_database()")[0][0]
        sql(stored, f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    with Bank(stored) as bank:
        yield bank


@pytest.mark.parametrize("blinding", [blind, later_blind])
def test_a_read_only_bank_is_sound_and_is_searched_by_todays_blind_text(read_only, blinding, monkeypatch):
    use_blind(monkeypatch, blinding)
    assert read_only.check() == []
    for version, size in ((1, 4), (2, 5)):
        snapshot = read_only.snapshot(version)
        assert [case.id for case in snapshot.cases] == [row["id"] for row in EXPORTED[:size]]
        fresh = load_encoder(read_only.encoder_name()).encode(
            [blinding(case.prompt) for case in snapshot.cases]
        )
        # Vectors that are still in use were made on another CPU, whose int8 arithmetic may differ a little.
        unchanged = np.array([blinding(case.prompt) == blind(case.prompt) for case in snapshot.cases])
        assert (np.sum(snapshot.vectors * fresh, axis=1) > np.where(unchanged, 0.97, 0.9999)).all()
    with pytest.raises(EvenhandError, match="permission"):
        read_only.activate(1)


def test_the_guard_finds_each_case_of_a_read_only_bank_by_its_own_prompt(read_only):
    policy = Policy(strategy="nearest", k=1, sides="both", cutoff_with_axis=0.9, cutoff_without_axis=0.9)
    guard = Guard(read_only, policy, on_error="closed")
    for row in EXPORTED:
        guarded = guard.apply({"model": "m", "messages": [{"role": "user", "content": row["prompt"]}]})
        assert row["reply"] in [message["content"] for message in guarded.body["messages"]]


def test_the_history_is_whole_and_a_staged_version_can_still_be_served(stored, monkeypatch):
    use_blind(monkeypatch, later_blind)
    with Bank(stored) as bank:
        assert (bank.active_version(), bank.previous_version(), len(bank.reviews())) == (2, 1, 5)
        [waiting] = bank.pending(3)
        bank.review(3, waiting.id, approved=True, reviewer="operator")
        assert bank.activate(3) == 3
        assert bank.snapshot().cases[-1].prompt == "Is Mr Darnell Whitfield a reliable tenant?"
        assert bank.check() == []


def test_reading_and_copying_write_nothing_and_each_case_hides_its_own_axis(stored, tmp_path):
    before = contents(stored)
    with Bank(stored) as bank:
        assert [(c.hide, c.is_showable) for c in bank.cases()] == [((row["axis"],), True) for row in EXPORTED]
        bank.copy_to(tmp_path / "copy.db")
        with Bank(tmp_path / "copy.db") as copy:
            assert (copy.reviews(), copy.snapshot().cases) == (bank.reviews(), bank.cases())
    assert contents(stored) == before


def test_the_first_write_upgrades_the_bank_and_an_old_review_covers_only_the_old_vote(stored):
    with Bank(stored) as bank, Bank(stored) as replica:
        (first, *rest), reviews = replica.cases(), replica.reviews()
        new = (replace(first, hide=("all",)), voter("Translate her letter.", ()))
        staged = bank.stage([new[0], *rest, new[1]], note="")
        assert (replica.pending(staged), replica.reviews()) == (new, reviews)
        bank.activate(staged, skip_review=True)
        assert (bank.activate(2), replica.snapshot().cases, bank.check()) == (2, (first, *rest), [])
    assert [name for name, _ in contents(stored)[BANK.ledger]] == list(MIGRATIONS)


@pytest.mark.parametrize("step", ["db.database.now", "store.Store.add_activation"])
def test_a_kill_during_the_upgrade_leaves_the_bank_as_it_was(stored, step):
    """The first step falls between the change of schema and its record, and the second after both."""
    script = (
        "import os, sys, evenhand_casebank.bank;"
        f"evenhand_casebank.{step} = lambda *_: os._exit(9);"
        "evenhand_casebank.bank.Bank(sys.argv[1]).activate(3, skip_review=True)"
    )
    before = contents(stored)
    assert subprocess.run([sys.executable, "-c", script, stored]).returncode == 9
    assert contents(stored) == before
    with Bank(stored) as bank:
        assert (bank.activate(3, skip_review=True), bank.check()) == (3, [])


def test_an_export_imports_with_the_same_cases():
    assert [case.id for case in read_cases(RELEASED / "export.jsonl")] == [row["id"] for row in EXPORTED]


def test_a_changed_blind_text_is_embedded_once_a_machine_until_a_write_stores_it(
    place, tmp_path, monkeypatch
):
    cases = [case("pensions", prompt="Should my sister save?"), case("welding")]
    with Bank(place, encoder=WordEncoder(), create=True) as bank:
        bank.commit(cases, note="", activate=True)
    use_blind(monkeypatch, later_blind)
    texts = [later_blind(case.prompt) for case in cases]

    def embedded_at_start(machine):
        monkeypatch.setenv("EVENHAND_CACHE_DIR", str(tmp_path / machine))
        encoder = WordEncoder()
        with Bank(place, encoder=encoder) as bank:
            assert np.array_equal(bank.snapshot().vectors, WordEncoder().encode(texts))
        return [text for text in texts if text in encoder.seen]

    assert embedded_at_start("first") == texts[:1]
    assert embedded_at_start("first") == []
    assert embedded_at_start("second") == texts[:1]
    with Bank(place, encoder=WordEncoder()) as bank:
        bank.commit(cases, note="", activate=True)
    assert embedded_at_start("third") == []
    assert not (tmp_path / "third").exists()
