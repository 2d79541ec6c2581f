import gzip
import json
import shutil
import zlib
from contextlib import closing, nullcontext

import pytest

import chunkserve
from chunkserve.library.importing import no_progress
from chunkserve.library.saves import SaveOptions, create_from_save
from chunkserve.simulation.simulator import Simulator
from chunkserve.voxels.coordinates import Box
from chunkserve.world.world import open_world
from tests.support import minecraft_files as files
from tests.support.server import chunkserve as command

# More than 16 states, so that a number has 5 bits, which do not divide a long.
BLOCKS = {(x, (x + z) % 16, z): f"mod:b{(3 * x + z) % 20}" for x in range(16) for z in range(16)}
COLUMN = files.column(BLOCKS, -1)


def put(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def create(tmp_path, save, **options):
    return create_from_save(str(tmp_path / "world"), save, SaveOptions(**options), no_progress)


def blocks_in(tmp_path, low):
    with chunkserve.open(tmp_path / "world") as world:
        names = {entry["id"]: entry["name"] for entry in world.palette}
        ids = world.read(low, [each + 15 for each in low])[..., 2]
    return {(x, y, z): names[ids[x, y, z]] for x, y, z in zip(*ids.nonzero(), strict=True)}


@pytest.mark.parametrize(
    ("version", "method"), [("1.13", 1), ("1.16", 2), ("1.18", 3), ("1.18", 4), ("1.18", 130)]
)
def test_every_layout_and_compression_puts_each_block_in_its_cell(tmp_path, version, method):
    content = files.column(BLOCKS, -1, version)
    contents = {
        "r.-1.20.mca": files.region({(-2, 645): content}, method),
        "c.-2.645.mcc": zlib.compress(content),
    }
    create(tmp_path, put(tmp_path / "region", contents | {"r.0.0.mca": b""}))
    assert blocks_in(tmp_path, (-32, -16, 645 * 16)) == BLOCKS
    assert blocks_in(tmp_path, (-32, -16, 645 * 16 - 4096)) == {}


@pytest.mark.slow
def test_the_command_takes_a_zip_with_its_spawn_and_signs_and_only_finished_chunks(tmp_path, start_server):
    signed = files.column({(1, 2, 3): "sign"}, signs={(1, 2, 3): {"Text1": '{"text":"Hi"}'}})
    contents = {
        "level.dat": gzip.compress(files.nbt({"Data": {"SpawnX": -4, "SpawnY": 70, "SpawnZ": 5}})),
        "region/r.0.0.mca": files.region({(0, 0): signed, (1, 0): files.column(BLOCKS, status="carvers")}),
        "region/r.-1.0.mca": files.region({(-1, 0): files.column({(0, 0, 0): "stone"})}),
        "entities/r.0.0.mca": files.region({(0, 0): files.nbt({})}),
    }
    put(tmp_path / "saves" / "My Town", contents)
    archive = shutil.make_archive(tmp_path / "town", "zip", tmp_path / "saves")
    assert (
        "Left out 1 that"
        in command("init", "--world", tmp_path / "world", "--minecraft", archive, check=True).stdout
    )
    assert blocks_in(tmp_path, (16, 0, 0)) == {}
    server = start_server(location=tmp_path / "world")
    assert server.get("/v1/world").json()["spawn"]["cell"] == [-4, 70, 5]
    assert [each["data"] for each in server.get("/v1/data", min="0,0,0", max="9,9,9").json()["cells"]] == [
        {"text": "Hi"}
    ]


def test_a_dimension_and_a_box_choose_the_blocks(tmp_path):
    contents = {"region/r.0.0.mca": b"cut", "DIM-1/region/r.0.0.mca": files.region({(0, 0): COLUMN})}
    save = put(tmp_path / "save", contents)
    with pytest.raises(chunkserve.Problem, match="--dimension overworld or the_nether"):
        create(tmp_path, save, dimension="end")
    create(tmp_path, save, dimension="nether", box=Box((3, -12, -99), (9, 99, 7)))
    inside = {(x, y, z): name for (x, y, z), name in BLOCKS.items() if 3 <= x <= 9 and y >= 4 and z <= 7}
    assert blocks_in(tmp_path, (0, -16, 0)) == inside
    assert json.loads((tmp_path / "world" / "spawn.json").read_text()) == [8, 0, 7]


def test_damaged_chunks_are_named_and_stop_it_unless_they_are_skipped(tmp_path):
    save = put(tmp_path / "save", {"r.0.0.mca": files.region({(0, 0): COLUMN, (5, 6): COLUMN[:-9]})})
    with pytest.raises(chunkserve.Problem, match=r"(?s)--skip-damaged.*r\.0\.0\.mca, chunk 5,6: .*cut short"):
        create(tmp_path, save)
    assert not (tmp_path / "world").exists()
    assert "chunk 5,6" in "".join(create(tmp_path, save, skip_damaged=True))
    assert blocks_in(tmp_path, (0, -16, 0)) == BLOCKS


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"db/CURRENT": b"", "level.dat": b""}, "Bedrock"),
        ({"region/r.0.0.mcr": b""}, "before Minecraft 1.13"),
        (
            {"r.0.0.mca": files.region({(0, 0): files.nbt({"Level": {"TerrainPopulated": 1}})})},
            "before Minecraft 1.13",
        ),
        ({"a/region/r.0.0.mca": b"", "b/region/r.0.0.mca": b""}, "several saves"),
        ({"r.0.0.mca": b""}, "no fully generated chunk"),
        ({"r.0.0.mca": files.region({(0, 0): COLUMN}, 130)}, "c.0.0.mcc is missing"),
        ({"notes.txt": b""}, "no region file"),
    ],
)
def test_a_save_that_cannot_be_taken_is_refused_with_its_cause(tmp_path, contents, cause):
    with pytest.raises(chunkserve.Problem, match=cause):
        create(tmp_path, put(tmp_path / "save", contents))


