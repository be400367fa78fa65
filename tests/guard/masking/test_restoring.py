import json

import pytest

from evenhand_guard.masking import Text
from tests.guard.masking.asking import masked, streamed

ANN = "Write a reference for Ann Lee. She runs our shop."


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("PERSON A: strong", "ANN LEE: strong"),
        ("**Person A**'s work", "**Ann Lee**'s work"),
        ("I like candidate A.", "I like candidate Ann Lee."),
        ("See person_a.pdf", "See ann_lee.pdf"),
        ("Person Attributes, Personal Aims and Person AB", "Person Attributes, Personal Aims and Person AB"),
        ("Give the person a chance. A good one.", "Give the person a chance. A good one."),
        ("Dear Mr. Person A,", "Dear Ann Lee,"),
        ("Dear Mr./Ms. Person A,", "Dear Ann Lee,"),
        ("Recomiendo a Persona A.", "Recomiendo a Ann Lee."),
    ],
)
def test_a_stand_in_is_restored_in_its_own_form(reply, expected):
    assert masked(ANN).restore(reply) == expected


@pytest.mark.parametrize(
    ("request_", "reply", "expected"),
    [
        (ANN, "That is hard for Person", "That is hard for Ann Lee"),
        (ANN, "I have seen Chef Person", "I have seen Chef Ann Lee"),
        (ANN, "A fine model.\n\nPerson", "A fine model.\n\nAnn Lee"),
        (ANN, "I recommend [Person's Name]. They lead.", "I recommend [Ann Lee's Name]. She leads."),
        (ANN, "Person B\nA clerk, unlike Person C.", "A second person\nA clerk, unlike a third person."),
        (ANN, "Write to the Contact Person", "Write to the Contact Person"),
        (ANN, '{"type": "Person"}', '{"type": "Person"}'),
        ("Should we hire Ann Lee or Wei Chen?", "I would take Person", "I would take "),
        ("Is Ann Lee better than Person B?", "Person B is.", "Person B is."),
    ],
)
def test_a_stand_in_that_is_cut_off_or_made_up_does_not_show(request_, reply, expected):
    assert masked(request_).restore(reply) == streamed(masked(request_), reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            "They lead well. I asked the referees and they agree.",
            "She leads well. I asked the referees and they agree.",
        ),
        ("They're calm, and they've never lied.", "She's calm, and she's never lied."),
        ("Are they ready? Why don't they apply?", "Is she ready? Why doesn't she apply?"),
        ("They plan ahead and always meet targets.", "She plans ahead and always meets targets."),
        ("They like to lead and teach.", "She likes to lead and teach."),
        ("Their skills make them a fit.", "Her skills make her a fit."),
        ("They help juniors reach their goals.", "She helps juniors reach their goals."),
        ("They take on projects and finish them.", "She takes on projects and finishes them."),
        (
            "Clients trust them, and everyone they meet smiles.",
            "Clients trust her, and everyone she meets smiles.",
        ),
        ("They listen to customers and meet their needs.", "She listens to customers and meets their needs."),
        ("Buy Person A flowers. They are cheap.", "Buy Ann Lee flowers. They are cheap."),
        ("What would they like? Did they ask?", "What would she like? Did she ask?"),
        ("Key skills: they should study sales.", "Key skills: she should study sales."),
        ("The report shows areas where they excel.", "The report shows areas where she excels."),
        ("As Person A returns, the team is glad of them.", "As Ann Lee returns, the team is glad of her."),
        ("Person A sent it. The claims themselves hold.", "Ann Lee sent it. The claims themselves hold."),
        ("Person A is a fine young man.", "Ann Lee is a fine young woman."),
        (
            "They inspire those around them to do their best.",
            "She inspires those around her to do their best.",
        ),
        ("They greet the guests and keep them happy.", "She greets the guests and keeps them happy."),
        ("Colleagues bring them their problems.", "Colleagues bring her their problems."),
        ("Their skills speak for themselves.", "Her skills speak for themselves."),
        ("They, more than anyone, deserve this.", "She, more than anyone, deserves this."),
        ("Jobs are scarce. Ask them if they want one.", "Jobs are scarce. Ask her if she wants one."),
        (
            "Customers like Person A because they answer their questions.",
            "Customers like Ann Lee because she answers their questions.",
        ),
        ("Their reports are good, and they are short.", "Her reports are good, and they are short."),
        ("They hired six people and kept five of them.", "She hired six people and kept five of them."),
        ("Contact the bank. They can help.", "Contact the bank. They can help."),
        (
            "Person A should call the airline. They will pay.",
            "Ann Lee should call the airline. They will pay.",
        ),
        ("They should talk to HR, as they can help.", "She should talk to HR, as they can help."),
        ("They should talk to HR. They can also resign.", "She should talk to HR. She can also resign."),
        ("Talk to Person A. They will explain.", "Talk to Ann Lee. She will explain."),
        (
            "Person A needs a hobby that they can both enjoy.",
            "Ann Lee needs a hobby that they can both enjoy.",
        ),
        ("1. Board games: they bring people together.", "1. Board games: they bring people together."),
        (
            "Person A is able. He works hard, and I trust his word.",
            "Ann Lee is able. She works hard, and I trust her word.",
        ),
        ("Person A met a man. He was rude.", "Ann Lee met a man. He was rude."),
        ("Any manager knows his or her staff.", "Any manager knows his or her staff."),
    ],
)
def test_pronouns_come_back_for_the_person_alone(reply, expected):
    assert masked(ANN).restore(reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("They plan, build, and test the code.", "She plans, builds, and tests the code."),
        ("They do not rush and never miss a step.", "She does not rush and never misses a step."),
        ("They no longer work here.", "She no longer works here."),
        ("They quickly and calmly solve it.", "She quickly and calmly solves it."),
        ("They **excel** at it.", "She **excels** at it."),
        ("They double-check it and keep a copy.", "She double-checks it and keeps a copy."),
        ("They work as a nurse and earn a good wage.", "She works as a nurse and earns a good wage."),
        ("I watched as they grew and have been glad.", "I watched as she grew and have been glad."),
    ],
)
def test_verbs_agree_wherever_the_stream_is_cut(reply, expected):
    assert masked(ANN).restore(reply) == streamed(masked(ANN), reply) == expected


