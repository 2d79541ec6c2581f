import select
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

from chunkserve.runtime.builds import MAX_HEAVY_BUILDS
from tests.support.cluster import metric
from tests.support.daemons import eventually

CLIENTS = MAX_HEAVY_BUILDS + 18


def test_under_overload_small_reads_go_on_the_rest_is_refused_and_leaving_cancels(start_server):
    server = start_server("--threads", 1)
    with ExitStack() as stack:
        clients = [
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(CLIENTS)
        ]
        for lap, client in enumerate(clients):
            path = f"/v1/lod/{293 * lap}/0/{1051 * lap}?radius=127&detail=24&ao=true"
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())

        eventually(
            lambda: metric(server, "request_seconds_count", route="/v1/lod/{x}/{y}/{z}", status="503") >= 10
        )
        answers = [
            stack.enter_context(HTTPResponse(client)) for client in select.select(clients, [], [], 0)[0]
        ]
        for answer in answers:
            answer.begin()
        refusal = next(answer for answer in answers if answer.status == 503)
        assert refusal.headers["Retry-After"] == "1"
        assert f"{MAX_HEAVY_BUILDS} heavy builds" in refusal.read().decode()

        for path in ("/healthz", "/v1/chunks/1/0/1.lz4", "/v1/meshes/0/3/0/3.glb", "/v1/lod/9/0/9.quads"):
            server.get(path)
        # They did not wait for the queue, which is still long.
        assert MAX_HEAVY_BUILDS / 2 < metric(server, "heavy_builds") <= MAX_HEAVY_BUILDS
        assert metric(server, "queued_jobs") > 0

    eventually(lambda: metric(server, "heavy_builds") == metric(server, "queued_jobs") == 0)
    assert metric(server, "builds_cancelled_total") > MAX_HEAVY_BUILDS / 2
    assert metric(server, "build_seconds_count", resource="view") < MAX_HEAVY_BUILDS / 2
    assert metric(server, "request_seconds_count", status="499") > MAX_HEAVY_BUILDS / 2
    assert "Traceback" not in server.log
