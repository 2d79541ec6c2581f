import os
import re
import signal
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from websockets.sync.client import connect

from tests.support.cluster import commit, member, metric
from tests.support.daemons import eventually
from tests.support.editing import set_cell

MESH_ROUTE = "/v1/meshes/{level}/{x}/{y}/{z}.{format}"
ANEW = {"Connection": "close"}


def test_metrics_count_what_happened_by_route(start_server):
    server = start_server("--generator", "classic")
    etag = server.get("/v1/meshes/0/0/0/0.glb").headers["etag"]
    server.get("/v1/meshes/0/0/0/0.glb")
    server.http.head("/v1/meshes/0/0/0/0.glb")
    server.http.get("/v1/meshes/0/0/0/0.glb", headers={"If-None-Match": etag})
    server.http.get("/v1/meshes/9/0/0/0.glb")
    server.http.get("/somewhere/else")

    counts = {"200": 3, "304": 1, "422": 1}
    assert {s: metric(server, "request_seconds_count", route=MESH_ROUTE, status=s) for s in counts} == counts
    outcomes = {"miss": 1, "hit": 2, "not_modified": 1}
    assert {each: metric(server, "answer_cache_total", outcome=each) for each in outcomes} == outcomes
    assert metric(server, "build_seconds_count", resource="mesh") == 1
    assert metric(server, "cache_bytes") > 0
    assert metric(server, "request_seconds_count", route="other", status="404") == 1
    assert "somewhere" not in server.get("/metrics").text


def workers_of(server):
    pid = server.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [int(child) for child in children if b"spawn_main" in Path(f"/proc/{child}/cmdline").read_bytes()]


@pytest.mark.slow
def test_metrics_add_up_over_workers_and_survive_the_death_of_one(tmp_path):
    with member(tmp_path / "world", "--workers", 2, "--tick-rate", 0) as server, ExitStack() as streams:
        workers = workers_of(server)
        assert len(workers) == 2
        server.http.headers.update(ANEW)
        server.get("/healthz")
        # With the other one stopped, each worker takes its own share.
        for stopped in workers:
            os.kill(stopped, signal.SIGSTOP)
            for _ in range(5):
                server.get("/v1/meshes/0/0/0/0.glb")
            streams.enter_context(connect(f"ws://127.0.0.1:{server.port}/v1/stream", proxy=None))
            os.kill(stopped, signal.SIGCONT)
        commit(server.http, set_cell((0, 99, 0), "stone"))

        def totals():
            return [
                metric(server, "request_seconds_count", route=MESH_ROUTE),
                metric(server, "answer_cache_total", outcome="miss"),
                metric(server, "commit_seconds_count", outcome="ok"),
                metric(server, "revision"),
                metric(server, "streams"),
            ]

        eventually(lambda: totals() == [10, 2, 1, 1, 2])
        # The hard case: it dies while the supervisor waits, for up to 30 seconds, for a sign of life.
        os.kill(workers[0], signal.SIGSTOP)
        time.sleep(1)
        os.kill(workers[0], signal.SIGKILL)
        eventually(lambda: re.search(rf"warning \[\d+\] worker {workers[0]} died", server.log), 20)
        eventually(lambda: totals() == [10, 2, 1, 1, 1])
