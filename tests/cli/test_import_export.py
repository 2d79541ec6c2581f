import re
import subprocess
from contextlib import closing

import numpy as np
import pytest
import trimesh

from chunkserve.cli.verbs import export
from chunkserve.errors import Problem
from chunkserve.formats.vox_reader import MAX_FILE_BYTES
from chunkserve.voxels.coordinates import Box, Grid
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.terrain_files.reading import read_terrain
from chunkserve.world.world import open_world
from tests.support import vox_files as vox
from tests.support.daemons import eventually
from tests.support.programs import require
from tests.support.server import chunkserve

# Index 1 at the corner, and 2, 3 and 4 along the file's x, y and z. The model's own box starts elsewhere.
CORNER = vox.vox_file(
    vox.model((9, 9, 9), [(2, 3, 4, 1), (5, 3, 4, 2), (2, 5, 4, 3), (2, 3, 5, 4)]),
    vox.palette("#010101", "#ff0000", "#00ff00", "#0000ff"),
)
# Flat ground up to y = 0, which takes no time to create.
FLAT = WorldOptions(generator="heightmap", settings={"low": 0}, levels=np.zeros((1, 1), np.uint16))


def succeed(*arguments, **options):
    process = chunkserve(*arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def create(location, options=FLAT):
    open_world(str(location), options).close()
    return "--store" if "://" in str(location) else "--world", location


def read(location, low, high):
    """The cells of a box, and the palette."""
    with closing(open_world(str(location))) as world:
        return world.read(lambda snapshot: (snapshot.sample(Grid.of_box(Box(low, high))), snapshot.palette))


def random_chunk(seed):
    cells = np.random.default_rng(seed).integers(0, 256, (4096, 4), np.uint8)
    cells[:, 1] %= 24
    return cells.tobytes()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_running_server_shows_an_import_with_its_colours(start_server, store_location, tmp_path):
    place = create(store_location)
    server = start_server(location=store_location)
    mesh_before = server.get("/v1/meshes/0/0/1/0.json").json()
    (tmp_path / "CORNER.VOX").write_bytes(CORNER)
    output = succeed("import", tmp_path / "CORNER.VOX", "--at", "-2,20,-1", *place)
    assert output == "Imported 4 cells from -2,20,-1 to 1,21,1; 4 changed\nColours: 4 added to the palette\n"

    eventually(lambda: server.get("/v1/world").json()["revision"] == 1, 30)
    colors = {entry["id"]: entry["color"] for entry in server.get("/v1/world").json()["palette"]}
    shown = {
        cell: colors.get(server.get(f"/v1/cells/{cell}").json()["side_a"])
        for cell in ("-2/20/1", "1/20/1", "-2/20/-1", "-2/21/1", "-1/20/1")
    }
    assert list(shown.values()) == ["#010101", "#ff0000", "#00ff00", "#0000ff", None]
    assert not mesh_before["materials"]
    assert {colors[id] for id in server.get("/v1/meshes/0/0/1/0.json").json()["materials"]} == {"#ff0000"}


def test_an_import_keeps_comments_and_the_ground_and_says_when_the_palette_is_full(tmp_path):
    place, config = create(tmp_path / "world"), tmp_path / "world" / "world.toml"
    typed = "\ufeff# für später\r\n".encode() + config.read_bytes().replace(b"\n", b"\r\n")
    config.write_bytes(typed)
    row = vox.model((255, 2, 1), [(index, index % 2, 0, index + 1) for index in range(255)])
    (tmp_path / "row.vox").write_bytes(vox.vox_file(row))

    output = succeed("import", tmp_path / "row.vox", "--at", "0,-9,0", *place)

    assert "230 added to the palette, 25 replaced by the nearest, as the palette is full" in output
    assert config.read_bytes().startswith(typed)
    cells, palette = read(tmp_path / "world", (0, -9, 0), (254, -9, 1))
    assert cells.min() >> 24 > 0
    assert palette.name_of(cells[0, 0, 0] >> 24) == "stone"
    assert len(palette.materials) == 255


def test_raw_chunks_come_back_byte_for_byte(store_location, tmp_path):
    place, saved = create(store_location), tmp_path / "saved"
    files = {
        f"{key}.bytes": random_chunk(n) for n, key in enumerate(("000-255-012", "255-127-000", "007-128-255"))
    }
    saved.mkdir()
    for name, image in files.items():
        (saved / name.replace("012.bytes", "012.BYTES")).write_bytes(image)
        (saved / f"{name}.meta").write_text("Unity keeps these")

    output = succeed("import", saved, *place)
    assert output.startswith("Imported 3 chunks") and "entries for them: 26, 27, 28" in output
    succeed("export", tmp_path / "again", *place)

    assert contents(tmp_path / "again") == files
    assert read(store_location, (0, -16, 192), (15, -1, 207))[0].tobytes() == files["000-255-012.bytes"]


def test_forced_export_leaves_no_chunk_of_an_earlier_one(tmp_path):
    place, saved = create(tmp_path / "world"), tmp_path / "saved"
    saved.mkdir()
    others = {"notes.bytes": b"no chunk", "009-000-000.bytes.meta": b"Unity keeps these"}
    for name, content in {"000-000-000.bytes": b"old", "009-000-000.BYTES": b"old", **others}.items():
        (saved / name).write_bytes(content)

    assert "removed 1 " in succeed("export", saved, "--radius", 0, "--force", *place)
    fresh = read(tmp_path / "world", (0, 0, 0), (15, 15, 15))[0].tobytes()
    assert contents(saved) == {"000-000-000.bytes": fresh, **others}


def test_an_area_of_generated_chunks_moves_to_another_world(tmp_path):
    classic, flat = create(tmp_path / "classic", WorldOptions(generator="classic")), create(tmp_path / "flat")
    assert "27 chunks" in succeed("export", tmp_path / "raw", "--radius", 1, *classic)
    succeed("import", tmp_path / "raw", *flat)
    box = (-16, -16, -16), (31, 31, 31)
    assert np.array_equal(read(tmp_path / "flat", *box)[0], read(tmp_path / "classic", *box)[0])


def test_a_box_wider_than_one_model_survives_a_trip_through_vox(tmp_path):
    place, file = create(tmp_path / "world", WorldOptions()), tmp_path / "land.VOX"
    succeed("export", file, "--min", "-131,-30,-3", "--max", "135,40,255", *place)
    output = succeed("import", file, "--at", "1000,500,1000", *place)

    assert re.search(r"Colours: \d+ already in the palette\n", output)
    original, _ = read(tmp_path / "world", (-131, -30, -3), (135, 40, 255))
    copy, _ = read(tmp_path / "world", (1000, 500, 1000), (1266, 570, 1258))
    side_a, side_b = original >> 16 & 255, original >> 24
    assert np.array_equal(copy >> 24, np.where(side_a, side_a, side_b))
    sizes = [
        np.frombuffer(body, "<i4").tolist()
        for tag, body in vox.chunks_of(file.read_bytes())
        if tag == b"SIZE"
    ]
    assert sizes == [[256, 256, 71], [256, 3, 71], [11, 256, 71], [11, 3, 71]]


def test_a_box_may_be_taller_than_a_small_world_is_wide(tmp_path):
    (tmp_path / "small.toml").write_text("size = 256")
    create(tmp_path / "world", WorldOptions(file=read_terrain(tmp_path / "small.toml")))
    export.run(tmp_path / "tower.npz", "0,0,0", "1,299,1", world=tmp_path / "world")
    assert np.load(tmp_path / "tower.npz")["cells"].shape == (2, 300, 2, 4)
    with pytest.raises(Problem, match="257 cells across"):
        export.run(tmp_path / "wall.npz", "0,0,0", "1,1,256", world=tmp_path / "world")


def test_a_box_as_glb_is_closed_and_encloses_its_solid_cells(tmp_path):
    place, file = create(tmp_path / "world", WorldOptions()), tmp_path / "box.GLB"
    low, high = (-21, -35, -5), (40, 30, 50)
    succeed("export", file, "--min", "-21,-35,-5", "--max", "40,30,50", "--collision", *place)

    mesh = trimesh.load_scene(file, file_type="glb").to_mesh()
    cells, palette = read(tmp_path / "world", low, high)
    prisms = int(palette.solid[cells >> 16 & 255].sum()) + int(palette.solid[cells >> 24].sum())
    assert mesh.volume == pytest.approx(prisms / 2)
    assert mesh.bounds[0].tolist() == list(low)
    assert mesh.bounds[1, ::2].tolist() == [41, 51]


@pytest.mark.parametrize(
    "area", ["--min -20,-9,-20 --max 20,20,20 --ao", "--radius 3 --center 100,0,-50 --uv"]
)
def test_assimp_opens_an_exported_glb(tmp_path, area):
    assimp, file = require("assimp"), tmp_path / "a.glb"
    succeed("export", file, *area.split(), *create(tmp_path / "world", WorldOptions(generator="classic")))
    report = subprocess.run(
        [assimp, "info", file, "--raw"], capture_output=True, text=True, check=True
    ).stdout
    assert (
        int(re.search(r"Faces:\s+(\d+)", report)[1]) == len(trimesh.load_scene(file).to_mesh().faces) > 1000
    )


def test_an_exported_view_is_the_one_that_the_server_sends(shared_server, tmp_path):
    succeed("export", tmp_path / "a.glb", "--radius", 4, "--center", "-1,5,40", "--ao", *shared_server.place)
    assert (tmp_path / "a.glb").read_bytes() == shared_server.get(
        "/v1/lod/-1/0/2.glb", radius=4, ao=True
    ).content


@pytest.fixture(scope="module")
def bad_inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bad")
    create(folder / "world")
    turned_too_far = bytearray(random_chunk(1))
    turned_too_far[4 * (1 * 256 + 3 * 16 + 2) + 1] = 24
    bad_chunks = {
        "short/001-000-000": bytes(16_383),
        "turned/001-000-000": turned_too_far,
        "named/001-256-000": b"",
    }
    for name, image in bad_chunks.items():
        (folder / name).parent.mkdir()
        (folder / name).with_name("000-000-000.bytes").write_bytes(random_chunk(0))
        (folder / f"{name}.bytes").write_bytes(image)
    (folder / "good.vox").write_bytes(CORNER)
    (folder / "cut.vox").write_bytes(CORNER[:-5])
    (folder / "cyclic.vox").write_bytes(vox.vox_file(vox.model((1, 1, 1), [(0, 0, 0, 1)]), vox.group(0, 0)))
    with (folder / "huge.vox").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    return folder


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("import cut.vox --at 0,0,0", "cut.vox: the file is cut short"),
        ("import cyclic.vox --at 0,0,0", "cycle"),
        ("import huge.vox --at 0,0,0", "the limit is 272.0 MiB"),
        ("import good.vox --at 0,2047,0", "y = 2047 to 2048"),
        ("import good.vox --at 1.5,0,0", "three whole numbers"),
        ("import short", "001-000-000.bytes has 16,383 bytes"),
        ("import turned", "001-000-000.bytes: cell 1,2,3 has a rotation of 24"),
        ("import named", "001-256-000.bytes is not named like"),
        ("export good.vox --radius 0", "good.vox exists"),
        ("export a.vox --radius 99", "the limit for this format"),
        ("export a.glb --min 0,5,0 --max 9,4,9", "y runs from 5 to 4"),
        ("export edits", "no chunk is edited"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(bad_inputs, command, cause):
    def state():
        with closing(open_world(str(bad_inputs / "world"))) as world:
            files = {path: path.stat().st_size for path in bad_inputs.iterdir() if path.name != "world"}
            return world.snapshot().revision, world.config, files

    before = state()
    process = chunkserve(*command.split(), cwd=bad_inputs)
    assert process.returncode == 1
    assert cause in process.stderr and process.stderr.count("\n") == 1
    assert state() == before
