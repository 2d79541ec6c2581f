"""One caller loads a server as hard as its limits allow, while another edits, queries and asks for views."""

import itertools
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

from benchmarks.timing import new_server
from tests.support.editing import bearer, new_client, set_cell
from tests.support.loads import DESKTOP, buried_moves, lit_horizons, ordinary_moves, waiting

SECONDS = 10
BATCHES_A_SECOND = 10


def run(report):
    loads = {
        "32 batches of large buried moves": partial(_sent_once, buried_moves((8, 8, 8))),
        "32 batches of small buried moves": partial(_sent_once, buried_moves((0.3, 0.9, 0.3))),
        "40 lit horizons": partial(_sent_once, lit_horizons()),
        "a player's scattered edits": _scattered_edits,
    }
    for title, load in loads.items():
        with new_server("--seed", 1) as server:
            probes = _probes(server)
            for _, probe in probes.values():
                probe(server.http, -1).raise_for_status()
            with load(server), ThreadPoolExecutor(len(probes)) as pool:
                timed = {name: pool.submit(_paced, server, *probe) for name, probe in probes.items()}
                outcomes = {name: future.result() for name, future in timed.items()}
            peak_mib = server.resident_mib("VmHWM")
        failures = sum(status != 200 for statuses, _ in outcomes.values() for status in statuses)
        report.target(f"{title}: others' failures", failures, "requests", at_most=0)
        report.target(f"{title}: edit, p99", np.percentile(outcomes.pop("edit")[1], 99), "ms", at_most=250)
        for name, (_, milliseconds) in outcomes.items():
            report.figure(f"{title}: {name}, median", np.median(milliseconds), "ms")
        report.figure(f"{title}: peak memory", peak_mib, "MiB")


def _probes(server):
    """The seconds between requests, and how to send the nth. Each query and view is on new ground.

    The view has no token, so it shares the load's address.
    """
    admin = bearer(server)

    def edit(http, count):
        ops = [set_cell((count, 600, 0), "brick")]
        return http.post("/v1/edits", json={"ops": ops}, headers=admin)

    def query(http, count):
        return http.post("/v1/queries", json=ordinary_moves(32 * count), headers=admin)

    def view(http, count):
        return http.get(f"/v1/lod/{256 * 13 + 353 * count}/0/{256 * 20 + 100 * count}.quads?{DESKTOP}")

    return {"edit": (0.05, edit), "50 moves": (0.5, query), "desktop view": (2.5, view)}


def _paced(server, period_seconds, send):
    """Statuses, and milliseconds from when each was due, so that a stall counts for all that it delays."""
    statuses, waits = [], []
    with new_client(server) as http:
        start = time.monotonic()
        for count in range(round(SECONDS / period_seconds)):
            due = start + count * period_seconds
            time.sleep(max(due - time.monotonic(), 0))
            statuses.append(send(http, count).status_code)
            waits.append(1000 * (time.monotonic() - due))
    return statuses, waits


def _sent_once(requests, server):
    return waiting(server.port, requests)


@contextmanager
def _scattered_edits(server):
    """Each second a player with default limits sends ten batches, each of 1,024 cells in as many chunks."""
    box = {"min": [0, -512, 0], "max": [4095, 511, 4095]}
    player = bearer(server, {"role": "player", "sub": "scatterer", "exp": time.time() + 3600, "box": box})

    def batch(number):
        places = itertools.product(range(0, 512, 16), repeat=2)
        corner_x, corner_z, y = number % 8 * 512, number // 8 % 8 * 512, -8 - 16 * (number // 64)
        return json.dumps({"ops": [set_cell((corner_x + x, y, corner_z + z), "brick") for x, z in places]})

    def send_all(lane):
        def send(http, second):
            return http.post("/v1/edits", content=bodies[BATCHES_A_SECOND * second + lane], headers=player)

        return _paced(server, 1, send)[0]

    bodies = [batch(number) for number in range(SECONDS * BATCHES_A_SECOND)]
    with ThreadPoolExecutor(BATCHES_A_SECOND) as pool:
        sent = pool.map(send_all, range(BATCHES_A_SECOND))
        yield
        statuses = Counter(itertools.chain.from_iterable(sent))
    print(f"  the player's batches, by status: {dict(statuses)}")
