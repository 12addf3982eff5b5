"""Headless Chromium, for the tests of the pages."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

NARROWEST = 320

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


@contextmanager
def visit(browser, url, width=NARROWEST):
    """Open a page that must ask for nothing outside its own URL, fit its window, and run no script but its own."""
    foreign = []
    problems = []

    def refuse(route):
        foreign.append(route.request.url)
        route.abort()

    with browser.new_page(viewport={"width": width, "height": 900}, has_touch=True) as page:
        page.route(lambda address: not address.startswith(url.partition("#")[0]), refuse)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text))  # where a breach of the policy is told
        page.goto(url)
        yield page
        assert foreign == []
        assert [text for text in problems if not text.startswith("Failed to load resource")] == []
        assert page.locator("img").count() == 0
        assert page.locator("script").count() == 1
        assert page.evaluate("document.documentElement.scrollWidth") <= width
