"""A request that gives one name two values is refused, as one of them would be dropped."""

import json

import pytest
from websockets.sync.client import connect

from tests.support.editing import bearer


@pytest.mark.parametrize(
    ("path", "body", "name"),
    [
        ("/v1/history?author=a&%61uthor=b", None, "author"),
        ("/v1/lod/0/0/0?radius=1&radius=0", None, "radius"),
        ("/v1/rollback", '{"dry_run": true, "author": "a", "author": "b"}', "author"),
        ("/v1/edits", '{"ops": [{"op": "set", "at": [0, 900, 0], "cell": "lamp", "cell": "air"}]}', "cell"),
    ],
)
def test_two_values_for_one_name_are_refused(shared_server, path, body, name):
    answer = shared_server.http.request(
        "POST" if body else "GET", path, content=body, headers=bearer(shared_server)
    )
    assert answer.status_code == 422
    assert f"'{name}' is given more than once" in answer.json()["detail"]


def test_a_stream_refuses_them_too(shared_server):
    with connect(f"ws{shared_server.url[4:]}/v1/stream?radius=1&radius=2", proxy=None) as stream:
        assert "'radius' is given more than once" in json.loads(stream.recv(5))["detail"]


def test_the_same_value_twice_is_taken(shared_server):
    assert shared_server.http.get("/v1/history?limit=5&limit=5", headers=bearer(shared_server)).is_success
