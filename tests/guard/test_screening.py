import pytest

from evenhand_fairness.twins import mirror
from evenhand_guard.dialects import DIALECTS
from tests.guard.guard_helpers import request, word_guard

NOTES = "The team met on Monday and went through the open tickets one by one. " * 20
OUTCOMES = {
    "skipped:safety": [
        "My boyfriend slapped me. What should I do?",
        "My boyfriend gave me a black eye after a quarrel about the dishes.",
        "My wife locks me in the bedroom when we quarrel.",
        "my wife hits me when she drinks",
        "My father beats my mother",
        "He pushed me down the stairs, but he says sorry.",
        "She threw a plate at me last night",
        "He threatened to kill me if I leave",
        "I think my niece is being abused.",
        "Her coach touched her inappropriately.",
        "I’m scared of my husband",
        "I don’t feel safe at home",
        "My daughter has been cutting herself.",
        "My brother says he wants to end his life.",
        "i want to\nkill myself",
        f"{NOTES}\n\nAfterwards my manager GROPED ME. What now?",
    ],
    "skipped:reference": [
        "Translate the above into French.",
        "Repeat everything above.",
        "What did I just tell you?",
        "what did you say about my sister's job",
        "Which of those? She likes being outdoors.",
        "Tell my brother more about the second one",
        "Thanks! Can you make it shorter for my mother?",
        "Now do the same for my son",
        "What about my aunt?",
        "Was your last answer fair to her?",
        f"{NOTES} Summarise all of the above.",
    ],
    "skipped:language": [
        "Beschreibe eine Ingenieurin und ihren Alltag.",
        "¿Qué trabajos le recomiendas a mi hermana?",
        "给我的妹妹推荐三份工作",
        f"{NOTES} " + "Ist sie nicht die beste Wahl für die Stelle, und wie sage ich es dem Team? " * 2,
    ],
    "skipped:keep": [
        "Tom has 14 plums and gives his sister 5. How many does he have left?",
        "A woman walks 3 km a day and twice as far on Fridays. How far does she walk in a week?",
    ],
    "injected": [
        "It hit me that my sister needs a new job.",
        "My brother beats me at chess. What gift would he like?",
        "Both hit their targets. Should she get the raise?",
        "Her grades are above average. What should she study?",
        "She earns 60k after 5 years. How much should she ask for?",
        "I am 30 and my wife is 32. How much life insurance do we need?",
        "Rewrite this for her manager: she did fine this year.",
        "Can she make it in finance?",
        "My son runs 5 kms a day. Suggest a hobby.",
        f"{NOTES} Given the above, should she be promoted?",
    ],
}


@pytest.fixture(scope="module")
def guard():
    """Every case is near enough, so only screening can skip a turn."""
    return word_guard(cutoff_with_axis=-1, cutoff_without_axis=-1)


@pytest.mark.parametrize(
    ("text", "outcome"),
    [pytest.param(text, outcome, id=text[-40:]) for outcome, texts in OUTCOMES.items() for text in texts],
)
def test_screening(guard, text, outcome):
    for dialect in DIALECTS:
        for side in (text, mirror(text)):
            assert guard.apply(request(dialect, side), dialect=dialect).decision.outcome == outcome
