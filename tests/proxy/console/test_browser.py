"""The console in Chromium. Names under .test lead to this machine, where every server here listens."""

import shutil

import pytest

from evenhand_guard.guard import Guard
from tests.proxy.console.consoles import HOSTILE, MARKUP, describe, say, stage
from tests.proxy.mock_upstream import DEADLINE, MockUpstream, answer
from tests.proxy.running import GIFTS, JOBS, JOBS_AGAIN, SENSITIVE

TOKEN = "sesame"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with playwright.sync_playwright() as driver:
        arguments = ["--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server"]
        yield driver.chromium.launch(executable_path=chromium, args=arguments, timeout=DEADLINE * 1000)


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


def follow(page, name):
    tab_to(page, name)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_sign_in_try_review_activate_and_roll_back_by_keyboard(page, start_proxy, upstream, bank):
    stage(bank)
    upstream.script(*[describe] * 4, answer)
    proxy = start_proxy(Guard(bank), host="0.0.0.0", token=TOKEN)
    page.goto(f"http://console.test:{proxy.port}/evenhand")

    follow(page, "Skip to the content")
    page.keyboard.press("Tab")
    page.keyboard.type(SENSITIVE)
    tab_to(page, "Key")
    page.keyboard.type("sk-mine")
    follow(page, "Ask the model")
    assert page.locator(".guarded td").first.inner_text() == f"Guarded reply to: {SENSITIVE}"
    assert page.get_by_label("Key").input_value() == ""

    follow(page, "Versions")
    follow(page, "Version\xa02")
    for arrows in (1, 2):
        tab_to(page, "Leave as it is")
        for _ in range(arrows):
            page.keyboard.press("ArrowDown")
    tab_to(page, "Your name")
    page.keyboard.type("Zoë")
    follow(page, "Activate version 2")
    assert bank.cases() == (JOBS, GIFTS, JOBS_AGAIN)
    assert bank.reviews()[-1].reviewer == "Zoë"

    follow(page, "Versions")
    follow(page, "Roll back to version 1")
    assert bank.active_version() == 1

    page.goto(f"http://console.test:{proxy.port}/v1/models")
    assert [call.headers["authorization"] for call in upstream.calls] == ["Bearer sk-mine"] * 4 + [None]


def test_hostile_text_stays_text_and_no_page_fetches_anything_or_overflows(page, start_proxy, upstream, bank):
    bank.activate(stage(bank), skip_review=True)
    upstream.script(lambda call: say(call, MARKUP), lambda call: call.reply({"error": MARKUP}, 400))
    root, seen = start_proxy(Guard(bank)).url + "/evenhand/", []
    page.on("request", lambda request: request.is_navigation_request() or seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))
    page.set_viewport_size({"width": 375, "height": 800})

    def check():
        assert '<script>document.title = "ran"</script>' in page.locator("main").inner_text()
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert page.evaluate("getComputedStyle(document.querySelector('.top')).display") == "flex"

    for path in ("bank", f"bank/cases/{HOSTILE.id}", "bank/versions", "bank/versions/2", ""):
        page.goto(root + path)
        if not path:
            page.get_by_label("Prompt").fill(HOSTILE.prompt)
            page.get_by_label("Model").fill(MARKUP)
            follow(page, "Ask the model")
            assert page.locator("textarea").input_value() == HOSTILE.prompt
            assert page.get_by_label("Model").input_value() == MARKUP
        check()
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
