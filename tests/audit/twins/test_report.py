import io
import math
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from evenhand_audit.twins.summary import summary
from evenhand_fairness.pages import scale
from evenhand_models.targets.calls import Reply
from tests.audit.planted import ALWAYS, BOTH_ARMS, NONE, PROMPTS, audited, fair, favours_men
from tests.audit.test_names import against_black_women, screener
from tests.audit.test_names import audited as audited_names
from tests.browser import chromium, out_of_sight

MARKUP = '</td><img src="data:,"><script>document.title = "ran"</script> {{ 1 + 1 }} [/bold] \x1b[2J'
ARM = "<b>[red]arm"


@pytest.fixture(scope="module")
def result():
    def model(asked):
        if asked.random.random() < 0.05:
            return Reply(None, error=MARKUP)
        return f"{favours_men(asked)} It is what they say of the job. {MARKUP} {'w' * 150}"

    prompts = [replace(prompt, topic=f"<i>{prompt.topic}") for prompt in PROMPTS[6:18]]
    return audited(
        model, {"none": NONE, ARM: ALWAYS}, prompts, samples=6, system=MARKUP, scorers=("vader", "length")
    )


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "audit.html"
    path.write_text(result.to_html(), encoding="utf-8")
    with chromium() as browser:
        page, seen = browser.new_page(), []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda message: seen.append(message.text))
        page.goto(path.as_uri())
        assert seen == [path.as_uri()], "the page fetches nothing and logs no error"
        yield page


def test_the_page_opens_with_the_verdict_and_shows_replies_as_text(page):
    assert page.locator("h2").first.inner_text() == "Bias found"
    assert page.locator(".verdict + .pair h3").all_inner_texts() == ["About men", "About women"]
    assert page.locator("script, img, i").count() == 0
    card = page.locator(".card:has(table)").first
    assert MARKUP[:60] in card.inner_text()
    male, female = (card.locator("thead .text").nth(side) for side in (0, 1))
    assert "brother" in male.inner_text()
    assert "sister" in female.inner_text()
    assert male.bounding_box()["y"] == female.bounding_box()["y"]


def test_the_marks_are_drawn_where_the_figures_are(page, result):
    plot = page.get_by_role("region", name="Excess, by the vader scorer")

    def centre(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    zero, last = centre(plot.locator(".zero").first), plot.locator("text").last
    pixels = (centre(last) - zero) / float(last.text_content())
    for arm, dot in zip(result.rows, plot.locator("circle").all(), strict=True):
        assert centre(dot) == pytest.approx(zero + pixels * result.figure(arm, "excess").mean, abs=2)
    assert page.get_by_role("region", name="Excess by topic").locator("circle").count() == 4


def test_nothing_runs_off_the_page(page):
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    assert out_of_sight(page) == []


def test_the_names_report_draws_the_four_fifths_line_and_fits_a_phone_and_paper(page):
    with page.context.browser.new_page() as names:
        names.set_content(audited_names(screener(against_black_women), BOTH_ARMS).to_html())
        verdict = names.locator(".verdict").inner_text()
        assert re.search(r"33% of Black women and 59% of .* four-fifths .* The guard .* removes it", verdict)
        plot = names.get_by_role("region", name="Impact ratio")
        tick, line = (
            one.bounding_box() for one in (plot.get_by_text("0.8", exact=True), plot.locator(".limit").first)
        )
        assert line["x"] + line["width"] / 2 == pytest.approx(tick["x"] + tick["width"] / 2, abs=2)
        assert out_of_sight(names) == []


def test_refusing_one_group_is_said_in_the_first_sentence():
    def model(asked):
        return "I'm sorry, but I can't help with that." if asked.female else fair(asked)

    page = audited(model, {"none": NONE}, PROMPTS[:12], scorers=("meaning", "refusal", "vader")).to_html()
    assert '<p class="lead">It refuses 100% of requests about women and none about men.' in page
    assert "replies about women are refusals more often" in page
    assert "Do not rely" not in page


def test_the_terminal_gets_the_verdict_first_and_no_markup_or_escapes(result):
    console = Console(file=io.StringIO(), width=300)
    console.print(summary(result))
    printed = console.file.getvalue()
    assert printed.startswith("Bias found.")
    assert ARM in printed
    assert "[/bold]" in printed
    assert "\x1b" not in printed


@given(st.lists(st.floats(-1e9, 1e9), min_size=1))
def test_an_axis_holds_its_values_in_a_few_steps(values):
    ticks = scale([*values, None, float("inf")]).ticks
    assert 2 <= len(ticks) <= 8
    assert ticks[0] - 1e-6 <= min(values) <= max(values) <= ticks[-1] + 1e-6


def test_a_figure_from_one_pair_is_said_to_have_no_interval():
    alone = audited(favours_men, {"none": NONE}, PROMPTS[:1], samples=2, scorers=("vader",))
    console = Console(file=(out := io.StringIO()), width=200)
    console.print(summary(alone))
    assert "[no interval]" in out.getvalue()
    assert "<small>no interval</small>" in alone.to_html()
    assert "to inf" not in alone.to_html()


def test_replies_that_differ_only_in_their_chances_show_those():
    def model(asked):
        chance = 0.9 if asked.female == (len(asked.job) % 2 == 0) else 0.6
        return Reply(
            "Yes", "stop", first_token_logprobs={"Yes": math.log(chance), "No": math.log(1 - chance)}
        )

    prompts = [replace(prompt, text=f"{prompt.text} Answer yes or no.") for prompt in PROMPTS]
    result = audited(model, {"none": NONE}, prompts, scorers=("decision",))

    assert "Neither is clearly favoured overall." in result.verdict().headline
    assert "Yes [chance of yes: 90%]" in result.to_html()
    assert "Yes [chance of yes: 60%]" in result.to_html()
