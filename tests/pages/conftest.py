"""One Chromium for the tests of the pages, and the system's monitor."""

import pytest
from monitor import Monitor
from outside import require, require_library


@pytest.fixture(scope="module")
def browser():
    """Per module, because Playwright keeps an event loop running that other tests cannot live with."""
    program, api = require("chromium-headless-shell"), require_library("playwright.sync_api")
    api.expect.set_options(timeout=30_000)
    with api.sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield started
        started.close()


@pytest.fixture
def monitor(request, system):
    """Fails the test if a page logged an error, which a breach of the content security policy is too."""
    made = Monitor(system, lambda: request.getfixturevalue("browser"))
    yield made
    made.close()
    assert made.errors == []
