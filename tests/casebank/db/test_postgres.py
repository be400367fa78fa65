"""What can go wrong only with a server. test_bank.py holds what both engines must do."""

import re
import subprocess
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.db import postgres as driver
from evenhand_casebank.db.database import Database
from evenhand_casebank.db.engine import Unavailable
from evenhand_casebank.db.location import locate
from evenhand_casebank.migrations import MIGRATIONS
from evenhand_casebank.store import BANK
from evenhand_fairness.errors import EvenhandError
from evenhand_proxy.experiments.results import Results
from tests.casebank.banks import WordEncoder, case
from tests.postgres import PASSWORD, SECRET, find_program, lose_a_commits_answer, pooler, require
from tests.proxy.experiments.recorded import planted, record
from tests.proxy.mock_upstream import wait_for
from tests.stores import sql

A, B = case("pensions"), case("welding")


@pytest.fixture
def name(postgres_url):
    return postgres_url.rpartition("/")[2]


@pytest.fixture
def bank(postgres_url):
    with Bank(postgres_url, encoder=WordEncoder(), create=True) as bank:
        bank.commit([A], note="first", activate=True)
        yield bank


def test_errors_name_the_cause_and_the_place_but_not_the_password(postgres, postgres_url):
    for url, cause in (
        (postgres_url, "There is no bank at .* bank import --starter --bank postgresql://owner@"),
        (postgres.url("typo"), 'database "typo" does not exist'),
        (postgres_url.replace("@127", "x@127"), "password authentication failed"),
        (postgres_url + "?connect_timeout=soon", "connect_timeout"),
    ):
        with pytest.raises(EvenhandError, match=cause) as error:
            Bank(url)
        assert f"owner@127.0.0.1:{postgres.port}" in str(error.value)
        assert SECRET not in "".join(traceback.format_exception(error.value))


def test_the_password_may_come_from_the_environment(bank, postgres_url, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert Bank(str(locate(postgres_url))).cases() == (A,)


def test_a_bank_events_and_an_apps_own_tables_share_a_database(postgres_url):
    sql(postgres_url, "CREATE TABLE public.cases (x TEXT); CREATE TABLE public.events (x TEXT)")
    record(postgres_url, range(5), planted())
    with Bank(postgres_url, encoder=WordEncoder(), create=True) as bank:
        bank.commit([A], note="", activate=True)
        assert (bank.cases(), Results(locate(postgres_url)).experiments()[0].requests) == ((A,), 5)
    sql(postgres_url, "DROP TABLE evenhand_migrations")
    with pytest.raises(EvenhandError, match="is not a bank"):
        Bank(postgres_url, create=True)


@pytest.mark.parametrize("isolation", ["read committed", "serializable"])
def test_replicas_that_migrate_at_once_do_it_once(bank, postgres, name, monkeypatch, isolation):
    postgres.sql(f"ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'")
    monkeypatch.setitem(MIGRATIONS, "9999_later", ("CREATE TABLE later (x TEXT)", "SELECT pg_sleep(0.1)"))
    together = threading.Barrier(4)

    def start(_):
        together.wait()
        with Bank(postgres.url(name)) as replica:
            return replica.cases()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(start, range(4))) == {(A,)}


def test_the_documented_roles_can_do_what_the_docs_say(postgres, name, pytestconfig, monkeypatch):
    [grants] = re.findall(
        r"```sql\n(.*?)```", (pytestconfig.rootpath / "docs/reference/bank.md").read_text(), re.DOTALL
    )
    postgres.sql(grants.replace("'...'", f"'{PASSWORD}'"), name)
    writer, replica = postgres.url(name, "evenhand_writer"), postgres.url(name, "evenhand_replica")
    Bank(writer, encoder=WordEncoder(), create=True).commit([A], note="", activate=True)
    record(replica, range(5), planted())

    served = Bank(replica, encoder=WordEncoder(), create=True)
    assert (served.snapshot().cases, served.check()) == ((A,), [])
    assert sum(Results(locate(replica)).report().units.values()) == 5
    with pytest.raises(EvenhandError, match="role with the permissions"):
        served.commit([B], note="", activate=True)
    with pytest.raises(EvenhandError, match="permission denied for schema"):
        Bank(postgres.url(name))

    monkeypatch.setitem(MIGRATIONS, "9999_later", ("CREATE TABLE later (x TEXT)",))
    with pytest.raises(EvenhandError, match="Only the owner can make or upgrade"):
        Bank(replica)
    assert Bank(writer).cases() == Bank(replica).cases() == (A,)


