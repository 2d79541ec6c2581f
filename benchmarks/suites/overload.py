"""50 clients ask for cold horizon views, while others go on with small and cached reads."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np

from benchmarks.timing import fetch, new_server

CLIENTS = 50
SECONDS = 12
CACHED_PATH = "/v1/meshes/1/0/0/0.glb"


def run(report):
    for suffix, name in ((".glb", "GLB"), ("", "listings")):
        with new_server("--seed", 1) as server:
            fetch(server.port, CACHED_PATH)
            statuses, waits = _under_load(server.port, suffix)
            peak_mib = server.resident_mib("VmHWM")
        title = f"{CLIENTS} clients on cold horizon {name}"
        report.figure(f"{title}: served in {SECONDS} s", statuses.pop(200, 0), "views")
        report.figure(f"{title}: refused with 503", statuses.pop(503, 0), "times")
        assert not statuses, statuses
        report.target(f"{title}: peak memory", peak_mib, "MiB", at_most=1536)
        report.target(
            f"{title}: cached mesh, p99", np.percentile(waits["cached mesh"], 99), "ms", at_most=100
        )
        for probe, milliseconds in waits.items():
            report.figure(f"{title}: {probe}, median", np.median(milliseconds), "ms")
            report.figure(f"{title}: {probe}, worst", max(milliseconds), "ms")


def _under_load(port, suffix):
    deadline, choose, statuses = time.monotonic() + SECONDS, random.Random(8), []

    def ask_for_horizons():
        while time.monotonic() < deadline:
            # The lattice of regions falls on other ground in each lap of the world, so few meshes are shared.
            path = f"/v1/lod/{choose.randrange(27 * 256)}/0/{choose.randrange(27 * 256)}{suffix}?radius=127"
            try:
                statuses.append(status := _get_until(port, path, deadline))
            except TimeoutError:
                return
            if status == 503:
                time.sleep(1)

    probes = {
        "cached mesh": (0.01, lambda _: CACHED_PATH),
        "/healthz": (0.05, lambda _: "/healthz"),
        "cold chunk": (0.05, lambda count: f"/v1/chunks/{count}/0/77.lz4"),
        "cold default view": (1.5, lambda count: f"/v1/lod/{256 * 13 + 36 * count}/0/{256 * 20}.quads"),
    }
    with ThreadPoolExecutor(CLIENTS + len(probes)) as pool:
        waits = {name: pool.submit(_probe, port, deadline, *probe) for name, probe in probes.items()}
        for client in [pool.submit(ask_for_horizons) for _ in range(CLIENTS)]:
            client.result()
    return Counter(statuses), {name: future.result() for name, future in waits.items()}


def _get_until(port, path, deadline):
    with closing(HTTPConnection("127.0.0.1", port, timeout=max(deadline - time.monotonic(), 0.01))) as client:
        client.request("GET", path)
        response = client.getresponse()
        while response.read(1 << 20):
            if time.monotonic() > deadline:
                raise TimeoutError
        return response.status


def _probe(port, deadline, period_seconds, path_of):
    """Milliseconds from when each request was due, so that a stall counts against all that it delays."""
    start, waits = time.monotonic(), []
    with closing(HTTPConnection("127.0.0.1", port)) as client:
        for count in range(int((deadline - start) / period_seconds)):
            due = start + count * period_seconds
            time.sleep(max(due - time.monotonic(), 0))
            client.request("GET", path_of(count))
            response = client.getresponse()
            body = response.read()
            assert response.status == 200, body
            waits.append(1000 * (time.monotonic() - due))
    return waits
