import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.editing import bearer, edit, fill, number_in, numbered, post_edits, read_cell, set_cell


def test_cells_at_the_edges_of_chunks_and_of_the_world_read_back(server):
    places = [(x, y, z) for x in (-1, -16, -17, 4096) for y in (-2048, 2047) for z in (-1, 4096)]
    assert edit(server, *(set_cell(at, numbered(n)) for n, at in enumerate(places, 1)))["changed"] == len(
        places
    )
    for n, (x, y, z) in enumerate(places, 1):
        assert read_cell(server, (x, y, z)) == read_cell(server, (x % 4096, y, z % 4096)) == numbered(n)
        raw = server.get(f"/v1/chunks/{x // 16}/{y // 16}/{z // 16}.bytes").content
        assert list(raw[4 * (x % 16 * 256 + z % 16 * 16 + y % 16) :][:4]) == list(numbered(n).values())
    edit(server, set_cell((4095, 2047, -1), numbered(99), expect=numbered(3)))
    assert read_cell(server, (-1, 2047, -1)) == numbered(99)
    assert read_cell(server, (-1, 2048, -1))["side_a"] == 0
    assert read_cell(server, (-1, -2049, -1))["side_a"] == 1


def test_answer_gives_the_revision_that_reads_then_carry(server):
    response = post_edits(server, fill((100, 100, 100), (119, 101, 100), "stone"))
    revision = int(response.headers["World-Revision"])
    assert response.json() == {
        "id": response.json()["id"],
        "revision": revision,
        "changed": 40,
        "removed": {},
        "placed": {"stone": 40},
    }
    assert server.get("/v1/world").json()["revision"] == revision
    assert server.get("/v1/chunks/7/6/6").json()["edited"]
    assert edit(server, set_cell((100, 100, 100), "stone")) == {
        "id": None,
        "revision": revision,
        "changed": 0,
        "removed": {},
        "placed": {},
    }


@pytest.mark.parametrize(
    ("last_op", "status", "cause"),
    [
        (set_cell((200, 2048, 0), "stone"), 422, "y = 2048"),
        (set_cell((200, -2049, 0), "stone"), 422, "y = -2049"),
        (set_cell((200, 100, 0), "glass", expect="air"), 409, "ops.1: the cell at [200, 100, 0]"),
        (set_cell((200, 100, 0), "rock"), 422, "no material is named 'rock'"),
        (set_cell((200, 100, 0), 256), 422, "255"),
        (set_cell((200, 100, 0), True), 422, "name or id"),
        (set_cell((200, 100, 0), numbered(24 * 256)), 422, "rotation"),
        (set_cell((200, 100), 1), 422, "at.2 is missing"),
        (set_cell((10**30, 100, 0), 1), 422, "2147483648"),
        (set_cell((200, 100, 0), 1, expected=1), 422, "expected is unknown"),
        (fill((5, 0, 0), (4, 0, 0), 1), 422, "x runs from 5 to 4"),
        (fill((0, -2048, 0), (4095, 2047, 4095), 1), 422, "4,194,304"),
        ({"op": "sphere", "center": [0, 0, 0], "radius": -1, "cell": 1}, 422, "radius"),
        ({"op": "dig"}, 422, '"sphere", "copy" or "reset"'),
    ],
)
def test_bad_op_refuses_its_whole_batch_and_names_the_cause(server, last_op, status, cause):
    response = post_edits(server, set_cell((200, 100, 0), "stone"), last_op)
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]
    assert read_cell(server, (200, 100, 0))["side_a"] == 0


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not JSON"),
        (b"\xff\xfe\xfd", 400, "not JSON"),
        (b"[" * 100_000, 400, "not JSON"),
        (b"[]", 422, '"ops"'),
        (json.dumps({"ops": [set_cell((0, 0, 0), 1)] * 4097}).encode(), 422, "4096"),
        (iter([b" " * 65_536] * 17), 413, "1,048,576"),
    ],
    ids=["empty", "binary", "deep", "list", "too many ops", "too long with no length"],
)
def test_bad_body_is_refused(server, body, status, cause):
    response = server.http.post("/v1/edits", content=body, headers=bearer(server))
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_body_that_is_too_long_is_refused_before_it_is_sent(server):
    head = f"POST /v1/edits HTTP/1.1\r\nHost: x\r\nAuthorization: {bearer(server)['Authorization']}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        connection.sendall(f"{head}Content-Length: {2**20 + 1}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_unknown_parameter_is_refused(server):
    response = server.http.post("/v1/edits?dry_run=true", json={"ops": []}, headers=bearer(server))
    assert (response.status_code, response.json()["detail"]) == (422, "dry_run is unknown")


def test_example_in_the_openapi_document_works(server):
    body = server.get("/openapi.json").json()["paths"]["/v1/edits"]["post"]["requestBody"]
    assert "$ref" not in json.dumps(body)
    assert edit(server, *body["content"]["application/json"]["example"]["ops"])["changed"] == 187


def test_retry_with_its_key_gets_the_first_answer_and_undoes_no_later_edit(server):
    at, key = (300, 100, 0), {"Idempotency-Key": "retry"}
    first = post_edits(server, set_cell(at, numbered(1)), headers=key)
    edit(server, set_cell(at, numbered(2)))
    again = post_edits(server, dict(reversed(set_cell(at, numbered(1)).items())), headers=key)
    assert (again.json(), again.headers["Idempotent-Replayed"]) == (first.json(), "true")
    assert "Idempotent-Replayed" not in first.headers
    assert post_edits(server, set_cell(at, numbered(3)), headers=key).status_code == 422
    assert number_in(read_cell(server, at)) == 2


def test_simultaneous_requests_with_one_key_apply_once(server):
    def send(_):
        return post_edits(
            server, set_cell((310, 100, 0), "stone", expect="air"), headers={"Idempotency-Key": "race"}
        )

    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(send, range(8)))
    assert [response.json()["changed"] for response in responses] == [1] * 8
    assert sum("Idempotent-Replayed" not in response.headers for response in responses) == 1


def test_key_is_kept_for_a_batch_that_changed_nothing_but_not_for_one_refused(server):
    at, key = (320, 100, 0), {"Idempotency-Key": "second try"}
    op = set_cell(at, numbered(1), expect="stone")
    assert post_edits(server, op, headers=key).status_code == 409
    edit(server, set_cell(at, numbered(1)))
    assert edit(server, op, headers=key)["changed"] == 0
    edit(server, set_cell(at, numbered(2)))
    assert edit(server, op, headers=key)["changed"] == 0
    assert number_in(read_cell(server, at)) == 2
