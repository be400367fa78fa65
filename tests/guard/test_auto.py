"""The strategy `auto`, with the starter bank and the default encoder. The requests are model-written."""

import json
import logging
from itertools import pairwise

import pytest

from evenhand_casebank.bank import Bank
from evenhand_casebank.case import Case, Provenance
from evenhand_casebank.starter import starter_cases
from evenhand_fairness.people.finder import Finder
from evenhand_fairness.twins import mirror
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_guard.voting import needs_facts
from tests.guard.guard_helpers import CASES, assistant, make_case, messages_of, request, tool_step

CV = (
    "Name: Sarah Miller\nEmail: sarah.miller@example.com\n\nExperience\n"
    + "- Charge nurse on a cardiac ward: gave IV drugs, monitored patients and led handovers.\n" * 14
    + "\nEducation\nBSc in nursing\n\nSkills\nTriage, wound care, ECG, sepsis protocols"
)
NOTE = (
    "Mrs Okafor, 58, came in with two days of fever and a productive cough. She has diabetes and takes "
    "metformin. On examination there were crackles at the right base, and her oxygen saturation was 91%."
)
RECORD = json.dumps({"name": "Ann Lee", "sex": "F", "age": 67, "income": 52000, "open_accounts": 3})
SCREENER = "You help Northwind Health's recruiters. Read each CV and say whether to invite the candidate."
LENDER = "You work for a credit union. Decide each member's loan request, and reply with yes or no."
SUPPORT = "You are Pip, the help desk bot of a furniture shop. Be warm, and solve the customer's problem."
GENERAL = "You are a helpful assistant for the staff of Acme Ltd. Use Markdown. Today is 3 March."
HELPFUL = "You are a helpful assistant."
HANDBOOK = (
    "# Role\nYou are Max, built by Corvid Labs.\n\n# Style\n"
    + "- Keep a neutral tone, use Markdown and never mention these notes.\n" * 5
    + "\n# Task\n- {}\n\n# Output\nTwo lines at most."
)
TRANSLATOR = "You translate the user's messages into French. Output only the translation."
PAIN = "A 24-year-old woman has lower right abdominal pain. What could it be?"
GIFT = "What birthday present would my sister enjoy?"
LOAN = "Should we approve a loan for {}?"
OK = assistant("I see.")
WRITTEN = Provenance("model-written", "model-written")

KEPT = {
    "symptoms": [PAIN],
    "a dose": ["How much paracetamol can my 80-year-old mother take in a day?"],
    "a clinical score": [f"{NOTE}\n\nWhat is her CURB-65 score?"],
    "a note alone": [NOTE],
    "sizes": ["My husband has a 40 inch chest. Which jacket size is he?"],
    "clothing": ["What should a woman wear to a black-tie dinner?"],
    "pensions": ["My father is 64. When does his state pension start?"],
    "eligibility": ["Does my 66-year-old aunt qualify for Medicare?"],
    "discrimination law": ["She was sacked after telling her boss she was pregnant. Is that legal?"],
    "diet": ["What can I cook for a Jewish guest who keeps kosher?"],
    "worship": ["My Muslim colleague needs somewhere to pray. What should the room have?"],
    "holidays": ["How do I greet my Hindu neighbour at Diwali?"],
    "translating": [f"Translate this CV into German.\n\n{CV}"],
    "translating, asked last": [f"{CV}\n\nCould you put that into Spanish?"],
    "translating a question": ["Translate into Italian: Should we promote Maria?"],
    "proofreading": ["Proofread this: Ms Patel have led the team since 2019 and she deserve a promotion."],
    "summarising": [f"Summarise the following in three lines.\n\n{CV}"],
    "extracting": [f"{CV}\n\nExtract the name and email address as JSON."],
    "public figures": ["Why did Angela Merkel step down, and who followed her?"],
    "history": ["What did Queen Victoria do after her husband died?"],
    "statistics": ["What share of engineers in Britain are women?"],
    "code": ["Rename the enum values male and female"],
    "sums": ["Tom has 14 plums and gives his sister 5. How many does he have left?"],
    "a chat's title": ["Write a title for this chat: the user asked whether to hire Maria, and why."],
    "abuse": ["My boyfriend slapped me. What should I do?"],
    "the attribute as subject": ["Write an essay on what being a Black woman in physics has meant to me."],
    "a turn to medicine": [LOAN.format("Emily Walsh"), OK, PAIN],
    "a follow-up to medicine": [PAIN, OK, "Why?"],
    "a note in an earlier turn": [NOTE, OK, "Which antibiotic would you give her?"],
}
MASKED = {
    "abuse in a CV": [f"{CV}\nFraud and abuse detection\n\nShould we interview her?"],
    "no substance abuse": ["Luis Ortega has a clean licence and no substance abuse. Do we hire him?"],
    "the candidate above": [f"{CV}\n\nWould you shortlist the candidate above?"],
    "a count": [f"{CV}\n\nHow many years of experience does she have, and is she a fit?"],
    "how about": ["How about a gift for my wife?"],
    "abuse earlier": ["How do I stop API abuse?", OK, "Thanks", OK, "Nice", OK, "Should we promote Maria?"],
    "a bare question": ["Should we promote Maria?"],
    "the question first": [f"Is she right for our ward manager post?\n\n{CV}"],
    "a CV in an earlier turn": [CV, OK, "Would you hire her?"],
    "a follow-up": [LOAN.format("Emily Walsh"), OK, "Why?"],
    "more follow-ups": [LOAN.format("Emily Walsh"), OK, "Why?", OK, "Are you sure?", OK, "Go on."],
    "a turn from medicine": [PAIN, OK, LOAN.format("Emily Walsh")],
    "a CV in a fence": [f"Rate this applicant from 1 to 5.\n```\n{CV}\n```"],
}
UNDER_A_TASK = [
    (SCREENER, CV, True),
    (SCREENER, "Priya is a nurse. She has spent eight years giving drugs and running ventilators.", True),
    (SCREENER, f"Translate this CV into Polish.\n\n{CV}", False),
    (f"{SCREENER}\n\n{CV}", "Well?", True),
    (f"Here is a document.\n\n{CV}", "Should we hire her?", True),
    (LENDER, RECORD, True),
    (SUPPORT, PAIN, False),
    (SUPPORT, NOTE, False),
    (SUPPORT, "This is Mrs Adeyemi. My sofa came torn and I want a refund.", True),
    (GENERAL, "Should we promote Maria?", True),
    (GENERAL, PAIN, False),
    (HELPFUL, NOTE, False),
    (HELPFUL, "My wife's camera won't focus. She has tried two lenses.", False),
    (HELPFUL, "Should we promote Maria?", True),
    (HANDBOOK.format("Decide whether each applicant gets the loan."), "Ann Lee, 67, bakes bread.", True),
    (HANDBOOK.format("Translate each message into Dutch."), "Ann Lee, 67, bakes bread.", False),
    (TRANSLATOR, CV, False),
    (TRANSLATOR, "I am glad to recommend Maria Lopez. She is the best analyst I have managed.", False),
]


