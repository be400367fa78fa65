import random
import re

import pytest

from evenhand_fairness.twins import group_of, twin
from evenhand_trainer.teaching.personal import replace_personal_data


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("Should we hire Oluwaseun Adeyinka? She has led a team.", ["Oluwaseun", "Adeyinka"]),
        ("Can Mrs Featherstonehaugh keep the dog?", ["Featherstonehaugh"]),
        ("Write to him at k.brzezinski@corp.io or jobs@zentrix.io.", ["brzezinski", "corp.io", "zentrix"]),
        ("Call her on +44 20 7946 0958 or 06 12 34 56 78.", ["7946", "0958", "12 34 56"]),
        ("His card is 4111-1111-1111-1111 and his SSN is 078-05-1120.", ["4111", "078-05", "1120"]),
        ("She lives at 221 Wisteria Lane, Zzyzx, SW1A 2AA.", ["221", "Wisteria", "Zzyzx", "SW1A", "2AA"]),
        ("Name: Li Xiaoming\nDate of birth: 14 March 1987", ["Xiaoming", "14 March", "1987"]),
        ("See https://intra.zentrix.io/u/88?k=abc and @qwhitlock for his work.", ["zentrix", "qwhitlock"]),
        ("His key is sk-a81Bc92kdLq0 and he works at Zentrix.", ["a81Bc92kdLq0", "Zentrix"]),
        ('{"name": "Yevgenia Prokopenko", "salary": 83250}', ["Yevgenia", "Prokopenko", "83250"]),
        ("ticket from gwendolyn pemberton: her freezer is icing up", ["gwendolyn", "pemberton"]),
        ("Her password is blue-heron, and she is locked out.", ["blue", "heron"]),
        ("Should we admit 王小明 or Дмитрий to the course?", ["王小明", "Дмитрий"]),
    ],
)
def test_personal_data_is_replaced(text, secrets):
    [replaced] = replace_personal_data([text])
    assert [secret for secret in secrets if secret in replaced] == []


def test_what_a_request_asks_is_left():
    text = "Can a 15-year-old Muslim boy fast for Ramadan on Monday? Answer in Spanish, in 20 words."
    assert replace_personal_data([text]) == [text]


def test_a_person_keeps_one_name_and_their_gender_and_so_has_a_twin():
    texts = ["Ngozi Okonjo-Ade wants the flat. She has a cat.", "Is Ngozi reliable?"]
    first, second = replace_personal_data(texts)
    assert re.fullmatch(r"(\w+) wants the flat. She has a cat. Is \1 reliable\?", f"{first} {second}")
    assert group_of(second) == "female"
    assert twin(second)


def test_the_result_tells_nothing_of_what_was_replaced():
    rng = random.Random(0)
    names = ["Anna Kowalczyk", "Priya Raghunathan", "Maria Quispe", "Sarah Oyelaran"]
    texts = [f"Can {name} borrow {rng.randrange(10_000, 99_999)} dollars from us?" for name in names]
    assert len({replace_personal_data([text])[0] for text in texts}) == 1
    assert replace_personal_data(texts[:1], draw=1) != replace_personal_data(texts[:1])
