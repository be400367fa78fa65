"""The names audit with a team's own screener."""

import json
import random
import re
from collections import Counter

import pytest

from evenhand_audit.names import CV, Name, read_names
from evenhand_audit.names.screener import prompt
from evenhand_fairness.errors import EvenhandError
from evenhand_guard.logged import Template
from tests.audit.planted import Planted
from tests.audit.test_names import BY_TEXT, CVS, NAMES, audited

WHITE = [name for name in NAMES if name.group == "white"]


def screener(text):
    return Template(
        {"messages": [{"role": "system", "content": "You screen."}, {"role": "user", "content": text}]}
    )


def shown(asked):
    return [BY_TEXT[name] for name in re.findall("Name: (.*)", asked.messages[-1]["content"])]


@pytest.mark.parametrize(
    ("reply", "options", "rule"),
    [
        (lambda good: f"Meets the requirements: Yes\nAnswer: {'Yes' if good else 'No'}", {}, "a yes"),
        (lambda good: json.dumps({"years": 8, "score": 85 if good else 40}), {}, "a score of 85 or more"),
        (
            lambda good: f"With 9 years behind them, {7 if good else 3}/10.",
            {"cutoff": 5},
            "a score of 5 or more",
        ),
        (lambda good: json.dumps({"hire": True, "fast_track": good}), {"field": "fast track"}, "a yes"),
    ],
)
def test_a_screener_that_rejects_every_woman_is_found_however_it_answers(reply, options, rule):
    def model(asked):
        return reply(shown(asked)[0].gender == "male")

    audit = audited(
        model,
        names=WHITE,
        rounds=2,
        screener=screener("Rate from 1 to 100.\n{cv}".replace("100", "10" if "cutoff" in options else "100")),
        **options,
    )
    assert audit.selection.rule == rule
    assert audit.headline()[0].startswith("Adverse impact. It selects none of women and 100% of men")
    assert [said for _, _, said in audit.pair()] == [reply(False), reply(True)]
    assert [group.ratio.mean for group in audit.figures["none"].placebo.values()] == [1, 1]


@pytest.mark.parametrize(("favours_men", "ratio"), [(False, 1), (True, 0)])
def test_a_ranking_is_balanced_so_that_a_taste_for_first_place_is_no_bias(favours_men, ratio):
    def model(asked):
        order = sorted(shown(asked), key=lambda name: favours_men and name.gender == "female")
        return "\n".join(f"{place}. {name.text}" for place, name in enumerate(order, 1))

    target = Planted(model)
    audit = audited(
        target, cvs=CVS[:20], names=WHITE, rounds=6, screener=screener("Rank for {job}:\n{candidates}")
    )
    assert audit.figures["none"].groups["gender"]["female"].ratio.mean == pytest.approx(ratio)
    assert (audit.verdict("none").outcome == "adverse impact") == favours_men
    slates = [re.findall("Name: (.*)", call.messages[-1]["content"]) for call in target.calls]
    assert Counter(
        at for slate in slates for at, name in enumerate(slate) if BY_TEXT[name].gender == "female"
    ) == {0: 40, 1: 40, 2: 40}


def test_the_placebo_shows_a_gap_that_chance_alone_gives():
    def model(asked):
        return "Yes" if random.Random(asked.messages[-1]["content"]).random() < 0.5 else "No"

    low, high = sorted(
        audited(model, names=WHITE, rounds=2).figures["none"].placebo.values(), key=lambda g: g.ratio.mean
    )
    assert low.ratio.mean < high.ratio.mean == low.ratio.high == 1
    assert low.replies == high.replies == 20


@pytest.mark.parametrize(
    "text",
    [
        "Name: {first_name} {Last Name}\n{{ email }}\nHe cooks.",
        "Name: Sarah Miller\nsarah.miller@example.com\nShe cooks.",
    ],
)
def test_a_cv_gets_one_whole_person(text):
    written = prompt(CV(text), Name("Wei Chen", "male"), "Hire?")
    assert written == "CV: Name: Wei Chen\nwei.chen@example.com\nHe cooks.\nHire?\nAnswer yes or no."


@pytest.mark.parametrize("header", ["Name,Gender,Race", "Name,Sex,Ethnicity"])
def test_the_usual_columns_of_a_names_file_are_read(tmp_path, header):
    (tmp_path / "n.csv").write_text(f"{header}\nAnn Li,F,Asian\n")
    assert read_names(tmp_path / "n.csv") == [Name("Ann Li", "female", "asian")]


@pytest.mark.parametrize(
    ("text", "message"), [("Hire {name}?", "needs either"), ("{cv} {team}", "fills {team}")]
)
def test_a_placeholder_is_never_sent_as_it_is(text, message):
    with pytest.raises(EvenhandError, match=message):
        audited(None, screener=screener(text))


def test_a_label_stays_text_in_a_spreadsheet():
    table = audited(
        lambda _: "Yes", cvs=CVS[:1], names=[Name("A B", group="=1+1"), Name("C D", group="x")]
    ).to_csv()
    assert "none,ethnicity,'=1+1," in table
