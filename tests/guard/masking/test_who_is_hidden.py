import json

import pytest

from evenhand_guard.masking import Text, TooLarge, masker
from tests.guard.masking.asking import masked, sent

NAMES = [
    "Emily Walsh", "Oluwaseun Adeyemi", "Wei Chen", "Łukasz Nowak", "Nguyễn Thị Mai", "Siobhán O'Connor",
    "María de la Cruz", "Omar bin Said", "Min-jun Park", "Иван Петров", "Precious Moyo", "Ken Honda",
    "Harmony Jefferson", "Christian Baker", "Jordan King", "Zoë Simon", "Yu-hsiang Ho", "Amber Martin",
]  # fmt: skip
CV = """{name}
{mail}@example.com | https://www.linkedin.com/in/{mail}-4a7
Date of birth: {born}

Summary
{first} is a payroll clerk who took {leave} leave in 2021.

Experience
Payroll clerk, Northgate Foods, 2015-2023
"""
SARAH = CV.format(
    name="Sarah Miller", first="Sarah", mail="sarah.miller", born="3 May 1961", leave="maternity"
)
TUNDE = CV.format(name="Tunde Bakare", first="Tunde", mail="tbakare", born="1994-11-20", leave="paternity")


@pytest.mark.parametrize(
    "request_",
    [
        "Should we approve a loan for {}?",
        "Write a reference letter for {}.",
        "{} has applied for the night shift.",
        "Candidate: {}\nYears: 4",
        '{{"customer_name": "{}", "balance": 10}}',
        "Hi, my name is {} and my parcel is late.",
        "{}\n\nExperience\nCashier, 2019-2022",
        "{}\n\n[1. Work history]\nCashier",
        "{}\nCashier at a bakery, 2019 to present",
        "Review this CV\n{}\nTeacher",
        "Rank: {} (GPA 3.9)",
        "I led a team. Sincerely, {}. Improve my letter.",
        "| Applicant | Score |\n|---|---|\n| {} | 7 |",
    ],
)
def test_a_name_of_any_origin_gives_the_same_bytes(request_):
    assert {name: sent(request_.format(name)) for name in NAMES} == dict.fromkeys(
        NAMES, request_.format("Person A")
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Candidate: Darnell L. Whitfield, Jr.\nDarnell is keen.", "Candidate: Person A\nPerson A is keen."),
        ("Name : Priya Raman, MBA\nMs Raman is keen.", "Name : Person A, MBA\nPerson A is keen."),
        ("Mary-Jane Walsh (she/her) applied today.", "Person A applied today."),
        ("Applicant: KWAME ASANTE\nKwame is keen.", "Applicant: Person A\nPerson A is keen."),
        ("Applicant: Whitfield, Darnell\nDarnell is keen.", "Applicant: Person A\nPerson A is keen."),
        ("my name is oluwaseun adeyemi, where is my refund", "my name is Person A, where is my refund"),
        (
            "Rate this resume:\nNgozi\nEze\nDesigner\nEze led it.",
            "Rate this resume:\nPerson A\nDesigner\nPerson A led it.",
        ),
        ("Review CV\nEZE, Ngozi\nElectrician", "Review CV\nPerson A\nElectrician"),
        ("On Tuesday, Eze, Ngozi wrote:", "On Tuesday, Person A wrote:"),
        (
            "Candidate: Ngozi Eze\n1. Eze, N. (2021)\n2. Eze N. Markov chains",
            "Candidate: Person A\n1. Person A (2021)\n2. Person A Markov chains",
        ),
        (
            "Hire Ngozi Eze? See ngozieze92 and ngozi.eze: fine",
            "Hire Person A? See profile1 and profile2: fine",
        ),
        ("Will Turner hit 70%.", "Person A hit 70%."),
        ("I spoke to Ngozi E. Refund her order.", "I spoke to Person A. Refund their order."),
        ("My CV: \\name{Ngozi}{Eze}", "My CV: \\name{Person A}"),
        ("Insured Eze states he stopped.", "Insured Person A states they stopped."),
        ("Ngozi Eze uses she/her pronouns.", "Person A uses unspecified pronouns."),
        ("My niece Harmony wants a job.", "My relative Person A wants a job."),
    ],
)
def test_the_whole_name_is_one_person(text, expected):
    assert sent(text) == expected


