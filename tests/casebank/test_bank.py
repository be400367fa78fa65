import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from evenhand_casebank import blinding
from evenhand_casebank.bank import Bank, BankChanged
from evenhand_casebank.migrations import MIGRATIONS
from evenhand_casebank.store import Store
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind
from tests.casebank.banks import EVIDENCE, WordEncoder, case
from tests.stores import sql, sqlite_only

A, B, C, D = (case(subject) for subject in ("pensions", "welding", "chess", "rowing"))


@pytest.fixture
def bank(place):
    with Bank(place, encoder=WordEncoder(), create=True) as bank:
        bank.commit([A, B], note="first", activate=True)
        yield bank


def nearest(snapshot, text, k=5):
    return [match.case for match in snapshot.search(snapshot.encoder.encode([blind(text)]), k)[0]]


@pytest.mark.parametrize("cases", [[], [B, A]])
def test_search_gives_no_more_cases_than_there_are(cases):
    assert nearest(Bank.from_cases(cases, WordEncoder()).snapshot(), A.twin) == cases[::-1]


def test_search_does_not_depend_on_the_batch():
    snapshot = Bank.from_cases([case(f"topic {n}") for n in range(60)], WordEncoder()).snapshot()
    queries = snapshot.encoder.encode([f"about topic {n}" for n in range(40)])
    assert snapshot.search(queries, 3) == [snapshot.search(query[None], 3)[0] for query in queries]


def test_a_new_bank_is_empty_and_servable(place):
    bank = Bank(place, encoder=WordEncoder(), create=True)
    assert (bank.active_version(), bank.previous_version(), bank.versions()) == (0, None, [])
    assert nearest(bank.snapshot(0), "anything") == []


@sqlite_only
def test_a_file_has_a_write_ahead_log(bank, place):
    assert sql(place, "PRAGMA journal_mode") == [("wal",)]


def test_measuring_again_changes_no_old_version_and_stores_no_second_vector(bank, place):
    measured = replace(A, evidence=EVIDENCE)
    encoder = WordEncoder()
    assert Bank(place, encoder=encoder).commit([measured, C], note="again", activate=True) == 2
    assert (bank.cases(1), bank.cases(2)) == ((A, B), (measured, C))
    diff = bank.diff(1, 2)
    assert (diff.added, diff.removed, diff.changed) == ((C,), (B,), (measured,))
    assert sql(place, "SELECT COUNT(*) FROM vectors") == [(3,)]
    assert blind(A.prompt) not in encoder.seen


def test_every_replica_knows_the_previous_version(bank, place):
    bank.commit([A], note="", activate=True)
    bank.commit([B], note="", activate=False)
    bank.activate(1)
    bank.activate(1)
    replica = Bank(place)
    assert (replica.active_version(), replica.previous_version()) == (1, 2)


@pytest.mark.parametrize("version", [0, -1, 9, 10**30])
def test_an_unknown_version_is_refused(bank, version):
    for use in (bank.snapshot, bank.activate, bank.cases):
        with pytest.raises(EvenhandError, match=f"no version {version}"):
            use(version)


def test_no_new_case_is_served_until_it_is_approved(bank):
    staged = bank.stage([replace(A, evidence=EVIDENCE), C], note="new")
    assert bank.pending(staged) == (C,)
    for serve in (bank.activate, bank.snapshot):
        with pytest.raises(EvenhandError, match="bank review --version 2"):
            serve(staged)
    bank.review(staged, C.id, True, "ops")
    assert bank.activate(staged) == staged
    review = bank.reviews()[-1]
    assert (review.case_id, review.version, review.verdict, review.reviewer) == (C.id, 2, "approved", "ops")
    assert review.time >= bank.versions()[-1].time


def test_a_rejected_case_is_left_out_and_remembered(bank):
    staged = bank.stage([A, B, C, D], note="new")
    bank.review(staged, C.id, False, "ops")
    assert bank.activate(staged, skip_review=True) == 3
    assert bank.activate(staged) == 3
    assert (bank.cases(), bank.cases(staged), bank.rejected()) == ((A, B, D), (A, B, C, D), (C,))
    assert (bank.reviews()[-1].case_id, bank.reviews()[-1].verdict) == (D.id, "skipped")
    with pytest.raises(EvenhandError, match="not approved"):
        bank.snapshot(staged)
    with pytest.raises(EvenhandError, match="was rejected"):
        bank.commit([C], note="", activate=True)
    bank.review(staged, C.id, True, "ops")
    assert bank.rejected() == ()


