"""Edits and probes among 2,000 streams that read nothing."""

import resource
import time
from contextlib import ExitStack, suppress

from benchmarks.timing import new_server
from tests.support.editing import fill, new_client, post_edits
from tests.support.raw_streams import raw_frame, raw_handshake
from tests.support.stream_client import move

STREAMS = 2000
CROWDS = {
    "idle": {"radius": 0},
    "greedy, at the largest view": {
        "radius": 127,
        "near": 4,
        "detail": 24,
        "format": "glb",
        "greedy": "false",
    },
    "greedy, at the default view": {"format": "glb", "ao": "true"},
}
_SECONDS = 8


def run(report):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(2 * STREAMS, hard), hard))
    for title, query in CROWDS.items():
        with new_server() as server, ExitStack() as crowd:
            outcomes = []
            for number in range(STREAMS):
                stream = crowd.enter_context(raw_handshake(server, query))
                stream.recv(1024)
                with suppress(OSError):
                    stream.sendall(raw_frame(move((number % 45 * 90, 0, number // 45 * 90)).encode()))
                if number % 100 == 0:
                    outcomes += _edit_and_probe(server, len(outcomes))
            end = time.monotonic() + _SECONDS
            while time.monotonic() < end:
                outcomes += _edit_and_probe(server, len(outcomes))
                time.sleep(0.2)
            report.target(
                f"{STREAMS:,} streams, {title}: peak memory",
                server.resident_mib("VmHWM"),
                "MiB",
                at_most=1536,
            )
            failures = sum(not answer.is_success for answer in outcomes)
            report.target(f"  failed, of {len(outcomes)} edits and probes", failures, "", at_most=0)
            report.figure("  the slowest", max(answer.elapsed.total_seconds() for answer in outcomes), "s")


def _edit_and_probe(server, number):
    with new_client(server) as http:
        batch = fill((0, 100, 0), (63, 100, 63), ("brick", "stone")[number % 2])
        return [post_edits(server, batch, http=http), http.get("/healthz"), http.get("/readyz")]
