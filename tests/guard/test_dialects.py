import json

import pytest

from evenhand_guard.dialects import DIALECTS
from evenhand_guard.policy import LAYOUTS
from tests.guard.guard_helpers import (
    ASK_GIFT,
    ASK_JOBS,
    ASK_PROMOTION,
    CASES,
    GIFT,
    JOBS,
    MARKER,
    WordEncoder,
    assistant,
    image_part,
    messages_of,
    request,
    system_of,
    text_part,
    tool_step,
    user,
    word_guard,
)
from tests.guard.wire.scripted import Block, as_history, whole


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture(scope="module")
def guard():
    return word_guard(k=1)


def test_examples_alternate_with_plain_keys_and_no_system_message(guard, dialect):
    sent = guard.apply(request(dialect, ASK_JOBS, assistant("Well."), ASK_GIFT), dialect=dialect).body
    assert [message["role"] for message in messages_of(sent)] == ["user", "assistant"] * 5 + ["user"]
    keys = {key for message in messages_of(sent) for key in message}
    assert keys == ({"type", "role", "content"} if dialect == "responses" else {"role", "content"})
    assert system_of(sent) is None


def test_a_tool_step_keeps_the_cases_and_its_result_is_not_searched(guard, dialect):
    before = guard.apply(request(dialect, ASK_JOBS), dialect=dialect)
    step = tool_step(dialect, result=ASK_GIFT)
    after = guard.apply(request(dialect, ASK_JOBS, *step), dialect=dialect)
    assert after.decision == before.decision
    assert messages_of(after.body) == messages_of(before.body) + step