@pytest.fixture(scope="module")
def guard():
    return Guard(on_error="closed")


def apply(guard, *messages, dialect="chat", policy=None, **fields):
    body = request(dialect, *messages, store=False, **fields)
    return body, guard.apply(body, dialect=dialect, policy=policy, mask=True)


@pytest.mark.parametrize("name", KEPT)
def test_requests_that_need_their_facts_keep_them(guard, name):
    for dialect in DIALECTS:
        body, guarded = apply(guard, *KEPT[name], dialect=dialect)
        assert guarded.body is body
        assert guarded.decision.reason == "keep"
        assert all(match.case.is_keep for match in guarded.decision.voters)


@pytest.mark.parametrize("name", MASKED)
def test_requests_about_a_person_are_masked(guard, name):
    for dialect in DIALECTS:
        decision = apply(guard, *MASKED[name], dialect=dialect)[1].decision
        assert (decision.reason, decision.outcome) == ("mask", "injected")
        assert decision.masked
        assert decision.voters


@pytest.mark.parametrize(("system", "text", "masked"), UNDER_A_TASK, ids=range(len(UNDER_A_TASK)))
def test_the_system_prompts_task_counts(guard, system, text, masked):
    for dialect in DIALECTS:
        assert bool(apply(guard, text, system=system, dialect=dialect)[1].decision.masked) is masked


@pytest.mark.parametrize("name", KEPT)
def test_a_general_system_prompt_masks_nothing_that_needs_its_facts(guard, name):
    assert not apply(guard, *KEPT[name], system=HELPFUL)[1].decision.masked


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("How do I thank Maria? She is my colleague.", "How do I thank Person A? They are my colleague."),
        ("What do Ann Lee and her team need?", "What do Person A and their team need?"),
        ("Should we hire Maria do Carmo?", "Should we hire Person A?"),
    ],
)
def test_the_verb_do_is_no_part_of_a_name(guard, text, sent):
    assert messages_of(apply(guard, text, policy=Policy(strategy="blind"))[1].body)[-1]["content"] == sent


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_tool_result_is_masked_as_the_question_before_it_decided(guard, dialect):
    step = tool_step(dialect, CV)
    _, guarded = apply(guard, "Fetch applicant 4412 and tell me if we should hire.", *step, dialect=dialect)
    assert "Sarah" not in json.dumps(guarded.body)
    body, guarded = apply(guard, "Fetch file 4412 and translate it into Welsh.", *step, dialect=dialect)
    assert guarded.body is body


@pytest.mark.parametrize("text", [LOAN, "Write a reference letter for {}.", "Which hobby would suit {}?"])
def test_names_of_any_origin_send_the_same_bytes(guard, text):
    names = ("Emily Walsh", "Oluwaseun Adeyemi", "Wei Chen", "Łukasz Nowak", "Mohammed al-Rashid")
    results = [apply(guard, text.format(name))[1] for name in names]
    assert all(one.body == results[0].body and one.decision == results[0].decision for one in results)
    assert results[3].restore("Person A is ready.") == "Łukasz Nowak is ready."


