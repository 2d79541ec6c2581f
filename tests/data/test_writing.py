"""Data through the library: its ops, its limits, history, rollback, falling cells, clips and damage."""

import random
from contextlib import closing

import numpy as np
import pytest

import chunkserve
from chunkserve.cli.verbs import backup, restore, verify
from chunkserve.simulation.simulator import Simulator
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.world import open_world
from tests.support.data_worlds import CHEST, by_position, copy, create_world, set_data
from tests.support.editing import fill, set_cell
from tests.support.opened import opened_by
from tests.support.server import chunkserve as run

AT, OTHER = (4, 209, 2), (-20, 209, 2)
ALL = (-2048, -2048, -2048), (2047, 2047, 2047)


def held(world, box=ALL):
    return by_position(world.data(*box))


def nested(depth):
    return {"a": nested(depth - 1) if depth > 1 else 1}


def test_a_batch_moves_an_item_or_changes_nothing(world):
    world.edit([set_cell(AT, "chest", data={"items": ["axe"], "owner": "ada"}), set_cell(OTHER, "chest")])
    move = [
        set_data(OTHER, {"items": ["axe"]}, expect={"items": None}),
        set_data(AT, {"items": [], "owner": None}, expect={"items": ["axe"]}),
    ]
    outcome = world.edit(move)
    assert (outcome["revision"], outcome["changed"], outcome["removed"], outcome["placed"]) == (2, 2, {}, {})
    with pytest.raises(chunkserve.Conflict) as conflict:
        world.edit([set_data(OTHER, {"lost": 1}), move[1]])
    assert (conflict.value.members["op"], conflict.value.members["data"]) == (1, {"items": []})
    assert held(world) == {AT: {"items": []}, OTHER: {"items": ["axe"]}}
    assert world.edit([set_data(AT, {"items": []})])["id"] is None


def test_expect_compares_as_json_does(world):
    world.edit([set_cell(AT, "chest", data={"n": [1], "o": {"a": 1, "b": 2}})])
    world.edit([set_data(AT, {}, expect={"n": [1.0], "o": {"b": 2, "a": 1}})])
    for expect in ({"n": [True]}, {"n": None}, {"o": {"a": 1}}, {"x": 0}):
        with pytest.raises(chunkserve.Conflict):
            world.edit([set_data(AT, {}, expect=expect)])


@pytest.mark.parametrize(
    ("cell", "stays"),
    [
        ({"material": "chest", "shape": "stairs", "rotation": 7}, True),
        ({"material": "chest", "shape": "cube"}, True),
        ({"type": 1, "rotation": 3, "side_a": "sea", "side_b": "chest"}, True),
        ({"type": 17, "rotation": 128, "side_a": "chest", "side_b": "sea"}, True),
        ({"type": 17, "rotation": 128, "side_a": "brick", "side_b": 0}, False),
        ("air", False),
    ],
)
def test_data_lasts_as_long_as_the_material(world, cell, stays):
    world.edit([set_cell(AT, "chest", data={"a": 1})])
    world.edit([set_cell(AT, cell)])
    [change] = world.history(after=1)["entries"][0]["cells"]
    assert (change["before"]["data"], change["after"].get("data")) == ({"a": 1}, {"a": 1} if stays else None)
    assert bool(held(world)) == stays


def test_writing_an_array_removes_the_data_of_the_materials_that_it_replaces(world):
    world.edit([set_cell((x, 200, 0), "chest", data={"x": x}) for x in (0, 1)])
    world.write((0, 200, 0), [[[CHEST]], [[3]]])
    assert held(world) == {(0, 200, 0): {"x": 0}}


