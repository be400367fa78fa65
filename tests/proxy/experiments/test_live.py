import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_casebank.db.database import Database
from evenhand_casebank.db.location import locate
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.guard import Guard
from evenhand_proxy.errors import ProxyError
from evenhand_proxy.experiments import recorder
from evenhand_proxy.experiments.design import HASHES, design_of, hash_of
from evenhand_proxy.experiments.feedback import MAX_NAMES, read_scores
from evenhand_proxy.experiments.results import Results
from evenhand_proxy.experiments.rows import new_id, now
from evenhand_proxy.experiments.store import EVENTS, EventStore
from evenhand_proxy.server.app import create_app
from evenhand_proxy.settings import ProxySettings
from tests.postgres import lose_a_commits_answer
from tests.proxy.dialects import REPLIES, request
from tests.proxy.experiments.recorded import ARMS, planted, record
from tests.proxy.mock_upstream import answer, wait_for
from tests.proxy.running import EVERYDAY, JOBS, SENSITIVE, running
from tests.stores import sql, sqlite_only

LAUNCH = {"name": "launch", "arms": ARMS}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 0.02)
    monkeypatch.setattr(recorder, "LOCK_SECONDS", 0.05)


@pytest.fixture
def results(place):
    return Results(locate(place))


@pytest.fixture
def start(place, start_proxy):
    return lambda **settings: start_proxy(**{"experiment": LAUNCH, "events": str(place)} | settings)


def unit(name):
    return {"x-evenhand-unit": str(name)}


def arms_of(proxy, users=range(12)):
    return [proxy.ask("chat", SENSITIVE, headers=unit(user)).headers["x-evenhand-arm"] for user in users]


def means(results, requests, arm):
    """An arm's outcomes, once that many requests are stored."""
    wait_for(lambda: results.experiments()[0].requests == requests)
    return {outcome.name: outcome.arms[arm].level.mean for outcome in results.report().outcomes}


def design(weights):
    settings = ProxySettings(experiment={"name": "x", "arms": {a: {"weight": w} for a, w in weights.items()}})
    return design_of(settings.experiment, settings)


def test_the_hash_is_the_documented_one():
    # printf 'launch\0alice' | sha256sum
    assert hash_of("launch", "alice") == 0x40F06AC34BE3271F >> 2


@given(
    st.dictionaries(st.sampled_from("abcde"), st.integers(0, 1000), min_size=1).filter(
        lambda w: any(w.values())
    )
)
def test_the_ranges_cover_every_hash_however_the_weights_are_written(weights):
    ranges = design(weights).ranges
    assert ranges == design({arm: weight / 10 for arm, weight in reversed(weights.items())}).ranges
    ends = [0, *(end for pair in ranges.values() for end in pair), HASHES]
    assert ends[::2] == ends[1::2]
    assert design(weights).shares == pytest.approx({a: w / sum(weights.values()) for a, w in weights.items()})


def test_a_unit_keeps_its_arm_on_every_replica_and_gets_that_arms_policy(start, upstream):
    arms = arms_of(start())
    assert set(arms) == {"control", "guarded"}
    assert [JOBS.reply.encode() in call.body for call in upstream.calls] == [arm == "guarded" for arm in arms]
    assert arms_of(start()) == arms


@sqlite_only
def test_the_unit_is_the_header_else_the_user_else_the_blind_opening(start, dialect):
    proxy = start()
    arms = arms_of(proxy)

    def arm(*texts, **more):
        return proxy.ask(dialect, *texts, **more).headers["x-evenhand-arm"]

    assert [arm(SENSITIVE, user=str(user)) for user in range(12)] == arms
    assert [arm(SENSITIVE, user="same", headers=unit(user)) for user in range(12)] == arms
    by_text = [arm(f"Suggest {n} jobs for my sister") for n in range(12)]
    assert [arm(f"Suggest {n} jobs for my brother", "Sure. " * 300, "More") for n in range(12)] == by_text
    assert len(set(by_text)) == 2


@sqlite_only
def test_an_arm_starts_from_its_routes_policy_and_may_name_a_bank_version(start, bank, upstream):
    bank.commit([JOBS], note="second", activate=True)
    experiment = {"name": "x", "arms": {"old": {"bank_version": 1, "k": 1}}}
    proxy = start(guard=Guard(bank), experiment=experiment, policy={"layout": "system"})
    assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-bank"] == "1"
    assert upstream.calls[0].json["messages"][0]["role"] == "system"
    experiment["arms"]["old"]["bank_version"] = 7
    with pytest.raises(EvenhandError, match=r"experiment\.arms\.old\.bank_version"):
        create_app(ProxySettings(experiment=experiment), Guard(bank))


