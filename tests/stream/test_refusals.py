"""Bad messages, strangers, damage and clients that stop reading."""

import json
import re
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed
from websockets.uri import parse_uri

from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, set_cell
from tests.support.server import Server
from tests.support.stream_client import (
    PATIENCE_SECONDS,
    ModelClient,
    move,
    open_stream,
    stream_url,
    token_for,
)

HERE = move((8, 8, 8))
SMALL = {"radius": 0, "format": "urls"}


def refusal(stream):
    """The error that ends a stream."""
    while (message := json.loads(stream.recv(PATIENCE_SECONDS)))["type"] != "error":
        pass
    with pytest.raises(ConnectionClosed) as closed:
        stream.recv(PATIENCE_SECONDS)
    assert closed.value.rcvd.code == 1008
    assert f"{message['status']} {message['detail']}".startswith(closed.value.rcvd.reason)
    assert len(closed.value.rcvd.reason) > len("422 ")
    return message


def first_answer(server, text=HERE, **options):
    with open_stream(server, SMALL, **options) as stream:
        stream.send(text)
        return json.loads(stream.recv(PATIENCE_SECONDS))


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (["walk east"], "Invalid JSON"),
        (["[]"], "should be an object"),
        (["[" * 100_000], "Invalid JSON"),
        ([b"\x00"], "not binary"),
        (['{"type": "jump", "position": [0, 0, 0]}'], "type: Input should be 'move'"),
        (['{"type": "move"}'], "position is missing"),
        ([move((1, 2))], "position.2 is missing"),
        ([move((1, "2", 3))], "position.1"),
        ([move((float("nan"), 0, 0))], "position.0"),
        ([move((0, 0, 2**31 + 1))], "2147483648"),
        ([move((0, 0, 0), speed=3)], "speed is unknown"),
        ([move((0, 0, 0), have={"4/0/0/0": "00"})], "'4/0/0/0' is not a region id"),
        ([move((0, 0, 0), have={"0/0/0/" + "9" * 30: "00"})], "is not a region id"),
        ([HERE, move((0, 0, 0), have={})], "only the first message"),
        ([HERE, "{"], "Invalid JSON"),
        (['{"type": "ping"}'], "must be a move"),
        ([HERE, '{"type": "sync"}'], "id is missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_message_gets_a_named_error(shared_server, messages, cause):
    with open_stream(shared_server, SMALL) as stream:
        for message in messages:
            stream.send(message)
        error = refusal(stream)
    assert error["status"] == 422 and cause in error["detail"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"radius": 128}, "127"),
        ({"format": "json"}, "format"),
        ({"colour": "red"}, "colour is unknown"),
        ({"anchor": "player", "radius": 20}, "anchor=player needs"),
    ],
)
def test_bad_option_gets_a_named_error(shared_server, query, cause):
    with open_stream(shared_server, query) as stream:
        assert cause in refusal(stream)["detail"]


def test_oversized_message_closes_the_stream_with_the_limit(shared_server):
    with open_stream(shared_server, SMALL) as stream, pytest.raises(ConnectionClosed) as closed:
        stream.socket.sendall(b"\x81\xff" + (2**20 + 1).to_bytes(8, "big") + bytes(4))  # only its header
        stream.recv(PATIENCE_SECONDS)
    assert closed.value.rcvd.code == 1009 and "1048576" in closed.value.rcvd.reason


def test_regions_in_have_that_are_no_part_of_the_view_are_removed(shared_server):
    strangers = ["3/9999999999/-9999999999/0", "2/1/1/1", "0/0/500/0"]
    update = first_answer(shared_server, move((8, 8, 8), have=dict.fromkeys(strangers, "?")))
    assert sorted(update["remove"]) == sorted(strangers)


@pytest.fixture(scope="module")
def private_server(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("private") / "world", "--private", "--cors-origin", "https://game.example"
    ) as server:
        yield server


def test_private_world_streams_only_with_a_token(private_server):
    assert first_answer(private_server)["status"] == 401
    assert first_answer(private_server, move((8, 8, 8), token="a.b.c"))["status"] == 401
    assert first_answer(private_server, move((8, 8, 8), token=token_for(private_server)))["type"] == "update"
    assert first_answer(private_server, additional_headers=bearer(private_server))["type"] == "update"


def test_private_stream_ends_when_its_new_token_is_bad(private_server):
    with open_stream(private_server, SMALL) as stream:
        stream.send(move((8, 8, 8), token=token_for(private_server)))
        stream.send(json.dumps({"type": "token", "token": "a.b.c"}))
        assert refusal(stream)["status"] == 401


