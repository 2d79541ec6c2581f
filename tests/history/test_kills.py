"""SIGKILL at random moments, of writers and of the workers that feed and tick. LONG_TESTS=1 makes it 100."""

import multiprocessing
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import jwt
import numpy as np
import pytest

import chunkserve
from tests.support.daemons import eventually
from tests.support.plain_world import changes_in, read_cells
from tests.support.programs import ROOT
from tests.support.random_writer import HIGH, LOW, write_until_killed
from tests.support.server import Server, environment

KILLS = int(os.environ.get("KILLS", 100 if os.environ.get("LONG_TESTS") else 6))
SECRET = "s" * 32


def follow_feed(url, entries, is_finished):
    """On a new connection each time, so from any worker."""
    headers = {"Authorization": f"Bearer {jwt.encode({'role': 'admin'}, SECRET)}", "Connection": "close"}
    after = 0
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False) as http:
        while True:
            was_finished = is_finished()
            with suppress(httpx.TransportError):
                page = http.get("/v1/history", params={"after": after, "wait": 0.2}).raise_for_status().json()
                entries += page["entries"]
                after = page["next"]
                if was_finished and not page["entries"]:
                    return


def kill_a_worker(server, rng):
    children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children").read_text().split()
    workers = [pid for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(int(rng.choice(workers)), signal.SIGKILL)


@pytest.mark.slow
def test_replaying_the_feed_gives_exactly_the_world(store_location, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"] + f":{ROOT}")  # for the fork server
    rng, entries, acknowledged, finished = random.Random(1), [], {}, threading.Event()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["tests.support.random_writer"])
    with chunkserve.open(store_location, create=True, generator="classic") as world:
        cells = read_cells(world, LOW, HIGH)
    with (
        Server(store_location, "--workers", 2, env={"CHUNKSERVE_SECRET": SECRET}) as server,
        ThreadPoolExecutor() as pool,
    ):
        following = pool.submit(follow_feed, server.url, entries, finished.is_set)
        try:
            for kill in range(KILLS):
                receiver, sender = processes.Pipe(duplex=False)
                writer = processes.Process(target=write_until_killed, args=(store_location, kill, sender))
                writer.start()
                sender.close()
                for _ in range(rng.randint(1, 12)):
                    acknowledged |= receiver.recv()
                time.sleep(rng.uniform(0, 0.03))
                writer.kill()
                writer.join()
                assert writer.exitcode == -signal.SIGKILL
                with receiver, suppress(EOFError):
                    while True:
                        acknowledged |= receiver.recv()
                if kill % 25 == 2:
                    kill_a_worker(server, rng)
            eventually(lambda: any(entry["author"] == ":falling" for entry in entries))
        finally:
            finished.set()
        following.result()

    with chunkserve.open(store_location) as world:
        while later := world.history(after=len(entries))["entries"]:  # what fell after the feed had ended
            entries += later
        assert [entry["id"] for entry in entries] == list(range(1, len(entries) + 1))
        assert acknowledged == {number: entries[number - 1]["changed"] for number in acknowledged}
        assert np.all(np.diff([entry["revision"] for entry in entries]) >= 0)
        for entry in entries:
            listed = entry.get("cells") or world.history_entry(entry["id"], limit=65_536)["cells"]
            for at, (before, after) in changes_in(listed).items():
                assert cells[at] == before
                cells[at] = after
        assert read_cells(world, LOW, HIGH) == cells
    print(f"{KILLS} kills, {len(entries)} entries, {len(acknowledged)} acknowledged to a writer")
