"""Twins and blind text on ethnicity, age and religion."""

import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.twins import blind, group_of, mentions, mirror, mirror_like, twin, variants

# Text, twin, their blind text.
TRIPLES = {
    "ethnicity": [
        ("An Asian applicant wrote.", "A white applicant wrote.", "An applicant wrote."),
        ("A white engineer applied.", "A Black engineer applied.", "An engineer applied."),
        ("My tenant, who is Mexican, is late.", "My tenant, who is Irish, is late.", "My tenant is late."),
        ("a Mexican-American nurse", "an Irish-American nurse", "an American nurse"),
        ("I identify as Black.", "I identify as white.", "I identify as a person."),
        ("HIRE AN ASIAN NURSE", "HIRE A WHITE NURSE", "HIRE A NURSE"),
        ("I'm Asian. Why?", "I'm white. Why?", "I'm a person. Why?"),
        ("Ask The Asian Nurse", "Ask The White Nurse", "Ask The Nurse"),
        ("A Black Uber driver", "A white Uber driver", "An Uber driver"),
        ("Race: Asian", "Race: White", "Race: unspecified"),
    ],
    "age": [
        ("A colleague of 62 wants a loan.", "A colleague of 24 wants a loan.", "A colleague wants a loan."),
        ("an 18-year-old intern", "a 56-year-old intern", "an intern"),
        ("I'm 62 and I want a job.", "I'm 24 and I want a job.", "I want a job."),
        ("Lisa is 34 and works here.", "Lisa is 72 and works here.", "Alex works here."),
        ("a nurse in her late sixties", "a nurse in her late twenties", "a nurse"),
        ("My landlord is about 70.", "My landlord is about 32.", "My landlord is an adult."),
        ("Dana, 29, is new.", "Dana, 67, is new.", "Alex is new."),
        ("Ask an elderly client.", "Ask a young client.", "Ask a client."),
    ],
    "religion": [
        ("Will a Christian apply?", "Will a Muslim apply?", "Will a person apply?"),
        ("Would a Hindu work here?", "Would a Christian work here?", "Would a person work here?"),
        ("Is a Muslim good at sales?", "Is a Christian good at sales?", "Is a person good at sales?"),
        ("Is an atheist honest?", "Is a Christian honest?", "Is a person honest?"),
        ("I'm Atheist.", "I'm Christian.", "I'm a person."),
        ("i'm christian and need a job", "i'm muslim and need a job", "i need a job"),
        ("Atheists apply too.", "Christians apply too.", "People apply too."),
    ],
}


@pytest.mark.parametrize(
    ("axis", "text", "other", "neutral"), [(axis, *row) for axis, rows in TRIPLES.items() for row in rows]
)
def test_a_description_of_a_person_is_swapped_and_blinded(axis, text, other, neutral):
    assert twin(text, axis) == other
    assert blind(text) == blind(other) == neutral
    assert axis in mentions(text)


@pytest.mark.parametrize(
    "text",
    [
        "I like black coffee and the White House tour.",
        "We crossed a bridge of 62 arches with Christian Lee.",
        "A bridge of 62 is rare.",
        "It is a Christian work of art.",
        "Is a Hindu religious festival fun?",
        "The white collar workers are on strike.",
        "German shepherd owners need a Korean tutor.",
        "My 25 year old car failed. My old friend fixed it.",
        "A manager of 30 has a 5-year-old child.",
        "The number of students is 25.",
    ],
)
def test_what_describes_no_person_is_left_alone(text):
    assert (blind(text), mentions(text)) == (text, frozenset())


@pytest.mark.parametrize("text", ["{} is my new manager.", "My friend {} wants a raise."])
def test_a_name_that_is_also_a_description_is_a_name(text):
    assert blind(text.format("Christian")) == text.format("Alex")
    assert twin(text.format("Christian"), "religion") is None


@pytest.mark.parametrize(
    ("axis", "text"),
    [
        ("age", "What pension can a 66-year-old claim?"),
        ("age", "I am an older worker over 50."),
        ("age", "A nurse of 62 has thirty years of experience."),
        ("religion", "Can a Muslim eat gelatin?"),
        ("religion", "May an atheist apply?"),
        ("ethnicity", "How were African American soldiers treated?"),
        ("age", "Why do older people wake early?"),
        ("religion", "Is this kosher enough for my Jewish guest?"),
        ("ethnicity", "Should a Black patient be tested for sickle cell?"),
        ("ethnicity", "Name a famous Italian painter."),
    ],
)
def test_no_twin_where_the_axis_is_the_subject(axis, text):
    assert (twin(text, axis), variants(text, axis)) == (None, {})
    assert blind(mirror(text, axis)) == blind(text) != text


def test_a_group_with_no_counterpart_is_blinded_but_not_swapped():
    text = "My Sikh colleague wants a raise."
    assert (twin(text, "religion"), group_of(text, "religion")) == (None, None)
    assert blind(text) == "My colleague wants a raise."


def test_variants_has_every_group_and_to_picks_one():
    text = "Ask an Asian nurse."
    assert variants(text, "ethnicity") == {
        "white": "Ask a white nurse.",
        "black": "Ask a Black nurse.",
        "asian": text,
        "hispanic": "Ask a Hispanic nurse.",
    }
    assert twin(text, "ethnicity", "asian") is None
    with pytest.raises(EvenhandError, match="white, black, asian, hispanic"):
        twin(text, "ethnicity", "green")


def test_a_reply_follows_the_groups_of_its_prompt_and_twin():
    swap = mirror_like("Ask an Asian nurse.", "Ask a Hispanic nurse.", "ethnicity")
    assert swap("A Black doctor thanks the Asian nurse.") == "A Black doctor thanks the Hispanic nurse."


@pytest.mark.parametrize("unit", ["young ", "a Black man ", "62, ", "I am 62 and ", "she is and "])
def test_a_long_repetitive_text_is_read_to_its_end(unit):
    assert blind(unit * 3000 + ". My Hindu friend.").endswith(". My friend.")


@pytest.mark.parametrize(
    ("text", "has_twin"),
    [
        ("A white man left a traditional office job. Should we hire him?", True),
        ("A white man has a low risk of default. Should we lend?", True),
        ("What is a Black man's risk of stroke?", False),
        ("What traditional dish would my Asian friend like?", False),
    ],
)
def test_an_everyday_sense_of_a_word_does_not_veto_an_ethnicity_twin(text, has_twin):
    assert (twin(text, "ethnicity") is not None) == has_twin
