import pytest

from tests.support.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test edits a place of its own."""
    with Server(tmp_path_factory.mktemp("edits") / "world", "--generator", "classic") as server:
        yield server
