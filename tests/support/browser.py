"""Open pages in Chromium. `conftest.py` offers these fixtures to every test."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support import optional

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
TIMEOUT_MS = 15_000
NOTE_FAILURE = "addEventListener('error', () => { window.hasFailed = true; })"  # so as not to wait for a broken page


@pytest.fixture(scope="session")
def chromium():
    """Start the one browser that all tests share."""
    playwright = optional("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        executable = shutil.which("chromium") or shutil.which("google-chrome")
        browser = driver.chromium.launch(executable_path=executable, args=QUIET_BROWSER)
        yield browser
        browser.close()


@pytest.fixture
def page_faults():
    """Collect the console's messages, uncaught errors and requests to elsewhere. A test clears those it expects."""
    faults = []
    yield faults
    assert faults == []


@pytest.fixture
def open_page(chromium, page_faults):
    """Give a function that opens a report's path or a server's URL, and returns the page once its parts have started.

    `state` is the address's hash without the sign, and other keywords, such as `color_scheme`, go to Playwright.
    """
    pages = []

    def open_one(place, *, state="", width=1280, **options):
        url = place.as_uri() if isinstance(place, Path) else place
        own = url if isinstance(place, Path) else f"http://{urlsplit(url).netloc}/"

        def check_request(request):
            if not request.url.startswith((own, "data:", "blob:")):
                page_faults.append(request.url)

        page = chromium.new_page(viewport={"width": width, "height": 900}, **options)
        pages.append(page)
        page.set_default_timeout(TIMEOUT_MS)
        page.on("console", lambda message: page_faults.append(message.text))
        page.on("pageerror", lambda error: page_faults.append(error.stack or error.message))
        page.on("request", check_request)
        page.add_init_script(NOTE_FAILURE)
        page.goto(f"{url}#{state}" if state else url)
        page.wait_for_function("() => window.hasFailed || !document.body.hasAttribute('aria-busy')")
        assert not page.evaluate("window.hasFailed"), page_faults
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_one
    for page in pages:
        page.close()
