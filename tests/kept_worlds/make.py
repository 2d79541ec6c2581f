"""`python -m tests.kept_worlds.make NAME GENERATOR…` stores a small world of each in a new folder NAME.

Each is kept as a folder, a backup and a PostgreSQL dump. Run it when a release changes a stored format.
If only a terrain file's meaning changes, keep just the backup and the `.json`: both stores restore that.
Never change or remove the worlds that are already here: they stand for the worlds of users.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import chunkserve
from chunkserve.cli.verbs import backup, restore
from chunkserve.http.access.grants import Admin
from chunkserve.http.access.tokens import Access
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.terrain_documents import new_documents
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.terrain_files.reading import read_terrain
from chunkserve.world.world import open_world
from chunkserve_storage.files import store as files
from chunkserve_storage.opening import open_store
from tests.kept_worlds.survey import FLUSHED, FURNISHED, JOURNALED, WHOLE_WORLD, terrain_hashes
from tests.support.editing import set_cell
from tests.support.postgres import programs_folder, running_postgres
from tests.support.textures import png
from tests.support.vox_files import model, vox_file

_HILL = (np.outer(*[np.arange(32) * np.arange(32, 0, -1) * 255 // 256] * 2)).astype(np.uint16)
# Wider than 4,096 cells, so that some keys are wide, and with each kind of file that a terrain can name.
_TERRAIN = """
size = 65536
slopes = true
values.land = "12 * noise(x, z, size=64, octaves=2) + 8 * image('bumps.png', x, z)"
layers = [
    { material = "stone", where = "y < land" },
    { material = "gold", over = ["stone"], where = "depth == 0" },
]
structures = [{ model = "post.vox", on = ["gold"], spacing = 16, turn = true }]
palette = [{ id = 40, name = "gold", color = "#e8c547", texture = "gold.png", data = { worth = 9 } }]
"""
_TERRAIN_FILES = {
    "bumps.png": png((90, 90, 90, 255)),
    "gold.png": png((232, 197, 71, 255)),
    "post.vox": vox_file(model((2, 1, 3), [(0, 0, 0, 1), (0, 0, 1, 1), (0, 0, 2, 1), (1, 0, 2, 2)])),
}
# Its structures have no `on`, and meet both a sea and leaves.
_SHORES = """
structures = [{ model = "post.vox", spacing = 4 }]
layers = [
    { material = "stone", where = "y < land" },
    { material = "sea", over = ["air"], where = "y < 0" },
    { material = "leaves", where = "y == 9 and %s" },
]
[values]
land = "12 * noise(x, z, size=16)%s"
"""
# With a shape of its own, which `FURNISHED` uses.
_FURNISHED = """
layers = [{ material = "stone", where = "y < 0" }]
palette = [{ id = 100, name = "sign", color = "#b8945f", public = ["text"], editable = ["text"] }]
"""
_TABLE = b'\n[[shapes]]\nid = 64\nname = "table"\nboxes = [[0, 13, 0, 16, 16, 16], [6, 0, 6, 10, 13, 10]]\n'
_TEXTS = {
    "furnished": _FURNISHED,
    "custom": _TERRAIN,
    "shores": _SHORES % ("x % 3 == 0", " + sin(x) * cos(z) + log(abs(x)) ** 0.5 - exp(sign(round(z / pi)))"),
    # Only release 0.2.0 makes a world of this.
    "slips": _SHORES % ("x % 3", " + pi - sin") + "pi = 4\nsin = 3\nslopes = true\nsize = 256\n",
}
_LASTING_HISTORY = b"\n[history]\ndays = 36500\n"


def options_of(generator, scratch):
    if generator in _TEXTS:
        (scratch / "terrain.toml").write_text(_TEXTS[generator])
        for name, content in _TERRAIN_FILES.items():
            (scratch / name).write_bytes(content)
        return WorldOptions(seed=7, file=read_terrain(scratch / "terrain.toml"))
    if generator == "heightmap":
        return WorldOptions(seed=7, generator=generator, settings={"span": 256, "high": 40}, levels=_HILL)
    return WorldOptions(seed=7, generator=generator)


def keep_folder(options, scratch, folder):
    """As a crash leaves it: some edits in their files, and some in the journal only."""
    files.FLUSH_SECONDS = 3600
    documents = new_documents(options) | {"secret": b"the secret of a kept world, which guards nothing"}
    documents["world.toml"] += _LASTING_HISTORY
    is_furnished = folder.name == "furnished"
    documents["world.toml"] += _TABLE * is_furnished
    open_store(str(scratch), lambda: documents).close()
    with closing(open_world(str(scratch))) as world:
        for author, cells in (("ada", FLUSHED), ("bo", JOURNALED)):
            world.store.flush()
            batch = EditBatch(
                ops=[set_cell(at, cell) for at, cell in cells.items()] + FURNISHED[author] * is_furnished
            )
            world.transact(batch.apply, author=author)
        shutil.copytree(scratch, folder, ignore=shutil.ignore_patterns("run"))
        record = {"token": Access(world.secret()).mint(Admin()), "terrain": terrain_hashes(world.snapshot())}
        record["textures"] = [texture.name for texture in world.snapshot().palette.textures]
    with chunkserve.open(scratch) as world:
        return record | {"history": world.history()["entries"], "data": world.data(*WHOLE_WORLD)}


def dump(backup_folder):
    with running_postgres() as postgres:
        restore.run(str(backup_folder), store=(url := postgres.new_database()))
        command = [programs_folder() / "pg_dump", "--inserts", "--no-owner", url]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    # Comments, and commands that only psql knows.
    return re.sub(r"(?m)^(--|\\).*\n|^\n", "", text)


if __name__ == "__main__":
    release = Path(__file__).with_name(sys.argv[1])
    release.mkdir()
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "world")
            record = keep_folder(options_of(name, Path(scratch)), folder, release / name)
            backup.run(str(release / f"{name}.backup"), world=folder)
        (release / f"{name}.sql").write_text(dump(release / f"{name}.backup"))
        (release / f"{name}.json").write_text(json.dumps(record, indent=2) + "\n")
