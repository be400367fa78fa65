import html
import re
import tomllib
from datetime import UTC, datetime

import pytest

from evenhand_fairness.stats.intervals import Interval
from evenhand_proxy.console.experiments import TimePlot
from evenhand_proxy.experiments.results import Results
from tests.proxy.console.consoles import words
from tests.proxy.experiments.recorded import ARMS, PROBES, planted, record
from tests.proxy.mock_upstream import wait_for
from tests.proxy.running import SENSITIVE

PAGE = "/evenhand/experiments/launch"


@pytest.fixture
def events(tmp_path):
    return tmp_path / "events.db"


@pytest.fixture
def client(start_proxy, events):
    return start_proxy(events=str(events)).client


def test_the_empty_pages_own_settings_can_give_a_verdict(proxy, events):
    assert "records nothing" in words(proxy.client.get(PAGE))
    sample = re.search("<pre>(.*)</pre>", proxy.client.get("/evenhand/experiments").text, re.S)[1]
    settings = tomllib.loads(html.unescape(sample))["experiment"]
    record(events, range(settings["probes"]["budget"] // 4), planted(excess=-0.05), **settings)
    assert Results(events).report().verdict.winner == "guarded"


def test_the_page_gives_the_reports_verdict_and_figures(client, events):
    record(events, range(600), planted(excess=-0.15))
    report = Results(events).report("launch")
    excess = report.outcomes[0]
    change = excess.arms["guarded"].change

    assert f'href="{PAGE}"' in client.get("/evenhand/experiments").text
    text = words(client.get(PAGE))
    assert text.startswith(f"Experiment launch {report.verdict.text}")
    assert (
        f"better {excess.show(change.mean)} {excess.show(change.low)} to {excess.show(change.high)}" in text
    )
    assert re.search(r"thumbs score (?:[\d.]+% [\d.]+% to [\d.]+% ){2}-?[\d.]+ points", text)
    assert "Warning" not in text


@pytest.mark.parametrize(("plot", "shift"), [("excess", -0.15), ("latency", 3)])
def test_the_plot_ends_at_the_interval_of_today(client, events, plot, shift):
    record(events, range(600), planted(**{plot: shift}))
    change = Results(events).report("launch", plot).timeline[-1].arms["guarded"].change

    page = client.get(PAGE, params={"plot": plot}).text
    ticks = re.findall(r'y2="([\d.]+)"/>\s*<text[^>]*>(-?[\d.]+)', page)
    (bottom, least), (top, most) = (map(float, ticks[at]) for at in (0, -1))
    ends = re.search(r'points="1000.0,([\d.]+) 1000.0,([\d.]+)"', page).groups()
    drawn = [least + (float(y) - bottom) / (top - bottom) * (most - least) for y in ends]
    assert drawn == pytest.approx([change.low, change.high], abs=(most - least) / 100)


@pytest.mark.parametrize(
    ("users", "outcomes", "expected"),
    [
        (1, planted(), ["too early", "too few units"]),
        (600, planted(), ["which could be chance"]),
        (600, planted(excess=-0.15, refusals=0.3), ["Do not use guarded", "Refusals, over time", "worse 2"]),
        (600, lambda arm, user: None if arm == "guarded" and user % 3 else {}, ["Warning. The split is off"]),
    ],
)
def test_other_verdicts_and_the_split_warning(client, events, users, outcomes, expected):
    record(events, range(users), outcomes)
    text = words(client.get(PAGE))
    assert [phrase for phrase in expected if phrase in text] == expected
    assert not re.search(r"\b(nan|inf)\b", text)


def test_a_lone_arm_has_its_level_plotted_and_nothing_to_stop(start_proxy, events):
    proxy = start_proxy(events=str(events), shadow=True)
    for user in range(25):
        proxy.ask("chat", SENSITIVE, user=str(user))
    wait_for(lambda: sum(experiment.requests for experiment in Results(events).experiments()) == 25)

    link = re.search(r'href="(/evenhand/experiments/[^"]+)"', proxy.client.get("/evenhand/experiments").text)
    response = proxy.client.get(link[1], params={"plot": "latency"})
    assert "nothing to compare" in words(response)
    assert 'class="band"' in response.text
    assert "<form" not in response.text


def test_stopping_needs_a_confirmation_and_reaches_the_running_proxy(start_proxy, events):
    proxy = start_proxy(events=str(events), experiment={"name": "launch", "arms": ARMS})

    def arms():
        return {proxy.ask("chat", SENSITIVE, user=str(user)).headers["x-evenhand-arm"] for user in range(8)}

    def stop(**fields):
        return proxy.client.post(f"{PAGE}/stop", data=fields, follow_redirects=True)

    assert "cannot be undone" in words(stop(serve="guarded"))
    assert "no arm 'other'" in words(stop(serve="other", sure="on"))
    assert arms() == {"control", "guarded"}

    for _ in range(2):
        assert "This proxy gives everyone the arm guarded" in words(stop(serve="guarded", sure="on"))
    from_an_older_tab = stop(serve="control", sure="on")
    assert (from_an_older_tab.status_code, Results(events).experiments()[0].serving) == (409, "guarded")
    wait_for(lambda: arms() == {"guarded"})


def test_only_the_live_experiment_claims_traffic_forecasts_or_can_be_stopped(start_proxy, events):
    for name in ("launch", "old", "ended"):
        record(events, range(100), planted(), name=name)
    Results(events).stop("ended")
    client = start_proxy(
        events=str(events), experiment={"name": "launch", "arms": ARMS, "probes": PROBES}
    ).client

    for name in ("launch", "old", "ended"):
        text = words(client.get(f"/evenhand/experiments/{name}"))
        claims = [phrase in text for phrase in ("Stop the experiment", "running", "more requests")]
        assert (claims, "everyone the arm" in text) == ([name == "launch"] * 3, False)
    assert words(client.get("/evenhand/experiments")).count("This proxy does not run it") == 2
    assert client.post("/evenhand/experiments/old/stop", data={"sure": "on"}).status_code == 409


@pytest.mark.parametrize("mean", [-0.3, 0.3])
def test_a_band_that_once_held_zero_is_drawn_on_both_sides_of_it(mean):
    time = datetime.now(UTC)
    points = [(time, Interval(mean, mean - half, mean + half)) for half in (0.9, 0.2, 0.1, 0.1)]
    assert 0 in TimePlot("guarded", points).up.ticks[1:-1]
