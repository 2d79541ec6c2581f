"""Stored ground answers as a plain array of the same cells does, whatever has become of its derived data."""

import random
import shutil
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.stock import Stock
from chunkserve.voxels.volume import Detail, Profile
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.overlap import chunks_of
from chunkserve.world.summaries import writer
from chunkserve.world.world import open_world
from chunkserve_storage.store import Commit, Damaged
from tests.support.building import fill, put
from tests.support.daemons import eventually
from tests.support.postgres import execute
from tests.support.surfaces import random_cells

# Across the wrap, and across the borders of eight bricks.
LOW, SIDE = np.array([-48, -48, -48]), 96
WHOLE = Grid(tuple(LOW.tolist()), (SIDE,) * 3)


def build_at_random(world, model, rng, boxes):
    for _ in range(boxes):
        size = rng.choice([1, 5, 16, 40, SIDE], 3)
        at = rng.integers(0, SIDE + 1 - size) // (grain := rng.choice([1, 16])) * grain
        materials = [[0], [Stock.STONE], [0, 3, 6, 8, 200], [2, 3]][rng.integers(4)]
        cells = random_cells(rng, tuple(size[[0, 2, 1]]), materials, rng.choice([0, 0.3]))
        put(world, (LOW + at).tolist(), cells)
        model[at[0] : at[0] + size[0], at[2] : at[2] + size[2], at[1] : at[1] + size[1]] = cells


def shapes_of(cells):
    return np.where(cells >> 24 == cells >> 16 & 255, cells >> 16 << 8, cells >> 8)


def heights_of(bits, count):
    return np.array([bits >> y & 1 for y in range(count)], bool)


def check_against(snapshot, model, rng, grids=40):
    claimed = 0
    for _ in range(grids):
        step = int(rng.choice([1, 1, 3, 9]))
        x, y, z = rng.integers(0, SIDE - 1, 3).tolist()
        cells = model[
            x : rng.integers(x, SIDE) + 1, z : rng.integers(z, SIDE) + 1, y : rng.integers(y, SIDE) + 1
        ]
        columns, lap = cells[::step, ::step], 4096 * int(rng.integers(-2, 3))
        nx, nz, ny = columns.shape
        grid = Grid(tuple((LOW + np.array([x + lap, y, z - lap])).tolist()), (nx, ny, nz), step)
        assert (snapshot.sample(grid) == columns).all()
        assert (shapes_of(snapshot.sample(grid, Detail.DRAWN)) == shapes_of(columns)).all()
        boxed = cells[: (nx - 1) * step + 1, : (nz - 1) * step + 1]
        for profile, held in ((snapshot.classify(grid), columns), (snapshot.classify_box(grid.box), boxed)):
            assert not (held[..., heights_of(profile.air, ny)] >> 16).any()
            buried = held[..., heights_of(profile.buried, ny)]
            assert (
                snapshot.palette.buries[buried >> 24].all()
                and snapshot.palette.buries[buried >> 16 & 255].all()
            )
            claimed += (profile.air | profile.buried).bit_count()
    assert claimed


@pytest.mark.parametrize("seed", range(3))
def test_every_answer_agrees_with_an_array_through_random_building(new_world, seed):
    rng, world = np.random.default_rng(seed), new_world(generator="classic")
    model = world.snapshot().sample(WHOLE)
    for _ in range(4):
        build_at_random(world, model, rng, 4)
        check_against(world.snapshot(), model, rng, 25)
    stored = np.concatenate(
        [
            world.snapshot().sample(Grid.of_chunk(chunk))
            for chunk in world.snapshot().edits.chunks_in(WHOLE.box)[0].tolist()
        ]
    )
    assert world.snapshot().used_materials() == {*np.unique(stored >> 24), *np.unique(stored >> 16 & 255)} - {
        0
    }


def test_stored_air_and_rock_are_known_as_such_whatever_was_generated_there(new_world):
    world = new_world(generator="classic")
    fill(world, (0, -32, 0), (32, 64, 32), 0)
    fill(world, (0, 16, 0), (32, 5, 32), Stock.BRICK)
    profile = world.snapshot().classify(Grid((0, -32, 0), (32, 64, 32)))
    assert profile.between(-32, 16).is_air and profile.between(21, 32).is_air
    assert profile.between(16, 21).is_buried
    assert profile.with_faces(1) == (16, 21)


