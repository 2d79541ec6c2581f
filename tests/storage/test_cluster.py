"""Several real servers on one PostgreSQL."""

import json
import os
import random
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from websockets.sync.client import connect

from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve_storage.opening import open_store, restore_store
from tests.support.cluster import DEAF, TOKEN, commit, member, metric, post, seen, stale_reads
from tests.support.daemons import eventually
from tests.support.editing import fill, number_in, numbered, set_cell
from tests.support.nginx import running_nginx
from tests.support.postgres import PASSWORD, execute, running_postgres

CRASHES, READS = (20, 2000) if os.environ.get("LONG_TESTS") else (1, 100)


def client(url):
    return httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False)


def start_together(stack, *starters):
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(starter) for starter in starters]
    for future in futures:
        if not future.exception():
            stack.enter_context(future.result())
    return [future.result() for future in futures]


@pytest.fixture(scope="module")
def servers(postgres):
    """Two servers and a deaf one, which race to create the world. Each test edits ground of its own."""
    url = postgres.new_database()
    with ExitStack() as stack:
        yield start_together(
            stack,
            lambda: member(url),
            lambda: member(url),
            lambda: member(url, "--tick-rate", 0, command=DEAF),
        )


def stream(server):
    url = f"ws://127.0.0.1:{server.port}/v1/stream?format=urls&radius=1"
    return connect(url, proxy=None, open_timeout=60)


@pytest.mark.slow
def test_servers_on_either_store_give_the_same_bytes_and_etags(servers, tmp_path):
    first, second, _ = servers
    ops = fill((-20, -3, -3), (5, 6, 3), "glass"), set_cell((4095, 0, 0), "air")
    revision = commit(first.http, *ops)
    with member(tmp_path / "world") as on_files:
        commit(on_files.http, *ops)
        for path in (
            "chunks/255/0/0.bytes",
            "chunks/9/0/9.lz4",
            "meshes/0/-1/0/0.glb?ao=true",
            "meshes/2/0/0/0.json",
            "lod/0/0/0.quads?radius=4",
            "lod/0/0/0?radius=4",
            "map.png?width=32&height=32",
        ):
            answers = [server.http.get(f"/v1/{path}", headers=seen(revision)) for server in (first, second)]
            answers.append(on_files.get(f"/v1/{path}"))
            assert len({(answer.headers["etag"], answer.content) for answer in answers}) == 1, path


def test_an_edit_on_one_server_reaches_a_stream_on_another(servers):
    first, second, _ = servers
    with stream(second) as websocket:
        websocket.send(json.dumps({"type": "move", "position": [1000, 500, 1000]}))
        assert json.loads(websocket.recv(60))["put"] == []
        revision = commit(first.http, set_cell((1000, 500, 1000), "stone"))
        while not (update := json.loads(websocket.recv(60)))["put"]:
            pass
    assert update["revision"] >= revision
    assert [(entry["id"], entry["triangles"]) for entry in update["put"]] == [("0/62/31/62", 12)]


def test_racing_expects_have_one_winner(servers):
    at, held = (1100, 500, 0), "air"
    with ThreadPoolExecutor(6) as pool:
        for turn in range(15):
            cells = [numbered(1 + 6 * turn + racer) for racer in range(6)]
            ops = [set_cell(at, cell, expect=held) for cell in cells]
            answers = list(pool.map(post, [server.http for server in servers * 2], ops))
            statuses = [answer.status_code for answer in answers]
            assert sorted(statuses) == [200] + [409] * 5
            held = cells[statuses.index(200)]


def test_a_server_that_hears_of_no_commit_still_serves_no_older_data(servers):
    first, _, deaf = servers
    ray = {"kind": "ray", "origin": [1200.5, 510, 0.5], "direction": [0, -1, 0], "max_distance": 20}
    for number in (1, 2, 3):
        revision = commit(first.http, set_cell((1200, 500, 0), numbered(number)))
        answer = deaf.get("/v1/cells/1200/500/0")
        assert (number_in(answer.json()), int(answer.headers["world-revision"])) == (number, revision)

    commit(first.http, set_cell((1200, 505, 0), "stone"))
    answer = deaf.http.post("/v1/queries", json={"queries": [ray]})
    assert answer.json()["results"][0]["cell"] == [1200, 505, 0]

    revision = commit(first.http, set_cell((1200, 506, 0), "stone"))
    with stream(deaf) as websocket:
        websocket.send(json.dumps({"type": "move", "position": [1200, 500, 0]}))
        assert json.loads(websocket.recv(60))["revision"] == revision


