"""On a server whose patience is two seconds."""

import asyncio
import json
import socket
import sys
import time
from http.client import HTTPResponse, IncompleteRead

import pytest
from websockets.sync.client import connect

from chunkserve.http.answers import Answers
from chunkserve.lod.regions import Region
from chunkserve.resources.meshes import MeshResource
from chunkserve.service.service import Service
from chunkserve.voxels.faces import MeshOptions
from tests.support.building import fill
from tests.support.server import Server

PATIENCE_SECONDS = 2
IMPATIENT = (
    sys.executable,
    "-c",
    f"from chunkserve.http import limits; limits.STALL_SECONDS = {PATIENCE_SECONDS}\n"
    "from chunkserve.cli.main import main; main()",
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient") / "world", command=IMPATIENT) as server:
        yield server


def sending(server, request):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", server.port))
    connection.sendall(request)
    return connection


def answer_on(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response


VIEW = b"GET /v1/lod/0/0/0.glb HTTP/1.1\r\nHost: localhost\r\n\r\n"


@pytest.mark.slow
def test_a_client_that_stops_reading_is_dropped(server):
    with sending(server, VIEW) as connection:
        response = answer_on(connection)
        time.sleep(3 * PATIENCE_SECONDS)
        with pytest.raises((IncompleteRead, ConnectionResetError)):
            response.read()


@pytest.mark.slow
def test_a_client_that_reads_slowly_is_not(server):
    with sending(server, VIEW) as connection:
        response, length = answer_on(connection), 0
        for _ in range(50 * PATIENCE_SECONDS):
            length += len(response.read(40_000))
            time.sleep(0.04)
        assert length + len(response.read()) == int(response.headers["content-length"])


@pytest.mark.parametrize(
    "start", [b"", b"GET /healthz HTTP/1.1\r\nHo", b"GET /healthz HTTP/1.1\r\n\r\nGET /"]
)
@pytest.mark.slow
def test_a_request_that_never_gets_past_its_headers_is_dropped(server, start):
    with sending(server, start) as connection, connection.makefile("rb") as answers:
        assert answers.read().count(b"HTTP/1.1") == start.count(b"\r\n\r\n")


def test_endless_headers_are_refused(server):
    with sending(server, b"GET /healthz HTTP/1.1\r\nCookie: " + b"a" * 66_000) as connection:
        response = answer_on(connection)
        assert (response.status, json.loads(response.read())["limit"]) == (431, 65536)
    assert server.http.get("/healthz", headers={"Cookie": "a" * 60_000}).status_code == 200


@pytest.mark.slow
def test_a_stream_outlives_the_deadline_for_headers(server):
    with connect(f"ws://127.0.0.1:{server.port}/v1/stream?format=urls&radius=0", proxy=None) as stream:
        for x in (0, 100):
            stream.send(json.dumps({"type": "move", "position": [x, 900, 0]}))
            assert json.loads(stream.recv(60))["player"] == [x // 16, 56, 0]
            time.sleep(1.2 * PATIENCE_SECONDS * (x == 0))


def test_long_json_is_not_kept_whole_however_well_its_faces_compress(new_world):
    world = new_world()
    for y in range(944, 992, 2):
        fill(world, (-16, y, -16), (48, 1, 48), 3)
    resource, service = (
        MeshResource(Region(1, 0, 60, 0), MeshOptions(greedy=False), "json"),
        Service(world),
    )
    answer = asyncio.run(Answers(service).make("floors", False, resource, world.snapshot()))
    assert not isinstance(answer.body, bytes)
    assert len(answer.body.join()) > 10_000_000


@pytest.mark.slow
def test_a_stalled_client_does_not_spoil_a_clean_stop(start_server):
    server = start_server()
    with sending(server, VIEW) as connection:
        answer_on(connection)
        assert server.stop() == 0
    assert "Traceback" not in server.log
