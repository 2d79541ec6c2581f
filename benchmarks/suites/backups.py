"""`backup` and `restore` as whole commands, on both stores."""

import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.timing import seconds
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from chunkserve_storage.opening import restore_store
from tests.support.postgres import running_postgres
from tests.support.server import chunkserve

CHUNKS = 20_000


def run(report):
    with tempfile.TemporaryDirectory() as name, running_postgres(fsync=True) as postgres:
        folder, source = Path(name), postgres.new_database()
        with closing(open_world(str(folder / "seed"), WorldOptions(seed=1))) as world:
            documents = {name: world.store.document(name) for name in world.store.document_names()}
            raws = [world.snapshot().chunk((x, y, 0)) for x in range(256) for y in (-1, 0)]
        restore_store(source, documents, ((key, raws[key % len(raws)]) for key in range(CHUNKS)), 1)
        for title, *arguments in (
            ("backup from PostgreSQL", "backup", folder / "first", "--store", source),
            ("restore to a folder", "restore", folder / "first", "--world", folder / "world"),
            ("backup from a folder", "backup", folder / "second", "--world", folder / "world"),
            ("restore to PostgreSQL", "restore", folder / "second", "--store", postgres.new_database()),
        ):
            taken = seconds(lambda arguments=arguments: chunkserve(*arguments).check_returncode())
            report.figure(f"{title}, {CHUNKS:,} edited chunks", taken, "s")