def test_a_server_that_takes_no_writes_serves_its_bank(bank, postgres, name):
    postgres.sql(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    with Bank(postgres.url(name), encoder=WordEncoder()) as standby:
        assert standby.snapshot().cases == (A,)
        with pytest.raises(EvenhandError, match="Use the primary server"):
            standby.commit([B], note="", activate=True)


def test_a_database_that_cannot_hold_a_text_says_so(postgres):
    with postgres.database("ENCODING LATIN1 TEMPLATE template0") as name:
        bank = Bank(postgres.url(name), encoder=WordEncoder(), create=True)
        with pytest.raises(EvenhandError, match="encoding is UTF8"):
            bank.commit([case("\U0001f600")], note="", activate=True)


def test_an_outage_is_an_error_and_a_restart_goes_unnoticed(bank, postgres, postgres_url):
    other = Bank(postgres_url)
    postgres.stop()
    try:
        with pytest.raises(Unavailable, match="Cannot connect"):
            bank.active_version()
    finally:
        postgres.start()
    assert bank.commit([B], note="", activate=True) == other.active_version() == 2


def test_a_frozen_server_holds_one_thread_and_not_for_ever(bank, postgres, postgres_url, monkeypatch):
    replica = Bank(postgres_url + "?connect_timeout=2")
    with monkeypatch.context() as patch, postgres.frozen(), ThreadPoolExecutor(1) as pool:
        patch.setattr(driver, "ANSWER_SECONDS", 0.1)
        with pytest.raises(Unavailable, match="timeout expired"):
            replica.active_version()

        entered, release = threading.Event(), threading.Event()

        def connect(**_):
            entered.set()
            release.wait(120)
            raise psycopg.OperationalError("still nothing")

        patch.setattr(driver.psycopg, "connect", connect)
        waiting = pool.submit(replica.active_version)
        entered.wait()
        with pytest.raises(Unavailable, match="timeout expired"):
            replica.active_version()
        release.set()
        assert "still nothing" in str(waiting.exception())
    assert replica.active_version() == 1


def test_a_statement_is_given_up_by_the_server_or_else_by_the_client(
    bank, postgres, postgres_url, monkeypatch
):
    with closing(Database(BANK, locate(postgres_url), lock_timeout=0.1, work_timeout=0.9)) as database:
        with pytest.raises(Unavailable, match="statement timeout"), database.read() as store:
            store.connection.execute("SELECT pg_sleep(100)")

        def freeze_midway():
            with database.read() as store, postgres.frozen():
                store.active()

        monkeypatch.setattr(driver, "ANSWER_SECONDS", 0.5)
        with pytest.raises(Unavailable, match="no answer"):
            freeze_midway()


def test_a_writer_that_stalls_loses_the_lock_and_writes_nothing(bank, postgres_url):
    def stall():
        with Database(BANK, locate(postgres_url), lock_timeout=0.1, work_timeout=0.9).write() as store:
            store.add_activation(1, "stalled")
            bank.commit([B], note="", activate=True)
            store.add_activation(1, "stalled")

    with pytest.raises(Unavailable, match="Nothing was changed"):
        stall()
    assert [activation.version for activation in bank.activations()] == [1, 2]


def test_a_commit_whose_answer_is_lost_is_told_and_not_repeated(bank, postgres, name):
    with lose_a_commits_answer(postgres, after=b"INSERT INTO versions") as (port, _):
        cut = Bank(postgres.url(name, port=port), encoder=WordEncoder())
        with pytest.raises(Unavailable, match="either whole or not at all"):
            cut.commit([B], note="", activate=True)
        assert (cut.cases(), len(cut.versions()), cut.check()) == ((B,), 2, [])


def test_connections_are_reused_bounded_and_closed(bank, postgres, name):
    def connections():
        query = f"SELECT pid FROM pg_stat_activity WHERE datname = '{name}' AND application_name = 'evenhand'"
        return postgres.sql(query)

    before = connections()
    bank.snapshot()
    assert connections() == before
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda _: bank.active_version(), range(100))) == {1}
    assert 1 <= len(connections()) <= driver.MAX_CONNECTIONS
    bank.close()
    wait_for(lambda: not connections())


def test_through_a_pooler_nothing_is_left_on_the_shared_connection(postgres, name):
    require("pgbouncer")
    with pooler(postgres) as port:
        url = postgres.url(name, port=port)
        record(url, range(30), planted())
        banks = [Bank(url, encoder=WordEncoder(), create=True) for _ in range(2)]
        for number in range(8):
            banks[number % 2].commit([case(str(number))], note="", activate=True)
        assert banks[0].snapshot().cases == (case("7"),)
        assert Results(locate(url)).report().units == Results(locate(url)).report().units
        with psycopg.connect(url) as connection:
            left = connection.execute(
                "SELECT current_setting('statement_timeout'), (SELECT COUNT(*) FROM pg_prepared_statements), "
                "(SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory')"
            )
            assert left.fetchall() == [("0", 0, 0)]


def test_a_file_moves_in_and_a_dump_restores_it(postgres, postgres_url, tmp_path):
    with Bank(tmp_path / "bank.db", encoder=WordEncoder(), create=True) as file:
        file.commit([A], note="first", activate=True)
        file.review(file.stage([A, B], note="new"), B.id, False, "ops")
        sql(tmp_path / "bank.db", "UPDATE reviews SET reviewer = 'a' || char(0)")
        file.copy_to(postgres_url)
    command = [find_program("pg_dump"), "-n", "evenhand_bank", "-n", "evenhand_events", postgres_url]
    dump = subprocess.run(command, check=True, capture_output=True).stdout
    with postgres.database() as name:
        restore = [find_program("psql"), "-v", "ON_ERROR_STOP=1", postgres.url(name)]
        subprocess.run(restore, input=dump, check=True, capture_output=True)
        with Bank(postgres.url(name), encoder=WordEncoder()) as restored:
            assert (restored.versions(), restored.rejected(), restored.check()) == (file.versions(), (B,), [])