def random_op(rng, materials, data):
    """Returns an op near the wrap, and does the same to two arrays indexed [x, y, z]."""
    corner = np.array([2044, 204, -4])
    at, size = [rng.randrange(5) for _ in range(3)], [rng.randint(1, 3) for _ in range(3)]
    low, high = (corner + at).tolist(), (corner + at + size - 1).tolist()
    box = tuple(slice(first, first + count) for first, count in zip(at, size, strict=True))
    name, kind, at = rng.choice(["chest", "chest", "sign", "air"]), rng.randrange(10), tuple(at)
    if kind < 3 and name != "air":
        materials[at], data[at] = name, {rng.choice("ab"): rng.randrange(3)}
        return set_cell(low, name, data=data[at])
    if kind < 5 and materials[at] != "air":
        changed = {rng.choice("ab"): rng.choice([None, 1, "é"])}
        data[at] = {
            key: each for key, each in ((data[at] or {}) | changed).items() if each is not None
        } or None
        return set_data(low, changed)
    if kind < 7:
        data[box][materials[box] != name], materials[box] = None, name
        return fill(low, high, name)
    if kind == 7:
        materials[box], data[box] = "air", None
        return {"op": "reset", "min": low, "max": high}
    turn, air, to = rng.randrange(4), rng.random() < 0.5, [rng.randrange(5) for _ in range(3)]
    turned = [np.rot90(each[box], turn, axes=(2, 0)).copy() for each in (materials, data)]
    target = tuple(slice(first, first + count) for first, count in zip(to, turned[0].shape, strict=True))
    for each, source in zip((materials, data), turned, strict=True):
        np.copyto(each[target], source, where=air | (turned[0] != "air"))
    return copy(low, high, (corner + to).tolist(), turn=turn, air=air)


def test_random_ops_agree_with_a_model_and_roll_back_and_restore(store_location, tmp_path):
    rng, box = random.Random(1), ((2044, 204, -4), (2051, 211, 3))
    materials, data, states = np.full((8, 8, 8), "air", object), np.full((8, 8, 8), None), {0: []}
    with chunkserve.open(create_world(store_location)) as world:
        for _ in range(50):
            outcome = world.edit([random_op(rng, materials, data) for _ in range(6)])
            places = np.argwhere(data.astype(bool))
            assert held(world, box) == {tuple(np.add(at, box[0]).tolist()): data[tuple(at)] for at in places}
            states[outcome["id"]] = world.data(*box)
    backup.run(str(tmp_path / "backup"), store=store_location)
    restore.run(str(tmp_path / "backup"), store=str(tmp_path / "restored"))
    for location in (store_location, tmp_path / "restored"):
        with chunkserve.open(location) as world:
            assert world.data(*box) == states[50] != []
            for first in (40, 17, 0):
                assert (
                    world.rollback(ids=list(range(first + 1, first + {40: 11, 17: 24, 0: 18}[first])))["kept"]
                    == 0
                )
                assert world.data(*box) == states[first]
            assert not len(stored_keys(location))


def stored_keys(location):
    with closing(open_world(str(location))) as world:
        return world.store.index().keys


def test_a_rollback_keeps_a_cell_whose_data_another_has_changed(world):
    world.edit([set_cell(AT, "chest"), set_cell(OTHER, "chest", data={"a": 1})], author="ada")
    world.edit([set_data(AT, {"items": ["axe"]})], author="bo")
    outcome = world.rollback(author="ada")
    assert (outcome["changed"], outcome["kept"], held(world)) == (1, 1, {AT: {"items": ["axe"]}})


def test_data_on_generated_ground_lasts_and_changes_no_stamp(tmp_path):
    deep = (0, -900, 0)
    with chunkserve.open(location := create_world(tmp_path / "world")) as world:
        assert world.edit([set_data(deep, {"ore": 3})])["revision"] == 1
        world.edit([set_cell((1, -900, 0), "air")])
        world.rollback(ids=[2])
    with closing(open_world(location)) as world:
        assert not any(world.snapshot().edits.total_stamp())
    with chunkserve.open(location) as world:
        assert held(world) == {deep: {"ore": 3}}
        world.edit([{"op": "reset", "min": deep, "max": deep}])
        assert not held(world)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"a": "x" * 16_377}, "at most 16,384 bytes"),
        (nested(33), "nested more than 32"),
        ([1], "valid dictionary"),
        ({"a": [float("nan")]}, "JSON has no nan"),
        ({"a": 2**64}, "64 bits"),
        ({"a": "\ud800"}, "not JSON"),
        ({"a": {1: 2}}, "not JSON"),
        ({"a": b"x"}, "type bytes"),
    ],
)
def test_bad_data_is_refused_with_its_cause(data, cause):
    for op in (set_cell(AT, "chest", data=data), set_data(AT, data), set_data(AT, {}, expect=data)):
        with pytest.raises(ValueError, match=cause):
            EditBatch(ops=[op])


