"""Fixtures that open the HTML report in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from support import skip_unless

CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="module")
def browser():
    skip_unless(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_ARGUMENTS
        )
        yield browser
        browser.close()


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens an inventory's report. The page may log no error and load nothing."""
    path = tmp_path / "report.html"
    page_errors = []
    page = browser.new_page(offline=True)
    page.on("pageerror", lambda error: page_errors.append(error))
    page.on("console", lambda message: page_errors.append(message.text))

    def record_external_request(request):
        if not request.url.startswith(path.as_uri()):
            page_errors.append(request.url)

    page.on("request", record_external_request)

    def open_report(inventory, *flags, fragment=""):
        inventory.run_expecting_success("report", "--out", path, *flags)
        page.goto(f"{path.as_uri()}#{fragment}")
        return page

    yield open_report
    page.close()
    assert page_errors == []
