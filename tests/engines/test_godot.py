"""The add-on's meshes, physics and pictures, in real Godot."""

import time

import numpy as np
import pytest
from PIL import Image, ImageColor

from tests.support.daemons import eventually
from tests.support.editing import edit, fill, set_cell, top_cell

LOOK = {"textures": True, "light": True, "ao": True}


def stands_at(godot, height):
    def does():
        report = godot.report()
        return report["is_on_floor"] and abs(report["origin_cell"][1] + report["feet"][1] - height) < 0.02

    return eventually(does)


def in_order(rows):
    """Rows of corners, which start with their position, as triangles in an order of their own."""
    keyed = []
    for triangle in np.reshape(rows, (-1, 3, rows.shape[1])):
        corners = [tuple(corner[:3]) for corner in triangle]
        turned = np.roll(triangle, -corners.index(min(corners)), axis=0)
        keyed.append((turned[:, :3].ravel().tolist(), turned))
    return np.array([turned for _, turned in sorted(keyed, key=lambda pair: pair[0])])


def assert_drawn_as_served(godot, server, region_id, options):
    mesh = server.get(f"/v1/meshes/{region_id}.json", uv=True, **options).json()
    count = len(mesh["materials"])
    defaults = {"ao": [1] * count, "sky": [15] * count, "lamp": [0] * count}
    names = ("positions", "normals", "materials", "ao", "sky", "lamp", "uvs")
    served = np.hstack([np.reshape((defaults | mesh)[name], (count, -1)) for name in names])
    served = in_order(served[mesh["indices"]])
    drawn = in_order(np.array([np.concatenate(row) for row in godot.corners(region_id)]))
    np.testing.assert_allclose(drawn[..., :8], served[..., :8], atol=0.01)
    # The server rounds the light at a face's centre.
    np.testing.assert_allclose(drawn[..., 8:10], served[..., 8:10], atol=0.56)
    tiles_apart = drawn[..., 10:] - served[..., 10:]
    np.testing.assert_allclose(tiles_apart, np.rint(tiles_apart[:, :1]).repeat(3, axis=1), atol=0.001)


def test_meshes_are_the_servers_at_every_level_when_patched_and_with_other_settings(godot, server, token):
    rng = np.random.default_rng(1)

    def scatter(count):
        sides = rng.choice([0, 0, 3, 6, 22, 24], (count, 2)).tolist()
        cells = [
            {"type": 1, "rotation": number % 24, "side_a": side_a, "side_b": side_b}
            for number, (side_a, side_b) in enumerate(sides)
        ]
        edit(
            server, *map(set_cell, (rng.integers(0, 7, (count, 3)) + np.array([0, 160, 800])).tolist(), cells)
        )

    scatter(300)
    godot.join(server.url, [8, 165, 808], token=token, radius=1)
    for _ in range(2):
        assert godot.settled()
        assert_drawn_as_served(godot, server, "0/0/10/50", LOOK)
        scatter(3)
    godot.configure({"light": False, "textures": False, "ambient_occlusion": False})
    assert godot.settled()
    assert_drawn_as_served(godot, server, "0/0/10/50", {})

    godot.configure({"radius": 70, "textures": True, "light": True, "ambient_occlusion": True})
    assert godot.settled()
    held = godot.report()["etags"]
    for level in "123":
        assert_drawn_as_served(godot, server, next(name for name in held if name[0] == level), LOOK)


def test_every_shape_in_every_rotation_is_drawn_as_served_and_when_patched(
    godot, server, token, shapes_on_show
):
    godot.join(server.url, shapes_on_show, token=token, radius=1)
    assert godot.settled()
    for region in ("0/0/20/100", "0/1/20/100"):
        assert_drawn_as_served(godot, server, region, LOOK)
    edit(server, set_cell([24, 321, 1601], {"material": "planks", "shape": "fence"}))
    assert godot.settled()
    assert_drawn_as_served(godot, server, "0/1/20/100", LOOK)


@pytest.mark.parametrize(
    ("cell", "rise"),
    [({"shape": "slab"}, 1), ({"shape": "sheet"}, 1), ({"shape": "wedge", "rotation": 4}, 0)],
)
def test_a_ray_gives_the_cell_that_it_hit_and_the_cell_to_build_in(godot, server, token, cell, rise):
    edit(server, set_cell([5, 400, 5], cell | {"material": "stone"}))
    godot.join(server.url, [8, 400, 8], token=token, radius=0)
    assert godot.settled()
    assert godot.cast([5.4, 403, 5.5], [5.4, 399, 5.5]) == [[5, 400, 5], [5, 400 + rise, 5]]