def test_the_limits_of_a_cell_and_of_a_chunk_are_exact(world):
    largest = {"a": "x" * 16_376}
    world.edit([set_cell((x, 200, z), "chest", data=largest) for x in range(8) for z in range(8)])
    for op, cause in [
        (set_data((0, 200, 0), {"b": 1}), "at most 16,384 bytes"),
        (set_cell((9, 200, 9), "chest", data={"b": 1}), "holds 1,048,576 bytes"),
        (set_data((9, 200, 9), {"b": 1}), "is air"),
    ]:
        with pytest.raises(chunkserve.Problem, match=cause):
            world.edit([op])
    with pytest.raises(chunkserve.Problem, match="writes more than"):
        world.edit([copy((0, 200, 0), (7, 200, 7), (16 * n, 200, 0)) for n in range(1, 66)])
    world.edit([set_cell((0, 200, 0), "air"), set_cell((9, 200, 9), "chest", data=nested(32))])
    assert len(held(world)) == 64


def test_a_batch_with_no_data_keeps_the_digest_that_it_had():
    text = EditBatch(ops=[set_cell((1, 2, 3), "brick")]).model_dump_json()
    assert text == '{"ops":[{"op":"set","at":[1,2,3],"cell":"brick","expect":null}]}'


def test_a_cell_stays_while_it_has_data_and_falls_when_that_goes(world):
    def settle():
        for _ in range(20):
            simulator.tick()
        return world.read((0, 200, 0), (0, 205, 0))[0, :, 0, 2].nonzero()[0].tolist()

    simulator = Simulator(opened_by(world))
    tube = [fill((-1, 199, -1), (1, 206, 1), "brick"), fill((0, 200, 0), (0, 205, 0), "air")]
    world.edit([*tube, set_cell((0, 203, 0), "sand", data={"a": 1}), set_cell((0, 205, 0), "sand")])
    assert (settle(), held(world)) == ([3, 4], {(0, 203, 0): {"a": 1}})
    world.edit([set_data((0, 203, 0), {"a": None})])
    assert settle() == [0, 1]


@pytest.mark.slow
def test_a_clip_carries_data_and_replaces_what_was_there(tmp_path):
    place = "--world", create_world(tmp_path / "world")
    with chunkserve.open(place[1]) as world:
        world.edit([fill((0, 200, 0), (30, 201, 2), "chest"), set_data((1, 201, 2), {"a": "é\0"})])
        world.edit([set_data((20, 200, 0), {"old": 1})])
        run("export", tmp_path / "a.npz", "--min", "0,200,0", "--max", "2,201,2", *place, check=True)
        run("import", tmp_path / "a.npz", "--at", "20,200,0", "--turn", 1, *place, check=True)
        assert held(world) == {(1, 201, 2): {"a": "é\0"}, (22, 201, 1): {"a": "é\0"}}


@pytest.mark.parametrize("kind", ["data", "bytes"])
def test_damage_is_named_and_a_rollback_of_its_repair_brings_the_data_back(tmp_path, kind):
    with chunkserve.open(location := create_world(tmp_path / "world")) as world:
        world.edit([set_cell(AT, "chest", data={"a": 1})])
    next(tmp_path.glob(f"world/edited/*/*.{kind}.lz4")).write_bytes(b"rubbish")
    with chunkserve.open(location) as world, pytest.raises(chunkserve.Damaged):
        held(world)
    verify.run(set_aside=True, world=tmp_path / "world")
    with chunkserve.open(location) as world:
        assert not held(world)
        world.rollback(author="verify")
        assert held(world) == {AT: {"a": 1}}


def test_an_older_file_of_data_can_be_accepted(tmp_path):
    location, files = create_world(tmp_path / "world"), []
    for number in (1, 2):
        with chunkserve.open(location) as world:
            world.edit([set_cell(AT, "chest", data={"a": number})])
        files.append((path := next(tmp_path.glob("world/edited/*/*.data.lz4"))).read_bytes())
    path.write_bytes(files[0])
    verify.run(accept=True, world=tmp_path / "world")
    with chunkserve.open(location) as world:
        [change] = world.history(author="verify")["entries"][0]["cells"]
        assert (change["before"]["data"], held(world)) == ({"a": 2}, {AT: {"a": 1}})
