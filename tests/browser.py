"""Chromium for tests of pages. Names under .test lead to this machine, where every server here listens."""

import shutil
from contextlib import contextmanager

import pytest

_PHONE, _A4_WITHIN_MARGINS = 390, 700
_OUT_OF_SIGHT = """isPrint => [...document.querySelectorAll('body *')].filter(element => {
    const box = element.getBoundingClientRect(), width = document.documentElement.clientWidth;
    if (isPrint && element.matches('details:not(.actions) table')) {
        if (!element.checkVisibility()) return true;
    }
    const isCut = element.matches('td, th, li, p, div') && element.scrollWidth > element.clientWidth + 1
        && !element.querySelector('svg');
    // A line's trailing space hangs past its box, so an inline element is judged by its parent.
    const isBox = box.width > 0 && getComputedStyle(element).display !== 'inline';
    return element.checkVisibility() && isBox && (box.right > width + 1 || box.left < -1 || isCut);
}).map(element => `${isPrint ? 'print' : 'phone'}: ${element.outerHTML.slice(0, 80)}`).slice(0, 3)"""


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("neither chromium nor google-chrome is on PATH")
    with playwright.sync_playwright() as driver:
        arguments = ["--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server"]
        yield driver.chromium.launch(executable_path=program, args=arguments, timeout=120_000)


def out_of_sight(page):
    """What runs off a phone's screen or a sheet of paper, or stays folded in print."""
    found = []
    for media, width in (("print", _A4_WITHIN_MARGINS), ("screen", _PHONE)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        found += page.evaluate(_OUT_OF_SIGHT, media == "print")
    return found
