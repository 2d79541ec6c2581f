"""The simulator among edits, failures and restarts."""

import os
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from chunkserve.simulation import simulator as simulator_module
from chunkserve.simulation.simulator import Simulator, Tick
from chunkserve.voxels.size import WorldSize, chunk_of_key
from chunkserve.voxels.stock import Stock
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.snapshot import Snapshot
from chunkserve.world.world import open_world
from chunkserve_storage.chunk_files import chunk_path
from chunkserve_storage.documents import CHECKPOINT_DOCUMENT
from chunkserve_storage.store import DiskFull
from tests.support.scenes import cubes, fill, materials, places, put, settle, tank

LONG = bool(os.environ.get("LONG_TESTS"))
SHAFT = (0, 20, 0), (0, 90, 0)


@pytest.fixture
def reads(monkeypatch):
    """The keys of the whole chunks that anyone reads: a simulator, or an edit."""
    keys, read = [], Snapshot.whole_chunks
    monkeypatch.setattr(Snapshot, "whole_chunks", lambda self, some: keys.extend(some) or read(self, some))
    return keys


def heights(world, material=Stock.SAND):
    return places(world, SHAFT, material)[:, 1].tolist()


def test_edits_by_another_worker_wake_cells_across_a_chunk_border(store_location):
    with (
        closing(open_world(store_location, WorldOptions(generator="classic"))) as world,
        closing(open_world(store_location)) as other,
    ):
        tank(other, *SHAFT)
        put(other, (0, 47, 0), cubes([[[Stock.STONE], [Stock.SAND]]]))
        world.catch_up()
        simulator = Simulator(world)
        settle(simulator)
        assert heights(world) == [48]
        fill(other, (0, 47, 0), (0, 47, 0), 0)
        world.catch_up()
        settle(simulator)
        assert heights(world) == [20]


@pytest.mark.parametrize(
    ("edited_y", "material", "sand_after"),
    [(49, Stock.BRICK, [50, 69]), (50, Stock.BRICK, [69]), (50, 0, [69]), (49, Stock.SAND, [49, 50, 69])],
)
def test_an_edit_between_plan_and_commit_is_kept(world, monkeypatch, edited_y, material, sand_after):
    tank(world, *SHAFT)
    for y in (50, 70):
        fill(world, (0, y, 0), (0, y, 0), Stock.SAND)
    simulator, transact = Simulator(world), world.transact

    def edit_first(change, **options):
        monkeypatch.undo()
        fill(world, (0, edited_y, 0), (0, edited_y, 0), material)
        return transact(change, **options)

    monkeypatch.setattr(world, "transact", edit_first)
    assert simulator.tick().moved_cells == 1
    assert heights(world) == sand_after
    assert materials(world, (0, edited_y, 0), (0, edited_y, 0)) == material
    settle(simulator)
    lowest = edited_y + 1 if material == Stock.BRICK else 20
    assert heights(world) == list(range(lowest, lowest + len(sand_after)))


def test_a_tick_that_cannot_commit_is_made_up_later(world, monkeypatch):
    tank(world, *SHAFT)
    fill(world, (0, 48, 0), (0, 49, 0), Stock.SAND)
    simulator = Simulator(world)
    with monkeypatch.context() as patch:
        patch.setattr("chunkserve_storage.files.store.MIN_FREE_BYTES", 1 << 62)
        for _ in range(3):
            with pytest.raises(DiskFull):
                simulator.tick()
    assert heights(world) == [48, 49]
    settle(simulator)
    assert heights(world) == [20, 21]


def test_a_damaged_chunk_stops_only_what_falls_onto_it(tmp_path, caplog):
    location = str(tmp_path / "world")
    with closing(open_world(location, WorldOptions(generator="classic"))) as world:
        tank(world, *SHAFT)
        fill(world, (0, 80, 0), (0, 80, 0), Stock.SAND)
    chunk_path(Path(location, "edited"), WorldSize().key_of((0, 2, 0))).write_bytes(b"rubbish")
    with closing(open_world(location)) as world:
        settle(Simulator(world))
        assert materials(world, (0, 48, 0), (0, 48, 0)) == Stock.SAND
    assert "000-002-000" in caplog.text


