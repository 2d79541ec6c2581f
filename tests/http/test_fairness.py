"""One caller fills a queue or a limit, and another is served all the same."""

import json
import resource
import select
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import httpx
import pytest

import chunkserve
from chunkserve.runtime import budget
from chunkserve.runtime.allowance import Allowance
from tests.support.cluster import metric
from tests.support.editing import bearer
from tests.support.host import Site, hosted
from tests.support.loads import DESKTOP, buried_moves, lit_horizons, ordinary_moves, waiting
from tests.support.nginx import running_nginx
from tests.support.raw_streams import raw_handshake
from tests.support.stream_client import move, open_stream, token_for

ELSEWHERE = {"X-Forwarded-For": "203.0.113.7"}


def status_of(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status


def await_refusal(connections):
    """Returns, once the queue is full, the connections that still wait."""
    left = list(connections)
    while True:
        connection = select.select(left, [], [], 120)[0][0]
        left.remove(connection)
        if status_of(connection) == 503:
            return left


def unanswered(connections):
    return len(connections) - len(select.select(connections, [], [], 0)[0])


def test_a_desktop_view_overtakes_lit_horizons_even_from_the_same_address(start_server):
    server = start_server("--threads", 1)
    with waiting(server.port, lit_horizons()) as load:
        left = await_refusal(load)
        server.get(f"/v1/lod/9/0/9.quads?{DESKTOP}")
        assert unanswered(left) > 16
        assert metric(server, "heavy_builds") <= 32
    assert "Traceback" not in server.log


@pytest.mark.slow
def test_a_horizon_that_two_callers_want_does_not_wait_in_the_greedy_ones_queue(start_server, tmp_path):
    chunkserve.open(tmp_path / "worlds/red", create=True).close()
    server = start_server("--threads", 1, location=tmp_path / "worlds", many=True)
    admin = bearer(Site(server.url, tmp_path / "worlds/red"))
    server.get("/worlds/red/v1/world")
    with waiting(server.port, lit_horizons(), prefix="/worlds/red") as load:
        left = await_refusal(load)
        assert server.http.get(f"/worlds/red{lit_horizons()[28][0]}", headers=admin).status_code == 200
        assert unanswered(left) > 16


@pytest.mark.slow
def test_behind_nginx_each_address_is_a_caller_whatever_its_headers_claim(start_server):
    server = start_server("--threads", 1)
    with running_nginx(server.port, server.port) as (url, _):
        claim, path = {"X-Forwarded-For": "127.0.0.2"}, lit_horizons(41)[-1][0]
        with (
            waiting(httpx.URL(url).port, lit_horizons(), claim) as load,
            httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2"), timeout=120) as other,
        ):
            left = await_refusal(load)
            assert other.get(url + path).status_code == 200
            assert unanswered(left) > 16


@pytest.mark.slow
def test_ordinary_moves_are_answered_while_the_slowest_batches_fill_the_queue(start_server):
    server = start_server("--threads", 1)
    with waiting(server.port, buried_moves((0.3, 0.9, 0.3), 33)) as load:
        left = await_refusal(load)
        # The first has the address of the load, and a token that is not valid is no error in a public world.
        for row, headers in enumerate([{"Authorization": "Bearer wrong"}, bearer(server), ELSEWHERE]):
            answer = server.http.post("/v1/queries", json=ordinary_moves(500 * row), headers=headers)
            assert answer.status_code == 200, answer.text
        assert unanswered(left) > 16
    assert "Traceback" not in server.log


@pytest.mark.slow
def test_streams_and_requests_of_one_address_make_way_for_anothers(start_server):
    server = start_server(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    with ExitStack() as crowd:
        statuses = [status_of(crowd.enter_context(raw_handshake(server))) for _ in range(60)]
        assert statuses[-1] == 503
        other = crowd.enter_context(raw_handshake(server, headers=["X-Forwarded-For: 203.0.113.7"]))
        assert status_of(other) == 101

        unfinished = {"Content-Length": 99}
        await_refusal(crowd.enter_context(waiting(server.port, [("/v1/queries", {"": 0})] * 10, unfinished)))
        assert server.http.get("/v1/world").status_code == 503
        assert server.http.get("/v1/world", headers=ELSEWHERE).status_code == 200


@pytest.fixture
def site(tmp_path):
    with (
        closing(chunkserve.create_app(tmp_path)) as app,
        hosted(app) as url,
        closing(Site(url, tmp_path)) as site,
    ):
        yield site


def test_in_a_mounted_world_a_stream_with_a_token_takes_the_memory_of_one_without(site, monkeypatch):
    monkeypatch.setattr(budget, "STREAMS", Allowance(300_000, "bytes"))
    with ExitStack() as stack:

        def first_text(**more):
            streams.append(stack.enter_context(open_stream(site, {"radius": 0})))
            streams[-1].send(move((0, 0, 0), **more))
            return json.loads(streams[-1].recv(120))

        streams = []
        while first_text()["type"] == "update":
            assert len(streams) < 5
        newest = streams[-2]
        assert first_text(token=token_for(site))["type"] == "update"
        while '"type":"error"' not in str(message := newest.recv(60)):
            pass
        assert json.loads(message)["status"] == 503


def test_a_download_that_nobody_reads_is_cut_off_for_another_callers(site, monkeypatch):
    monkeypatch.setattr(budget, "DOWNLOADS", Allowance(1, "bytes"))
    with site.http.stream(
        "GET", "/v1/lod/0/0/0.glb?greedy=false", headers={"Accept-Encoding": "identity"}
    ) as unread:
        assert site.http.get("/v1/lod/1/0/0.quads", headers=bearer(site)).status_code == 200
        with pytest.raises(httpx.RemoteProtocolError):
            unread.read()
