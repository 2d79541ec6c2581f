"""A world of 1,000,000 edited chunks, on both stores: its start, and one edit beside an empty world's."""

import itertools
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from benchmarks.timing import fetch, seconds
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from chunkserve_storage.chunk_files import chunk_path, chunk_path_text, encode
from chunkserve_storage.files.inventory import Inventory
from chunkserve_storage.keys import pack_key
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import digest_of
from tests.support.cluster import commit, member
from tests.support.editing import set_cell
from tests.support.postgres import execute, running_postgres

# 250 × 250 columns of 16 chunks, from y = −256 up to the ground.
SIDE, YS = 250, range(240, 256)
EDITS = 200

INSERT_CHUNKS = f"""
    INSERT INTO chunkserve.chunks
    SELECT key, 0, substr(sha256(substr(int4send(key), 2) || %s), 1, 16), %s
    FROM (
        SELECT (x << 16) + (y << 8) + z AS key
        FROM generate_series(0, {SIDE - 1}) x, generate_series({YS[0]}, {YS[-1]}) y,
            generate_series(0, {SIDE - 1}) z
    ) AS keys
"""


def run(report):
    with tempfile.TemporaryDirectory() as name:
        _measure(report, "folder", f"{name}/empty", f"{name}/large", _fill_folder)
    with running_postgres(fsync=True) as postgres:
        _measure(report, "PostgreSQL", postgres.new_database(), postgres.new_database(), _fill_database)


def _fill_folder(location, raw):
    """With links, which are quicker to make than files, and the same to a store."""
    folder, digests = Path(location), {}
    for x in range(SIDE):
        first, *others = keys = [pack_key(x, y, z) for y, z in itertools.product(YS, range(SIDE))]
        (path := chunk_path(folder / "edited", first)).parent.mkdir(parents=True)
        path.write_bytes(encode(raw))
        for key in others:
            os.link(path, chunk_path_text(folder / "edited", key))
        digests |= {key: digest_of(key, raw) for key in keys}
    Inventory(folder).append(digests, sync=True)
    (folder / "journal.sqlite").unlink()
    open_store(location).close()


def _fill_database(location, raw):
    execute(location, INSERT_CHUNKS, [raw, encode(raw)])
    execute(location, "VACUUM ANALYZE chunkserve.chunks")


def _longest_stall(server):
    """Each edit has the next horizon stamped again, over every edited chunk."""
    horizon = "/v1/lod/120/0/120.quads?radius=127"

    def work():
        for _ in range(20):
            commit(server.http, set_cell((random.randrange(1000, 2800), -40, 1920), "brick"))
            fetch(server.port, horizon)

    fetch(server.port, horizon)
    with ThreadPoolExecutor(1) as pool:
        working, waits = pool.submit(work), []
        while not working.done():
            waits.append(fetch(server.port, "/healthz")[0])
            time.sleep(0.002)
        working.result()
    return max(waits)


def _measure(report, kind, empty, large, fill):
    for location in (empty, large):
        with closing(open_world(location, WorldOptions(generator="classic"))) as world:
            raw = world.snapshot().chunk((0, -16, 0))
    fill(large, raw)
    with ExitStack() as stack:
        small = stack.enter_context(member(empty))
        for start in ("ready", "ready after a kill"):
            started = time.perf_counter()
            big = stack.enter_context(member(large))
            report.target(
                f"{kind}, 1,000,000 edited chunks: {start}", time.perf_counter() - started, "s", at_most=4
            )
            times = {small: [], big: []}
            for _, server in itertools.product(range(EDITS), times):
                op = set_cell((random.randrange(16 * SIDE), -40, random.randrange(16 * SIDE)), "brick")
                times[server].append(seconds(lambda server=server, op=op: commit(server.http, op)))
            # These chunks came with no summaries, and making them from rows takes over a minute.
            if kind == "folder" and start != "ready":
                stall_ms = 1000 * _longest_stall(big)
                report.target(
                    f"{kind}: longest /healthz during edits and horizons", stall_ms, "ms", at_most=10
                )
            big.kill()
        none, many = map(median, times.values())
        report.figure(f"{kind}: one edit in an empty world", 1000 * none, "ms")
        report.target(f"{kind}: one edit among 1,000,000 edited chunks, over that", many / none, at_most=1.3)
