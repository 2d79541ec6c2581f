import itertools
import re
import subprocess

import lz4.frame
import pytest

from chunkserve.errors import Problem
from chunkserve.voxels.coordinates import Box
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.pregen import Pregeneration
from chunkserve.world.world import open_world
from chunkserve_storage.chunk_files import chunk_path, keys_in
from chunkserve_storage.files.generated import GeneratedChunks
from tests.support.daemons import eventually
from tests.support.server import COMMAND, chunkserve, environment


def assert_files_hold_their_chunks(world, keys):
    for key in keys:
        frame = chunk_path(world.store.folder / "generated", key).read_bytes()
        assert lz4.frame.decompress(frame) == world.snapshot().chunk(chunk_of_key(key))


@pytest.mark.parametrize("generator", ["landscape", "classic"])
@pytest.mark.slow
def test_each_chunk_that_a_box_touches_gets_its_file_in_about_the_stated_space(new_world, generator):
    world = new_world(generator=generator)
    folder = world.store.folder / "generated"
    process = chunkserve("pregen", "--min", "-33,-100,4000", "--max", "32,90,4400", "--world", folder.parent)

    keys = set(map(WorldSize().key_of, itertools.product(range(-3, 3), range(-7, 6), range(250, 276))))
    assert set(keys_in(folder)) == keys
    assert_files_hold_their_chunks(world, keys)
    stated = re.match(
        r"2,028 chunks: 0 already there, 2,028 to write, about ([\d.,]+) (.)iB\n", process.stdout
    )
    stated_kib = float(stated[1].replace(",", "")) * {"K": 1, "M": 1024}[stated[2]]
    used_kib = int(subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()[0])
    assert 0.6 < stated_kib / used_kib < 1.5


@pytest.mark.slow
def test_a_killed_run_resumes_and_leaves_finished_files_alone(new_world):
    world = new_world(generator="classic")
    folder = world.store.folder / "generated"
    flags = ["pregen", "--world", folder.parent, "--center", "16,0,0", "--radius"]
    # Far more than it can finish before it is killed.
    with subprocess.Popen([*COMMAND, *flags, "20"], env=environment(), stdout=subprocess.PIPE) as process:
        try:
            eventually(lambda: any(keys_in(folder)), 120)
        finally:
            process.kill()
        process.communicate(timeout=60)  # the workers hold its output open until they end
    finished = {key: chunk_path(folder, key).stat().st_ino for key in keys_in(folder)}
    assert_files_hold_their_chunks(world, list(finished)[::20])

    # Three sides of this box are those of the first run, which began in their corner.
    box = ["--min", "-304,-320,-320", "--max", "-273,335,-1"]
    output = chunkserve("pregen", "--world", folder.parent, *box).stdout

    wanted = set(map(WorldSize().key_of, itertools.product(range(-19, -17), range(-20, 21), range(-20, 0))))
    assert f"1,640 chunks: {len(wanted & set(finished)):,} already there" in output
    assert wanted & set(finished) and wanted <= set(keys_in(folder))
    assert all(chunk_path(folder, key).stat().st_ino == inode for key, inode in finished.items())


def test_an_area_that_cannot_fit_is_refused_before_anything_is_written(new_world):
    folder = new_world(generator="classic").store.folder
    process = chunkserve("pregen", "--radius", 10**9, "--world", folder)
    assert process.stdout.startswith("16,777,216 chunks")
    assert process.returncode == 1 and "does not fit" in process.stderr
    assert not (folder / "generated").exists()


def test_reaching_the_limit_half_way_is_an_error(tmp_path):
    world = open_world(str(tmp_path / "world"), WorldOptions(generator="classic"))
    world.close()
    folder = tmp_path / "world" / "generated"
    plan = Pregeneration(world.snapshot().generator, folder, Box((0, 0, 0), (127, 127, 127)))
    with (
        pytest.raises(Problem, match="is full"),
        plan.running(2, lambda: GeneratedChunks(folder, max_bytes=1 << 20)) as counts,
    ):
        list(counts)
    assert 0 < len(list(keys_in(folder))) < plan.chunk_count


def test_a_database_store_is_told_that_there_is_nothing_to_write(postgres, tmp_path):
    url = postgres.new_database()
    open_world(url, WorldOptions(generator="classic")).close()
    process = chunkserve("pregen", "--radius", 2, "--store", url, cwd=tmp_path)
    assert process.returncode == 0 and "a database keeps only edits" in process.stdout
    assert not any(tmp_path.iterdir())