def test_an_idle_simulator_leaves_the_store_alone(world, monkeypatch, reads):
    tank(world, *SHAFT)
    fill(world, (0, 30, 0), (0, 40, 0), Stock.WATER)
    simulator = Simulator(world)
    settle(simulator)
    reads.clear()
    for method in ("changes_since", "commit", "get", "document"):
        monkeypatch.delattr(type(world.store), method)
    assert [simulator.tick() for _ in range(5)] == [Tick()] * 5
    assert not reads


def test_a_falling_cell_wakes_no_more_of_a_large_heap_than_of_a_small_one(new_world, reads):
    def work_beside_heap(width):
        world = new_world(generator="classic")
        tank(world, (0, 32, 0), (width, 120, 60))
        fill(world, (0, 32, 0), (width, 63, 60), Stock.SAND)
        simulator = Simulator(world)
        settle(simulator)
        fill(world, (3, 100, 3), (3, 100, 3), Stock.SAND)
        reads.clear()
        return settle(simulator), len(reads)

    assert work_beside_heap(40) == work_beside_heap(400 if LONG else 120)


def test_an_edit_inside_a_chunk_far_from_any_source_has_only_that_chunk_read(world, reads):
    simulator = Simulator(world)
    fill(world, (5, 37, 5), (5, 37, 5), Stock.BRICK)
    reads.clear()
    settle(simulator)
    assert reads == [world.size.key_of((0, 2, 0))]


@pytest.fixture
def large_world(store_location, monkeypatch):
    """Past the size for a checkpoint, which was saved while a grain was falling."""
    monkeypatch.setattr(simulator_module, "CHECKPOINT_CHUNKS", 100)
    with closing(open_world(store_location, WorldOptions(generator="classic"))) as world:
        fill(world, (512, 64, 512), (767, 64, 623), Stock.BRICK)
        tank(world, *SHAFT)
        fill(world, (0, 90, 0), (0, 90, 0), Stock.SAND)
        simulator = Simulator(world)
        while not world.store.document(CHECKPOINT_DOCUMENT):
            revision = world.store.revision()
            simulator.tick()
            assert world.store.revision() == revision + 1
        assert heights(world)[0] > 50
        yield world


def test_a_restart_reads_only_what_changed_since_the_checkpoint(large_world, reads):
    for step in range(40):
        fill(large_world, (100, 50, 100), (100, 50, 100), Stock.BRICK + step % 2)
    reads.clear()
    settle(Simulator(large_world))
    assert not [key for key in reads if 32 <= chunk_of_key(key)[0] < 48]
    assert heights(large_world) == [20]


@pytest.mark.parametrize(
    "content", [b"", b"{", b'{"format": 2}', b'{"revision": 1, "motions": {}, "awake": []}']
)
@pytest.mark.slow
def test_a_checkpoint_that_does_not_hold_is_ignored(large_world, content):
    large_world.transact(lambda draft: draft.put_document(CHECKPOINT_DOCUMENT, content))
    settle(Simulator(large_world))
    assert heights(large_world) == [20]


def test_a_material_that_is_given_a_motion_starts_to_move(large_world):
    simulator = Simulator(large_world)
    settle(simulator)
    config = large_world.store.document("world.toml").decode()
    before, brick, after = config.partition('name = "brick"')
    config = before + brick + after.replace('motion = "none"', 'motion = "powder"', 1)
    large_world.replace_config(Proposal(config.encode()))
    for _ in range(12):
        simulator.tick()
    assert not np.any(materials(large_world, (512, 64, 512), (767, 64, 623)))
