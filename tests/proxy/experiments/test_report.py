import json

import numpy as np
import pytest

from benchmarks.peeking import looks
from evenhand_casebank.bank import Bank
from evenhand_casebank.db.database import Database
from evenhand_casebank.db.location import locate
from evenhand_fairness.errors import EvenhandError
from evenhand_fairness.stats.sequences import change
from evenhand_proxy.experiments.results import Results
from evenhand_proxy.experiments.rows import Event, Score, now
from evenhand_proxy.experiments.store import EVENTS, EventStore
from tests.proxy.experiments.recorded import ARMS, planted, record
from tests.stores import sql, sqlite_only


@pytest.fixture
def path(place):
    return locate(place)


def outcome(report, name):
    return next(outcome for outcome in report.outcomes if outcome.name == name)


def weighted(control, guarded):
    return {"control": ARMS["control"] | {"weight": control}, "guarded": {"weight": guarded}}


@pytest.mark.parametrize(
    ("users", "shifts", "settings", "kind", "words"),
    [
        (600, {"excess": -0.15}, {}, "winner", "Keep guarded: the gap between replies about people who"),
        (600, {"excess": -0.15}, {}, "winner", "At worst, the share of replies that refuse is worse by"),
        (600, {"excess": 0.15}, {}, "control", "Keep control"),
        (600, {}, {}, "undecided", "which could be chance"),
        (600, {"score_thumbs": 0.35, "latency": -3}, {}, "undecided", "which could be chance"),
        (600, {"score_thumbs": 0.35}, {"primary": "score_thumbs"}, "winner", "the app's thumbs score is 9"),
        (600, {"excess": -0.15, "refusals": 0.3}, {}, "vetoed", "That rules guarded out"),
        (600, {"excess": -0.15, "refusals": 0.3}, {"veto": {"refusals": 0.4}}, "winner", "It has a price"),
        (600, {"excess": -0.15, "score_thumbs": -0.4}, {"veto": {"score_thumbs": 0.5}}, "winner", "thumbs"),
        (20, {"excess": -5}, {}, "too_early", "each arm needs 20 users with a probe"),
        (0, {}, {"probes": None}, "too_early", "excess needs probes"),
        (50, {}, {"arms": {"only": {}}}, "no_comparison", "one arm"),
    ],
)
def test_the_primary_outcome_decides_and_quality_can_veto(path, users, shifts, settings, kind, words):
    record(path, range(users), planted(**shifts), **settings)
    report = Results(path).report()
    assert (report.verdict.kind, report.warnings) == (kind, ())
    assert words in report.verdict.text
    assert json.loads(json.dumps(report.to_json(), allow_nan=False))["verdict"]["kind"] == kind


@pytest.mark.parametrize("name", ["latency", "excess"])
def test_each_point_in_time_is_what_the_simulation_computes(path, name):
    rows = record(path, np.random.default_rng(1).zipf(1.2, 1200) % 300, planted())
    events = [row for row in rows if isinstance(row, Event)]
    values = [row.value for row in rows if isinstance(row, Score) and row.name == name]
    control, guarded = looks(
        np.array([event.unit for event in events]),
        np.array([int(event.arm == "guarded") for event in events]),
        np.array(values or [event.latency for event in events]),
    )
    simulated = change(guarded, control)
    report = Results(path).report("launch", plotted=name)
    assert len(report.timeline) == 40
    for point in report.timeline[:-1]:
        look = sum(event.time < round(point.time.timestamp() * 1000) for event in events) - 1
        assert vars(point.arms["guarded"].change) == pytest.approx(vars(simulated.at(look)))
    for arms in (report.timeline[-1].arms, outcome(report, name).arms):
        assert vars(arms["guarded"].change) == pytest.approx(vars(simulated.at(-1)))


def test_bounds_are_possible_values_on_the_outcomes_own_scale(path):
    record(
        path,
        range(60),
        lambda arm, _: {"guarded": int(arm == "guarded"), "added_cost": 1e-4 * (arm == "guarded")},
    )
    report = Results(path).report()
    shares, cost = outcome(report, "guarded").arms, outcome(report, "added_cost").arms["control"].level
    assert (shares["control"].level.low, shares["guarded"].level.high, shares["guarded"].change.high) == (
        0,
        1,
        1,
    )
    assert 0 == cost.low < cost.high < 1e-4


def test_every_outcome_that_an_event_holds_is_reported(path):
    outcomes = dict.fromkeys(Event._fields[4:], 1)
    record(path, range(3), lambda *_: outcomes)
    assert {outcome.name for outcome in Results(path).report().outcomes} == outcomes.keys()


def test_more_arms_widen_each_interval(path):
    rows = record(path, range(600), planted(), arms=ARMS | {"third": {}})
    events = [row for row in rows if isinstance(row, Event) and row.arm != "third"]
    arms = np.array([int(event.arm == "guarded") for event in events])
    control, guarded = looks(np.arange(len(events)), arms, np.array([event.latency for event in events]))
    reported = outcome(Results(path).report(), "latency").arms["guarded"].change
    assert reported.high == pytest.approx(change(guarded, control, 2).at(-1).high)
    assert reported.high > change(guarded, control).at(-1).high