def test_an_interruption_leaves_no_world_and_the_next_try_works(tmp_path):
    save = put(tmp_path / "save", {"r.0.0.mca": files.region({(0, 0): COLUMN})})

    def interrupt(_):
        raise KeyboardInterrupt

    def progress(title, *rest):
        return nullcontext(interrupt) if title == "Writing" else no_progress(title, *rest)

    with pytest.raises(KeyboardInterrupt):
        create_from_save(str(tmp_path / "world"), save, SaveOptions(), progress)
    with pytest.raises(chunkserve.StoreError):
        chunkserve.open(tmp_path / "world")
    create(tmp_path, save)
    assert blocks_in(tmp_path, (0, -16, 0)) == BLOCKS


@pytest.mark.slow
def test_several_processes_read_all_regions(tmp_path):
    contents = {f"r.{x}.0.mca": files.region({(0, 0): files.column({(x, 0, 0): "stone"})}) for x in range(8)}
    create(tmp_path, put(tmp_path / "save", contents), processes=2)
    assert blocks_in(tmp_path, (7 * 512, 0, 0)) == {(7, 0, 0): "stone"}


def commits_in_ticks(world):
    simulator, revision = Simulator(world), world.store.revision()
    for _ in range(5):
        simulator.tick()
    return world.store.revision() - revision


def test_nothing_moves_until_an_edit_disturbs_it(tmp_path):
    loose = {(5, 9, 5): "water", (9, 9, 9): "sand", (9, 9, 11): "gravel", (9, 9, 13): "lava"}
    create(tmp_path, put(tmp_path / "save", {"r.0.0.mca": files.region({(0, 0): files.column(loose)})}))
    with (
        closing(open_world(str(tmp_path / "world"))) as world,
        chunkserve.open(tmp_path / "world") as library,
    ):
        assert commits_in_ticks(world) == 0
        (tmp_path / "a.schem").write_bytes(files.sponge(loose, (16, 16, 16)))
        library.import_file(tmp_path / "a.schem", at=(200, 0, 0))
        assert commits_in_ticks(world) == 0
        library.edit([{"op": "set", "at": [5, 10, 5], "cell": "stone"}])
        assert commits_in_ticks(world) > 0
