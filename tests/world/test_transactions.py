import random
import threading
from contextlib import closing

import numpy as np
import pytest

from chunkserve.errors import Busy, Problem
from chunkserve.voxels.coordinates import Grid
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.edits import transactions
from chunkserve.world.world import open_world
from chunkserve_storage.files import store as files
from chunkserve_storage.store import DiskFull, Unavailable


@pytest.fixture
def world(tmp_path):
    with closing(open_world(str(tmp_path), WorldOptions(generator="classic"))) as world:
        yield world


def put(cell, value):
    return lambda draft: draft.write(cell, np.full((1, 1, 1), value, np.uint32))


def cell_at(reader, cell):
    return int(reader.sample(Grid(cell, (1, 1, 1)))[0, 0, 0])


def submit_as_one_group(world, changes):
    return world.transact(lambda _: [world.submit(change) for change in changes]).result


def test_random_writes_across_the_wrap_match_a_plain_array(world):
    rng, shape = np.random.default_rng(1), np.array([50, 50, 50])
    expected = world.snapshot().sample(Grid((-25, -25, -25), tuple(shape.tolist())))

    def change(draft):
        for _ in range(3):
            nx, nz, ny = size = rng.integers(1, 25, 3)
            x, z, y = rng.integers(0, shape - size).tolist()
            cells, mask = rng.integers(0, 3, size, np.uint32), rng.random(size) < rng.choice([0.01, 0.5, 1])
            part = expected[x : x + nx, z : z + nz, y : y + ny]
            lap = 4096 * int(rng.integers(-2, 3))
            assert (
                draft.write((x - 25 + lap, y - 25, z - 25 - lap), cells, mask) == (part != cells)[mask].sum()
            )
            part[mask] = cells[mask]
            assert np.array_equal(draft.sample(Grid((-25, -25, -25), (50, 50, 50))), expected)
            assert np.array_equal(draft.sample(Grid((4071, -25, -25), (17, 50, 17), 3)), expected[::3, ::3])

    for _ in range(10):
        world.transact(change)
        assert np.array_equal(world.snapshot().sample(Grid((-25, -25, -25), (50, 50, 50))), expected)


def test_write_at_the_top_does_not_show_one_lap_of_keys_below(world):
    def change(draft):
        before = cell_at(draft, (0, 2047 - 4096, 0))
        put((0, 2047, 0), 7)(draft)
        assert cell_at(draft, (0, 2047 - 4096, 0)) == before

    world.transact(change)


@pytest.mark.parametrize("y", [2048, -2049])
def test_write_outside_the_height_commits_nothing(world, y):
    with pytest.raises(Problem, match="-2048 to 2047"):
        world.transact(lambda draft: [put((0, 0, 0), 7)(draft), put((0, y, 0), 7)(draft)])
    assert (world.snapshot().revision, len(world.snapshot().edits)) == (0, 0)


def test_change_that_ends_where_it_began_makes_no_revision(world):
    before = cell_at(world.snapshot(), (1, 2, 3))
    committed = world.transact(lambda draft: [put((1, 2, 3), value)(draft) for value in (7, before)])
    assert (committed, len(world.snapshot().edits)) == ((0, [1, 1]), 0)


def test_group_shares_one_commit_and_a_failure_in_it_stays_alone(world):
    def fail(draft):
        put((0, 0, 0), 8)(draft)
        put((99, 0, 0), 8)(draft)
        raise Problem("no")

    first, failed, last = submit_as_one_group(
        world, [put((0, 0, 0), 7), fail, lambda draft: put((1, 0, 0), cell_at(draft, (0, 0, 0)))(draft)]
    )
    assert (first.result().revision, last.result().revision, failed.exception().detail) == (1, 1, "no")
    snapshot = world.snapshot()
    assert (cell_at(snapshot, (0, 0, 0)), cell_at(snapshot, (1, 0, 0)), len(snapshot.edits)) == (7, 7, 1)


def test_failed_commit_fails_its_whole_group_and_not_the_next(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "MIN_FREE_BYTES", 1 << 60)
        outcomes = submit_as_one_group(world, [put((0, 0, 0), 7), lambda draft: cell_at(draft, (0, 0, 0))])
        assert all(isinstance(outcome.exception(), DiskFull) for outcome in outcomes)
    assert world.submit(put((0, 0, 0), 7)).result() == (1, 1)


def test_store_that_fails_in_the_middle_of_a_group_leaves_no_change_waiting(world, monkeypatch):
    def fail():
        raise Unavailable("the connection broke")

    monkeypatch.setattr(world.store.history, "newest_id", fail)
    for outcome in submit_as_one_group(world, [lambda _: None, put((0, 900, 0), 7), put((1, 900, 0), 7)]):
        assert isinstance(outcome.exception(timeout=10), Unavailable)
    assert len(world.snapshot().edits) == 0


def test_racing_increments_from_two_worlds_on_one_folder_are_all_counted(world, tmp_path):
    def increment(draft):
        return put((5, 5, 5), cell_at(draft, (5, 5, 5)) + 1)(draft)

    def count_up(writer, rng):
        for _ in range(25):
            writer.transact(increment) if rng.random() < 0.3 else writer.submit(increment).result()

    start = cell_at(world.snapshot(), (5, 5, 5))
    with closing(open_world(str(tmp_path))) as other:
        threads = [
            threading.Thread(target=count_up, args=((world, other)[n % 2], random.Random(n)))
            for n in range(6)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert cell_at(other.snapshot(), (5, 5, 5)) == cell_at(world.snapshot(), (5, 5, 5)) == start + 150


def test_full_queue_refuses_and_a_cancelled_change_never_runs(world, monkeypatch):
    monkeypatch.setattr(transactions, "MAX_WAITING", 2)

    def while_locked(_):
        cancelled, kept = world.submit(put((0, 0, 0), 7)), world.submit(put((99, 0, 0), 7))
        with pytest.raises(Problem, match="already waiting") as refusal:
            world.submit(put((0, 0, 0), 8))
        assert (type(refusal.value), cancelled.cancel()) == (Busy, True)
        return kept

    world.transact(while_locked).result.result()
    assert len(world.snapshot().edits) == 1


def test_authors_take_turns_and_one_who_fills_the_queue_leaves_room_for_another(world, monkeypatch):
    monkeypatch.setattr(transactions, "MAX_WAITING", 6)
    order = []

    def submit(author, number):
        return world.submit(lambda _: order.append((author, number)), author=author)

    def while_locked(_):
        outcomes = [submit("mallory", number) for number in range(6)]
        with pytest.raises(Busy):
            submit("mallory", 6)
        return outcomes + [submit("ada", number) for number in range(2)]

    for outcome in world.transact(while_locked).result:
        outcome.result()
    assert order[:5] == [("mallory", 0), ("ada", 0), ("mallory", 1), ("ada", 1), ("mallory", 2)]


def test_deleted_secret_is_replaced_by_a_new_one(world, tmp_path):
    old = world.secret()
    (tmp_path / "secret").unlink()
    assert len(old) == len(world.secret()) == 64
    assert old != world.secret() == (tmp_path / "secret").read_text().strip()
    readable = [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_mode & 0o044]
    assert [path for path in readable if world.secret().encode() in path.read_bytes()] == []
