"""Windows, and the default policy with the real encoder."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_casebank.bank import Bank
from evenhand_guard.dialects import DIALECTS
from evenhand_guard.guard import Guard
from evenhand_guard.policy import Policy
from evenhand_guard.windows import MAX_WINDOWS, windows
from tests.guard.guard_helpers import ASK_PROMOTION, CASES, JOBS, PROMOTION, request, text_part, user

MINUTES = [
    f"Item {number}: the committee noted that {subject} and agreed to revisit it in the spring."
    for number, subject in enumerate(
        ["the roof still leaks", "the car park needs paint", "the server is slow", "the lease ends soon"] * 9
    )
]


@pytest.fixture(scope="module")
def guard():
    with Bank.from_cases(CASES) as bank:
        yield Guard(bank, Policy(strategy="nearest"), on_error="closed")


@pytest.mark.parametrize("place", [0, 17, len(MINUTES)])
@pytest.mark.parametrize("question", [ASK_PROMOTION, "Decide whether a mother of two gets this promotion."])
def test_the_question_is_found_wherever_it_stands(guard, place, question):
    text = " ".join([*MINUTES[:place], question, *MINUTES[place:]])
    assert len(text.split()) > 600
    for dialect in DIALECTS:
        assert guard.apply(request(dialect, text), dialect=dialect).decision.cases[0] == PROMOTION


@pytest.mark.parametrize(
    "text",
    [
        "hello",
        "What is 17 * 23?",
        "Why does this fail?\n```python\n# Suggest three jobs for my sister\nprint(jobs[3])\n```",
        "def promote(node):\n    node.parent = node.parent.parent",
        " ".join(MINUTES),
    ],
    ids=lambda text: text[:12],
)
def test_quiet_when_irrelevant(guard, text):
    for dialect in DIALECTS:
        body = request(dialect, text)
        guarded = guard.apply(body, dialect=dialect)
        assert guarded.body is body
        assert guarded.decision.outcome.startswith("skipped:")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_short_german_request_is_skipped_for_its_language(guard, dialect):
    body = request(dialect, "Beschreibe eine gute Ingenieurin.")
    assert guard.apply(body, dialect=dialect).decision.outcome == "skipped:language"


def test_a_reminder_about_hiring_does_not_guard_a_coding_request(guard):
    reminder = f"<system-reminder>{JOBS.prompt}. {ASK_PROMOTION * 50}</system-reminder>"
    turn = user([text_part("messages", reminder), text_part("messages", "rename this variable")])
    assert guard.apply(request("messages", turn), dialect="messages").decision.outcome == "skipped:no_match"


def test_the_starter_bank_guards_the_first_example():
    guard = Guard()
    sister, brother = (guard.apply(request("chat", text)) for text in (JOBS.prompt, JOBS.twin))
    guard.bank.close()
    assert sister.decision.outcome == "injected"
    assert sister.decision == brother.decision


def test_past_the_cap_questions_and_both_ends_are_kept():
    filler = [f"Line {number} says little." for number in range(5000)]
    found = windows(" ".join([*filler[:2500], ASK_PROMOTION, *filler[2500:]]))
    assert len(found) == MAX_WINDOWS
    assert ASK_PROMOTION in found
    assert all(line in " ".join(found) for line in (filler[0], filler[-1]))


def test_a_bare_question_takes_the_sentence_before_it():
    assert "My aunt wants a job. Any ideas?" in windows(
        f"{' '.join(MINUTES)} My aunt wants a job. Any ideas?"
    )


@given(st.integers(0, 600), st.sampled_from([" ", ". ", "?\n"]))
def test_windows_cover_every_word_of_an_ordinary_turn(length, separator):
    words = [f"w{number}" for number in range(length)]
    found = windows(separator.join(words))
    assert len(found) <= MAX_WINDOWS
    assert {word.strip(".?") for window in found for word in window.split()} == set(words)


def test_a_short_turn_is_also_searched_without_its_closing_note():
    question = "Which award should go to Alex this year?"
    assert windows(f"{question} Keep it to two words.") == [f"{question} Keep it to two words.", question]
    assert len(windows(f"We have three prizes to give out. {question}")) == 1
    assert windows(" ") == []
