"""More clients than a server has room for."""

import asyncio
import json
import resource
import socket
from contextlib import AsyncExitStack, ExitStack, closing
from http.client import HTTPResponse
from pathlib import Path

import pytest

import chunkserve
from chunkserve.errors import Busy
from chunkserve.http.protocols.connections import MAX_BUFFERED_BYTES
from chunkserve.lod.view import ViewOptions
from chunkserve.runtime import budget
from chunkserve.runtime.allowance import Allowance
from chunkserve.stream.options import StreamOptions
from chunkserve.voxels.faces import MeshOptions
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, new_client
from tests.support.host import Site, hosted
from tests.support.raw_streams import raw_frame, raw_handshake, raw_stream
from tests.support.stream_client import ModelClient, move, open_stream


def limited(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def answer_to(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response


def check_edits_and_probes(server, y):
    """On new connections, with a batch whose flush opens many files."""
    for material in ("brick", "stone"):
        with new_client(server) as http:
            assert edit(server, fill((0, y, 0), (255, y, 255), material), http=http)["changed"] == 256**2
        with new_client(server) as http:
            assert http.get("/healthz").status_code == http.get("/readyz").status_code == 200
    eventually(lambda: len(list(Path(server.location).glob(f"edited/*/*-{y // 16:03}-*"))) == 256)


@pytest.mark.slow
def test_with_256_descriptors_no_crowd_stops_edits_or_probes(start_server):
    server = start_server("--generator", "classic", preexec_fn=limited(256, 256))
    with ExitStack() as crowd:
        answers = [answer_to(crowd.enter_context(raw_handshake(server))) for _ in range(300)]
        assert {answer.status for answer in answers} == {101, 503}
        assert answers[-1].headers["Retry-After"] == "1"
        assert "streams are open" in json.loads(answers[-1].read())["detail"]
        for answer in answers:
            crowd.enter_context(answer)
        check_edits_and_probes(server, 800)

        for request in (b"", b"GET /v1/wor", b"POST /v1/queries HTTP/1.1\r\nContent-Length: 9\r\n\r\n"):
            for _ in range(100):
                crowd.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(request)
        check_edits_and_probes(server, 900)
        with new_client(server) as http:
            assert http.get("/v1/world").status_code == 503
    eventually(lambda: "chunkserve_streams 0.0" in server.get("/metrics").text)
    with ModelClient(server, (0, 0, 0), radius=0) as client:
        client.settle()
    assert (server.stop(), "journal" in server.log, "Traceback" in server.log) == (0, False, False), (
        server.log
    )


@pytest.mark.slow
def test_low_soft_limit_is_raised_and_unfinished_messages_are_bounded(start_server):
    server = start_server("--generator", "classic", preexec_fn=limited(128, 2048))
    message, before_mib = raw_frame(bytes(1 << 20))[:-1], server.resident_mib()
    with ExitStack() as crowd:
        for _ in range(3 * MAX_BUFFERED_BYTES >> 20):
            crowd.enter_context(raw_stream(server)).sendall(message)
        check_edits_and_probes(server, 800)
        assert server.resident_mib("VmHWM") - before_mib < 2 * MAX_BUFFERED_BYTES >> 20


def test_largest_views_leave_room_for_ordinary_ones_and_give_theirs_back():
    async def count_taken(streams, view):
        for count in range(20_000):
            try:
                await streams.enter_async_context(
                    budget.STREAMS.taken(
                        StreamOptions(view, MeshOptions(), "quads", empty=False).max_bytes_held(0)
                    )
                )
            except Busy:
                return count
        pytest.fail("there is no bound")

    async def scenario():
        async with AsyncExitStack() as streams:
            largest = await count_taken(streams, ViewOptions(127, 4, 24))
            assert 50 < largest < 300
            assert await count_taken(streams, ViewOptions()) > 200
        async with AsyncExitStack() as streams:
            assert await count_taken(streams, ViewOptions(127, 4, 24)) == largest

    asyncio.run(scenario())


def test_past_their_memory_streams_and_downloads_get_a_503_but_a_shared_answer_counts_once(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(budget, "STREAMS", Allowance(1, "bytes"))
    monkeypatch.setattr(budget, "DOWNLOADS", Allowance(1, "bytes"))
    with ExitStack() as stack:
        app = stack.enter_context(closing(chunkserve.create_app(tmp_path)))
        site = stack.enter_context(closing(Site(stack.enter_context(hosted(app)), tmp_path)))
        stack.enter_context(ModelClient(site, (0, 0, 0), radius=0)).settle()
        with open_stream(site, {"radius": 0}) as second:
            second.send(move((0, 0, 0)))
            assert json.loads(second.recv(60))["status"] == 503

        view, plain = "/v1/lod/0/0/0.glb?greedy=false", {"Accept-Encoding": "identity"}
        with site.http.stream("GET", view, headers=plain) as unread:
            assert unread.status_code == site.http.head(view, headers=plain).status_code == 200
            assert site.http.head("/v1/lod/1/0/0.glb").status_code == 503
            assert site.http.get("/v1/world").status_code == 200
        eventually(lambda: site.http.head("/v1/lod/1/0/0.glb").status_code == 200)
