"""A real Chromium for tests. `pytest_plugins = ["browser"]` gives a test module the fixtures."""

import shutil
from contextlib import contextmanager

import pytest

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 375, "height": 740}
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@contextmanager
def chromium():
    """A Playwright browser. Skips the test where there is none. Only one can be open at a time."""
    executable = shutil.which("chromium")
    if executable is None:
        pytest.skip("chromium is not on PATH, so the pages were not tried in a browser")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@pytest.fixture(scope="module")
def browser():
    """One Chromium for a test module."""
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    """A fresh Playwright page. An uncaught script error or a dialog in it fails the test."""
    problems = []
    with browser.new_context(viewport=DESKTOP) as context:
        page = context.new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        yield page
    assert not problems
