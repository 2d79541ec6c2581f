"""The library, against a server on the same world and against plain NumPy."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import chunkserve
from tests.support.programs import ROOT

RAY = {"kind": "ray", "origin": [0, 99, 0], "direction": [0, -1, 0]}
LAMP = {"op": "set", "at": [0, 900, 0], "cell": "lamp"}


@pytest.fixture
def world(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True) as world:
        yield world


def test_every_public_name_of_a_world_is_in_the_manual():
    manual = (ROOT / "docs/library.md").read_text()
    assert [name for name in dir(chunkserve.World) if name[0] != "_" and f"`{name}" not in manual] == []


def test_library_gives_what_a_server_on_the_same_world_gives(shared_server):
    with chunkserve.open(shared_server.location) as world:
        chunk = np.frombuffer(shared_server.get("/v1/chunks/-1/0/2.bytes").content, np.uint8)
        assert np.array_equal(
            world.read((-16, 0, 32), (-1, 15, 47)), chunk.reshape(16, 16, 16, 4).swapaxes(1, 2)
        )
        assert (
            world.mesh(1, (0, 0, 0), ao=True) == shared_server.get("/v1/meshes/1/0/0/0.glb", ao=True).content
        )
        served = shared_server.get("/v1/lod/0/1/0.quads", radius=3, anchor="player")
        assert world.view((0, 1, 0), format="quads", radius=3, anchor="player") == served.content
        served = shared_server.http.post("/v1/queries", json={"queries": [RAY]})
        assert world.query([RAY]) == served.json()["results"] != [None]
        assert world.palette == shared_server.get("/v1/world").json()["palette"]


def test_written_cells_and_ids_are_read_back_across_the_wrap_and_after_reopening(world, tmp_path):
    random = np.random.default_rng(1)
    cells, ids = random.integers(0, 6, (40, 19, 23, 4), np.uint8), random.integers(0, 6, (3, 20, 5))
    assert world.write((4080, 300, -7), cells, author="tool")["revision"] == 1
    assert world.write(np.array([0, 500, 0]), ids)["changed"] == np.count_nonzero(ids)
    world.close()
    with chunkserve.open(tmp_path / "world") as again:
        assert np.array_equal(again.read((-16, 300, -7), (23, 318, 15)), cells)
        assert np.array_equal(again.read((0, 500, 0), (2, 519, 4))[..., 3], ids)


def test_large_read_is_exact_over_generated_plain_tagged_and_turned_cells(world):
    low, high = np.array([4040, -40, -70]), np.array([4170, 50, 20])
    random, expected = np.random.default_rng(2), world.read(low, high).copy()
    for cell in [(1, 0, 3, 3), (1, 7, 3, 0), (9, 0, 3, 3), (1, 5, 3, 3), (0, 0, 0, 0), (1, 0, 0, 0)] * 4:
        first = random.integers(0, high - low - 20)
        part = expected[tuple(map(slice, first, first + random.integers(1, 20, 3)))]
        part[:] = cell
        world.write(low + first, part)
        assert np.array_equal(world.read(low, high), expected)


def test_calls_work_inside_a_running_event_loop_and_from_many_threads(world):
    def build(x):
        world.edit([LAMP | {"at": np.array([x, 900, 0])}], author=f"builder {x}")
        assert world.query([RAY | {"origin": [x + 0.5, 999, 0.5]}])[0]["cell"] == [x, 900, 0]
        return world.view((0, 56, 0), format="quads", radius=2)

    async def in_a_loop():
        return build(32)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(build, range(32)))
    assert asyncio.run(in_a_loop()) == build(0)
    assert world.read((0, 900, 0), (32, 900, 0))[..., 2].all()


@pytest.mark.parametrize(
    ("named", "call"),
    [
        ("min", lambda world: world.read((0, 0), (1, 1, 1))),
        ("min", lambda world: world.read((2, 0, 0), (1, 1, 1))),
        ("max", lambda world: world.read((0, 0, 0), (1, 1.5, 1))),
        ("max", lambda world: world.read((0, 0, 0), (9999, 999, 9999))),
        ("origin", lambda world: world.write("here", [[[1]]])),
        ("origin", lambda world: world.write((0, 2047, 0), [[[1], [1]]])),
        ("cells", lambda world: world.write((0, 0, 0), np.ones((2, 2), int))),
        ("cells", lambda world: world.write((0, 0, 0), np.ones((2, 2, 2, 3), int))),
        ("cells", lambda world: world.write((0, 0, 0), [[[1], [1, 2]]])),
        ("cells", lambda world: world.write((0, 0, 0), [[[1.5]]])),
        ("cells", lambda world: world.write((0, 0, 0), [[[256]]])),
        ("cells", lambda world: world.write((0, 0, 0), [[[-1]]])),
        ("cells", lambda world: world.write((0, 0, 0), [[[[1, 24, 1, 1]]]])),
        ("cells", lambda world: world.write((0, 0, 0), np.ones((4097, 1, 1), int))),
        ("cells", lambda world: world.write((0, 0, 0), np.broadcast_to(1, (4000, 2000, 4000)))),
        ("author", lambda world: world.write((0, 0, 0), [[[1]]], author="")),
        ("author", lambda world: world.edit([LAMP], author=7)),
        ("ops", lambda world: world.edit(LAMP)),
        ("ops.1", lambda world: world.edit([LAMP, LAMP | {"cell": "lmap"}])),
        ("queries.0", lambda world: world.query([RAY | {"direction": [0, 0, 0]}])),
        ("level", lambda world: world.mesh(4, (0, 0, 0))),
        ("format", lambda world: world.mesh(0, (0, 0, 0), format="obj")),
        ("radius", lambda world: world.mesh(0, (0, 0, 0), radius=3)),
        ("radius", lambda world: world.view((0, 0, 0), radius=128)),
        ("player_chunk", lambda world: world.view(None)),
    ],
)
def test_bad_argument_is_named_and_nothing_is_written(world, named, call):
    with pytest.raises(chunkserve.Problem, match=named):
        call(world)
    assert world.revision == 0


def test_unmet_expectation_is_a_conflict_that_tells_what_was_found(world):
    with pytest.raises(chunkserve.Conflict) as conflict:
        world.edit([LAMP | {"expect": "stone"}])
    assert conflict.value.members["found"]["side_a"] == 0


def test_open_makes_no_world_unasked_and_refuses_another_seed(world, tmp_path):
    with pytest.raises(chunkserve.StoreError, match="typo"):
        chunkserve.open(tmp_path / "typo", seed=1)
    with pytest.raises(chunkserve.Problem, match="generator"):
        chunkserve.open(tmp_path / "typo", create=True, generator="moon")
    assert not (tmp_path / "typo").exists()
    with pytest.raises(chunkserve.Problem, match="seed"):
        chunkserve.open(tmp_path / "world", seed=1)


def test_closed_world_says_so(world):
    world.close()
    with pytest.raises(chunkserve.Problem, match="closed"):
        world.read((0, 0, 0), (0, 0, 0))


@pytest.mark.parametrize("form", ["ids", "bytes", "nested lists"])
def test_masked_cells_leave_the_world_as_it_is(world, form):
    low, high = (-9, -40, 3), (10, -23, 7)
    before = world.read(low, high)
    is_masked = np.random.default_rng(1).random(before.shape[:3]) < 0.5
    is_masked[:12] = True
    assert before[is_masked][:, 2].any()
    glass = next(material["id"] for material in world.palette if material["name"] == "glass")
    # What lies under a mask need not be a cell.
    cells = np.ma.array(np.where(is_masked, -1, glass), mask=is_masked)
    if form == "bytes":
        cells = np.ma.stack([cells * 0, cells * 0, cells, cells], axis=3)
    changed = world.write(low, [list(plane) for plane in cells] if form == "nested lists" else cells)[
        "changed"
    ]
    after = world.read(low, high)
    assert np.array_equal(after[is_masked], before[is_masked])
    assert (after[~is_masked][:, 2:] == glass).all()
    assert changed == (~is_masked).sum()


def test_a_mask_with_no_clear_meaning_is_refused(world):
    with pytest.raises(chunkserve.Problem, match="cell 0,0,0 is masked in part"):
        world.write((0, 900, 0), np.ma.masked_equal([[[[0, 0, 3, 3]]]], 0))
    with pytest.raises(chunkserve.Problem, match="may be masked"):
        world.edit([LAMP | {"expect": np.ma.masked}])
    assert world.revision == 0


@pytest.mark.parametrize(
    "location",
    [":memory:", " ", "file::memory:", "sqlite:a.db", Path("postgresql://host/game"), "host=a dbname=b"],
)
def test_a_location_of_another_program_makes_no_folder(location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for make in (functools.partial(chunkserve.open, create=True), chunkserve.create_app):
        with pytest.raises(chunkserve.Problem, match="location"):
            make(location)
    assert not list(tmp_path.iterdir())


def test_a_folder_with_such_a_name_or_with_a_time_in_it_still_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for made, name in ((tmp_path / ":memory:", ":memory:"), ("match-09:30",) * 2):
        chunkserve.open(made, create=True, generator="classic").close()
        with chunkserve.open(name) as world:
            assert world.revision == 0
