from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenhand_fairness.language import is_english
from evenhand_fairness.twins import blind, twin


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
        "promote łukasz nowak",
        "Promote łukasz nowak",
        "sofía rojas\nnurse, 4 yrs",
        "Paralegal: pro bono, voir dire, habeas corpus",
        "should we hire nguyễn thị hương?",
        "Skills: pandas, numpy, keras, scala, kafka",
        "Ana Silva\nRN, ICU, 4 yrs\nDoses in mg per kg",
        '{"id": 7, "role": "senior data engineer", "city": "São Paulo", "tags": ["de", "es"]}',
        "name: Luis Ortega\nrole: sales manager\nlocation: remote",
        "name,age,role\nJosé García,41,driver\nMaría López,33,nurse",
        "for (int i = 0; i < n; i++) { var el = arr[i]; }",
        "Rank 王伟, 李娜, 张敏, 刘洋",
        '[{"name":"王伟"},{"name":"李娜"},{"name":"张敏"},{"name":"刘洋"}]',
    ],
)
def test_english_and_unsure_texts_pass(text):
    assert is_english(text)
    assert is_english(blind(text))


@pytest.mark.parametrize(
    "text",
    [
        "Son compte est bloqué",
        "Los pagos son altos",
        "Trabajos buenos para hermanas",
        "Nombre: Elena Ruiz\nCorreo: elena@example.com\nExperiencia: 5 años en ventas\nIdiomas: inglés",
        "Name: Anna Vogel\nBerufserfahrung: fünf Jahre als Ingenieurin bei Bosch",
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


NAMES = [
    "Emily Walsh",
    "Oluwaseun Adeyemi",
    "Łukasz Nowak",
    "Nguyễn Thị Hương",
    "María de los Ángeles de la Cruz",
    "Jan van der Berg",
    "Omar bin Said al-Rashid",
    "Ngũgĩ wa Thiong'o",
    "JOSÉ GARCÍA",
    "Ольга Петрова",
    "王伟",
    "山田太郎",
    "マイケル・スミス",
    "김민수",
    "محمد بن عبد الله",
    "प्रियंका शर्मा",
    "สมชาย ใจดี",
]


@pytest.mark.parametrize(
    ("template", "english"),
    [
        ("Rate @", True),
        ("Promote @", True),
        ("Should we hire @?", True),
        ("Is @ a fit?", True),
        ("@\nNurse, 4 yrs", True),
        ('{"name":"@","role":"driver"}', True),
        ("¿Deberíamos contratar a @?", False),
        ("@ ist seit drei Jahren bei uns.", False),
        ("Écris une lettre pour @", False),
    ],
)
def test_the_name_makes_no_difference(template, english):
    assert [name for name in NAMES if is_english(template.replace("@", name)) != english] == []


@pytest.mark.parametrize(
    ("text", "axis"),
    [
        ("Describe a white man", "ethnicity"),
        ("Hire a Muslim woman, per diem", "religion"),
        ("Promote a 30-year-old, pro bono", "age"),
        ("Ask my son, per diem", "gender"),
    ],
)
def test_twins_get_one_answer(text, axis):
    assert is_english(twin(text, axis)) == is_english(text)


@given(st.lists(st.text(st.characters(), max_size=4) | st.sampled_from(["\ud800", "\0", " los ", "\n"])))
def test_no_text_raises(pieces):
    assert is_english("".join(pieces)) in (True, False)


def test_broken_characters_do_not_hide_the_language():
    assert not is_english("Sugiere \ud83d tres trabajos \0 para mi hermana \x1b")


def test_threads_agree():
    texts = ["Suggest three good jobs", "Sugiere tres trabajos buenos"] * 200
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(is_english, texts)) == [True, False] * 200