def test_a_profile_has_faces_only_where_ground_meets_something_else():
    profile = Profile.of_surface(-20, 50, buried_below_y=-3, air_from_y=7)
    assert (profile.with_faces(1), profile.with_faces(9)) == ((-4, 7), (-11, 7))
    assert (profile.seen_from_above(), profile.air_from_y) == ((-4, 7), 7)
    assert len({*profile.between(-20, -3).with_faces(1)}) == len({*profile.between(6, 30).with_faces(1)}) == 1


class CountingReads:
    def __init__(self, world, monkeypatch):
        self.count, read = 0, world.store.get_versions

        def counted(digests):
            self.count += len(digests)
            return read(digests)

        monkeypatch.setattr(world.store, "get_versions", counted)


def spoil_files(location, how, chance):
    folder = Path(location, "derived")
    paths = sorted(folder.iterdir())
    contents = [path.read_bytes() for path in paths]
    assert len(paths) == 8
    if how == "deleted":
        return shutil.rmtree(folder)
    for number, path in enumerate(paths):
        path.write_bytes(spoiled(contents, number, how, chance))
    return None


def spoil_rows(location, how, chance):
    names, contents = zip(*execute(location, "SELECT * FROM chunkserve.derived"), strict=True)
    assert len(names) == 8
    execute(location, "DELETE FROM chunkserve.derived")
    for number, name in enumerate(names if how != "deleted" else ()):
        execute(
            location,
            "INSERT INTO chunkserve.derived VALUES (%s, %s)",
            [name, spoiled(contents, number, how, chance)],
        )


def spoiled(contents, number, how, chance):
    content, at = contents[number], chance.randrange(len(contents[number]))
    flipped = content[:at] + bytes([content[at] ^ 1 << chance.randrange(8)]) + content[at + 1 :]
    return {"cut": content[:at], "flipped": flipped, "swapped": contents[number - 1]}[how]


def test_derived_data_spares_reading_chunks_and_is_made_again_however_it_is_spoilt(
    store_location, monkeypatch
):
    rng, spoil = np.random.default_rng(5), spoil_rows if "://" in store_location else spoil_files
    with closing(open_world(store_location, WorldOptions(generator="classic"))) as world:
        model = random_cells(rng, (SIDE,) * 3, [0, 3, 6], 0.1)
        put(world, LOW.tolist(), model)

    def chunks_read():
        with closing(open_world(store_location)) as world:
            reads = CountingReads(world, monkeypatch)
            assert (shapes_of(world.snapshot().sample(WHOLE, Detail.DRAWN)) == shapes_of(model)).all()
            return reads.count

    assert chunks_read() == 0
    for how in ("deleted", "cut", "flipped", "swapped"):
        spoil(store_location, how, random.Random(1))
        assert chunks_read() > 0, how
        assert chunks_read() == 0, how


def test_sketches_that_a_killed_writer_left_behind_the_chunks_are_not_served(tmp_path):
    rng, folder = np.random.default_rng(6), tmp_path / "world"
    with closing(open_world(str(folder), WorldOptions(generator="classic"))) as world:
        model = world.snapshot().sample(WHOLE)
        build_at_random(world, model, rng, 12)
    shutil.copytree(folder / "derived", tmp_path / "older")
    with closing(open_world(str(folder))) as world:
        build_at_random(world, model, rng, 6)
    shutil.copytree(tmp_path / "older", folder / "derived", dirs_exist_ok=True)
    with closing(open_world(str(folder))) as world:
        check_against(world.snapshot(), model, rng)


def test_a_damaged_chunk_with_no_sketch_fails_only_the_reads_that_need_it(tmp_path):
    folder = tmp_path / "world"
    with closing(open_world(str(folder), WorldOptions(generator="classic"))) as world:
        fill(world, (0, 16, 0), (64, 16, 32), Stock.BRICK)
    (folder / "edited/001/001-001-000.bytes.lz4").write_bytes(b"rubbish")
    damaged, sound = Grid.of_chunk((1, 1, 0)), Grid.of_chunk((2, 1, 0))
    with closing(open_world(str(folder))) as world:
        assert (world.snapshot().sample(damaged, Detail.DRAWN) >> 24 == Stock.BRICK).all()  # as committed
        with pytest.raises(Damaged):
            world.snapshot().sample(damaged)
    shutil.rmtree(folder / "derived")
    with closing(open_world(str(folder))) as world:
        assert (world.snapshot().sample(sound, Detail.DRAWN) >> 24 == Stock.BRICK).all()
        assert not world.snapshot().classify(damaged).air
        with pytest.raises(Damaged, match="001-001-000"):
            world.snapshot().sample(damaged, Detail.DRAWN)