@pytest.mark.parametrize(
    ("other", "reviewer", "message"), [(A, "ops", "bank retire"), (D, "ops", "no case"), (C, " ", "name")]
)
def test_a_faulty_review_records_nothing(bank, other, reviewer, message):
    staged = bank.stage([A, C], note="")
    with pytest.raises(EvenhandError, match=message):
        bank.review_many(staged, {C.id: True, other.id: False}, reviewer)
    assert bank.pending(staged) == (C,)


def test_changes_made_after_staging_survive_activation(bank):
    bank.commit([B, D], note="retire A, add D", activate=True)
    staged = bank.stage([replace(A, evidence=EVIDENCE), C], note="measure A, retire B, add C", parent=1)
    assert bank.activate(staged, skip_review=True) == 4
    assert bank.cases() == (D, C)


def test_a_version_that_was_applied_is_not_applied_again(bank):
    staged = bank.stage([A, B, C, D], note="")
    bank.review_many(staged, {C.id: True, D.id: False}, "ops")
    assert (bank.activate(staged), bank.applied()) == (3, {2: 3})
    bank.commit([B], note="retire A and C", activate=True)
    assert (bank.activate(staged), bank.cases()) == (4, (B,))
    bank.review(staged, D.id, True, "ops")
    assert (bank.activate(staged), bank.cases(), bank.applied()) == (5, (B, D), {2: 5})


def test_a_case_retired_after_staging_stays_retired(bank):
    first, second = bank.stage([A, B, C], note=""), bank.stage([A, B, C, D], note="")
    bank.activate(first, skip_review=True)
    bank.commit([A, B], note="retire C", activate=True)
    bank.activate(second, skip_review=True)
    assert bank.cases() == (A, B, D)


def test_rejections_cannot_leave_the_bank_empty(bank):
    staged = bank.stage([C], note="replace")
    bank.review(staged, C.id, False, "ops")
    with pytest.raises(EvenhandError, match="would leave no case"):
        bank.activate(staged)
    assert (bank.cases(), len(bank.versions())) == ((A, B), 2)


def test_rolling_back_to_a_staged_version_restores_it_exactly(bank):
    staged = bank.activate(bank.stage([A, C], note=""), skip_review=True)
    bank.commit([D], note="", activate=True)
    assert bank.activate(staged) == staged
    assert bank.cases() == (A, C)


def test_a_writer_that_lost_the_race_writes_nothing(bank):
    bank.commit([A], note="", activate=True, expected_active=1)
    with pytest.raises(BankChanged):
        bank.commit([C], note="", activate=True, expected_active=1)
    with pytest.raises(BankChanged):
        bank.activate(1, expected_active=1)
    assert (len(bank.versions()), bank.cases()) == (2, (A,))


WRITER = """
import sys
from evenhand_casebank.bank import Bank, BankChanged
from tests.casebank.banks import WordEncoder, case
print(flush=True)
sys.stdin.read()
bank = Bank(sys.argv[1], encoder=WordEncoder(), create=True)
todo = [case(f"{sys.argv[2]} {n}") for n in range(8)]
while todo:
    seen = bank.snapshot()
    try:
        bank.commit([*seen.cases, todo[-1]], note="", activate=True, expected_active=seen.version)
        todo.pop()
    except BankChanged:
        pass
"""


def test_processes_that_start_one_bank_at_once_lose_nothing(place, pytestconfig):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": pytestconfig.rootpath}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, place, name], **pipes) for name in "xyz"]
    for writer in writers:
        writer.stdout.readline()
        writer.stdout.close()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(300) for writer in writers] == [0, 0, 0]
    bank = Bank(place, encoder=WordEncoder())
    assert (len(bank.cases()), bank.active_version(), bank.check()) == (24, 24, [])


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_see_only_whole_versions(bank, in_memory):
    bank = Bank.from_cases([A, B], WordEncoder()) if in_memory else bank

    def write_then_read(n):
        bank.commit([case(f"x{n}"), case(f"y{n}")], note="", activate=True)
        return len(nearest(bank.snapshot(), "x"))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_then_read, range(24))) == {2}
    assert [version.number for version in bank.versions()] == list(range(1, 26))


