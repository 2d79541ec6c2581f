"""What 100,000 edited chunks cost a server that is asked for other ground."""

import itertools
import random
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.timing import fetch, seconds
from chunkserve.world.config import WorldOptions
from chunkserve.world.world import open_world
from chunkserve_storage.chunk_files import chunk_path, encode
from chunkserve_storage.opening import open_store
from tests.support.server import Server

EDITED_CHUNKS = 100_000
# Edits take the chunks from x = 144 on, and default views of these players reach x = 0…142.
PLAYERS = [(18 + 36 * i, 0, 36 * k) for i in range(4) for k in range(7)]


def run(report):
    with tempfile.TemporaryDirectory() as name:
        plain, edited = Path(name) / "plain", Path(name) / "edited"
        with closing(open_world(str(plain), WorldOptions(seed=random.randrange(10**6)))) as world:
            frame = encode(world.snapshot().chunk((0, 0, 0)))
        shutil.copytree(plain, edited)
        for x, z, y in itertools.islice(
            itertools.product(range(144, 256), range(256), range(4)), EDITED_CHUNKS
        ):
            path = chunk_path(edited / "edited", x << 16 | y << 8 | z)
            if not y and not z:
                path.parent.mkdir(parents=True)
            path.write_bytes(frame)
        report.figure(
            "rebuilding the journal from 100,000 files", seconds(lambda: open_store(str(edited)).close()), "s"
        )

        with Server(plain) as without:
            started = time.perf_counter()
            with Server(edited) as with_edits:
                report.target(
                    "ready with 100,000 edited chunks", time.perf_counter() - started, "s", at_most=5
                )
                times = {without: [], with_edits: []}
                for player in PLAYERS:
                    for server in random.sample(list(times), 2):
                        times[server].append(fetch(server.port, "/v1/lod/{}/{}/{}.quads".format(*player))[0])
                        time.sleep(0.02)  # for the writes behind the request
        none, many = map(statistics.mean, times.values())
        report.figure("a cold view with no edits, mean", 1000 * none, "ms")
        report.figure("the same views with 100,000 edited chunks elsewhere", 1000 * many, "ms")
        report.target("cold views with those edits, against none", many / none, at_most=1.2)