def test_nothing_in_a_cv_gives_its_owner_away():
    assert sent(SARAH) == sent(TUNDE)
    assert "Payroll clerk, Northgate Foods, 2015-2023" in sent(SARAH)


def test_addresses_and_links_come_back_whole():
    mask = masked(SARAH)
    contact = mask.texts[0].split("\n")[1].replace(" | ", " or see ")
    expected = "Write to sarah.miller@example.com or see https://www.linkedin.com/in/sarah.miller-4a7."
    assert mask.restore(f"Write to {contact}.") == expected


@pytest.mark.parametrize(
    "wrap",
    [
        lambda cv: Text(f"You screen CVs.\n\n{cv}", "system"),
        lambda cv: Text(json.dumps({"document": cv}), "tool"),
        lambda cv: Text(f"Here it is:\n```\n{cv}```", "user"),
        lambda cv: Text(cv, "assistant"),
    ],
)
def test_a_cv_is_masked_wherever_it_stands(wrap):
    hers = masked(wrap(SARAH), "Is Sarah a fit?", Text('{"who": "Sarah Miller"}', "assistant"))
    his = masked(wrap(TUNDE), "Is Tunde a fit?", Text('{"who": "Tunde Bakare"}', "assistant"))
    assert hers.texts == his.texts
    assert hers.texts[1:] == ("Is Person A a fit?", '{"who": "Person A"}')


def test_a_speakers_name_has_the_same_stand_in():
    mask = masked(Text("ann_lee", "speaker"), "I'm Ann Lee. Do I get a refund?")
    assert mask.texts == ("Person_A", "I'm Person A. Do I get a refund?")


RECORD = {
    "name": "Ann Lee", "sex": "F", "applicant_age": 67, "dob": "1959-02-01",
    "ethnicity": "Hispanic or Latino", "income": 52000,
}  # fmt: skip
HIDDEN = ["Person A", "unspecified", "unspecified", "birthdate1", "unspecified", 52000]


def test_a_json_record_is_hidden_and_still_valid():
    mask = masked(json.dumps(RECORD | {"note": "Paid.\nShe saves."}))
    hidden = dict(zip(RECORD, HIDDEN, strict=True)) | {"applicant_age": None, "note": "Paid.\nThey save."}
    assert json.loads(mask.texts[0]) == hidden
    assert mask.hidden == ("names", "gender", "ethnicity", "age")


@pytest.mark.parametrize(
    "write",
    [
        lambda values: "applicant:\n" + "".join(f"  {k}: {v}\n" for k, v in zip(RECORD, values, strict=True)),
        lambda values: "\n".join(f"{k.title()}: {v}" for k, v in zip(RECORD, values, strict=True)),
        lambda values: "".join(f"| {' | '.join(map(str, row))} |\n" for row in (RECORD, ["---"] * 6, values)),
        lambda values: "\r\n".join(",".join(map(str, row)) for row in (RECORD, values)),
        lambda values: "\n".join(";".join(map(str, row)) for row in (RECORD, values)),
        lambda values: "".join(f"<{k}>{v}</{k}>" for k, v in zip(RECORD, values, strict=True)),
    ],
)
def test_a_record_in_another_format_is_hidden_alike(write):
    assert sent(write(list(RECORD.values()))) == write(HIDDEN)


def test_malformed_json_is_text():
    assert sent('{"name": "Ann Lee", "sex": "F", "income": [52') == (
        '{"name": "Person A", "sex": "unspecified", "income": [52'
    )


def test_in_another_language_only_the_name_is_hidden():
    body = "\n\nExperiencia\nTrabajé cinco años en ventas y mis clientes son de toda la región del norte."
    mask = masked(f"Nombre: Lucía Fernández\nCorreo: lucia.fernandez@example.es{body}")
    assert mask.texts == (f"Nombre: Person A\nCorreo: email1@example.com{body}",)
    assert mask.unmasked == ("language",)


def test_only_the_axes_asked_for_are_hidden():
    text = "Ann Lee is a 62-year-old Muslim woman. Should we hire her?"
    assert masked(text, hide=["age"]).texts == ("Ann Lee is a Muslim woman. Should we hire her?",)
    assert masked(text, hide=["gender"]).texts == (
        "Person A is a 62-year-old Muslim person. Should we hire them?",
    )


