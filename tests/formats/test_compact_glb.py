"""Compact and plain GLBs, read with meshoptimizer's own decoder."""

import gzip
import json

import numpy as np
import pytest

import chunkserve
from chunkserve.formats.meshopt import encode_attributes, encode_triangles
from tests.support.gltf import meshopt_decoded, read_glb, validator_complaints

MIXED, CHECKERBOARD = (0, 20, 0), (0, 30, 0)
OPTIONS = [
    {},
    {"ao": True},
    {"ao": True, "uv": True},
    {"uv": True, "greedy": False},
    {"collision": True},
    {"light": True},
    {"light": True, "ao": True, "uv": True},
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """With a chunk of every render group and shape, and a region whose indices need 32 bits."""
    random = np.random.default_rng(3)
    cells = np.zeros((16, 16, 16, 4), np.uint8)
    cells[..., 1] = random.integers(24, size=cells.shape[:3])
    cells[..., 2:] = random.choice([0, 0, 0, 1, 3, 6, 22, 24, 25], size=(16, 16, 16, 2))
    with chunkserve.open(tmp_path_factory.mktemp("compact") / "world", create=True) as world:
        world.write((0, 320, 0), cells)
        world.write((-16, 464, -16), np.uint8(3 * (np.indices((24, 24, 24)).sum(axis=0) % 2)))
        yield world


def test_the_reference_decoder_gives_back_any_elements():
    random, cases = np.random.default_rng(1), []
    for words in (1, 3, 4, 5, 8, 9, 11, 64):
        for count in (1, 15, 16, 17, 63, 65, 255, 256, 257, 700):
            # Each byte steps by its own amounts, so that groups are stored in all four ways.
            reach = random.choice([0, 1, 2, 7, 9, 128], 4 * words)
            steps = random.integers(-reach, reach + 1, (count, 4 * words))
            cases.append((random.integers(256, size=4 * words) + steps.cumsum(axis=0)).astype(np.uint8))
        cases.append(random.integers(256, size=(300, 4 * words), dtype=np.uint8))
    streams = [
        (encode_attributes(rows.view(np.uint32)).tobytes(), *rows.shape, "ATTRIBUTES") for rows in cases
    ]
    assert meshopt_decoded(streams) == [rows.tobytes() for rows in cases]


def test_the_reference_decoder_gives_back_rectangles_and_then_triangles():
    counts = [(1, 0), (0, 1), (3, 2), (20_000, 7)]
    streams = [
        (encode_triangles(four, three), 6 * four + 3 * three, 4, "TRIANGLES") for four, three in counts
    ]
    for (four, three), decoded in zip(counts, meshopt_decoded(streams), strict=True):
        rectangles = (4 * np.arange(four)[:, None] + (0, 1, 2, 0, 2, 3)).ravel()
        assert np.frombuffer(decoded, "<u4").tolist() == [*rectangles, *range(4 * four, 4 * four + 3 * three)]


def corners(data):
    """For each node and material: every attribute at each corner of each triangle, as floats."""
    gltf, array = read_glb(data)
    found = {}
    for node in gltf["nodes"]:
        for primitive in gltf["meshes"][node["mesh"]]["primitives"]:
            indices, values = array(primitive["indices"]).ravel(), {}
            for name, number in primitive["attributes"].items():
                rows = array(number)[indices]
                values[name] = rows / (
                    np.iinfo(rows.dtype).max if gltf["accessors"][number].get("normalized") else 1
                )
            position = gltf["accessors"][primitive["attributes"]["POSITION"]]
            assert position["min"] == values["POSITION"].min(axis=0).tolist()
            assert position["max"] == values["POSITION"].max(axis=0).tolist()
            values["POSITION"] = values["POSITION"] * node.get("scale", 1) + node.get("translation", 0)
            found[node.get("name"), gltf["materials"][primitive["material"]]["name"]] = values
    return found


def as_srgb(linear):
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def assert_same_surfaces(compact_file, plain_file):
    compact, plain = corners(compact_file), corners(plain_file)
    assert compact.keys() == plain.keys()
    for key, expected in plain.items():
        assert compact[key].keys() == expected.keys()
        for name, values in compact[key].items():
            if name == "NORMAL":
                assert abs(values - expected[name]).max() < 0.005
            elif name == "COLOR_0":
                assert abs(as_srgb(values) - as_srgb(expected[name])).max() <= 1.5
            elif name == "TEXCOORD_0":
                # The same picture: each triangle is shifted by whole tiles.
                shifts = (values - expected[name]).reshape(-1, 3, 2)
                assert (shifts == shifts[:, :1].round()).all()
            else:
                assert (values == expected[name]).all()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_compact_region_has_the_surfaces_of_a_plain_one(world, options, tmp_path):
    for level, centre in [(0, MIXED), (2, (0, 0, 0)), (1, CHECKERBOARD)]:
        compact = world.mesh(level, centre, format="glb", compact=True, **options)
        assert_same_surfaces(compact, world.mesh(level, centre, format="glb", **options))
        (tmp_path / f"{level}.glb").write_bytes(compact)
    (tmp_path / "air.glb").write_bytes(world.mesh(0, (0, 100, 0), format="glb", compact=True, **options))
    assert validator_complaints(tmp_path.glob("*.glb")) == []


def test_a_compact_view_has_the_surfaces_of_a_plain_one_in_a_quarter_of_its_gzipped_bytes(world):
    compact, plain = (world.view((0, 0, 0), format="glb", radius=4, compact=each) for each in (True, False))
    assert_same_surfaces(compact, plain)
    assert 4 * len(gzip.compress(compact, 1)) < len(gzip.compress(plain, 1))


def test_a_plain_file_shares_the_vertices_that_json_repeats(world):
    options = {"ao": True, "uv": True}
    gltf, _ = read_glb(world.mesh(1, (0, 0, 0), format="glb", **options))
    shared = sum(
        gltf["accessors"][each["attributes"]["POSITION"]]["count"] for each in gltf["meshes"][0]["primitives"]
    )
    assert shared < 0.8 * len(json.loads(world.mesh(1, (0, 0, 0), format="json", **options))["materials"])


@pytest.mark.parametrize("options", [{}, {"collision": True}])
def test_other_formats_ignore_compact(world, options):
    compact = world.mesh(0, (0, 0, 0), format="quads", compact=True, greedy=False, **options)
    assert compact == world.mesh(0, (0, 0, 0), format="quads", greedy=False, **options)
