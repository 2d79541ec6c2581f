import io

import numpy as np
from PIL import Image

from chunkserve.resources.maps import MapBox
from chunkserve.voxels.stock import Stock
from tests.support.building import fill, rendered
from tests.support.server import chunkserve
from tests.support.terrains import layer, read_table


def test_a_map_shows_edits_where_they_are_and_lights_slopes_from_the_north_west(new_world):
    world, resource = new_world(generator="classic"), MapBox(x=0, z=0, width=100, height=70).resource()
    etag = resource.stamp(world.snapshot())
    fill(world, (60, 2040, 10), (20, 8, 10), Stock.BRICK)
    pixels = np.asarray(Image.open(io.BytesIO(rendered(world, resource)))).astype(int)
    red = pixels[..., 0] > pixels[..., 1]
    assert red[10:20, 60:80].all()
    assert red.sum() == 200
    assert pixels[15, 60].sum() > pixels[15, 70].sum()
    assert pixels[15, 80].sum() < pixels[15, 59].sum()
    assert resource.stamp(world.snapshot()) != etag


def test_the_verb_draws_what_the_route_does(shared_server, tmp_path):
    done = chunkserve(
        "map", tmp_path / "a.PNG", "--x", -90, "--width", 300, "--height", 200, *shared_server.place
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "a.PNG").read_bytes() == shared_server.get(
        "/v1/map.png", x=-90, width=300, height=200
    ).content
    refused = chunkserve("map", tmp_path / "b.png", "--scale", 0, *shared_server.place)
    assert (refused.returncode, refused.stderr.split(":")[1]) == (1, " scale")


def test_a_map_shows_islands_at_any_height_over_a_dark_void(new_world, tmp_path):
    layers = [layer("grass", "y == 1501 and 10 <= x < 20"), layer("brick", "y == -2000 and 15 <= x < 30")]
    world = new_world(
        file=read_table(tmp_path, {"layers": [*layers, layer("sea", "y == 0 and 40 <= x < 50")]})
    )
    picture = Image.open(io.BytesIO(rendered(world, MapBox(x=0, z=0, width=200, height=2).resource())))
    row = np.asarray(picture)[1].astype(int)
    brightest = ["" if pixel.max() < 50 else "rgb"[pixel.argmax()] for pixel in row]
    assert brightest[:60] == [each for each in ("", "g", "r", "", "b", "") for _ in range(10)]
    assert (row[50:] == row[0]).all()
