"""SIGKILL at random moments. LONG_TESTS=1 makes it 200 kills; KILLS and KILLS_SEED choose others."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import numpy as np
import pytest

from chunkserve.world.world import open_world
from tests.support.editing import new_client, numbered, post_edits, set_cell
from tests.support.server import Server

KILLS = int(os.environ.get("KILLS", 200 if os.environ.get("LONG_TESTS") else 4))
SEED = int(os.environ.get("KILLS_SEED", 1))
MOMENTS = ("any", "commit", "flush", "stop")


class Writer:
    """Its batch n marks cell n of all its chunks, so each chunk records which batches reached it."""

    def __init__(self, chunk_y, chunk_count):
        self.chunks = [(x - chunk_count // 2, chunk_y, 0) for x in range(chunk_count)]
        self.acknowledged = 0

    def send_next(self, server, http=None):
        lap, index = divmod(self.acknowledged, 4096)
        ops = [
            set_cell((16 * x + index // 256, 16 * y + index % 16, index // 16 % 16), numbered(lap + 1))
            for x, y, _ in self.chunks
        ]
        key = {"Idempotency-Key": f"{len(self.chunks)} {self.acknowledged}"}
        response = post_edits(server, *ops, headers=key, http=http)
        if response.status_code != 503:
            assert response.json()["changed"] == len(self.chunks)
            self.acknowledged += 1
        return response

    def send_until_killed(self, server):
        with new_client(server) as client, suppress(httpx.TransportError):
            while self.send_next(server, client).is_success:
                pass

    def applied_count(self, raws):
        """Fails unless all chunks hold exactly the first so many batches."""
        laps = []
        for raw in raws:
            cells = np.frombuffer(raw, np.uint8).reshape(4096, 4)
            laps.append(np.where(cells[:, 2], cells[:, 0], 0))
        count = int(laps[0].sum())
        assert (np.array(laps) == count // 4096 + (np.arange(4096) < count % 4096)).all()
        return count


def wait_for(moment, server, folder, rng):
    def spin_until(condition):
        deadline = time.monotonic() + 10
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.0001)

    time.sleep(rng.uniform(0, 1.2 if moment == "any" else 0.1))
    if moment == "commit":
        spin_until((folder / "journal.sqlite-journal").exists)
        time.sleep(rng.uniform(0, 0.001))
    elif moment != "any":
        if moment == "stop":
            server.process.terminate()
        staged = folder / "edited/000/.000-012-000.bytes.lz4.new"
        spin_until(lambda: staged.exists() or server.process.poll() is not None)
        time.sleep(rng.uniform(0, 0.02))


@pytest.mark.slow
def test_no_acknowledged_edit_is_lost_and_no_batch_is_half_applied(tmp_path):
    rng, folder, seen = random.Random(SEED), tmp_path / "world", Counter()
    writers = [Writer(10, 2), Writer(11, 12), Writer(12, 150)]
    for kill in range(KILLS):
        with ThreadPoolExecutor(3) as pool, Server(folder, "--generator", "classic") as server:
            for writer in writers:
                paths = ("/v1/chunks/{}/{}/{}.bytes".format(*chunk) for chunk in writer.chunks)
                unacknowledged = (
                    writer.applied_count(server.get(path).content for path in paths) - writer.acknowledged
                )
                assert unacknowledged in (0, 1)
                assert ("Idempotent-Replayed" in writer.send_next(server).headers) == bool(unacknowledged)
                seen["batches committed but not acknowledged"] += unacknowledged
            sending = [pool.submit(writer.send_until_killed, server) for writer in writers]
            wait_for(MOMENTS[kill % len(MOMENTS)], server, folder, rng)
        assert [future.result() for future in sending] == [None] * 3
        seen["kills inside a transaction"] += (folder / "journal.sqlite-journal").exists()
        seen["kills inside a flush"] += any(folder.glob("edited/*/.*.new"))
    open_world(str(folder)).close()
    assert not any(folder.glob("edited/*/.*.new"))
    (folder / "journal.sqlite").unlink()
    with closing(open_world(str(folder))) as world:
        for writer in writers:
            assert writer.applied_count(map(world.snapshot().chunk, writer.chunks)) - writer.acknowledged in (
                0,
                1,
            )
    print(f"{KILLS} kills, {sum(writer.acknowledged for writer in writers)} batches: {dict(seen)}")
