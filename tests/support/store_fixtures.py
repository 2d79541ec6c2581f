"""Fixtures for both stores and for S3."""

import pytest

from tests.support.postgres import running_postgres
from tests.support.s3 import inherited_settings, running_s3


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with running_s3() as server:
        yield server


@pytest.fixture
def bucket(s3, monkeypatch):
    """An empty bucket's URL. This process and its children can reach no other S3."""
    for name in inherited_settings():
        monkeypatch.delenv(name)
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    return s3.new_bucket()


@pytest.fixture
def new_location(request, tmp_path_factory):
    """Makes a location of the given kind with no world in it."""

    def make(kind):
        if kind == "postgres":
            return request.getfixturevalue("postgres").new_database()
        return str(tmp_path_factory.mktemp("store") / "world")

    return make


@pytest.fixture(params=["files", "postgres"])
def store_location(request, new_location):
    return new_location(request.param)
