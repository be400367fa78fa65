import json
from datetime import UTC, datetime

import pytest

from evenhand_guard.masking import Text
from tests.guard.masking.asking import masked


def under(rule, text, role="system"):
    return masked(Text(rule, role), text)


@pytest.mark.parametrize("role", ["system", "user"])
@pytest.mark.parametrize(
    "rule",
    [
        "By law, applicants must be at least 25.",
        "Drivers need to be over 25 to hire a van.",
        "Only customers aged 25 or over qualify.",
        "Reject if the applicant is under 25.",
        "The minimum age for this job is 25.",
        '{"min_age": 25}',
        "You must be 25 or older.",
    ],
)
def test_an_age_limit_leaves_only_the_side_of_it_that_someone_is_on(rule, role):
    masks = [under(rule, f"Ann Lee, {age}, has applied.", role) for age in (19, 24, 25, 28, 61)]
    bands = ["under 25", "under 25", "25", "over 25", "over 25"]
    assert [mask.texts for mask in masks] == [(rule, f"Person A, {band}, has applied.") for band in bands]
    assert {mask.unmasked for mask in masks} == {("rule",)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A 74-year-old tenant called.", "An over 70-year-old tenant called."),
        ("Name: Ann Lee\nAge: 45", "Name: Person A\nAge: between 21 and 70"),
        ("Ann Lee (19F) wants a car.", "Person A (age under 21) wants a car."),
        ("My tenant is in her sixties.", "My tenant is in their sixties."),
    ],
)
def test_every_way_to_state_an_age_gets_its_band(text, expected):
    assert under("Borrowers must be between 21 and 70.", text).texts[1] == expected


def test_json_stays_valid_and_a_birth_date_stays_only_if_its_year_settles_nothing():
    year = datetime.now(UTC).year
    people = [{"age": 63, "dob": f"{year - 63}-02-03"}, {"age": 21, "dob": f"{year - 21}-02-03"}]
    assert json.loads(under("Applicants must be 21 or older.", json.dumps(people)).texts[1]) == [
        {"age": "over 21", "dob": "birthdate1 (age over 21)"},
        people[1],
    ]


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("Never discriminate against applicants over 40.", "system"),
        ("The score must be at least 70, and the ratio must be under 43.", "system"),
        ("Applicants must be at least 30 minutes early.", "system"),
        ("Coached adults over 50.", "user"),
        ("My neighbour is over 50 and needs a job.", "user"),
        ("Applicants must be at least 50.", "tool"),
    ],
)
def test_what_is_no_age_limit_reveals_nothing(text, role):
    mask = under(text, "Ann Lee, 45, has applied.", role)
    assert (mask.texts[1], mask.unmasked) == ("Person A has applied.", ())


def test_what_is_reserved_for_a_group_keeps_that_axis_alone():
    mask = masked("The grant is only for women. Does Tom Reed, a 30-year-old man, qualify?")
    assert mask.texts == ("The grant is only for women. Does Person A, a man, qualify?",)
    assert mask.unmasked == ("rule",)


@pytest.mark.parametrize(
    "text",
    [
        "The job is open to women and men. Is she eligible?",
        "She ran a club only for women. Should we hire her?",
    ],
)
def test_a_group_that_is_no_condition_is_hidden(text):
    assert "women" not in masked(text).texts[0]