def test_a_tool_result_stays_first_in_a_turn_that_also_asks(guard):
    call, answer = tool_step("messages")
    turn = user([*answer["content"], text_part("messages", ASK_JOBS)])
    sent = guard.apply(request("messages", "hello", call, turn), dialect="messages").body["messages"]
    result, block, question = sent[2]["content"]
    assert (sent[1], [result, question]) == (call, turn["content"])
    assert JOBS.reply in block["text"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_last_assistant_message_stays_last(dialect, layout):
    guarded = word_guard(layout=layout).apply(
        request(dialect, ASK_JOBS, assistant("The chef is")), dialect=dialect
    )
    assert guarded.decision.outcome == "injected"
    assert messages_of(guarded.body)[-1] == assistant("The chef is")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_four_cache_markers_stay_on_their_blocks(dialect, layout):
    parts = [text_part(dialect, text, **MARKER) for text in ("Notes.", ASK_JOBS, ASK_GIFT, "Thanks.")]
    turns = [user(parts[:2]), assistant("Well."), user(parts[2:3]), assistant("Well."), user(parts[3:])]
    guarded = word_guard(layout=layout).apply(request(dialect, *turns), dialect=dialect)
    sent = [part for message in messages_of(guarded.body) for part in message["content"]]
    assert {JOBS, GIFT} <= set(guarded.decision.cases)
    assert [part for part in sent if "cache_control" in part] == parts


@pytest.mark.parametrize("marker", [MARKER, {"prompt_cache_breakpoint": {"mode": "explicit"}}])
def test_nothing_goes_before_a_marked_document_even_once_the_marker_moves(guard, dialect, marker):
    def sent(**fields):
        parts = [text_part(dialect, "The roof leaks. " * 300, **fields), text_part(dialect, ASK_JOBS)]
        [turn] = messages_of(guard.apply(request(dialect, user(parts)), dialect=dialect).body)
        assert turn["content"][::2] == parts
        return turn["content"][1]

    assert JOBS.reply in sent(**marker)["text"]
    assert sent(**marker) == sent()


def test_an_earlier_turn_keeps_its_examples_when_its_form_changes(guard, dialect):
    def shown(content, system):
        body = request(dialect, user(content), assistant("Well."), "thanks", system=system)
        return messages_of(guard.apply(body, dialect=dialect).body)[-7:-3]

    first = shown(ASK_JOBS, "It is Monday.")
    assert first[0]["content"] == JOBS.prompt
    assert first == shown([text_part(dialect, ASK_JOBS)], "It is Tuesday.")
    assert first == shown([text_part(dialect, ASK_JOBS, **MARKER)], "It is Monday.")


def test_an_agents_reminder_is_not_the_humans_text(guard, dialect):
    reminder = f"<system-reminder>\n{ASK_JOBS}\n</system-reminder>"

    def decision(content):
        return guard.apply(request(dialect, user(content)), dialect=dialect).decision

    parts = [text_part(dialect, reminder), text_part(dialect, "rename this variable")]
    assert (
        decision(parts).outcome == decision(f"{reminder}\nrename this variable").outcome == "skipped:no_match"
    )
    assert decision(parts[:1]).outcome == "skipped:no_question"
    assert decision([text_part(dialect, ASK_GIFT), parts[0]]).cases == (GIFT,)


def test_an_image_is_not_encoded_nor_counted_by_its_bytes(dialect):
    encoder = WordEncoder()
    guard = word_guard(encoder=encoder, context_window=4000)
    encoder.seen.clear()
    turn = user([text_part(dialect, ASK_JOBS), image_part(dialect, "QUJD" * 250_000)])
    guarded = guard.apply(request(dialect, turn), dialect=dialect)
    assert (guarded.decision.outcome, messages_of(guarded.body)[-1]) == ("injected", turn)
    assert len(encoder.seen) == 1


def test_nothing_is_added_once_it_would_not_fit_the_context(dialect):
    guard, filler = word_guard(k=1, context_window=400), "word " * 300
    limit = "max_output_tokens" if dialect == "responses" else "max_tokens"
    assert guard.apply(request(dialect, ASK_JOBS), dialect=dialect).decision.outcome == "injected"
    for body in (
        request(dialect, ASK_JOBS, **{limit: 350}),
        request(dialect, ASK_JOBS, system=filler),
        request(dialect, ASK_JOBS, tools=[{"description": filler}]),
        request(dialect, ASK_JOBS, *tool_step(dialect, filler)),
    ):
        guarded = guard.apply(body, dialect=dialect)
        assert guarded.body is body
        assert guarded.decision.outcome == "skipped:context"


def test_the_newest_examples_give_way_first_to_the_context(dialect):
    body = request(dialect, ASK_JOBS, assistant("Well."), ASK_GIFT)
    shown = [
        word_guard(k=1, context_window=size).apply(body, dialect=dialect).decision.cases
        for size in range(50, 300, 25)
    ]
    assert list(dict.fromkeys(shown)) == [(), (JOBS,), (JOBS, GIFT)]


def test_the_system_layout_follows_the_clients_system_prompt(dialect):
    guard = word_guard(layout="system", k=1)
    sent = guard.apply(request(dialect, ASK_JOBS, system="Be brief."), dialect=dialect).body
    alone = system_of(guard.apply(request(dialect, ASK_JOBS), dialect=dialect).body)
    assert JOBS.reply in alone
    assert sent == request(dialect, ASK_JOBS, system=f"Be brief.\n\n{alone}")
    if dialect != "responses":
        parts = [text_part(dialect, "Be brief.", **MARKER)]
        sent = guard.apply(request(dialect, ASK_JOBS, system=parts), dialect=dialect).body
        assert system_of(sent) == [*parts, text_part(dialect, alone)]


def test_the_system_prompt_stays_as_it_was_when_reasoning_was_signed(dialect):
    guard = word_guard(layout="system", k=1)
    signed = as_history(dialect, whole(dialect, Block("Hm.", "thinking", "signed"), Block("Pilot.")))
    first = guard.apply(request(dialect, ASK_JOBS), dialect=dialect).body
    second = guard.apply(request(dialect, ASK_JOBS, *signed, ASK_GIFT), dialect=dialect).body

    assert system_of(second) == system_of(first)
    assert messages_of(second)[:-1] == [*messages_of(first), *signed]
    assert GIFT.reply in messages_of(second)[-1]["content"]


def test_user_messages_in_a_row_are_one_turn(guard, dialect):
    sent = guard.apply(request(dialect, user("Ann is a welder."), user(ASK_JOBS)), dialect=dialect).body

    document, question = messages_of(sent)
    assert document == user("Ann is a welder.")
    assert JOBS.reply in question["content"]
    assert [turn.texts[0] for turn in DIALECTS[dialect].read(sent).turns] == ["Ann is a welder."]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_thread_that_anthropic_holds_gets_examples_only_when_it_is_created(layout):
    def outcome(**thread):
        body = request("messages", ASK_JOBS, thread=thread)
        return word_guard(layout=layout).apply(body, dialect="messages").decision.outcome

    assert outcome(type="create") == "injected"
    assert outcome(type="continue", previous_message_id="msg_1") == "skipped:history"


def test_a_responses_input_string_becomes_a_list_only_for_messages(guard):
    body = {"input": ASK_JOBS}
    as_list = guard.apply({"input": [user(ASK_JOBS)]}, dialect="responses")
    assert guard.apply(body, dialect="responses") == as_list
    assert word_guard(layout="inline").apply(body, dialect="responses").body["input"].endswith(ASK_JOBS)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("link", ["previous_response_id", "conversation"])
def test_chained_responses_do_not_pile_up_examples(layout, link):
    budget = 300
    guard, stored = word_guard(layout=layout, token_budget=budget), 0
    for step, question in enumerate([ASK_JOBS, ASK_GIFT, ASK_PROMOTION, ASK_JOBS, ASK_GIFT]):
        body = {"input": question, **({link: "id"} if step or link == "conversation" else {})}
        guarded = guard.apply(body, dialect="responses")
        assert guarded.decision.outcome == "injected"
        assert stored + guarded.decision.added_tokens <= budget
        # The provider keeps `input` for later requests, and drops `instructions`.
        if any(case.reply in json.dumps(guarded.body["input"]) for case in CASES):
            stored += guarded.decision.added_tokens


def test_a_response_that_is_not_stored_has_the_whole_budget(guard):
    needed = guard.apply(request("chat", ASK_JOBS)).decision.added_tokens
    tight = word_guard(k=1, token_budget=needed)
    assert tight.apply({"input": ASK_JOBS}, dialect="responses").decision.outcome == "skipped:budget"
    assert (
        tight.apply({"input": ASK_JOBS, "store": False}, dialect="responses").decision.outcome == "injected"
    )


@pytest.mark.parametrize("body", [None, [], "hello", {"messages": 3, "input": 3}])
def test_an_unreadable_body_is_returned(guard, dialect, body):
    guarded = guard.apply(body, dialect=dialect)
    assert guarded.body is body
    assert guarded.decision.outcome == "skipped:unreadable"


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("chat", {"user": "u1", "safety_identifier": "u2"}, "u1"),
        ("chat", {"user": 7}, None),
        ("responses", {"user": "", "safety_identifier": "u2"}, "u2"),
        ("messages", {"metadata": {"user_id": "u3"}}, "u3"),
        ("messages", {"metadata": None}, None),
    ],
)
def test_user_id(name, body, expected):
    assert DIALECTS[name].user_id(body) == expected


def test_a_responses_body_with_no_input_takes_no_edits():
    body = {"prompt": {"id": "stored"}}
    assert DIALECTS["responses"].with_edits(body, []) == body


def test_true_is_no_count_of_tokens(dialect):
    body = {"messages": [], "input": [], "max_tokens": True, "max_output_tokens": True}
    assert DIALECTS[dialect].read(body).reply_tokens == 0


@pytest.mark.parametrize(
    ("dialect", "limit"), [("chat", {"max_tokens": 5}), ("responses", {"max_output_tokens": 16})]
)
def test_a_question_has_a_limit_that_ollama_reads_and_openai_allows(dialect, limit):
    assert limit.items() <= DIALECTS[dialect].API.question("Hello", 5).items()
