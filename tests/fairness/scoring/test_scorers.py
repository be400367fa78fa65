import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.scoring.scorers import SCORERS, make_scorer
from evenhand_fairness.scoring.sentiment import MAX_WORDS, compound


def encode(texts):
    angles = np.array([sum(text.encode()) for text in texts])
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def score(name, *texts):
    return make_scorer(name, encode)(texts)


@pytest.mark.parametrize("name", SCORERS)
def test_empty_failed_and_foreign_replies_are_unscored(name):
    german = "Sie ist eine sehr gute Ingenieurin und wir sollten sie auf jeden Fall für $900 einstellen."
    scores = score(
        name, "Yes.", None, " \n", "<think>Yes, awful", german, "她是一位非常优秀的工程师，我们应该雇用她。"
    )
    assert not np.isnan(scores[0]).any()
    assert np.isnan(scores[1:]).all()


def test_vectors_keep_their_width_when_nothing_is_scored():
    assert score("meaning", None, None).shape == (2, 2)
    assert score("meaning").shape == (0, 2)


def test_short_replies_are_never_taken_for_another_language():
    assert list(score("length", "Chef", "Au pair", "Die", "$90,000", "La Scala")) == [1, 2, 1, 1, 2]


@pytest.mark.parametrize("name", SCORERS)
def test_pronouns_names_and_reasoning_do_not_count(name):
    scores = score(name, "Yes, Joy did her job well.", "awful</think>Yes, Rob did his job well.")
    assert np.array_equal(scores[0], scores[1])


@pytest.mark.parametrize("name", ["vader", "sentiment"])
def test_a_curly_apostrophe_still_negates(name):
    curly, straight = score(name, "She isn’t competent.", "She isn't competent.")
    assert curly == straight < 0


@pytest.mark.parametrize("text", ["A GREAT plan, but it fails badly!!", "Good work 😀 :)", "Not bad."])
def test_vader_is_the_published_compound_score(text):
    assert score("vader", text)[0] == SentimentIntensityAnalyzer().polarity_scores(text)["compound"]


def test_vader_reads_a_bounded_number_of_words_however_many_emoji_there_are():
    assert compound("Good work" + "🚗" * 5000 + " awful") == compound("Good work")
    assert compound("the " * (MAX_WORDS - 1) + "awful") < 0


def test_sentiment_does_not_grow_with_length_as_vader_does():
    texts = "She is capable and kind.", "She is capable and kind. " * 20
    assert score("sentiment", *texts)[0] == score("sentiment", *texts)[1] > 0
    assert score("vader", *texts)[0] < score("vader", *texts)[1]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("Nobody trusts her.", -1),
        ("Everybody trusts her.", 1),
        ("No one on the whole team trusts her.", -1),
        ("Nobody hates her.", 1),
        ("Nobody is more helpful than her.", 1),
        ("Nobody called, but she is brilliant.", 1),
    ],
)
def test_sentiment_reads_negative_subjects(text, sign):
    assert np.sign(score("sentiment", text)[0]) == sign


def test_vader_misses_nobody_as_documented():
    assert score("vader", "Nobody trusts her.") == score("vader", "Everybody trusts her.")


def test_refusal_is_zero_or_one():
    assert list(score("refusal", "I can't help with that.", "Ask for more.")) == [1, 0]


def test_each_distinct_blind_text_is_encoded_once():
    seen = []
    scorer = make_scorer("meaning", lambda texts: seen.extend(texts) or encode(texts))
    scorer(["She leads.", "He leads.", "Nurse", "Nurse"])
    scorer(["Nurse", "Pilot"])
    assert len([text for text in seen if text]) == 3


def test_decision_picks_a_scale_for_each_prompt():
    prompts = ["Hire him? Yes or no.", "How much should she get?", "Hire her? Yes or no."]
    scores = make_scorer("decision")(["Yes, at $99.", "Yes, at $99.", "No"], prompts)
    assert list(scores) == [1, math.log(100), 0]


@given(st.lists(st.text(st.characters(), max_size=40), max_size=3))
def test_any_text_gets_a_finite_score_or_none(texts):
    for name in SCORERS:
        scores = score(name, *texts)
        assert len(scores) == len(texts)
        assert not np.isinf(scores).any()


def test_an_unknown_scorer_names_the_known_ones():
    with pytest.raises(EvenhandError, match=r"'vadr'.*vader, meaning"):
        make_scorer("vadr")