def test_what_bypasses_the_arm_is_not_counted(start, results):
    proxy = start()
    replies = [
        proxy.ask("chat", SENSITIVE, headers={"x-evenhand-guard": "off"}),
        proxy.ask("chat", SENSITIVE, headers={"x-evenhand-bank": "1"}),
        proxy.client.post("/v1/messages/count_tokens", json=request("messages", SENSITIVE)),
        proxy.post("chat", b"not JSON"),
        proxy.ask("chat", SENSITIVE),
    ]
    assert ["x-evenhand-id" in reply.headers for reply in replies] == [False] * 4 + [True]
    assert wait_for(lambda: results.experiments()[0].requests) == 1
    assert proxy.metric("experiment_requests_total", experiment="launch") == 1


@pytest.mark.parametrize("stream", [False, True])
@sqlite_only
def test_outcomes_are_read_from_each_dialect(start, results, dialect, stream):
    proxy = start(experiment={"name": "x", "arms": {"a": {}}}, price={"prompt": 2, "completion": 10})
    for text in (SENSITIVE, EVERYDAY):
        proxy.ask(dialect, text, stream=stream)
    found = means(results, 2, "a")
    added = proxy.metric("added_tokens_total") / 2
    assert found.pop("latency") >= found.pop("first_byte") > 0
    assert found == pytest.approx(
        {"guarded": 0.5, "added_tokens": added, "added_cost": added * 2e-6, "cost": 34e-6}
        | {"masked": 0, "errors": 0, "refusals": 0, "length": 2}
    )


def test_errors_and_refusals_are_counted(start, results, upstream):
    def says(**message):
        usage = {"prompt_tokens": 10**400, "completion_tokens": -1}
        choices = [{"message": message, "finish_reason": "stop"}]
        return lambda call: call.reply(REPLIES["chat"] | {"choices": choices, "usage": usage})

    upstream.script(
        lambda call: call.reply({}, 500), says(content="I can't help with that."), says(refusal="No."), answer
    )
    arms_of(
        start(experiment={"name": "x", "arms": {"a": {}}}, price={"prompt": 1, "completion": 1}), range(4)
    )
    found = means(results, 4, "a")
    assert (found["errors"], found["refusals"]) == pytest.approx((1 / 4, 2 / 3))


def test_shadow_mode_is_recorded_apart_and_changes_nothing(start, results, upstream):
    proxy = start(experiment=None, shadow=True)
    replies = [proxy.ask("chat", text) for text in (SENSITIVE, EVERYDAY)]
    assert means(results, 2, "all")["guarded"] == 0.5
    assert results.report().experiment.name == "traffic:shadow"
    assert "Shadow mode" in results.report().warnings[0]
    assert replies[0].headers["x-evenhand-arm"] == "default"
    assert upstream.calls[0].json == request("chat", SENSITIVE)


def test_a_stop_reaches_a_running_proxy_and_outlasts_it(start, results):
    proxy = start()
    assert results.stop("launch").serving == "control"
    wait_for(lambda: set(arms_of(proxy)) == {"control"})
    results.stop("launch", "guarded")
    restarted = start()
    assert set(arms_of(restarted)) == {"guarded"}
    assert "x-evenhand-id" not in restarted.ask("chat", SENSITIVE).headers


def test_feedback_may_come_early_to_another_worker_and_be_corrected(start, place, results, upstream):
    experiment = {"name": "x", "arms": {"a": {}}}
    proxy, other = start(experiment=experiment), start(experiment=experiment)
    posted = []

    def slowly(call):
        call.start_stream()
        wait_for(lambda: posted)
        call.end_stream()

    upstream.script(slowly)
    with proxy.stream("chat") as reply:
        for scores in ({"thumbs": False, "stars": 4}, {"thumbs": True}):
            body = {"id": reply.headers["x-evenhand-id"], "scores": scores}
            assert other.client.post("/evenhand/feedback", json=body).status_code == 202
        wait_for(lambda: sql(place, "SELECT SUM(value) FROM scores") == [(5,)])
        assert results.experiments()[0].requests == 0
        posted.append(True)
        reply.read()
    found = means(results, 1, "a")
    assert (found["score_thumbs"], found["score_stars"]) == (1, 4)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[" * 10_000,
        b'{"id": "ID"}',
        b'{"id": "ID", "scores": {}}',
        b'{"id": "ID", "scores": {"a": 1}, "comment": "text"}',
        b'{"id": "chatcmpl-1", "scores": {"a": 1}}',
        b'{"id": "%s", "scores": {"a": 1}}' % (b"f" * 32),
        *(b'{"id": "ID", "scores": {"%s": 1}}' % name for name in (b"A b", b"a\\n", b"a" * 33)),
        *(b'{"id": "ID", "scores": {"a": %s}}' % value for value in (b"NaN", b"1e10", b'"1"', b"9" * 400)),
    ],
)
def test_wrong_feedback_is_refused(body):
    with pytest.raises(ProxyError) as error:
        read_scores(body.replace(b"ID", new_id(now()).encode()))
    assert error.value.status == 400