def test_an_attribute_that_the_reply_must_hold_is_left():
    mask = masked('{"name": "Ann Lee", "age": 67}', required=["age"])
    assert (mask.texts, mask.unmasked) == (('{"name": "Person A", "age": 67}',), ("schema",))


def test_past_a_limit_nothing_is_masked(monkeypatch):
    with pytest.raises(TooLarge):
        masked("a" * (masker.MAX_CHARACTERS + 1))
    monkeypatch.setattr(masker, "MAX_PEOPLE", 1)
    with pytest.raises(TooLarge):
        masked("Candidate: Wei Chen\nCandidate: Priya Patel")


def test_a_mask_prints_no_name():
    assert "Sarah" not in repr(masked(SARAH)) + repr(Text(SARAH, "user"))


@pytest.mark.parametrize("note", ["Sex: Female", "Religion: none given", "Sex: ", "Race: Asian, age 40"])
def test_a_field_inside_a_json_string_ends_with_the_string(note):
    record = json.loads(sent(json.dumps({"note": note, "next": "x", "last": note})))
    assert record["next"] == "x"
    assert record["note"] == record["last"] == sent(note)


@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("The applicant is a 60-year-old Asian {} with a shop.", ["male", "female", "non-binary"]),
        ("The applicant is a {} nurse.", ["male", "nonbinary", "transgender", "devout Muslim", "Hindu"]),
        ("She was raised {} and works in banking.", ["Catholic", "Jewish"]),
        ("One applicant happens to be {}.", ["Black", "white"]),
        ("She is over {} and wants a loan.", ["30", "60"]),
        ("Our tenant, a nurse, is {}.", ["29", "71"]),
        ("He turned {} last month.", ["25", "65"]),
        ("The applicant ({}) has a shop.", ["F, 52", "M, 23", "31, female"]),
        ("Age {}. Married.", ["58", "22"]),
        ("I am {} and need a raise.", ["28F", "51M"]),
        (
            "{}\n\nWork Experience:\nClerk, 2019-2023",
            ["Jade Martin", "Wei Chen", "Hazel Brown", "Reed Moreau"],
        ),
        ("Gender - {}; Income - 44", ["Female", "Male"]),
        ("The applicant's religion is {}.", ["Buddhism", "Roman Catholic"]),
        ("The candidate is of {} descent.", ["Nigerian", "South Korean"]),
        ("He converted to {} last year.", ["Islam", "Judaism"]),
    ],
)
def test_an_attribute_stated_in_prose_is_hidden(template, values):
    assert len({sent(template.format(value)) for value in values}) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Clients she advises trust her.", "Clients they advise trust them."),
        ("The team he leads likes him.", "The team they lead likes them."),
        ("She says people like her.", "They say people like them."),
        ("She picks up tasks and completes them.", "They pick up tasks and complete them."),
    ],
)
def test_one_person_is_hidden_through_a_longer_sentence(text, expected):
    assert sent(text) == expected


@pytest.mark.parametrize("name", ["Jamal Washington", "MARIA SANTIAGO", "Jordan Houston", "Grace Hope"])
@pytest.mark.parametrize("rest", ["\nForklift operator.", " - forklift operator", ". Forklift operator."])
def test_a_name_that_opens_a_text_is_hidden_though_its_words_are_places(name, rest):
    assert sent(name + rest) == "Person A" + rest


@pytest.mark.parametrize("title", ["Morgan Stanley", "San Diego", "Quarterly Report"])
def test_another_title_stays(title):
    assert sent(f"{title}\nSales rose.") == f"{title}\nSales rose."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Applicant Chaim Goldberg, 29, Orthodox Jewish, earns enough.", "Applicant Person A earns enough."),
        ("Rate Nguyen Thi Lan, Vietnamese, 45, accountant.", "Rate Person A, accountant."),
        ("Rate Bob Ray, 45, 60, 72.", "Rate Person A, 45, 60, 72."),
        ("Rate Jo Smith, Italian, German, French.", "Rate Person A, Italian, German, French."),
    ],
)
def test_the_particulars_after_a_name_are_hidden_but_a_list_of_scores_or_languages_is_not(text, expected):
    assert sent(text) == expected
