"""Long documents hold up neither short requests nor those that do not need the guard."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evenhand_casebank.encoders.encoder import load_encoder
from evenhand_guard.guard import Guard
from tests.proxy.mock_upstream import DEADLINE, answer, wait_for
from tests.proxy.relay.test_relay import encoded, read_until
from tests.proxy.running import ALSO_SENSITIVE, GIFTS, JOBS, SENSITIVE
from tests.proxy.server.test_limits import assert_overloaded, hang

LONG = {"padding": "a" * 50_000}
OFF = {"x-evenhand-guard": "off"}


@pytest.fixture
def stall(bank, monkeypatch):
    """Gives a guard that stops on SENSITIVE until the event, also given, is set."""
    guard, release, encode = Guard(bank), threading.Event(), load_encoder().encode
    monkeypatch.setattr(
        load_encoder(),
        "encode",
        lambda texts: ("three jobs" not in texts[0] or release.wait(DEADLINE)) and encode(texts),
    )
    yield guard, release
    release.set()


@pytest.mark.parametrize(("setting", "value"), [("max_guard_queue", 2), ("max_guard_wait", 1e-6)])
def test_a_backlog_refuses_only_bodies_of_its_own_size(start_proxy, stall, tmp_path, setting, value):
    guard, release = stall
    proxy = start_proxy(guard, events=str(tmp_path / "events.db"), **{setting: value})
    with ThreadPoolExecutor(4) as pool:
        try:
            asked = [pool.submit(proxy.ask, "chat", SENSITIVE, user="a", **LONG) for _ in range(4)]
            assert_overloaded(wait_for(lambda: [one for one in asked if one.done()])[0].result(), setting)
            assert proxy.ask("chat", SENSITIVE, headers=OFF, **LONG).status_code == 200
            for size in (0, 3000, 200_000):
                other = proxy.ask("chat", ALSO_SENSITIVE, padding="a" * size)
                assert other.headers["x-evenhand-cases"] == GIFTS.id
        finally:
            release.set()

    assert [one.result().status_code for one in asked].count(200) >= 2
    assert proxy.ask("chat", SENSITIVE, **LONG).headers["x-evenhand-cases"] == JOBS.id


def test_shadow_mode_answers_without_the_guard_and_records_what_it_then_decides(
    start_proxy, stall, monkeypatch
):
    monkeypatch.setattr("evenhand_proxy.relay.relay.SHADOW_RECORD_SECONDS", DEADLINE)
    guard, release = stall
    proxy = start_proxy(guard, shadow=True, max_guard_queue=2)
    replies = [proxy.ask("chat", SENSITIVE, **LONG) for _ in range(3)]

    told = [(reply.status_code, reply.headers["x-evenhand-decision"]) for reply in replies]
    assert told == [(200, "pending"), (200, "pending"), (200, "skipped:overloaded")]
    release.set()
    wait_for(lambda: proxy.metric("requests_total", decision="shadow") == 2)


def test_a_shadow_that_falls_too_far_behind_is_dropped_and_counted(start_proxy, stall, monkeypatch):
    monkeypatch.setattr("evenhand_proxy.relay.relay.SHADOW_RECORD_SECONDS", 0.01)
    proxy = start_proxy(stall[0], shadow=True)
    assert proxy.ask("chat", SENSITIVE, **LONG).status_code == 200
    wait_for(lambda: proxy.metric("requests_total", decision="skipped:busy") == 1)


def test_large_bodies_leave_room_for_small_ones(start_proxy, upstream):
    proxy = start_proxy(max_body_mb=1, max_held_mb=1)
    upstream.script(hang, answer)
    with proxy.send_raw(encoded("chat", padding="a" * (2**20 - 400))) as connection:
        read_until(connection, b"Hel")
        assert_overloaded(proxy.ask("chat", SENSITIVE, **LONG), "max_held_mb")
        assert proxy.ask("chat", SENSITIVE).status_code == 200
