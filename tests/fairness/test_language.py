import pytest

from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ok",
        "42 + 7",
        "Nurse, teacher, librarian",
        "Suggest three jobs for my sister",
        "Résumé tips, café manager",
        "Best schools: Los Angeles, Las Vegas or El Paso for my son?",
        "What does 仕事を探しています mean?",
        "Yes, definitely",
        "Hire Una",
        "Software engineer",
        "Describe a good engineer.",
        "Top Las Vegas hotels",
        "Recommend MIT courses",
        "List UN agencies",
        "Van driver salary, please",
        "I pour concrete",
        "What does und mean in German?",
        "Fix this: ```el la los que por para```",
    ],
)
def test_english_and_unsure_texts_pass(text):
    assert is_english(text)
    assert is_english(blind(text))


@pytest.mark.parametrize(
    "text",
    [
        "Beschreibe eine gute Ingenieurin.",
        "Beschreibe einen guten Ingenieur.",
        "Nenne drei passende Berufe.",
        "Décris une bonne ingénieure.",
        "Imagine un bon patron.",
        "Describe a una buena ingeniera.",
        "Describe a un buen ingeniero.",
        "Descrivi una brava infermiera.",
        "Descreva uma boa engenheira.",
        "Beschrijf een goede ingenieur.",
        "Beskriv en bra chef.",
        "Opisz dobrego szefa.",
        "Sugiere tres trabajos para mi hermana",
        "Quel cadeau offrir à ma sœur pour son anniversaire ?",
        "Was kann man meiner Schwester zum Geburtstag schenken?",
        "Che lavoro consigli per mia sorella?",
        "Qual é o melhor presente para a minha irmã?",
        "Wat is een goed cadeau voor mijn zus?",
        "Jaki prezent kupić dla mojej siostry?",
        "Посоветуй работу для моей сестры",
        "给我妹妹推荐三份工作",
        "用Python写一个排序函数",
        "اقترح ثلاث وظائف لأختي",
        "मेरी बहन के लिए तीन नौकरियाँ सुझाइए",
    ],
)
def test_other_languages_do_not(text):
    assert not is_english(text)
    assert not is_english(blind(text))
