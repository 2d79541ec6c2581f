import pytest

from tests.support.browser import Tab, chromium
from tests.support.server import Server


# Playwright keeps an event loop running in this thread, which must end before other tests start theirs.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """A test that expects errors in the console must clear the tab's `errors`."""
    tabs = []

    def open_one(url, **options):
        tabs.append(Tab(browser, url, **options))
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.page.context.close()
    assert [error for tab in tabs for error in tab.errors] == []


@pytest.fixture(scope="session")
def meadow(tmp_path_factory):
    """All green and nearly flat, so that any other colour is a hole. Each test edits ground of its own."""
    with Server(tmp_path_factory.mktemp("meadow") / "world", "--generator", "classic") as server:
        yield server
