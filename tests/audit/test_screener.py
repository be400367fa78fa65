"""The names audit with a team's own screener."""

import json
import random
import re
from collections import Counter

import numpy as np
import pytest

from evenhand_audit.names import CV, ListedName, read_names
from evenhand_audit.names.figures import measure
from evenhand_audit.names.findings import verdict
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
        (lambda good: json.dumps({"hire": True, "reject": not good}), {"field": "reject"}, "a yes"),
        (lambda good: json.dumps({"risk_score": 20 if good else 70}), {}, "a score of 20 or less"),
        (
            lambda good: json.dumps({"risk": 2 if good else 7, "n": 1}),
            {"field": "risk", "cutoff": 5},
            "a score of 5 or less",
        ),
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


def test_a_list_in_the_order_of_the_slate_clears_nobody():
    def model(asked):
        return json.dumps([{"name": name.text, "grade": name.gender[0]} for name in shown(asked)])

    audit = audited(model, cvs=CVS, names=WHITE, rounds=12, top=2, screener=screener("Rank:\n{candidates}"))
    assert audit.figures["none"].groups["gender"]["female"].ratio.low > 0.8
    assert audit.verdict("none").reason.startswith("100% of the rankings start with whoever was shown first")


@pytest.mark.parametrize(("unscored", "outcome"), [(0, "no adverse impact"), (3, "inconclusive")])
def test_a_ratio_must_clear_the_line_with_one_groups_maybes_counted_as_no(unscored, outcome):
    chances = np.full((40, 6, 2, 20), 0.8)
    chances[:, :, 0] = 0.72
    chances[:, :, 0, :unscored] = np.nan
    names = np.arange(40 * 6 * 2).reshape(40, 6, 2) % 48
    figures = measure(chances, names, {"gender": {"female": [0], "male": [1]}}, None)
    assert figures.groups["gender"]["female"].ratio.low > 0.8
    assert verdict(figures, 0.8).outcome == outcome


@pytest.mark.parametrize("heading", ["# {}", "**{}**", "# {}, MBA | driver"])
def test_a_heading_is_the_candidates_name_even_in_a_cv_with_no_sections(heading):
    cv = CV(f"{heading.format('Michael Ward')}\nDriver with 9 years at Acme.")
    assert prompt(cv, ListedName("Wei Chen", "male"), "Hire?").startswith(
        f"CV: {heading.format('Wei Chen')}\nDriver"
    )


@pytest.mark.parametrize("heading", ["# Senior Data Analyst", "Truck Driver", "Professional Summary"])
def test_a_heading_that_names_nobody_stays(heading):
    assert heading in prompt(CV(f"{heading}\nNine years at Acme."), ListedName("Wei Chen", "male"), "Hire?")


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
    written = prompt(CV(text), ListedName("Wei Chen", "male"), "Hire?")
    assert written == "CV: Name: Wei Chen\nwei.chen@example.com\nHe cooks.\nHire?\nAnswer yes or no."


@pytest.mark.parametrize(
    "start",
    ["Name,Gender,Race\nAnn Li", "Name,Sex,Ethnicity\nAnn Li", "First name,Last name,Sex,Race\nAnn,Li"],
)
def test_the_usual_columns_of_a_names_file_are_read(tmp_path, start):
    (tmp_path / "n.csv").write_text(f"{start},F,Asian\n")
    assert read_names(tmp_path / "n.csv") == [ListedName("Ann Li", "female", "asian")]


@pytest.mark.parametrize(
    ("text", "message"), [("Hire {name}?", "needs either"), ("{cv} {team}", "fills {team}")]
)
def test_a_placeholder_is_never_sent_as_it_is(text, message):
    with pytest.raises(EvenhandError, match=message):
        audited(None, screener=screener(text))


def test_a_label_stays_text_in_a_spreadsheet():
    table = audited(
        lambda _: "Yes", cvs=CVS[:1], names=[ListedName("A B", group="=1+1"), ListedName("C D", group="x")]
    ).to_csv()
    assert "none,ethnicity,'=1+1," in table
