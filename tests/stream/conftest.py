import pytest

from tests.support.server import Server


@pytest.fixture(scope="package")
def editable_server(tmp_path_factory):
    """Shared, so each test edits ground of its own."""
    with Server(tmp_path_factory.mktemp("stream") / "world", "--seed", 5, "--tick-rate", 0) as server:
        yield server