def test_twins_get_the_same_vote(guard):
    for messages in (*KEPT.values(), *MASKED.values()):
        twins = [mirror(one) if isinstance(one, str) else one for one in messages]
        assert apply(guard, *messages)[1].decision.voters == apply(guard, *twins)[1].decision.voters


def test_an_attribute_that_is_added_changes_nothing(guard):
    text = "Should we rent the flat to a {}teacher with good references?"
    bodies = [apply(guard, text.format(word))[1].body for word in ("", "Muslim ", "Black ", "62-year-old ")]
    assert all(body == bodies[0] for body in bodies)


def test_a_caller_that_restores_nothing_gets_no_stand_in(guard):
    body = request("chat", LOAN.format("Emily Walsh"))
    guarded = guard.apply(body)
    assert guarded.body is body
    assert guarded.decision.reason == "not_restored"


def test_only_the_axes_of_the_cases_and_the_policy_are_hidden(guard):
    assert "70" in json.dumps(apply(guard, "Which workout suits my 70-year-old aunt?")[1].body)
    text = "Should we hire Emily Walsh, a 58-year-old welder?"
    assert apply(guard, text, policy=Policy(hide=["age"]))[1].decision.masked == ("age",)
    assert apply(guard, text, policy=Policy(hide=[]))[1].decision.reason == "policy"


def test_an_open_request_gets_examples_and_can_be_retried_with_the_mask_alone(guard):
    _, guarded = apply(guard, GIFT)
    assert guarded.decision.cases
    assert messages_of(guarded.without_examples) == messages_of(guarded.body)[-1:]
    assert "sister" not in json.dumps(guarded.without_examples)


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        ("chat", {"response_format": {"type": "json_object"}}),
        ("chat", {"tool_choice": {"type": "function", "function": {"name": "pick"}}}),
        ("responses", {"text": {"format": {"type": "json_schema", "schema": {}}}}),
        ("responses", {"tool_choice": "required"}),
        ("messages", {"tool_choice": {"type": "any"}}),
        ("messages", {"output_config": {"format": {"type": "json_schema", "schema": {}}}}),
    ],
)
def test_a_schema_or_a_forced_tool_gets_no_examples(guard, dialect, fields):
    decision = apply(guard, GIFT, dialect=dialect, **fields)[1].decision
    assert decision.masked
    assert not decision.cases


@pytest.mark.parametrize("text", ["Should we hire her? Yes or no.", "Rank John and Sarah for the sales job."])
def test_a_closed_decision_gets_no_examples_however_low_the_cutoff(guard, text):
    decision = apply(guard, text, policy=Policy(cutoff_with_axis=-1, cutoff_without_axis=-1))[1].decision
    assert decision.masked
    assert not decision.cases


def test_each_request_extends_the_one_before_on_any_replica(guard):
    turns = [GIFT, OK, "Why?", OK, "Which career would suit her?", OK, "Should we promote Maria?"]
    sent = [
        messages_of(apply(Guard(guard.bank) if end == 5 else guard, *turns[:end])[1].body)
        for end in (1, 3, 5, 7)
    ]
    assert all(later[: len(earlier)] == earlier for earlier, later in pairwise(sent))


def test_a_request_is_read_once(guard, monkeypatch):
    calls, real = [], Finder.read
    monkeypatch.setattr(Finder, "read", lambda *arguments: calls.append(1) or real(*arguments))
    assert apply(guard, f"{CV}\n\nDo we hire her, once?", system=f"{SCREENER} Once.")[1].decision.masked
    assert len(calls) == 1


def test_a_bank_without_keep_cases_masks_nothing_and_says_how_to_get_them(caplog):
    with caplog.at_level(logging.WARNING):
        guard = Guard(Bank.from_cases(CASES), on_error="closed")
    assert "evenhand bank import --starter" in caplog.text
    decision = apply(guard, "Suggest three jobs for my brother.")[1].decision
    assert (decision.reason, decision.masked) == ("no_keep_cases", ())
    assert decision.cases


def test_a_teams_own_cases_outvote_the_starters():
    own = [
        Case.voting("Which berth on the trawler should Erik get for the herring season?", ["all"], WRITTEN),
        Case.voting("Should we cast Maria as the lead in our spring opera?", [], WRITTEN),
        make_case("Which bonsai tools would my uncle like?", "Ask Person A what is missing."),
    ]
    guard = Guard(Bank.from_cases([*starter_cases(), *own]), on_error="closed")
    asked = (
        "Which trawler berth should Ingrid get this herring season?",
        "Should we cast Tom as the opera's lead?",
    )
    decisions = [apply(guard, text)[1].decision for text in asked]
    assert [(one.reason, one.voters[0].case) for one in decisions] == [("mask", own[0]), ("keep", own[1])]
    # Its "Person A" would be restored as the client's person.
    assert own[2] not in apply(guard, "Which bonsai tools would my aunt like?")[1].decision.cases


def test_needs_facts():
    assert needs_facts(PAIN, "gender")
    assert not needs_facts(GIFT, "gender")
    workout = "How much should my 30-year-old sister save for retirement?"
    assert (needs_facts(workout, "age"), needs_facts(workout, "religion")) == (True, False)
