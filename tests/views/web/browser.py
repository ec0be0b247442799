"""Real headless Chromium, for the tests of the page and of the report."""

import shutil
from contextlib import contextmanager

import pytest

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")


@contextmanager
def opened(url):
    """A page that may raise no error and fetch nothing from anywhere else."""
    playwright = pytest.importorskip("playwright.sync_api")
    own = url.partition("?")[0]
    problems = []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", lambda r: r.url.startswith((own, "data:")) or problems.append(r.url))
        page.goto(url)
        yield page
        browser.close()
    assert not problems


def link(page, a, b):
    return page.locator(f'[data-link="{a} {b}"]')


def load(page, a, b):
    return float(link(page, a, b).get_attribute("data-load"))


def until(page, selector):
    page.wait_for_selector(selector, state="attached")


def click_link(page, a, b):
    """With the mouse, and off the middle, where links cross."""
    point = """line => {
        const at = line.getPointAtLength(line.getTotalLength() / 3);
        const {x, y} = at.matrixTransform(line.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.click(*link(page, a, b).locator(".wire").evaluate(point))
