import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from hashlib import sha256

import httpx
import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_models import reply_cache
from evenhand_models.sampler import BudgetSpent, Estimate, Sampler
from evenhand_models.targets import connect, remote
from evenhand_models.targets.calls import Reply
from evenhand_models.targets.prices import Price
from tests.models.mock_target import URL, calls, completion, echo_seed, error, in_turn, mock_target

DOLLAR_A_TOKEN = Price(0, 1e6)


@pytest.fixture(autouse=True)
def fresh_cache_and_no_backoff(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(remote, "BACKOFF", 0)


class Batched:
    name, notes = "batched", ()

    def __init__(self, interrupt_at=None):
        self.batches, self.interrupt_at = [], interrupt_at

    def complete(self, asked):
        self.batches.append([call.seed for call in asked])
        for position, call in reversed(list(enumerate(asked))):
            if call.seed == self.interrupt_at:
                raise KeyboardInterrupt
            yield position, Reply(f"reply {call.seed} \ud83e", first_token_logprobs={"a": -1.0})


def sample(target, asked, **options):
    with Sampler(target, **options) as sampler:
        return sampler.sample(asked)


def test_only_new_distinct_calls_are_sent_in_their_order_in_one_batch():
    target, asked, progress = Batched(), calls(4), []
    (first,) = sample(target, [asked[1]])
    with Sampler(target, budget=10, progress=lambda *step: progress.append(step)) as sampler:
        replies = sampler.sample([asked[seed] for seed in (3, 1, 0, 3, 2)])
        sampler.sample(asked)
        assert (sampler.calls, sampler.requested, sampler.remaining) == (3, 4, 7)
    assert [reply.text.split()[1] for reply in replies] == list("31032")
    assert replies[1] == first
    assert target.batches == [[1], [3, 0, 2]]
    assert progress == [(1, 3), (2, 3), (3, 3)]


def test_everything_that_changes_a_reply_is_in_the_cache_key():
    (call,) = calls(1)
    changes = {"messages": [], "seed": 1, "max_tokens": 2, "temperature": 0.5, "logprobs": True}
    changes |= {"fields": {"tools": []}, "proxy_guards": True}
    target, other = Batched(), Batched()
    other.name = "other"
    sample(
        target, [call, replace(call, temperature=1), *(replace(call, **{k: v}) for k, v in changes.items())]
    )
    sample(other, [call])
    assert (len(target.batches[0]), len(other.batches)) == (8, 1)


def test_filtered_replies_are_cached_and_failures_are_not():
    def answer(body):
        return error(500) if body["seed"] else error(400, code="content_filter")

    sample(mock_target(answer)[0], calls(2))
    target, requests = mock_target()
    assert [reply.text for reply in sample(target, calls(2))] == [None, "reply 1"]
    assert len(requests) == 1


def test_a_resumed_run_still_says_what_the_target_refused():
    sample(mock_target(in_turn(error(400, "Unknown parameter: seed")))[0], calls(1))
    with Sampler(mock_target()[0]) as resumed:
        resumed.sample(calls(1))
        assert resumed.notes[0] == "The target refused seed, so it was not set."
        assert resumed.notes[1].startswith("1 replies come from earlier runs")


def test_a_fresh_sampler_resumes_a_run_that_was_cut_short_and_replays_no_finished_one(monkeypatch):
    def run(budget=None, fresh=True):
        with Sampler(Batched(), budget=budget, fresh=fresh) as sampler:
            sampler.sample_within_limits(calls(5))
            sampler.sample_within_limits(calls(2))
            sampler.finish()
            return sampler.calls

    assert [run(3), run(), run(), run(fresh=False), run(3)] == [3, 2, 5, 0, 3]
    monkeypatch.setattr(reply_cache, "RESUMABLE_DAYS", 0)
    assert run() == 5


def test_the_whole_url_is_in_the_cache_key():
    for query, sent in [("", 1), ("?deployment=a", 1), ("?deployment=b", 1), ("?deployment=a", 0)]:
        target, requests = mock_target(url=URL + query)
        sample(target, calls(1))
        assert len(requests) == sent


def test_a_cache_in_the_first_releases_form_is_read(tmp_path):
    asked = '["batched", [{"content": "Hello", "role": "user"}], 0, 10, 1.0, false]'
    with closing(sqlite3.connect(tmp_path / "old", isolation_level=None)) as db:
        db.executescript(reply_cache._SCHEMA)
        db.execute("INSERT INTO replies VALUES (?, ?)", [sha256(asked.encode()).digest(), '{"text": "old"}'])
    assert sample(Batched(), calls(1), cache=tmp_path / "old")[0].text == "old"
    assert sample(Batched(), calls(1), cache=tmp_path / "old", fresh=True)[0].text != "old"


def test_the_budget_counts_retries_and_keeps_what_it_paid_for():
    target, requests = mock_target(in_turn(error(500), error(429)))
    with pytest.raises(BudgetSpent, match="--budget") as raised:
        sample(target, calls(100), budget=21)
    assert len(requests) == 21
    assert sum(reply is not None for reply in raised.value.replies) == 19
    sample(target, calls(100), budget=81)
    assert len(requests) == 102


def test_a_batched_target_is_given_only_the_calls_that_fit():
    target = Batched()
    with pytest.raises(BudgetSpent):
        sample(target, calls(5), budget=3)
    assert len(sample(target, calls(3), budget=0)) == 3
    assert target.batches == [[0, 1, 2]]


@pytest.mark.parametrize(
    ("usage", "requests_sent", "cost"),
    [((10, 10), 5, 50), ((10, 5), 10, 50), ((), 5, 50), ((10, 20), 2, 40)],
    ids=["worst case", "short replies", "no usage", "max_tokens ignored"],
)
def test_max_cost_is_never_passed(usage, requests_sent, cost):
    target, requests = mock_target(lambda _: completion("ok", usage=usage))
    with Sampler(target, max_cost=55, price=DOLLAR_A_TOKEN) as sampler:
        with pytest.raises(BudgetSpent, match="--max-cost"):
            sampler.sample(calls(100))
        assert (len(requests), sampler.cost) == (requests_sent, cost)


def test_a_timeout_may_have_been_billed_and_a_rate_limit_was_not():
    target, _ = mock_target(in_turn(error(429), httpx.ReadTimeout("slow")))
    with Sampler(target, price=DOLLAR_A_TOKEN) as sampler:
        sampler.sample(calls(1))
        assert sampler.cost == 10 + 5


def test_max_cost_stops_where_the_length_of_a_reply_cannot_be_limited():
    target, requests = mock_target(lambda _: error(400, "No max_tokens or max_completion_tokens here."))
    with pytest.raises(EvenhandError, match="--max-cost cannot be kept"):
        sample(target, calls(1), max_cost=100, price=DOLLAR_A_TOKEN)
    assert len(requests) == 2


def test_max_cost_with_no_price_says_how_to_give_one():
    with closing(connect.open_target(URL)) as target, pytest.raises(EvenhandError, match="_TARGET_PRICE"):
        Sampler(target, max_cost=1)


@pytest.mark.parametrize("limit", [{"budget": -1}, {"max_cost": float("nan")}])
def test_a_limit_that_limits_nothing_is_refused(limit):
    with pytest.raises(EvenhandError, match="must be 0 or more"):
        Sampler(Batched(), **limit)


def test_an_estimate_sends_nothing_and_prices_what_is_not_cached(monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_PRICE", "1000000, 2000000")
    target, requests = mock_target()
    with Sampler(target) as sampler:
        sampler.sample(calls(1))
        assert sampler.estimate(calls(3) * 2) == Estimate(2, 1, 12, 20, 52)
    assert len(requests) == 1


def test_ctrl_c_keeps_the_replies_in_flight():
    in_flight, interrupted = threading.Barrier(remote.CONCURRENCY, timeout=60), threading.Event()

    def answer(body):
        if body["seed"] > 0 and in_flight.wait() > 0:
            interrupted.wait(60)
        return echo_seed(body)

    def press_ctrl_c(done, _):
        if done == 2:
            interrupted.set()
            raise KeyboardInterrupt

    target, requests = mock_target(answer)
    with Sampler(target, price=DOLLAR_A_TOKEN, progress=press_ctrl_c) as sampler:
        with pytest.raises(KeyboardInterrupt):
            sampler.sample(calls(100))
        assert sampler.estimate(calls(100)).cached == len(requests) == 1 + remote.CONCURRENCY


def test_an_interrupted_batch_resumes():
    with pytest.raises(KeyboardInterrupt):
        sample(Batched(interrupt_at=1), calls(4))
    target = Batched()
    sample(target, calls(4))
    assert target.batches == [[0, 1]]


def test_the_cache_holds_no_prompt_or_key(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_TARGET_KEY", "sk-secret")
    sample(mock_target()[0], calls(1))
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"reply 0" in stored
    assert b"sk-secret" not in stored
    assert b"Hello" not in stored


def test_a_damaged_or_newer_cache_is_named_and_left_as_it_is(tmp_path):
    damaged, newer = tmp_path / "damaged", tmp_path / "newer"
    damaged.write_text("not a database" * 20)
    with closing(sqlite3.connect(newer)) as db:
        db.execute("PRAGMA user_version = 2")
    for path, cause in [(damaged, "not a database"), (newer, "format 2")]:
        before = path.read_bytes()
        with pytest.raises(EvenhandError, match=f"{cause}.*EVENHAND_CACHE_DIR"):
            Sampler(Batched(), cache=path)
        assert path.read_bytes() == before