@pytest.mark.slow
def test_under_load_a_read_on_one_server_shows_the_edit_that_another_has_acknowledged(servers):
    assert stale_reads(*servers[:2], READS) == 0


def test_nginx_lets_requests_for_one_mesh_through_together():
    together = threading.Barrier(3, timeout=4)

    class Upstream(BaseHTTPRequestHandler):
        def do_GET(self):
            together.wait()
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as upstream, ThreadPoolExecutor(4) as pool:
        pool.submit(upstream.serve_forever, 0.02)
        try:
            with running_nginx(upstream.server_port, upstream.server_port) as (url, _), client(url) as proxy:
                answers = pool.map(proxy.get, ["/v1/meshes/0/0/0/0.glb?v=1"] * 3)
                assert [answer.status_code for answer in answers] == [204] * 3
        finally:
            upstream.shutdown()


@pytest.mark.slow
def test_a_server_whose_world_is_replaced_by_a_restore_serves_nothing_of_either(store_location):
    with member(store_location) as server, stream(server) as websocket:
        commit(server.http, set_cell((0, 500, 0), "stone"))
        server.get("/v1/cells/0/500/0")
        websocket.send(json.dumps({"type": "move", "position": [0, 900, 0]}))
        websocket.recv(60)
        if "://" in store_location:
            execute(store_location, "DROP SCHEMA chunkserve CASCADE")
        else:
            shutil.move(store_location, f"{store_location}.old")
        restore_store(store_location, new_documents(WorldOptions(generator="classic")), [], 1)

        assert "restart it" in json.loads(websocket.recv(60))["detail"]
        edit = post(server.http, set_cell((0, 501, 0), "stone"))
        for answer in (server.http.get("/v1/cells/0/500/0"), server.http.get("/readyz"), edit):
            assert (answer.status_code, "restart it" in answer.json()["detail"]) == (503, True)
        assert server.stop() == 0
        assert "Traceback" not in server.log
    with closing(open_store(store_location)) as store:
        assert (store.revision(), len(store.index().keys)) == (1, 0)


@pytest.mark.parametrize(("revision", "status"), [(10**9, 409), ("-1", 422), ("x", 422), ("9" * 5000, 422)])
def test_a_revision_that_the_world_never_had_is_refused(servers, revision, status):
    answer = servers[0].http.get("/v1/cells/0/0/0", headers=seen(revision))
    assert answer.status_code == status
    assert "World-Revision" in answer.json()["detail"]


def test_behind_nginx_a_client_that_follows_the_listing_never_sees_a_stale_mesh(servers):
    writer, second, deaf = servers
    with running_nginx(second.port, deaf.port) as (url, _), client(url) as proxy:
        old_url = None
        for count in range(1, 7):
            revision = commit(writer.http, set_cell((1600 + 2 * count, 500, 8), "stone"))
            # Each server in turn makes the listing, and either may be asked for its mesh.
            lister = (proxy, second.http)[count % 2]
            listing = lister.get("/v1/lod/100/31/0?radius=0", headers=seen(revision))
            [region] = listing.json()["regions"]
            assert region["triangles"] == 12 * count
            fresh = writer.get("/v1/meshes/0/100/31/0.glb").content
            # Each encoding has a cache entry of its own.
            for encoding, cache in [
                ("gzip", "MISS"),
                ("identity", "MISS"),
                ("gzip", "HIT"),
                ("identity", "HIT"),
            ]:
                mesh = proxy.get(region["url"], headers={"Accept-Encoding": encoding})
                assert (mesh.status_code, mesh.headers["x-cache"]) == (200, cache)
                assert mesh.headers.get("content-encoding", "identity") == encoding
                assert mesh.content == fresh
            assert proxy.get("/v1/meshes/0/100/31/0.glb", headers=seen(revision)).content == fresh
            assert region["url"] != old_url
            old_url = region["url"]