def test_a_character_stands_on_the_ground_digs_and_falls_in(godot, server, token):
    x, y, z = top_cell(server, 8, 408)
    edit(server, fill([x, y - 3, z], [x, y, z], "stone"))
    godot.join(server.url, [x, y + 3, z], token=token)
    godot.let_go(0)
    stands_at(godot, y + 1)
    for depth in range(2):
        assert godot.dig_below()["removed"] == {"stone": 1}
        stands_at(godot, y - depth)
    ray = {"kind": "ray", "origin": [x + 0.5, y + 3, z + 0.5], "direction": [0, -1, 0]}
    assert godot.request("/v1/queries", {"queries": [ray]})["results"][0]["cell"] == [x, y - 2, z]


def test_the_view_catches_up_while_somebody_edits_each_second(godot, server, token):
    x, y, z = top_cell(server, 8, -808)
    godot.join(server.url, [x, y, z], token=token, radius=8, collider_radius=2)
    caught_up_at = None
    for second in range(120):
        edit(server, set_cell([x + second % 8, y + 2 + second // 8, z], "brick"))
        time.sleep(1)
        listing = server.get(f"/v1/lod/{x // 16}/{y // 16}/{z // 16}", radius=8, **LOOK).json()
        report = godot.report()
        is_current = report["etags"] == {entry["id"]: entry["etag"] for entry in listing["regions"]}
        caught_up_at = second if caught_up_at is None and is_current else caught_up_at
        if is_current and second >= caught_up_at + 3:
            break
    else:
        pytest.fail("the view never caught up")
    assert (report["state"], report["caught_up"]) == ("ready", 1)
    # An edit reaches, with its light, at most the 27 regions around it.
    assert report["puts"] <= len(report["etags"]) + 27 * second


def test_a_character_walks_on_while_the_origin_shifts_under_it(godot, server, token):
    far = 4096 * 1000
    edit(server, fill([0, 300, 1200], [99, 300, 1202], "stone"))
    godot.join(server.url, [far + 2, 301, 1201], token=token, shift_distance=12)
    assert godot.settled()
    godot.let_go(15)

    def walked():
        report = godot.report()
        assert report["origin_cell"][1] + report["feet"][1] > 300.9
        return report["origin_cell"][0] + report["feet"][0] > far + 60

    eventually(walked)
    godot.let_go(0)
    stands_at(godot, 301)
    report = godot.report()
    assert report["shifts"] >= 5
    assert np.linalg.norm(report["feet"]) < 14


@pytest.fixture(scope="module")
def hut(server):
    """The cell in the middle of its floor."""
    x, y, z = top_cell(server, 8, 8)
    edit(
        server,
        fill([x - 4, y, z - 4], [x + 4, y + 5, z + 2], "brick"),
        fill([x - 3, y + 1, z - 3], [x + 3, y + 4, z + 2], "air"),
        set_cell([x - 3, y + 1, z - 3], "lamp"),
        fill([x + 1, y + 1, z + 2], [x + 1, y + 3, z + 2], "glass"),
        fill([x + 2, y + 1, z + 2], [x + 3, y + 3, z + 2], "lattice"),
    )
    return x, y, z


@pytest.mark.parametrize("renderer", ["gl_compatibility", "forward_plus"])
def test_pictures_show_colours_textures_and_light(start_godot, server, token, hut, renderer, tmp_path):
    x, y, z = hut
    brick = next(entry for entry in server.get("/v1/world").json()["palette"] if entry["name"] == "brick")
    lintel, beside_lamp, lawn = np.s_[58:62, 110:200], np.s_[98:101, 130:136], np.s_[170:]

    with start_godot("--rendering-method", renderer, "--resolution", "320x200") as godot:

        def photograph(name):
            godot.photograph(str(tmp_path / f"{name}.png"), [x + 3, y + 6, z + 11], [x, y + 2, z])
            return np.asarray(Image.open(tmp_path / f"{name}.png").convert("RGB"), float)

        godot.join(server.url, hut, token=token, textures=False)
        assert godot.settled()
        plain = photograph("plain")
        godot.configure({"textures": True})
        assert godot.settled()
        textured = photograph("textured")
        godot.configure({"textures": False, "daylight": 0})
        night = photograph("night")
        godot.stop()

        assert abs(plain[lintel] - ImageColor.getrgb(brick["color"])).max() <= 4
        assert textured[lintel].std(axis=1).mean() > 5
        assert night[lawn].mean() < plain[lawn].mean() / 2
        assert night[beside_lamp].mean() > 0.8 * plain[beside_lamp].mean()

        # The Compatibility renderer takes a file's linear vertex colours for sRGB.
        for textures, picture in enumerate([plain, textured] if renderer == "forward_plus" else []):
            view = f"/v1/lod/{x // 16}/{y // 16}/{z // 16}.glb"
            glb = server.get(view, radius=3, **LOOK | {"textures": bool(textures)}).content
            (tmp_path / "view.glb").write_bytes(glb)
            godot.load_glb(str(tmp_path / "view.glb"))
            # In blocks, as a file that is loaded at run time gets no mipmaps.
            differences = (photograph(f"glb-{textures}") - picture).reshape(25, 8, 40, 8, 3)
            assert abs(differences.mean(axis=(1, 3))).mean() < 2
            godot.stop()
        assert not godot.new_errors()
