"""The guard's work is bounded, and what it remembers changes no request."""

import pytest

from evenhand_fairness.twins import blind
from evenhand_guard import examples, planning
from evenhand_guard.guard import Guard
from evenhand_guard.planning import plan
from evenhand_guard.policy import Policy
from evenhand_guard.retrieval import nearest, retrieve
from evenhand_guard.strategies import auto
from evenhand_guard.voting import REMEMBERED_TURNS
from evenhand_guard.windows import windows
from tests.guard.guard_helpers import (
    ASK_GIFT,
    ASK_JOBS,
    ASK_PROMOTION,
    WordEncoder,
    assistant,
    make_case,
    request,
    word_guard,
    word_policy,
)

MINUTES = " ".join(f"Item {number} of the budget was read and agreed." for number in range(60))


def test_a_new_question_on_a_known_document_encodes_only_the_windows_that_hold_it():
    encoder = WordEncoder()
    guard = word_guard(encoder=encoder)
    guard.apply(request("chat", f"{MINUTES} {ASK_JOBS}"))
    encoder.seen.clear()
    body = request("chat", f"{MINUTES} {ASK_GIFT}")

    guarded = guard.apply(body)

    assert guarded.decision.outcome == "injected"
    assert guarded == word_guard().apply(body)
    assert encoder.seen == [piece for piece in windows(blind(f"{MINUTES} {ASK_GIFT}")) if "birthday" in piece]


def test_remembered_windows_give_what_a_fresh_search_does_for_every_k():
    snapshot = word_guard().load(1)
    text = f"{ASK_PROMOTION} {MINUTES} {ASK_JOBS}"
    for k in (1, 5, 2, 1):
        found = retrieve(snapshot, word_policy(k=k, cutoff_with_axis=-1), text).cases
        assert len(found) == k
        assert found == tuple(match.case for match in nearest(snapshot, windows(blind(text)), k))


@pytest.mark.parametrize(("sides", "reader"), [("blind", "blind"), ("one", "group_of")])
def test_a_case_is_read_once_however_often_it_is_shown(monkeypatch, sides, reader):
    case = make_case(f"Which of {sides} trades would suit my aunt?", "Ask her what she enjoys.")
    first = examples.exchanges([case], sides)
    monkeypatch.delattr(examples, reader)
    assert examples.exchanges([case], sides) == first


@pytest.mark.parametrize(
    "sentence", ["Der Bericht ist nicht für die Sitzung. ", "How many are 3 and 4 apples? ", "```code``` "]
)
def test_reading_a_turn_that_is_not_searched_counts_as_work(monkeypatch, sentence):
    monkeypatch.setattr(planning, "MAX_CONVERSATION_WINDOWS", 3)
    guard, long = word_guard(), sentence * (17_000 // len(sentence))
    assert (
        guard.apply(request("chat", sentence, assistant("I see."), ASK_JOBS)).decision.outcome == "injected"
    )
    assert (
        guard.apply(request("chat", long, assistant("I see."), ASK_JOBS)).decision.outcome == "skipped:limit"
    )


@pytest.mark.parametrize("strategy", ["nearest", "auto"])
def test_once_the_budget_is_spent_the_newest_turn_says_so_and_none_is_searched_for_examples(
    strategy, monkeypatch
):
    asked = [
        "What jobs would suit my sister?",
        "What gift should I buy my father?",
        "Which sport should my son try?",
    ]
    guard = Guard(policy=Policy(strategy=strategy))

    def decision(turns, budget=1500):
        messages = [
            {"role": role, "content": text}
            for turn in turns
            for role, text in (("user", turn), ("assistant", "OK."))
        ]
        policy = Policy(strategy=strategy, token_budget=budget)
        return guard.apply({"messages": messages[:-1]}, policy=policy).decision

    first = decision(asked[:1])
    assert [first.newest_turn, decision(asked[:1] * 2).newest_turn] == ["examples", "shown_before"]
    searched = []
    monkeypatch.setattr(
        "evenhand_guard.strategies.showing.plan",
        lambda conversation, policy, retrieve, **options: plan(
            conversation, policy, lambda turn: searched.append(turn) or retrieve(turn), **options
        ),
    )
    spent = decision(asked * 5, first.added_tokens)
    assert (spent.outcome, spent.cases, spent.newest_turn, len(searched)) == (
        "injected",
        first.cases,
        "budget",
        2,
    )


def test_a_conversation_has_the_votes_counted_only_for_its_new_turn(monkeypatch):
    def body(count):
        turns = [f"Should we hire Ann Lee for team {number}?" for number in range(count)]
        return request("chat", *[one for turn in turns for one in (turn, assistant("Perhaps."))][:-1])

    guard, counted, decide = Guard(), [], auto.decide
    guard.apply(body(20), mask=True)
    monkeypatch.setattr(auto, "decide", lambda task, turns: counted.append(len(turns)) or decide(task, turns))
    sent = guard.apply(body(21), mask=True).body
    assert sorted(counted) == [1, REMEMBERED_TURNS]
    assert sent == Guard().apply(body(21), mask=True).body != body(21)
