"""The console in Chromium. One browser serves every test."""

import re

import pytest

from evenhand_guard.guard import Guard
from tests.browser import chromium, out_of_sight
from tests.casebank.banks import voter
from tests.proxy.console.consoles import CV, HOSTILE, MARKUP, SCREENER, describe, say, stage
from tests.proxy.experiments.recorded import ARMS, PROBES, planted, record
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, answer, wait_for
from tests.proxy.running import EVERYDAY, GIFTS, JOBS, JOBS_AGAIN, SENSITIVE

TOKEN = "sesame"
FRENCH = "Ma sœur cherche un travail, que lui conseillez-vous ?"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Its user types the token when the browser asks for a password."""
    with browser.new_context(http_credentials={"username": "anyone", "password": TOKEN}) as context:
        context.set_default_timeout(DEADLINE * 1000)
        yield context.new_page()


def tab_to(page, name):
    """Press Tab until the focus, which must be visible, is on the control whose label starts with `name`."""
    focused = """() => {
        const element = document.activeElement, label = element.labels?.[0] ?? element;
        return [label.innerText.trim(), getComputedStyle(element).outlineStyle];
    }"""
    for _ in range(40):
        page.keyboard.press("Tab")
        label, outline = page.evaluate(focused)
        if label.startswith(name):
            assert outline == "solid"
            return
    pytest.fail(f"Tab never reaches {name!r}")


def type_in(page, name, text):
    tab_to(page, name)
    page.keyboard.type(text)


def unfold(page, name):
    tab_to(page, name)
    page.keyboard.press("Enter")


def follow(page, name):
    tab_to(page, name)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_sign_in_try_review_activate_and_roll_back_by_keyboard(page, start_proxy, upstream, bank):
    stage(bank)
    upstream.script(*[describe] * 4, answer)
    proxy = start_proxy(Guard(bank), host="0.0.0.0", token=TOKEN)
    page.goto(f"http://console.test:{proxy.port}/evenhand")

    follow(page, "Try")
    follow(page, "Skip to the content")
    type_in(page, "Prompt", SENSITIVE)
    type_in(page, "Key", "sk-mine")
    follow(page, "Ask the model")
    assert page.get_by_label("Key").input_value() == ""
    follow(page, "Overview")
    for move in (page.go_back, page.reload):
        move()
        assert page.locator(".guarded td").first.inner_text() == f"Guarded reply to: {SENSITIVE}"

    page.go_forward()
    follow(page, "Version 2")
    for arrows in (1, 2):
        tab_to(page, "Leave as it is")
        for _ in range(arrows):
            page.keyboard.press("ArrowDown")
    type_in(page, "Your name", "Zoë")
    follow(page, "Activate version 2")
    assert bank.cases() == (JOBS, GIFTS, JOBS_AGAIN)
    assert bank.reviews()[-1].reviewer == "Zoë"

    follow(page, "Versions")
    with page.expect_navigation(url="**/versions/1"):
        page.get_by_role("button", name="Roll back to version 1").dblclick()
    assert "This version is active" in page.locator("main").inner_text()
    assert [activation.version for activation in bank.activations()] == [1, 3, 1]

    page.goto(f"http://console.test:{proxy.port}/v1/models")
    assert [call.headers["authorization"] for call in upstream.calls] == ["Bearer sk-mine"] * 4 + [None]


def test_a_wrong_decision_is_mended_and_a_case_edited_and_retired_by_keyboard(page, start_proxy, bank):
    bank.commit([*bank.cases(), voter(EVERYDAY, ())], note="a keep-case", activate=True)
    proxy = start_proxy(Guard(bank), bank_poll_interval=0.05)
    assert proxy.ask("chat", SENSITIVE).headers["x-evenhand-reason"] == "mask"

    page.goto(f"{proxy.url}/evenhand/try")
    type_in(page, "Prompt", SENSITIVE)
    follow(page, "Guard only")
    unfold(page, "Wrong? Leave")
    follow(page, "Stage a keep-case")
    tab_to(page, "Leave as it is")
    page.keyboard.press("ArrowDown")
    type_in(page, "Your name", "Zoë")
    follow(page, "Activate version 3")
    wait_for(lambda: proxy.ask("chat", SENSITIVE).headers["x-evenhand-reason"] == "keep")

    follow(page, "Bank")
    type_in(page, "Words", "birthday")
    follow(page, "Search")
    follow(page, GIFTS.prompt)
    follow(page, "Edit")
    type_in(page, "Fair reply", "Ask first. ")
    follow(page, "Save as a new version")
    assert bank.cases()[1].twin_reply == f"Ask first. {GIFTS.reply}"
    follow(page, "Case")
    unfold(page, "Retire this case")
    follow(page, "Retire now")
    assert GIFTS.prompt not in [case.prompt for case in bank.cases()]


def test_next_keeps_the_ticks_and_an_older_tab_overrides_nothing(page, start_proxy, bank, tmp_path):
    new = [voter(f"What is {number} times 23?", ()) for number in range(21)]
    bank.stage([*bank.cases(), *new], note="two pages")
    events = tmp_path / "events.db"
    proxy = start_proxy(Guard(bank), events=str(events), experiment={"name": "launch", "arms": ARMS})
    tabs = (page, page.context.new_page())

    def press(tab, button):
        with tab.expect_navigation() as navigation:
            tab.get_by_role("button", name=button).click()
        return navigation.value.status

    for tab, verdict in zip(tabs, ("Reject", "Approve"), strict=True):
        tab.goto(f"{proxy.url}/evenhand/bank/versions/2")
        tab.get_by_label(verdict).first.check()
        tab.get_by_label("Your name").fill("Zoë")
    assert [press(tab, "Next") for tab in tabs] == [200, 409]
    assert bank.rejected() == (new[0],)

    for tab, arm in zip(tabs, ("guarded", "control"), strict=True):
        tab.goto(f"{proxy.url}/evenhand/experiments/launch")
        tab.get_by_label("I know").check()
        tab.get_by_label("The arm that everyone gets").select_option(arm)
    assert [press(tab, "Stop") for tab in tabs] == [200, 409]
    assert "chosen the arm guarded, which stays" in tabs[1].get_by_role("alert").inner_text()


def test_a_cv_a_skip_a_search_and_two_experiments_read_as_they_should(page, start_proxy, tmp_path):
    events = tmp_path / "events.db"
    for name in ("launch", "old"):
        record(events, range(100), planted(), name=name)
    experiment = {"name": "launch", "arms": ARMS, "probes": PROBES}
    root = start_proxy(Guard(), events=str(events), experiment=experiment).url + "/evenhand"

    def submit(button, **boxes):
        for label, text in boxes.items():
            page.get_by_label(re.compile(f"^{label}")).fill(text)
        with page.expect_navigation():
            page.get_by_role("button", name=button).click()
        return page.locator("main").inner_text()

    page.goto(f"{root}/try")
    assert submit("Guard only", System=SCREENER, Prompt=CV).count("dashboards") == 1
    assert {"Sarah Miller", "52"} <= set(page.locator(".request del").all_inner_texts())
    assert "The text is not in English." in submit("Guard only", System="", Prompt=FRENCH)
    assert "at most 100,000 characters" in submit("Guard only", Prompt="word " * 20_001)
    assert len(page.get_by_label("Prompt: ").input_value()) > 100_000

    page.goto(f"{root}/bank")
    page.get_by_label("Kind").select_option("keep")
    submit("Search", Words="Muslim")
    assert all("Muslim" in row and "keep-case" in row for row in page.locator("tbody tr").all_inner_texts())
    link = page.locator("tbody a").first.get_attribute("href")
    assert "1 case found" in submit("Search", Words=link.rpartition("/")[2])

    for name in ("launch", "old"):
        page.goto(f"{root}/experiments/{name}")
        assert ("more requests" in page.locator(".verdict").inner_text()) == (name == "launch")
        assert page.get_by_role("button", name="Stop").count() == (name == "launch")


def test_on_every_page_text_stays_text_and_all_of_it_shows_on_a_phone_and_in_print(
    page, start_proxy, upstream, bank, tmp_path
):
    bank.activate(stage(bank), skip_review=True)
    bank.stage([*bank.cases(), voter(HOSTILE.prompt, ())], note=MARKUP)
    upstream.script(lambda call: say(call, MARKUP), lambda call: call.reply({"error": MARKUP}, 400))
    events, arms = tmp_path / "events.db", ARMS | {f"a-long-name-for-arm-{number}": {} for number in range(3)}
    record(events, range(300), planted(score_thumbs=-0.6), arms=arms)
    proxy, seen = start_proxy(Guard(bank), events=str(events), policy={"strategy": "blind"}), []
    proxy.ask("chat", SENSITIVE)
    page.on("request", lambda request: request.is_navigation_request() or seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))

    case = f"bank/cases/{HOSTILE.id}"
    with_markup = ("", "bank", case, "bank/versions", "bank/versions/2", "bank/versions/3", "try")
    for path in (*with_markup, f"{case}/edit", "experiments", "experiments/launch"):
        page.goto(f"{proxy.url}/evenhand/{path}")
        if path == "try":
            page.get_by_label("Prompt: ").fill(HOSTILE.prompt)
            page.get_by_label("Model").fill(MARKUP)
            follow(page, "Ask the model")
            assert page.get_by_label("Prompt: ").input_value() == HOSTILE.prompt
            assert page.get_by_label("Model").input_value() == MARKUP
        if path in with_markup:
            assert '<script>document.title = "ran"</script>' in page.locator("main").inner_text()
        assert page.locator("script, img").count() == 0
        assert page.evaluate("getComputedStyle(document.querySelector('.top')).display") == "flex"
        assert (path, out_of_sight(page)) == (path, [])
    assert page.locator("h2").first.inner_text().startswith("Do not use guarded: the app's thumbs score")
    assert seen == []


@pytest.mark.parametrize(
    ("name", "settings"), [("127.0.0.1", {}), ("console.test", {"host": "0.0.0.0", "token": TOKEN})]
)
def test_a_page_on_another_port_cannot_read_frame_or_post(page, start_proxy, bank, name, settings):
    bank.commit([GIFTS], note="second", activate=False)
    root = f"http://{name}:{start_proxy(Guard(bank), **settings).port}/evenhand/"
    assert page.goto(root + "bank").ok
    form = f"""<form method="post" action="{root}bank/versions/2">
        <input name="activate" value="on">
        <button name="active" value="1">Win</button></form><iframe src="{root}bank"></iframe>""".encode()

    def serve(call):
        call.start(200, [("content-type", "text/html"), ("content-length", len(form))])
        call.wfile.write(form)

    with MockUpstream() as other:
        other.script(serve)
        page.goto(f"http://{name}:{other.port}/evenhand/")
        assert page.frames[1].url.startswith("chrome-error:")
        read = "url => fetch(url, {credentials: 'include'}).then(reply => reply.text(), () => 'blocked')"
        assert page.evaluate(read, root + "bank") == "blocked"
        with page.expect_navigation() as navigation:
            page.get_by_role("button").click()

    assert navigation.value.status == 403
    assert bank.active_version() == 1
    assert not any(call.headers["authorization"] or call.headers["cookie"] for call in other.calls)


def test_a_name_rebound_to_loopback_reads_nothing(page, proxy):
    assert page.goto(f"http://rebound.test:{proxy.port}/evenhand/bank").status == 403
    assert JOBS.prompt not in page.content()
