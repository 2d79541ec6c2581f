"""History: what it costs an edit, and searches among a million entries on both stores."""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

import chunkserve
from benchmarks.suites.edits import edits_per_second
from benchmarks.timing import new_server, seconds
from chunkserve.voxels.cell import cube_of
from chunkserve.voxels.size import WorldSize
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.history.records import BLOCK, CELL, ENTRY, Records, joined_names
from chunkserve.world.history.segments import make_segment
from chunkserve.world.history.upkeep import MERGED_RECORDS
from chunkserve.world.world import open_world
from chunkserve_storage.history import Series, now_ms
from chunkserve_storage.opening import restore_store
from tests.support.editing import bearer, edit, fill, new_client, set_cell
from tests.support.postgres import execute, running_postgres
from tests.support.programs import ROOT
from tests.support.server import Server

FIRST_RELEASE = "ea51535"
ENTRIES, PLAYERS = 1_000_000, 1000
# In chunks, high in the air. Every segment has most of these chunks, and an entry of most players.
TOWN_SHAPE, TOWN_Y = (16, 2, 16), 20
AIR, BRICK = cube_of(0), cube_of(22)


def run(report):
    _edit_rates(report)
    _feed(report)
    raws, segments = _town()
    documents = new_documents(WorldOptions())
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        for name, new_location in (
            ("folder", lambda: tempfile.mkdtemp(dir=folder)),
            ("PostgreSQL", postgres.new_database),
        ):
            _sizes(report, name, new_location())
            restore_store(location := new_location(), documents, raws.items(), ENTRIES, segments)
            _searches(report, name, location)


def _edit_rates(report):
    with tempfile.TemporaryDirectory() as folder:
        sources = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=ROOT, capture_output=True)
        if sources.returncode:
            return report.skip(f"this clone lacks the commit {FIRST_RELEASE}")
        subprocess.run(["tar", "-xC", folder], input=sources.stdout, check=True)
        old_command = {"command": (sys.executable, "-P", "-m", "app.cli"), "env": {"PYTHONPATH": folder}}
        with Server(f"{folder}/old", "--seed", 1, **old_command) as old, new_server("--seed", 1) as new:
            for name, width in (("in 512 chunks", 255), ("all over the world", 4095)):
                rounds = [[edits_per_second(server, width, 2) for server in (old, new)] for _ in range(2)]
                before, now = np.sum(rounds, axis=0)
                report.target(f"single-cell edits {name}, over 0.1.0", now / before, at_least=0.85)
    return None


def _feed(report):
    def hear(after):
        client.get(
            "/v1/history", params={"after": after, "wait": 9}, headers=bearer(server)
        ).raise_for_status()
        return time.perf_counter()

    delays = []
    with new_server("--workers", 2) as server, new_client(server) as client, ThreadPoolExecutor(1) as pool:
        for number in range(50):
            hearing = pool.submit(hear, number)
            time.sleep(0.03)
            edit(server, set_cell((number, 300, 0), "brick"))
            acknowledged = time.perf_counter()
            delays.append(1000 * (hearing.result() - acknowledged))
    report.target(
        "from an edit's answer to a waiting feed's, 95th percentile",
        np.percentile(delays, 95),
        "ms",
        at_most=20,
    )


def _sizes(report, name, location):
    def stored_bytes():
        if "://" not in location:
            return (Path(location) / "history.sqlite").stat().st_size
        execute(location, "VACUUM FULL chunkserve.history")
        return execute(location, "SELECT pg_total_relation_size('chunkserve.history')")[0][0]

    open_world(location, WorldOptions(generator="classic")).close()
    empty_bytes, rng = stored_bytes(), random.Random(1)
    with closing(open_world(location)) as world, ThreadPoolExecutor(8) as pool:

        def send(number):
            at = [rng.randrange(128), rng.randrange(-16, 16), rng.randrange(128)]
            world.submit(
                EditBatch(ops=[set_cell(at, 2 + number % 20)]).apply, author=f"player {number % 99}"
            ).result()

        list(pool.map(send, range(4000)))
    edited_bytes = stored_bytes()
    report.target(f"{name}: a single-cell edit", (edited_bytes - empty_bytes) / 4000, "bytes", at_most=100)
    with chunkserve.open(location) as world:
        changed = world.edit([fill((256, -32, 0), (511, 31, 255), "brick")])["changed"]
    cell_bytes = (stored_bytes() - edited_bytes) / changed
    report.target(f"{name}: a filled cell, over cells of random rotations", cell_bytes, "bytes", at_most=1)


def _town():
    """Chunks and segments, as merging would leave them. Each entry lays one brick, each in its own cell."""
    rng, chunk_count = np.random.default_rng(1), np.prod(TOWN_SHAPE)
    chunks = np.argwhere(np.ones(TOWN_SHAPE)) + np.array([0, TOWN_Y, 0])
    numbers, indices = np.divmod(rng.permutation(chunk_count * 4096)[:ENTRIES], 4096)
    town = np.full((chunk_count, 4096), AIR, "<u4")
    town[numbers, indices] = BRICK
    cells, entries = np.zeros(ENTRIES, CELL), np.zeros(ENTRIES, ENTRY)
    cells["id"] = entries["id"] = entries["revision"] = np.arange(1, ENTRIES + 1)
    cells["chunk"], cells["index"], cells["before"], cells["after"] = chunks[numbers], indices, AIR, BRICK
    entries["time_ms"], entries["changed"] = now_ms() - ENTRIES + entries["id"], 1
    entries["box"] = (16 * chunks[numbers] + np.stack([indices >> 8, indices & 15, indices >> 4 & 15], 1))[
        :, None
    ]
    entries["author"] = entries["id"] % PLAYERS
    authors, parts = joined_names(f"player {n}" for n in range(PLAYERS)), range(0, ENTRIES, MERGED_RECORDS)
    records = (
        Records(entries[n : n + MERGED_RECORDS], cells[n : n + MERGED_RECORDS], np.zeros(0, BLOCK), authors)
        for n in parts
    )
    raws = {
        WorldSize().key_of(chunk): raw.tobytes() for chunk, raw in zip(chunks.tolist(), town, strict=True)
    }
    return raws, [make_segment(Series.AUTHORS, some, [], 1 | 1 << 22) for some in records]


def _searches(report, name, location):
    with chunkserve.open(location) as world:
        world.edit([set_cell((0, 0, 0), "lamp")])  # loads the kernels
        listed = []
        listing = seconds(
            lambda: listed.extend(world.history(author="player 7", newest=True, limit=1000)["entries"])
        )
        undoing = seconds(lambda: listed.append(world.rollback(author="player 7")))
        assert len(listed) - 1 == listed.pop()["changed"] == 1000
        report.figure(f"{name}: one player's 1,000 entries, listed", listing, "s")
        report.target(f"{name}: listed and rolled back", listing + undoing, "s", at_most=1)

        def past(entry):
            assert len(world.history(min=entry["min"], max=entry["max"])["entries"]) == 2

        median = statistics.median(seconds(lambda entry=entry: past(entry)) for entry in listed[::50])
        report.target(f"{name}: one cell's past, median", 1000 * median, "ms", at_most=20)
