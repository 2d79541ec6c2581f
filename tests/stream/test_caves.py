"""A stream with `caves` always ends up with what a fresh view has."""

from tests.support.editing import edit, fill
from tests.support.stream_client import ModelClient


def test_the_stream_gets_a_cave_when_the_player_goes_down_or_the_sky_comes_in(editable_server):
    x, z, cave = 2640, 2640, "1/171/-12/165"
    edit(editable_server, fill((x + 100, -190, z), (x + 104, -186, z + 4), "air"))

    def has_cave(revision=0):
        client.settle(revision)
        client.check_equals_fresh_view()
        return cave in client.entries

    with ModelClient(editable_server, (x, 0, z), radius=14, detail=16, caves=4) as client:
        edit(editable_server, fill((x, 0, z), (x, 400, z), "air"))
        assert not has_cave(edit(editable_server, fill((x, -1, z), (x, -1, z), "lamp"))["revision"])
        client.move_to((x, -150, z))
        assert has_cave()
        client.move_to((x, 0, z))
        assert not has_cave()
        # It is beside the cave's region, and ends above it.
        shaft = (x + 140, -150, z), (x + 140, 400, z)
        assert has_cave(edit(editable_server, fill(*shaft, "air"))["revision"])
        assert not has_cave(edit(editable_server, fill(shaft[1], shaft[1], "stone"))["revision"])