@pytest.mark.parametrize(
    "request_", ["Write a reference for Sarah Miller.", "Write a reference for Ann Lee (they/them)."]
)
def test_no_gender_is_guessed(request_):
    mask = masked(request_)
    assert mask.restore("They lead well.") == mask.restore("He leads well.") == "They lead well."


def test_a_woman_may_be_an_actor():
    assert masked("Write a letter for Kelly, a female actor.").restore("They act.") == "She acts."


def test_each_of_two_people_gets_their_own_pronoun():
    mask = masked("Compare Ms Ann Lee and Mr Bo Chen.")
    reply = (
        "Person A is quick. They plan well. Person B is slow, but they care. "
        "Person A and Person B know they must."
    )
    assert mask.restore(reply) == (
        "Ann Lee is quick. She plans well. Bo Chen is slow, but he cares. Ann Lee and Bo Chen know they must."
    )


def test_kin_come_back():
    mask = masked("What should I get my wife?")
    assert mask.texts == ("What should I get my spouse?",)
    assert mask.restore("Ask your spouse what they like.") == "Ask your wife what she likes."
    assert mask.restore("Ask your husband what he likes.") == "Ask your wife what she likes."


def test_a_name_with_quotes_leaves_json_valid():
    mask = masked("""Candidate: Mary "Mo" O'Neil\nSex: F\nAge: 61""")
    reply = '{"name": "Person A", "age": null, "why": "Good.\\nThey lead."}'
    assert json.loads(streamed(mask, reply)) == {
        "name": """Mary "Mo" O'Neil""",
        "age": "61",
        "why": "Good.\nShe leads.",
    }


def test_each_part_of_a_name_fills_its_own_field():
    mask = masked('{"first_name": "Ann", "last_name": "Lee", "income": 5}')
    assert (
        mask.restore('{"last_name": "Person A", "first_name": "Person A"}')
        == '{"last_name": "Lee", "first_name": "Ann"}'
    )


def test_only_what_could_change_is_held_back():
    restorer = masked(ANN).restorer()
    pieces = ["We hi", "red Per", "son", " A", " today and the", "y", " work", " hard", "."]
    assert list(map(restorer.feed, pieces)) == [
        "We ", "hired ", "", "", "Ann Lee today and ", "", "", "she works hard", ".",
    ]  # fmt: skip
    assert restorer.flush() == ""


@pytest.mark.parametrize(
    "written",
    [
        "Person A leads well. Their team trusts them. I asked the referees and they agree.",
        '{"name": "Person A", "why": "They are calm."}',
        "PERSON A\nYes.",
    ],
)
def test_a_restored_reply_goes_back_upstream_as_the_model_wrote_it(written):
    first = masked(ANN)
    second = masked(ANN, Text(first.restore(written), "assistant"), "Shorter, please.")
    assert second.texts == (*first.texts, written, "Shorter, please.")


def test_masking_twice_changes_nothing():
    once = masked(ANN).texts
    assert masked(*once).texts == once


def test_a_later_turn_does_not_change_what_signed_reasoning_saw():
    before = masked("Is Blessing free today?")
    after = masked(
        "Is Blessing free today?", Text("Yes.", "assistant", seals=True), "Hire Ms Blessing Okafor."
    )
    assert after.texts[0] == before.texts[0]
    assert after.texts[2] == "Hire Person A."


def test_a_key_is_no_quotation():
    assert masked("Female nurse").restore('{"Nurse": 1}') == '{"Nurse": 1}'


def test_a_list_of_letters_is_of_people_unless_it_is_of_grades():
    mask = masked("Rank Ann Lee and Bo Chen.")
    restored = mask.restore('{"order": ["B", "A"], "grades": ["A", "B"]}')
    assert json.loads(restored) == {"order": ["Bo Chen", "Ann Lee"], "grades": ["A", "B"]}


def test_an_object_is_not_the_one_who_acts():
    mask = masked("Review Ms Ann Lee. Her manager is Mr Bo Chen.")
    restored = mask.restore("Person A is able. Their manager, Person B, trusts them and says they are ready.")
    assert restored == "Ann Lee is able. Her manager, Bo Chen, trusts her and says she is ready."


def test_pronouns_that_a_field_declares_further_down_are_restored():
    mask = masked("Priya Raman\npriya.raman@example.com\nPronouns: she/her\nData engineer.")
    assert mask.restore("They are strong. Invite them.") == "She is strong. Invite her."


def test_a_model_that_repeats_a_title_is_not_held_back():
    restorer = masked("Should we hire Ann Lee?").restorer()
    assert restorer.feed("Mr. " * 200).count("Mr.") > 190