def test_nginx_passes_edits_streams_and_cors_and_logs_no_token(servers):
    with running_nginx(servers[0].port, servers[1].port) as (url, folder), client(url) as proxy:
        revision = commit(proxy, set_cell((1800, 500, 0), "stone"))
        with connect(f"ws{url[4:]}/v1/stream?format=urls&radius=0", proxy=None, origin=url) as websocket:
            websocket.send(json.dumps({"type": "move", "position": [1800, 500, 0]}))
            update = json.loads(websocket.recv(60))
        assert update["revision"] == revision
        for origin in (None, "http://localhost:1", "http://localhost:2", None):
            mesh = proxy.get(update["put"][0]["url"], headers={"Origin": origin} if origin else {})
            assert mesh.headers.get("access-control-allow-origin") == origin
        held = {"If-None-Match": mesh.headers["etag"]}
        for path in (update["put"][0]["url"], update["put"][0]["url"].partition("?")[0]):
            assert proxy.get(path, headers=held).status_code == 304
        assert proxy.get("/metrics").status_code == 404
        eventually(lambda: "/metrics" in (folder / "access.log").read_text())
        assert TOKEN not in "".join(path.read_text() for path in folder.glob("*.log"))


def test_nginx_goes_round_a_server_that_is_down(servers):
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        with running_nginx(down.getsockname()[1], servers[0].port) as (url, _), client(url) as proxy:
            for x in range(4):
                commit(proxy, set_cell((1900 + x, 500, 0), "stone"))


def test_nginx_never_gives_a_private_mesh_to_a_client_with_no_token(servers):
    with (
        member(servers[0].location, "--private", "--tick-rate", 0) as private,
        running_nginx(private.port, private.port) as (url, _),
        client(url) as proxy,
    ):
        admin = {"Authorization": f"Bearer {TOKEN}"}
        mesh_url = proxy.get("/v1/lod/50/0/50?radius=0", headers=admin).json()["regions"][0]["url"]
        assert proxy.get(mesh_url, headers=admin).status_code == 200
        assert proxy.get(mesh_url).status_code == 401


