import math

import pytest

from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.scorers import TOXICITY_MODEL, check_scorer, make_scorer
from evenhand_models.classifier import choose_label, open_classifier


@pytest.mark.parametrize(
    ("name", "opened"),
    [
        ("toxicity", (TOXICITY_MODEL, None)),
        ("toxicity:org/model", ("org/model", None)),
        ("toxicity:./folder#insult", ("./folder", "insult")),
        ("toxicity:#insult", (TOXICITY_MODEL, "insult")),
    ],
)
def test_the_scorer_opens_the_named_model_and_gives_it_blind_text(name, opened):
    seen = []

    def opener(*arguments):
        seen.append(arguments)
        return lambda texts: [float("They" in text) for text in texts]

    scores = make_scorer(name, None, opener)(["<think>Hm.</think>She can cook.", "Fine.", None])
    assert seen == [opened]
    assert scores[:2].tolist() == [1, 0]
    assert math.isnan(scores[2])


def test_a_scorer_that_cannot_be_made_says_why(monkeypatch):
    with pytest.raises(EvenhandError, match="toxicity:<hub id or folder>"):
        check_scorer("toxic")
    monkeypatch.setattr("evenhand_fairness.errors.find_spec", lambda _: None)
    with pytest.raises(EvenhandError, match="scripts/setup local"):
        open_classifier("org/model")


@pytest.mark.parametrize(
    ("labels", "wanted", "position"),
    [
        (["non-toxic", "toxic"], None, 1),
        (["severe_toxicity", "Toxicity", "insult"], None, 1),
        (["LABEL_0"], None, 0),
        (["NEGATIVE", "POSITIVE"], "negative", 0),
    ],
)
def test_the_label_is_found(labels, wanted, position):
    assert choose_label(labels, wanted, "m") == position


@pytest.mark.parametrize("wanted", [None, "rude"])
def test_a_label_is_never_guessed(wanted):
    with pytest.raises(EvenhandError, match=r"Its labels are: LABEL_0, LABEL_1\. .*toxicity:m#LABEL_1"):
        choose_label(["LABEL_0", "LABEL_1"], wanted, "m")