def test_private_stream_ends_when_its_token_does(private_server):
    with open_stream(private_server, SMALL) as stream:
        expiry = time.time() + 1.5
        stream.send(
            move((8, 8, 8), token=token_for(private_server, {"role": "player", "sub": "a", "exp": expiry}))
        )
        assert refusal(stream)["detail"] == "the token has expired"
        assert time.time() >= expiry - 0.05


@pytest.mark.parametrize(
    ("origin", "status"),
    [
        ("http://localhost:5173", None),
        ("https://game.example", None),
        ("https://other.example", 403),
        ("http://localhost.other.example", 403),
        ("null", 403),
    ],
)
def test_only_pages_that_cors_allows_may_open_a_stream(private_server, origin, status):
    with open_stream(
        private_server, SMALL, origin=origin, additional_headers=bearer(private_server)
    ) as stream:
        if status is None:
            stream.send(HERE)
        assert json.loads(stream.recv(PATIENCE_SECONDS)).get("status") == status


def test_damaged_chunk_is_named_and_the_rest_still_streams(start_server):
    server = start_server()
    edit(server, set_cell((8, 1000, 8), "brick"), set_cell((-8, 1000, 8), "brick"))
    server.stop()
    next(Path(server.location).glob("edited/**/000-062-000*")).write_bytes(b"damaged")
    with ModelClient(start_server(), (8, 1000, 8), radius=1) as client:
        omitted = [region for update in client.settle() for region in update.get("omitted", [])]
        assert {"id": "0/0/62/0", "key": "000-062-000"} in omitted
        assert "0/0/62/0" not in client.entries


def small_socket(server):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
    connection.connect(("127.0.0.1", server.port))
    return connection


def open_stalling(server, query, text):
    """A socket that has opened a stream and sent the text, and that nothing reads."""
    connection, protocol = small_socket(server), ClientProtocol(parse_uri(stream_url(server, query)))
    protocol.send_request(protocol.connect())
    connection.sendall(b"".join(protocol.data_to_send()))
    while not protocol.events_received():
        protocol.receive_data(connection.recv(4096))
    protocol.send_text(text.encode())
    connection.sendall(b"".join(protocol.data_to_send()))
    return connection


def test_slow_client_skips_states_and_does_not_hold_up_another(editable_server):
    here = (1000, 8, 3000)
    reading_on_demand = {"sock": small_socket(editable_server), "max_queue": 1, "close_timeout": 0}
    with (
        open_stream(editable_server, {"format": "glb", "radius": 8}, **reading_on_demand) as slow,
        ModelClient(editable_server, here, radius=1) as quick,
    ):
        slow.send(move(here))
        for number in range(60):
            cell = {"type": number, "rotation": 0, "side_a": 24, "side_b": 24}
            revision = edit(editable_server, set_cell(here, cell))["revision"]
            quick.settle(revision)

        seen = []
        while not seen or seen[-1]["revision"] < revision or seen[-1]["pending"]:
            seen.append(json.loads(slow.recv(PATIENCE_SECONDS)))
            slow.recv(PATIENCE_SECONDS)
        assert len({update["revision"] for update in seen}) < 15


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_clients_that_stop_reading_hold_little_memory_and_are_dropped(start_server):
    impatient = (
        "import chunkserve.http.limits as limits; limits.STALL_SECONDS = 3; "
        "from chunkserve.cli.main import main; main()"
    )
    server = start_server(command=(sys.executable, "-c", impatient))
    query = {"format": "glb", "anchor": "player"}
    with ModelClient(server, (8, 8, 8), **query) as warming:
        assert sum(len(update["meshes"]) for update in warming.settle()) > 8 * 2**20
    before_mib = server.resident_mib()

    def open_streams():
        return float(re.search(r"^\w+_streams (\S+)", server.get("/metrics").text, re.MULTILINE)[1])

    with ExitStack() as stack:
        for _ in range(16):
            # A region of another lattice makes the whole view one update.
            stalled = stack.enter_context(open_stalling(server, query, move((8, 8, 8), have={"1/1/1/1": ""})))
            assert stalled.recv(1, socket.MSG_PEEK)
        grown_mib = []
        eventually(lambda: grown_mib.append(server.resident_mib() - before_mib) or open_streams() == 0)
        assert max(grown_mib) < 16 * 1.5  # the limit for each, and the allocator's slack

        with open_stream(server) as silent:
            assert refusal(silent)["status"] == 408


def test_a_private_world_tells_a_stranger_nothing_of_its_revision(start_server):
    server = start_server("--generator", "classic", "--private")
    with open_stream(server, additional_headers={"World-Revision": "99"}) as socket:
        socket.send(move((0, 0, 0)))
        error = json.loads(socket.recv(60))
    assert error["status"] == 401 and "revision" not in error
