"""The web page, in headless Chromium."""

import shutil
from dataclasses import dataclass, field

import pytest
from playwright.sync_api import expect, sync_playwright

TIMEOUT = 120_000  # milliseconds, for busy machines
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    """For one file at a time, since Playwright holds the event loop that other tests need."""
    expect.set_options(timeout=TIMEOUT)
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@dataclass
class Dialogs:
    """Answers the page's confirmations, and records their messages."""

    should_accept: bool = True
    messages: list[str] = field(default_factory=list)

    def answer(self, dialog):
        self.messages.append(dialog.message)
        dialog.accept() if self.should_accept else dialog.dismiss()


@pytest.fixture
def dialogs():
    return Dialogs()


@pytest.fixture
def page(browser, service, dialogs):
    """Fails its test on a script's error, or on anything that the page tries to load from elsewhere."""
    with browser.new_context(base_url=service.url, permissions=["clipboard-read", "clipboard-write"]) as context:
        context.set_default_timeout(TIMEOUT)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        page.on("dialog", lambda dialog: dialogs.answer(dialog))
        yield page
        assert not faults
