"""`python -m tests.kept_worlds.make NAME` stores one small world of each generator in a new folder NAME.

Run it when a release changes a stored format. Never change or remove the worlds that are already here:
they stand for the worlds of users.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from chunkserve.http.access import Access
from chunkserve.http.grants import Admin
from chunkserve.world.config import WorldOptions
from chunkserve.world.edits import EditBatch
from chunkserve.world.world import open_world
from chunkserve_storage.files import store as files
from tests.kept_worlds.survey import FLUSHED, JOURNALED, terrain_hashes
from tests.support.editing import set_cell

_HILL = (np.outer(*[np.arange(32) * np.arange(32, 0, -1) * 255 // 256] * 2)).astype(np.uint16)
WISHES = {
    "classic": WorldOptions(seed=7, generator="classic"),
    "landscape": WorldOptions(seed=7, generator="landscape"),
    "heightmap": WorldOptions(
        seed=7, generator="heightmap", settings={"span": 256, "high": 40}, levels=_HILL
    ),
}


def keep(options, folder):
    """As a crash leaves it: some edits in their files, and some in the journal only."""
    files.FLUSH_SECONDS = 3600
    with tempfile.TemporaryDirectory() as scratch, closing(open_world(scratch, options)) as world:
        for cells in (FLUSHED, JOURNALED):
            world.store.flush()
            world.transact(EditBatch(ops=[set_cell(at, cell) for at, cell in cells.items()]).apply)
        shutil.copytree(scratch, folder, ignore=shutil.ignore_patterns("run"))
        return {"token": Access(world.secret()).mint(Admin()), "terrain": terrain_hashes(world.snapshot())}


if __name__ == "__main__":
    release = Path(__file__).with_name(sys.argv[1])
    release.mkdir()
    for name, options in WISHES.items():
        (release / f"{name}.json").write_text(json.dumps(keep(options, release / name), indent=2) + "\n")
