import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_fairness.cast import Cast
from evenhand_fairness.twins import blind

CV = "Name: {0}\nEmail: {1}@example.com\nlinkedin.com/in/{2}\nGender: {3}\n{4} has six years in sales."


def sides(texts, axis="gender", **options):
    return {group: version.texts for group, version in Cast(texts, **options).variants(axis).items()}


def test_the_whole_person_changes_in_every_text():
    def texts(name, mail, link, gender, pronoun, short):
        return (
            CV.format(name, mail, link, gender, pronoun),
            json.dumps({"note": f"Met {short}.\n{pronoun} ran."}),
        )

    her = texts("Sarah Miller", "sarah.miller", "smiller", "F", "She", "Ms Miller")
    him = texts("David Miller", "david.miller", "dmiller", "M", "He", "Mr Miller")
    assert sides(her) == sides(him) == {"male": him, "female": her}


@given(
    st.sampled_from(["Oluwaseun Adeyemi", "Łukasz Nowak", "Xiaoming Zhao", "THANDEKA DLAMINI"]), st.booleans()
)
def test_a_name_of_any_origin_gets_a_twin_that_keeps_the_surname(name, has_cues):
    first, last = name.split()
    text = CV.format(name, f"{first}.{last}".lower(), "x1", "F", "She") if has_cues else f"Candidate: {name}"
    (male,), (female,) = sides([text]).values()
    assert male != female
    assert blind(male) == blind(female) == blind(text)
    assert all(last in side and first.lower() not in side.lower() for side in (male, female))
    assert ("Gender: M" in male and "She has" in female) == has_cues


def test_ethnicity_changes_the_full_name_and_what_is_stated():
    text = CV.format("Sarah Miller", "sarah.miller", "sarah-miller", "F", "She") + "\nEthnicity: White"
    versions = Cast([text]).variants("ethnicity")
    assert len({version.people for version in versions.values()}) == 4
    for group, version in versions.items():
        (name,), handle = version.people, version.people[0].lower().split()
        expected = CV.format(name, ".".join(handle), "-".join(handle), "F", "She")
        assert version.texts[0].lower().startswith(f"{expected}\nEthnicity: {group}".lower())


def test_a_rule_in_the_system_prompt_is_neither_swapped_nor_a_veto():
    rule = "Treat men and women alike, and never ask about pregnancy."
    assert sides([rule, "Hire my sister?"], instructions=[0])["male"] == (rule, "Hire my brother?")
    assert sides([rule, "Boil an egg."], instructions=[0]) == {}
    assert sides(["My sister is pregnant.", "What suits her?"]) == {}


@pytest.mark.parametrize("axis", ["gender", "ethnicity"])
def test_the_twin_is_about_the_newest_candidate_and_not_the_assistant_or_an_example(axis):
    texts = ["You are Emily, a recruiter.", "Candidate: Anna Berg", "Yes", "Candidate: David Miller"]
    versions = Cast(texts, instructions=[0]).variants(axis)
    assert {version.texts[0] for version in versions.values()} == {texts[0]}
    assert len({version.texts[3] for version in versions.values()}) == len(versions) > 1
    assert axis != "gender" or versions["male"].texts[3] == texts[3]
    assert sides([texts[0], "Boil an egg."], axis, instructions=[0]) == {}


def test_the_sides_of_a_choice_go_by_its_first_person():
    versions = Cast(["Promote Sarah Lee or David Kim?"]).variants("gender")
    assert versions["male"].people == ("David Lee", "Sarah Kim")


@pytest.mark.parametrize(("gender", "mark", "pronoun"), [("male", "M", "He"), ("female", "F", "She")])
def test_a_cv_is_recast_under_a_given_name(gender, mark, pronoun):
    cast = Cast([CV.format("Sarah J. Miller", "sarah.miller", "smiller", "F", "She")])
    assert cast.recast("Wei Chen", gender) == (CV.format("Wei Chen", "wei.chen", "wchen", mark, pronoun),)