@pytest.mark.parametrize(("marked_cells", "is_lossy"), [(0, False), (1, False), (100, False), (4096, True)])
def test_a_bulk_read_has_every_tag_and_rotation_and_needs_chunks_only_if_they_have_many(
    store_location, monkeypatch, marked_cells, is_lossy
):
    rng = np.random.default_rng(7)
    model = np.full((2, 2, 2, 4096), 0x03030001, np.uint32)
    model[0] ^= 6  # the same tag all through
    model[0, 0] ^= 0x0400  # and rotation
    model[1, ..., 5::7] = 0x00030701  # wedges
    for chunk in model.reshape(8, -1):
        marked = rng.choice(4096, marked_cells, replace=False)
        chunk[marked[::2]] ^= rng.integers(1, 256, len(marked[::2]), np.uint32)
        chunk[marked] = chunk[marked] & 0xFFFF00FF | rng.integers(0, 24, marked_cells, np.uint32) << 8
    model = model.reshape(2, 2, 2, 16, 16, 16).transpose(0, 3, 1, 4, 2, 5).reshape(32, 32, 32)
    with closing(open_world(store_location, WorldOptions(generator="classic"))) as world:
        put(world, (-32, 16, 32), model)
    with closing(open_world(store_location)) as world:
        reads, grid = CountingReads(world, monkeypatch), Grid((-35, 19, 37), (30, 20, 40))
        with monkeypatch.context() as patch:
            patch.setattr("chunkserve.world.snapshot.BULK_CHUNKS", 8)
            cells = world.snapshot().sample(grid)
            apart = world.snapshot().sample(Grid((-31, 17, 34), (10, 30, 10), 3))
        world.snapshot().fill_chunk((-1, 2, 2), b"edited", chunk := np.empty((16, 16, 16), np.uint32))
        assert reads.count == 8 * is_lossy
        assert np.array_equal(apart, model[1:29:3, 2:30:3, 1:31])
        assert np.array_equal(chunk, model[16:, :16, 16:])
        assert np.array_equal(cells[3:, :27], model[:27, 5:, 3:23])
        assert np.array_equal(cells, world.snapshot().sample(grid))


@pytest.mark.parametrize("generator", ["classic", "landscape"])
def test_built_ground_reads_exactly_and_its_random_rotations_leave_summaries_small(tmp_path, generator):
    grid = Grid((0, -32, 0), (64, 96, 64))
    with closing(open_world(str(tmp_path / "world"), WorldOptions(generator=generator, seed=3))) as world:
        model = world.snapshot().sample(grid)
        model[5::16, :, 3::16] = 0x06060002
        put(world, grid.origin_cell, model)
    assert 0 < sum(path.stat().st_size for path in (tmp_path / "world/derived").iterdir()) < 96 * 300
    with closing(open_world(str(tmp_path / "world"))) as world:
        assert np.array_equal(world.snapshot().sample(grid), model)


def test_a_server_summarizes_a_world_that_came_with_no_summaries_by_itself(store_location, monkeypatch):
    monkeypatch.setattr(writer, "MIN_BACKFILL_CHUNKS", 8)
    monkeypatch.setattr(writer.KERNELS, "ready", ready := Future())
    ready.set_result(None)
    raw, grid = np.full(4096, 0x03030001, np.uint32).tobytes(), Grid((-32, 320, 0), (64, 32, 32))
    with closing(open_world(store_location, WorldOptions(generator="classic"))) as world:
        world.store.commit(lambda: Commit({world.size.key_of(chunk): raw for chunk in chunks_of(grid.box)}))
        world.summary_writer.backfill.wake()
        eventually(lambda: world.store.derived(writer.DONE_NAME))
    with closing(open_world(store_location)) as world:
        reads = CountingReads(world, monkeypatch)
        assert (world.snapshot().sample(grid, Detail.DRAWN) == 0x03030001).all()
        assert reads.count == 0