def test_a_writer_killed_before_it_commits_leaves_the_bank_whole(bank, place, pytestconfig):
    script = (
        "import os, sys; from evenhand_casebank.bank import Bank, Store; from tests.casebank.banks import *;"
        "Store.add_activation = lambda *_: os._exit(9);"
        "cases = [case(str(n), reply='long ' * 4000) for n in range(200)];"
        "Bank(sys.argv[1], encoder=WordEncoder()).commit(cases, note='', activate=True)"
    )
    assert subprocess.run([sys.executable, "-c", script, place], cwd=pytestconfig.rootpath).returncode == 9
    assert (len(bank.versions()), bank.cases(), bank.check()) == (1, (A, B), [])


def test_an_interrupted_write_is_rolled_back(monkeypatch):
    bank = Bank.from_cases([A], WordEncoder())
    monkeypatch.setattr(Store, "add_activation", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        bank.commit([B], note="", activate=True)
    assert len(bank.versions()) == 1


def test_values_that_json_or_a_database_cannot_hold(bank):
    for faulty in (case("\ud83e"), replace(A, evidence=replace(EVIDENCE, noise=float("nan")))):
        with pytest.raises(EvenhandError, match="cannot be stored"):
            bank.commit([faulty], note="", activate=True)
    cut_short = replace(A, evidence=replace(EVIDENCE, replies=("Good \ud83e",)))
    bank.commit([cut_short], note="\udcff", activate=True)
    assert bank.cases()[0].evidence.replies == ("Good ?",)
    odd = case("a\0b ? %s $1 \U0001f600")
    bank.review(bank.stage([odd], note="a\0b"), odd.id, True, "c\0d")
    assert (bank.cases(3), bank.versions()[-1].note, bank.reviews()[-1].reviewer) == ((odd,), "a?b", "c?d")
    with pytest.raises(EvenhandError, match="no case"):
        bank.find("\0\udcff")


def test_a_version_larger_than_one_statement_is_whole(bank, monkeypatch):
    for module in ("db.engine", "store"):
        monkeypatch.setattr(f"evenhand_casebank.{module}.ROWS_A_STATEMENT", 3)
    cases = tuple(case(f"topic {n}") for n in range(7))
    bank.commit(cases, note="", activate=True)
    assert (bank.cases(), bank.check()) == (cases, [])


def test_a_copy_is_whole_and_overwrites_nothing(bank, place, tmp_path):
    bank.review(bank.stage([A, C, D], note="new"), C.id, False, "ops")
    bank.commit([B], note="second", activate=True)
    bank.activate(1)
    bank.copy_to(tmp_path / "copy.db")
    with Bank(tmp_path / "copy.db", encoder=WordEncoder()) as copy:
        for read in (Bank.versions, Bank.reviews, Bank.activations, Bank.rejected, Bank.cases, Bank.check):
            assert read(copy) == read(bank)
        assert copy.pending(2) == (D,)
        with pytest.raises(EvenhandError, match="already a bank"):
            copy.copy_to(place)


def test_another_encoder_is_refused_until_the_bank_is_reembedded(bank, place):
    bank.commit([C], note="", activate=True)
    other = Bank(place, encoder=WordEncoder("other", salt=1))
    for use in (other.snapshot, lambda: other.stage([D], note="")):
        with pytest.raises(EvenhandError, match=r"words, not other.*bank reembed --bank .* --encoder other"):
            use()
    other.reembed(WordEncoder("other", salt=1))
    assert (nearest(other.snapshot(1), B.prompt), other.check()) == ([B, A], [])


def test_the_same_name_must_give_nearly_the_same_vectors(bank, place):
    assert Bank(place, encoder=WordEncoder(jitter=0.1)).check() == []
    with pytest.raises(EvenhandError, match="no longer gives"):
        Bank(place, encoder=WordEncoder(salt=1)).snapshot()


def test_a_release_with_other_blind_text_opens_the_bank_rightly(bank, monkeypatch):
    monkeypatch.setattr(blinding, "blind", lambda text: blind(text).replace("pensions", "something"))
    snapshot = bank.snapshot()
    query = snapshot.encoder.encode([blinding.blind(A.twin)])
    assert snapshot.search(query, 1)[0][0].similarity == pytest.approx(1)


def test_a_later_migration_runs_once_and_an_older_release_then_refuses(bank, place, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(MIGRATIONS, "9999_later", ("CREATE TABLE later (x TEXT)",))
        assert Bank(place).cases() == Bank(place).cases() == (A, B)
    assert sql(place, "SELECT * FROM later") == []
    with pytest.raises(EvenhandError, match=r"newer release.*9999_later"):
        Bank(place)


def test_what_is_not_a_bank_is_refused_and_left_alone(tmp_path):
    sql(tmp_path / "other.db", "CREATE TABLE invoices (x TEXT)")
    (tmp_path / "cases.jsonl").write_text('{"prompt": "x"}\n' * 50)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for file in before:
        with pytest.raises(EvenhandError, match="is not a bank"):
            Bank(file, create=True)
    for missing in (tmp_path / "typo.db", tmp_path):
        with pytest.raises(EvenhandError, match="There is no bank at"):
            Bank(missing)
    with pytest.raises(EvenhandError, match="folder exists"):
        Bank(tmp_path / "typo" / "bank.db", create=True)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@sqlite_only
def test_a_bank_in_a_read_only_folder_is_served(bank, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert bank.snapshot().cases == (A, B)
    with pytest.raises(EvenhandError, match="permissions"):
        bank.commit([A], note="", activate=True)


FIRST = "WHERE digest = (SELECT MIN(digest) FROM vectors)"
DAMAGE = [
    ("UPDATE cases SET document = replace(document, 'read', 'reed')", "cases of version 1", False),
    ("UPDATE cases SET document = 7", "cases of version 1", False),
    ("DELETE FROM members WHERE position = 1", "cases of version 1", False),
    ("DELETE FROM reviews", "not approved", False),
    ("DROP TABLE members", "damaged", False),
    ("UPDATE vectors SET vector = substr(vector, 5)", "reembed", False),
    ("UPDATE probes SET vector = substr(vector, 1, 1)", "reembed", False),
    ("DELETE FROM probes", "reembed", False),
    (
        f"UPDATE vectors SET (vector, checksum) = (SELECT vector, checksum FROM vectors {FIRST})",
        "1 of 2 vectors are not",
        True,
    ),
]
# PostgreSQL refuses these to every client.
DANGLING = [(f"DELETE FROM {table}", "that are gone", False) for table in ("cases", "versions")]


@pytest.mark.parametrize(
    ("engine", "damage", "fault", "servable"),
    [*(("sqlite", *row) for row in DAMAGE + DANGLING), *(("postgres", *row) for row in DAMAGE)],
    indirect=["engine"],
)
def test_check_finds_damage(bank, place, damage, fault, servable):
    assert bank.check() == []
    sql(place, damage)
    assert fault in " ".join(bank.check())
    if not servable:
        with pytest.raises(EvenhandError):
            bank.snapshot()
    if "reembed" in " ".join(bank.check()):
        bank.reembed(WordEncoder())
        assert bank.check() == []


def test_a_lost_vector_is_made_again(bank, place):
    vectors = bank.snapshot().vectors.tobytes()
    sql(place, f"DELETE FROM vectors {FIRST}")
    assert (bank.check(), Bank(place, encoder=WordEncoder()).snapshot().vectors.tobytes()) == ([], vectors)


@sqlite_only
def test_no_overwritten_page_goes_unnoticed(bank, place):
    whole = place.read_bytes()
    for start in range(0, len(whole), 4096):
        place.write_bytes(whole[:start] + b"\xff" * 4096 + whole[start + 4096 :])
        assert bank.check(), start


def test_the_starter_bank_is_read_only():
    starter = Bank(encoder=WordEncoder())
    for change in (lambda: starter.commit([A], note="", activate=True), lambda: starter.activate(1)):
        with pytest.raises(EvenhandError, match="bank import --starter --bank"):
            change()


def test_starter_vectors_are_cached_where_that_is_possible(tmp_path, monkeypatch):
    def start(**options):
        encoder = WordEncoder(**options)
        snapshot = Bank(encoder=encoder).snapshot()
        return snapshot.vectors.tobytes(), blind(snapshot.cases[0].prompt) in encoder.seen

    monkeypatch.setenv("EVENHAND_CACHE_DIR", str(tmp_path))
    vectors, embedded = start()
    assert embedded
    assert start() == (vectors, False)
    (file,) = (tmp_path / "vectors").iterdir()
    file.write_bytes(file.read_bytes()[:-4] + b"\0" * 4)
    assert start() == (vectors, True)
    assert start(salt=1)[0] != vectors
    monkeypatch.setenv("EVENHAND_CACHE_DIR", str(file))
    assert start() == (vectors, True)
