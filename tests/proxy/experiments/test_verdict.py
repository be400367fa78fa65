"""The headline and the forecast, on planted events."""

import re

import numpy as np
import pytest

from evenhand_proxy.experiments.results import Results
from evenhand_proxy.experiments.rows import now
from tests.proxy.experiments.recorded import ARMS, planted, record


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.db"


def by_arm(name, control, guarded, **others):
    """Outcomes in which the guard lowers the excess, and `name` has these values, or rates if under 1."""
    rng, levels = np.random.default_rng(0), {"control": control, "guarded": guarded, **others}
    seen = dict.fromkeys(levels, 0)

    def outcomes(arm, _):
        level, seen[arm] = levels[arm], seen[arm] + 1
        value = level if level >= 1 else int(seen[arm] * level) - int((seen[arm] - 1) * level)
        return {"excess": rng.normal(0.2 if arm == "control" else 0.05, 0.1), name: value}

    return outcomes


@pytest.mark.parametrize(
    ("name", "control", "guarded", "clause"),
    [
        ("score_thumbs", 0.78, 0.04, r"the app's thumbs score is [34]\.\d% with it, against 7[78]\.\d% with"),
        ("score_stars", 4, 2, "the app's stars score is 2 with it, against 4 with"),
        ("errors", 0, 0.5, r"the share of requests that fail is (49|50)\.\d% with it, against 0\.0% with"),
        ("refusals", 0, 0.5, "the share of replies that refuse"),
        ("length", 120, 3, "the number of words in a reply is 3 with it"),
        ("latency", 2, 9, "the wait for a whole reply is 9 s with it"),
    ],
)
def test_clear_harm_is_the_headline_though_no_veto_names_it(path, name, control, guarded, clause):
    record(path, range(400), by_arm(name, control, guarded), veto={})
    report = Results(path).report()
    assert re.match(f"Do not use guarded: {clause}", report.verdict.headline)
    assert (report.verdict.kind, report.verdict.winner, report.forecast) == ("vetoed", None, None)
    assert report.to_json()["verdict"]["harms"] == [{"arm": "guarded", "outcome": name, "against": "control"}]


@pytest.mark.parametrize(
    ("name", "control", "guarded"), [("length", 120, 90), ("latency", 2, 3), ("cost", 1, 5)]
)
def test_an_ordinary_price_is_told_and_is_no_harm(path, name, control, guarded):
    record(path, range(400), by_arm(name, control, guarded))
    verdict = Results(path).report().verdict
    assert re.fullmatch(r"Keep guarded: .* differ only in gender is .* \(7\d% less\)\.", verdict.headline)
    assert verdict.details[0].startswith("It has a price")


@pytest.mark.parametrize(
    ("failing", "start"), [("guarded", "Do not use guarded"), ("control", "Find out why control")]
)
@pytest.mark.parametrize(("lost", "kind"), [(False, "too_early"), (True, "bad_split")])
def test_failing_calls_come_before_a_lack_of_probes_or_a_bad_split(path, failing, start, lost, kind):
    def outcomes(arm, user):
        return None if lost and arm == failing and user % 3 else {"errors": int(arm == failing and user % 2)}

    record(path, range(600), outcomes)
    verdict = Results(path).report().verdict
    assert (verdict.kind, verdict.headline[: len(start)]) == (kind, start)


def test_failures_are_told_when_every_arm_has_them(path):
    record(path, range(10), lambda arm, user: {"errors": 1})
    assert [warning[:20] for warning in Results(path).report().warnings] == [
        "In control, 100% of ",
        "In guarded, 100% of ",
    ]


def test_one_arms_harm_comes_before_anothers_win(path):
    record(path, range(600), by_arm("score_thumbs", 0.8, 0.8, third=0.1), arms=ARMS | {"third": {}})
    verdict = Results(path).report().verdict
    assert verdict.headline.startswith("Do not use third")
    assert (verdict.winner, verdict.details[0][:12]) == ("guarded", "Keep guarded")


def test_many_scores_share_one_chance_of_a_false_alarm(path):
    def width(name, scores):
        record(path, range(200), lambda _, user: dict.fromkeys(scores, user % 7), name=name, arms=ARMS)
        change = Results(path).report(name).outcomes[0].arms["guarded"].change
        return change.high - change.low

    assert width("many", [f"score_s{number}" for number in range(20)]) > 1.2 * width("one", ["score_s0"])


def test_after_a_ramp_the_headline_compares_like_with_like(path):
    def weights(control, guarded):
        return {"control": ARMS["control"] | {"weight": control}, "guarded": {"weight": guarded}}

    def outcomes(trend):
        return lambda arm, user: {"excess": trend - (arm == "guarded")}

    record(path, range(900), outcomes(0), arms=weights(9, 1), start=now() - 10**7)
    record(path, range(900, 3000), outcomes(3), arms=weights(1, 1))
    assert Results(path).report().verdict.headline.endswith("is 1 lower with it than with control.")


def test_the_forecast_is_when_a_steady_difference_gets_its_verdict(path):
    def report(users):
        seen = {"control": 0, "guarded": 0}

        def outcomes(arm, user):
            if user % 4:
                return {}
            seen[arm] += 1
            return {"excess": seen[arm] % 2 - 0.2 * (arm == "guarded")}

        file = path.with_name(f"{users}.db")
        record(file, range(users), outcomes, probes={"share": 0.25, "budget": 500})
        return Results(file).report()

    forecast = report(400).forecast
    assert forecast.probes == pytest.approx(forecast.requests / 4, rel=0.1)
    assert forecast.days == pytest.approx(forecast.requests / 86_400, rel=0.1)
    assert "raise experiment.probes.budget" in forecast.text
    kinds = [report(400 + round(share * forecast.requests)).verdict.kind for share in (0.7, 1.3)]
    assert kinds == ["undecided", "winner"]


@pytest.mark.parametrize(
    ("users", "outcomes", "start"),
    [
        (10, planted(), "A first comparison"),
        (400, lambda *_: {"excess": 1}, "The difference so far is too small"),
    ],
)
def test_a_forecast_without_a_difference_to_go_by_says_what_it_is_for(path, users, outcomes, start):
    record(path, range(users), outcomes)
    assert Results(path).report().forecast.text.startswith(start)
    Results(path).stop("launch")
    assert Results(path).report().forecast is None