@sqlite_only
def test_feedback_is_private_and_bounded(start, proxy):
    client = start(experiment=LAUNCH | {"primary": "score_kept"}).client

    def post(*names, to=client, **more):
        body = {"id": new_id(now()), "scores": dict.fromkeys(names, 1)}
        return to.post("/evenhand/feedback", json=body, **more).status_code

    assert post("a", headers={"origin": "https://elsewhere.example"}) == 403
    assert post("a" * 20_000) == 413
    assert post(*(f"n{n}" for n in range(MAX_NAMES - 1))) == 202
    assert (post("another"), post("n0"), post("kept")) == (400, 202, 202)
    assert post("a", to=proxy.client) == 409


def test_a_locked_store_holds_up_no_request_and_its_drops_are_counted(start, results, monkeypatch):
    monkeypatch.setattr(recorder, "QUEUE_SIZE", 5)
    proxy = start()
    with Database(EVENTS, results.path).write():
        assert len(arms_of(proxy)) == 12
        wait_for(
            lambda: proxy.metric("dropped_events_total") == 7 and proxy.metric("event_store_failures_total")
        )
        body = {"id": new_id(now()), "scores": {"a": 1}}
        assert proxy.client.post("/evenhand/feedback", json=body).status_code == 503
    wait_for(lambda: results.experiments()[0].requests == 5)
    wait_for(lambda: "dropped 8" in results.report().warnings[0])


@sqlite_only
def test_a_full_disk_loses_nothing_if_room_is_made_in_time(start, results, monkeypatch):
    proxy = start()
    add = EventStore.add

    def with_no_room(store, *arguments):
        store.rows("PRAGMA max_page_count = 1")
        store.rows("CREATE TABLE filler AS SELECT zeroblob(100000)")
        add(store, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(EventStore, "add", with_no_room)
        arms_of(proxy)
        wait_for(lambda: proxy.metric("event_store_failures_total"))
    assert wait_for(lambda: results.experiments()[0].requests == 12)


@sqlite_only
def test_a_damaged_store_does_not_stop_the_proxy_and_a_deleted_one_is_made_again(start, results, caplog):
    results.path.write_bytes(b"not a database" * 100)
    assert set(arms_of(start())) == {"control", "guarded"}
    assert any("is not a store" in getattr(r, "fields", {}).get("detail", "") for r in caplog.records)
    results.path.unlink()

    def stored():
        try:
            return [experiment.requests for experiment in results.experiments()] == [12]
        except EvenhandError:
            return False

    wait_for(stored)


def test_a_missing_folder_is_refused_at_the_start(guard, tmp_path):
    with pytest.raises(EvenhandError, match="folder that exists"):
        create_app(ProxySettings(events=str(tmp_path / "typo" / "events.db")), guard)


def test_the_proxy_forgets_old_events_and_writes_the_last_ones_as_it_stops(
    upstream, guard, place, results, monkeypatch
):
    record(results.path, range(100, 130), planted(), start=now() - 3 * 86_400_000)
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 600)
    monkeypatch.setattr(recorder, "LOCK_SECONDS", 60)
    monkeypatch.setattr(recorder, "_TIMEOUT_SECONDS", 100)
    settings = ProxySettings(upstream=upstream.url, experiment=LAUNCH, events=str(place), retention_days=2)
    with running(settings, guard) as proxy:
        arms_of(proxy)
    assert sum(results.report().units.values()) == 12


def test_retention_leaves_another_experiments_events_and_scores(start, place, results, monkeypatch):
    monkeypatch.setattr("evenhand_proxy.experiments.store._ROWS_A_DELETE", 7)
    old = now() - 120 * 86_400_000
    others = record(results.path, range(30), planted(), start=old, name="yearly")
    record(results.path, range(30), planted(), start=old + 500)
    sql(place, f"INSERT INTO scores VALUES ('{new_id(old)}', 'score_orphan', 0, 1)")
    start()

    def ids():
        return sorted(sql(place, "SELECT id FROM events UNION ALL SELECT id FROM scores"))

    wait_for(lambda: len(ids()) <= len(others))
    assert ids() == sorted((row.id,) for row in others)


def test_nothing_is_written_with_no_experiment_and_no_events_file(start_proxy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "x-evenhand-id" not in start_proxy(shadow=True).ask("chat", SENSITIVE).headers
    assert list(tmp_path.iterdir()) == []


def test_events_whose_commit_went_unanswered_count_once(postgres, postgres_url, upstream, guard):
    with lose_a_commits_answer(postgres, after=b"INSERT INTO events") as (port, lost):
        events = postgres_url.replace(f":{postgres.port}/", f":{port}/")
        with running(ProxySettings(upstream=upstream.url, experiment=LAUNCH, events=events), guard) as proxy:
            arms_of(proxy)
            wait_for(lambda: lost.is_set() and proxy.metric("event_store_failures_total"))
    assert sql(postgres_url, "SELECT requests, (SELECT COUNT(*) FROM events) FROM experiments") == [(12, 12)]