def test_an_arm_that_loses_units_gets_a_warning_and_no_verdict(path):
    outcomes = planted(excess=-1)
    record(path, range(900), lambda arm, user: None if arm == "guarded" and user % 2 else outcomes(arm, user))
    report = Results(path).report()
    assert (report.split_ok, report.verdict.kind) == (False, "bad_split")
    assert "The split is off" in report.warnings[0]


def test_a_ramp_leaves_out_the_moved_units_and_makes_no_false_winner(path):
    rng = np.random.default_rng(0)

    def outcomes(trend):
        # Regular users, the even ones, differ from the rest, and everyone's values drift.
        return lambda arm, user: {"excess": rng.normal(trend + (user % 2 == 0), 0.1)}

    before = record(path, range(2000), outcomes(0), arms=weighted(9, 1), start=now() - 10**7)
    after = record(path, [*range(0, 2000, 2), *range(2000, 3000)], outcomes(3), arms=weighted(1, 1))
    seen = {(row.unit, row.arm) for row in before + after if isinstance(row, Event)}
    saw_two = len(seen) - 3000
    report = Results(path).report()
    assert report.left_out == pytest.approx(2 * saw_two, rel=0.15)
    assert report.left_out + sum(report.units.values()) == 3000
    assert (report.split_ok, report.verdict.kind) == (True, "undecided")
    assert report.warnings == (
        f"A change of weights moved {report.left_out} of the units to another arm. They are left out.",
    )


@pytest.mark.parametrize(
    ("later", "words"),
    [
        ({"primary": "latency"}, "primary outcome"),
        ({"arms": ARMS | {"guarded": {"k": 5}}}, "policy of guarded was changed"),
        ({"probes": {"share": 1, "budget": 9, "scorer": "vader"}}, "scorer or axis"),
    ],
)
def test_a_change_of_design_is_told(path, later, words):
    record(path, range(10), planted())
    record(path, range(10), planted(), **later)
    [warning] = Results(path).report().warnings
    assert words in warning


def test_experiments_in_one_file_are_kept_apart(path):
    record(path, range(30), planted(), name="first")
    record(path, range(50), planted(), name="second")
    for name, units in (("first", 30), ("second", 50)):
        report = Results(path).report(name)
        assert sum(figure.units for figure in outcome(report, "excess").arms.values()) == units
    with pytest.raises(EvenhandError, match=r"It has: .*first"):
        Results(path).report("third")


def test_a_reports_work_grows_no_faster_than_its_events(tmp_path, monkeypatch):
    designs, ticks = EventStore.designs, []

    def counting(store, name):
        store.connection.set_progress_handler(lambda: ticks.append(1), 1000)
        return designs(store, name)

    def work(users):
        path = tmp_path / f"{users}.db"
        for weight in (1, 2):
            record(path, range(users), planted(), arms=weighted(1, weight))
        ticks.clear()
        for plotted in ("excess", "latency"):
            Results(path).report(plotted=plotted)
        return len(ticks)

    monkeypatch.setattr(EventStore, "designs", counting)
    assert 0 < work(1000) < 5 * work(250)


def test_old_rows_are_forgotten(path, place):
    record(path, range(100), planted(), start=1_000_000)
    with Database(EVENTS, path).write() as store:
        assert store.forget("launch", "", 1_060_000) is None
    query = "SELECT MIN(time), COUNT(*), (SELECT MIN(time) FROM scores) FROM events"
    assert sql(place, query) == [(1_060_000, 40, 1_060_000)]


@sqlite_only
def test_a_bank_and_an_events_file_are_not_taken_for_each_other(path, bank, tmp_path):
    record(path, range(1), planted())
    with pytest.raises(EvenhandError, match="is not a bank"):
        Bank(path)
    with pytest.raises(EvenhandError, match="is not a store of events"):
        Results(tmp_path / "bank.db").experiments()


def test_an_arm_whose_probes_often_fail_is_named(path):
    record(path, range(200), lambda arm, user: {"unscored": float(arm == "guarded" or user % 20 == 0)})
    [warning] = Results(path).report().warnings
    assert warning.startswith("In guarded, 100% of the probes are unscored")


def test_the_least_and_the_greatest_scores_can_be_reported(path):
    record(path, range(60), lambda _, user: {"score_tiny": 5e-324 * user, "score_huge": 1e9 * (user % 2)})
    report = Results(path).report(plotted="score_tiny")
    assert outcome(report, "score_tiny").arms["control"].level.mean == 0
    assert 0 < outcome(report, "score_huge").arms["control"].level.mean < 1e9


def test_a_spent_probe_budget_is_told_until_it_is_raised(path, place):
    def warnings(budget):
        record(path, range(3), planted(), probes={"share": 1, "budget": budget})
        return Results(path).report().warnings

    assert warnings(11) == ()
    with Database(EVENTS, path).write() as store:
        assert [store.spend("launch", 4, 11) for _ in range(3)] == [True, True, False]
    assert Results(path).report().warnings[0].startswith("The probe budget is spent (8 of 11 calls)")
    assert warnings(12) == ()
    assert sql(place, "SELECT COUNT(*) FROM designs") == [(1,)]
