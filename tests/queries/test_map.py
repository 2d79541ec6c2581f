import io

import numpy as np
from PIL import Image

from chunkserve.queries.maps import MapBox
from chunkserve.voxels.stock import Stock
from tests.support.building import fill, rendered
from tests.support.server import chunkserve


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
