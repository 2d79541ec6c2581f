"""Data on cells over HTTP: its edits beside those of cells, and worlds in which a million cells have it."""

import json
import random
import statistics
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from benchmarks.suites.edits import WRK_SCRIPT, edits_per_second
from benchmarks.timing import seconds
from chunkserve.voxels.cell import cube_of
from chunkserve.voxels.coordinates import Box
from chunkserve.world.edits.chunk_changes import indices_within
from chunkserve.world.overlap import chunks_of
from chunkserve.world.world import open_world
from tests.support.data_worlds import SIGN, create_world, set_data
from tests.support.editing import bearer, edit, fill
from tests.support.server import Server

LOAD_SECONDS = 3
SAMPLES = 200
# A field has 256 such cells in each chunk. A block has 4,096, which is the worst case for one edit.
LAYOUTS = {"a field": (1000, 1, 1000), "a block": (100, 100, 100)}
_FLOOR_Y = 304

# As the requests of the suite `edits`, but each writes the data of its cell.
DATA_SCRIPT = WRK_SCRIPT.replace('"set"', '"data"').replace('"cell":', '"data":')
SCRIPTS = {"cells": WRK_SCRIPT, "data": DATA_SCRIPT}


def run(report):
    with tempfile.TemporaryDirectory() as scratch:
        rates = [rate_of(Path(scratch, name), script) for name, script in SCRIPTS.items()]
        report.figure("single-cell edits from 32 clients, in 512 chunks", rates[0], "/s")
        report.figure("data edits from 32 clients, in the same chunks", rates[1], "/s")
        report.target("data edits, against single-cell edits", rates[1] / rates[0], at_least=0.8)
        for name, shape in LAYOUTS.items():
            measure_million(report, Path(scratch, name), name, shape)


def rate_of(folder, script):
    with Server(create_world(folder)) as server:
        edit(server, fill((0, 0, 0), (255, 31, 255), "brick"))
        return edits_per_second(server, 255, LOAD_SECONDS, script)


def measure_million(report, folder, name, shape):
    box = Box((0, _FLOOR_Y, 0), (shape[0] - 1, _FLOOR_Y + shape[1] - 1, shape[2] - 1))
    full, empty = (build(folder / kind, box, has_data=kind == "full") for kind in ("full", "empty"))
    started = time.perf_counter()
    with Server(full) as server:
        ready_seconds = time.perf_counter() - started
        with Server(empty) as other, closing(Client(server)) as client, closing(Client(other)) as bare:
            reads = [seconds(lambda: client.read(box)) for _ in range(SAMPLES)]
            # In turns, so that both meet the same disk.
            edits = [
                [seconds(lambda each=each: each.edit(box)) for each in (client, bare)] for _ in range(SAMPLES)
            ]
    with_data, without = np.median(edits, axis=0)
    name = f"{np.prod(shape):,} cells with data as {name}"
    report.target(f"{name}: ready", ready_seconds, "s", at_most=4)
    report.target(f"{name}: one read, median", 1000 * statistics.median(reads), "ms", at_most=5)
    report.figure(f"{name}: one edit, median", 1000 * with_data, "ms")
    report.target(f"{name}: that edit, against no data", with_data / without, at_most=1.3)


def build(folder, box, *, has_data):
    def change(draft):
        for chunk in chunks_of(box):
            indices = indices_within(box, chunk, np.arange(4096, dtype=np.uint16))
            draft.chunk(chunk).put(indices, cube_of(SIGN))
            if has_data:
                texts = {index: b'{"text":"%d"}' % random.getrandbits(16) for index in indices.tolist()}
                draft.data.put_texts(chunk, texts)

    with closing(open_world(create_world(folder))) as world:
        world.transact(change)
    return folder


class Client:
    """Reads and edits the data of random cells, over one connection."""

    def __init__(self, server):
        self._connection, self._headers = HTTPConnection("127.0.0.1", server.port), bearer(server)

    def read(self, box):
        at = "{},{},{}".format(*map(random.randint, *box))
        assert len(self._ask("GET", f"/v1/data?min={at}&max={at}")["cells"]) == 1

    def edit(self, box):
        op = set_data(map(random.randint, *box), {"text": str(random.random())})
        assert self._ask("POST", "/v1/edits", json.dumps({"ops": [op]}).encode())["changed"] == 1

    def close(self):
        self._connection.close()

    def _ask(self, method, path, body=None):
        self._connection.request(method, path, body, self._headers)
        return json.load(self._connection.getresponse())
