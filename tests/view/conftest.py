import pytest

from tests.browser import browser


@pytest.fixture(scope="module")
def chromium(program):
    """Playwright keeps an event loop running on this thread, which other tests must not meet."""
    with browser(program("chromium")) as started:
        yield started