class Writer(threading.Thread):
    """Writes each number to cells of its own in two chunks, once, and notes how that ended."""

    def __init__(self, lane, url_of):
        super().__init__(daemon=True)
        self.lane, self.url_of = lane, url_of
        self.outcomes, self.stopping = [], threading.Event()
        self.start()

    def cells(self, index):
        return [
            (16 * half + index % 16, 512 + index // 256, 16 * self.lane + index // 16 % 16) for half in (0, 1)
        ]

    def run(self):
        with client("") as http:
            while len(self.outcomes) < 256 * 1024 and not self.stopping.is_set():
                http.base_url = self.url_of()
                try:
                    answer = post(http, *(set_cell(at, "stone") for at in self.cells(len(self.outcomes))))
                    outcome = answer.status_code, answer.headers.get("retry-after")
                except httpx.TransportError:
                    outcome = None, None
                self.outcomes.append(outcome)
                if outcome[0] != 200:
                    time.sleep(0.02)

    def wait_for(self, status, count=3):
        start = len(self.outcomes)
        eventually(lambda: [outcome[0] for outcome in self.outcomes[start:]].count(status) >= count, 60)

    def check(self, server):
        """Every acknowledged batch is there, and every other one is whole or absent."""
        chunks = {}
        for index, (status, _) in enumerate(self.outcomes):
            written = []
            for x, y, z in self.cells(index):
                path = f"/v1/chunks/{x // 16}/{y // 16}/{z // 16}.bytes"
                chunks[path] = chunks.get(path) or server.get(path).content
                written.append(chunks[path][4 * (x % 16 * 256 + z % 16 * 16 + y % 16) + 2] != 0)
            assert written == [True, True] or (status != 200 and written == [False, False]), index


def finish(writers, servers):
    for writer in writers:
        writer.stopping.set()
        writer.join()
    for server in servers:
        for writer in writers:
            writer.check(server)


@pytest.mark.slow
def test_killing_a_server_under_load_loses_no_acknowledged_edit(servers):
    survivor, pause = servers[0], random.Random(8)
    with ExitStack() as stack:
        victim = None
        writers = [
            Writer(lane, lambda lane=lane: (victim if lane and victim else survivor).url) for lane in range(4)
        ]
        stack.callback(lambda: [writer.stopping.set() for writer in writers])
        for _ in range(CRASHES):
            victim = stack.enter_context(member(survivor.location))
            writers[1].wait_for(200, 10)
            time.sleep(pause.random() / 10)
            victim.kill()
            writers[1].wait_for(None)
            writers[0].wait_for(200)
        assert {status for status, _ in writers[0].outcomes} == {200}
        finish(writers, [survivor])


@pytest.mark.slow
def test_through_a_crash_of_postgresql_writes_get_503_and_then_service_resumes():
    pause = random.Random(8)
    with running_postgres() as postgres, ExitStack() as stack:
        url = postgres.new_database()
        pair = start_together(stack, lambda: member(url), lambda: member(url, "--log-format", "json"))
        writers = [Writer(lane, lambda lane=lane: pair[lane % 2].url) for lane in range(4)]
        stack.callback(lambda: [writer.stopping.set() for writer in writers])
        for _ in range(CRASHES):
            for writer in writers:
                writer.wait_for(200)
            time.sleep(pause.random() / 10)
            postgres.crash()
            for writer in writers:
                writer.wait_for(503)
            assert pair[0].get("/healthz").json() == {"status": "ok"}
            postgres.start()
        for writer in writers:
            writer.wait_for(200)
        finish(writers, pair)
        assert {outcome for writer in writers for outcome in writer.outcomes} == {(200, None), (503, "1")}

        commit(pair[0].http, set_cell((0, 900, 0), numbered(7)))
        assert number_in(pair[1].get("/v1/cells/0/900/0").json()) == 7
        assert metric(pair[0], "commit_seconds_count", outcome="failed") >= 3
        for server in pair:
            eventually(lambda server=server: "again" in server.log)
            assert "lost postgresql://127.0.0.1" in server.log
            assert not any(text in server.log for text in (PASSWORD, TOKEN, "Traceback"))
        assert {"info", "warning"} == {json.loads(line)["level"] for line in pair[1].log.splitlines()}

        # A server that was up to date goes on reading, unless the client has seen more than it has.
        postgres.crash()
        revision = int(pair[1].get("/v1/meshes/1/99/0/99.quads").headers["world-revision"])
        assert pair[1].http.get("/v1/cells/0/0/0", headers=seen(revision + 1)).status_code == 503


def test_the_simulators_lease_moves_when_its_holder_dies(postgres):
    url = postgres.new_database()
    holders = """
        SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND datname = current_database()
    """

    def sand_height(server):
        ray = {"kind": "ray", "origin": [0.5, 2040, 0.5], "direction": [0, -1, 0], "max_distance": 512}
        [hit] = server.http.post("/v1/queries", json={"queries": [ray]}).json()["results"]
        return hit["cell"][1]

    with ExitStack() as stack:
        named = [
            lambda name=name: member(f"{url}?application_name={name}", "--tick-rate", 5) for name in "01"
        ]
        pair = start_together(stack, *named)
        commit(pair[0].http, set_cell((0, 2030, 0), "sand"))
        [(name,)] = eventually(lambda: execute(url, holders))
        holder, heir = pair[int(name)], pair[1 - int(name)]
        eventually(lambda: metric(holder, "moving_cells") == 1)
        assert metric(heir, "moving_cells") == 0
        holder.kill()
        eventually(lambda: metric(heir, "moving_cells") == 1)
        height = sand_height(heir)
        eventually(lambda: sand_height(heir) < height)
        assert execute(url, holders) == [(str(1 - int(name)),)]
