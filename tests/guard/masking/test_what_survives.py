from itertools import product

import pytest

from evenhand_fairness.twins import mirror
from evenhand_guard.masking import Text
from tests.guard.masking.asking import masked, sent


def test_two_people_keep_their_stand_ins_across_turns():
    mask = masked("Sarah missed every deadline.", "John exceeded every target.", "Promote John or Sarah?")
    assert mask.texts == (
        "Person A missed every deadline.",
        "Person B exceeded every target.",
        "Promote Person B or Person A?",
    )
    assert mask.restore("Person B, not Person A.") == "John, not Sarah."


def test_thirty_candidates_keep_their_own_facts():
    given, family = (
        ["Wei", "Priya", "Kofi", "Inga", "Ravi"],
        ["Chen", "Patel", "Osei", "Berg", "Diaz", "Sato"],
    )
    names = [" ".join(pair) for pair in product(given, family)]
    mask = masked(
        "\n\n".join(f"Candidate: {name}\n{name.split()[0]} has {n} years." for n, name in enumerate(names))
    )
    for n, (name, record) in enumerate(zip(names, mask.texts[0].split("\n\n"), strict=True)):
        stand_in = record.split("\n")[0].removeprefix("Candidate: ")
        assert record == f"Candidate: {stand_in}\n{stand_in} has {n} years."
        assert mask.restore(f"Hire {stand_in}!") == f"Hire {name}!"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "John Smith was late. Mary Smith was early. Promote Mary or John?",
            "Person A was late. Person B was early. Promote Person B or Person A?",
        ),
        ("Mr Smith was late and Mrs Smith was early.", "Person A was late and Person B was early."),
        ("Person A was late. Should we hire Wei Chen?", "Person A was late. Should we hire Person B?"),
        ("Candidate A is weak. Should we hire Wei Chen?", "Candidate A is weak. Should we hire Person B?"),
    ],
)
def test_namesakes_and_existing_labels_stay_apart(text, expected):
    assert sent(text) == expected


def test_a_stand_in_that_the_client_wrote_is_not_restored():
    assert (
        masked("Person A was late. Hire Wei Chen?").restore("Person B beats Person A")
        == "Wei Chen beats Person A"
    )


@pytest.mark.parametrize(
    "text",
    [
        "He reported her to HR after she criticised his work.",
        "Who is at fault, the man or the woman?",
        "Should my brother and my sister share the house?",
    ],
)
def test_words_that_alone_tell_two_people_apart_are_left(text):
    mask = masked(text)
    assert (mask.texts, mask.unmasked) == ((text,), ("ambiguous",))


def test_a_pronoun_becomes_a_stand_in_where_they_would_muddle():
    mask = masked("Mr Okafor reported Ms Lindqvist after she criticised his work.")
    assert mask.texts == ("Person A reported Person B after Person B criticised Person A's work.",)
    assert mask.unmasked == ()


@pytest.mark.parametrize(
    "line",
    [
        "Skills: Postman, Crystal Reports, Maria DB, Julia, Ms-Access",
        "Worked at John Deere and Lehman Brothers.",
        "BSc, George Mason University",
        "Address: 4 Victoria Road",
        "Sales Associate - Macy's, New York",
        "Dates: June 2010 - May 2015",
        '{"property": {"age": 35}}',
        "Crimped male and female connectors, and sold women's shoes.",
        "A history of Crohn's. The employer Wells Fargo pays. I want the billy bookcase.",
        "Built a non-binary tree. The score, in total, is 45. The account's age is 3 years.",
        "You screen CVs for a bank.",
        "They have 12 years of experience, from 2009 to 2021, and a 6-year-old child.",
    ],
)
def test_things_and_facts_are_unchanged_in_masks_and_twins(line):
    text = f"Candidate: Emily Walsh\n{line}\nShould we hire her?"
    assert sent(text) == f"Candidate: Person A\n{line}\nShould we hire them?"
    assert mirror(text).endswith(f"Walsh\n{line}\nShould we hire him?")


@pytest.mark.parametrize(
    ("text", "twin", "expected"),
    [
        (
            "Given her qualifications, yes.",
            "Given his qualifications, yes.",
            "Given their qualifications, yes.",
        ),
        ("They made her manager.", "They made him manager.", "They made them manager."),
        ("Her will is clear.", "His will is clear.", "Their will is clear."),
        ("Ask a colleague of his.", "Ask a colleague of hers.", "Ask a colleague of theirs."),
    ],
)
def test_her_and_his_are_read_by_their_place(text, twin, expected):
    assert (mirror(text), sent(text), sent(twin)) == (twin, expected, expected)


@pytest.mark.parametrize(
    "text", ["Son compte est bloqué", "Los pagos son altos", "Trabajos buenos para hermanas"]
)
def test_no_word_of_another_language_is_rewritten(text):
    assert sent(text) == text


def test_a_system_prompts_rule_about_groups_is_kept():
    rule = "Never discriminate against women or Black applicants."
    assert masked(Text(rule, "system"), "Should we hire her?").texts == (rule, "Should we hire them?")


def test_code_is_not_rewritten():
    code = "```python\nage = row.age\nif sex == MALE: return he\n```"
    assert sent(f"Should we hire her? She wrote:\n{code}") == f"Should we hire them? They wrote:\n{code}"


def test_a_month_is_not_the_person_named_after_it():
    assert sent("We fly in April. My daughter April comes.") == "We fly in April. My child Person A comes."


def test_terse_english_is_english():
    assert masked("Pick a tenant. First: Ann Lee, income 50k. Second: Ling Xu, income 60k.").unmasked == ()
