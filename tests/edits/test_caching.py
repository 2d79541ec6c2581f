"""Edits against the caches and ETags of a real server."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from chunkserve.lod.regions import Region
from chunkserve.resources.meshes import MeshResource
from chunkserve.service.service import Service
from chunkserve.voxels.faces import MeshOptions
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.world import open_world
from tests.support.editing import edit, fill, set_cell

WITH_AO = MeshOptions(ao=True)


def fresh_meshes(world, regions):
    """Built with empty caches."""
    service = Service(world)

    async def build(snapshot):
        resources = (MeshResource(region, WITH_AO, "quads") for region in regions)
        return [(await resource.render(service, snapshot)).body.join() for resource in resources]

    return asyncio.run(service.read(build))


def get_mesh(server, region):
    return server.get(f"/v1/meshes/{region.id}.quads", ao="true")


def test_cached_meshes_equal_fresh_ones_after_edits_at_faces_corners_and_the_wrap(start_server):
    server, rng = start_server("--generator", "classic", "--tick-rate", 0), random.Random(1)
    # At each level, the eight regions that meet at the cell (0, 0, 0).
    regions = [
        Region(level, x, y, z)
        for level, centers in enumerate([(-1, 0), (-2, 1), (-5, 4), (-14, 13)])
        for x in centers
        for y in centers
        for z in centers
    ]
    cells = ["air", "stone", "glass", "sea", {"type": 1, "rotation": 4, "side_a": 3, "side_b": 0}]
    before = [get_mesh(server, region) for region in regions]
    with closing(open_world(server.location)) as world:
        for _ in range(12):
            # Within one chunk, so that its neighbours change through their padding alone.
            signs, size = [rng.choice((-1, 1)) for _ in range(3)], rng.choice((1, 1, 3, 9))
            low = [rng.choice((0, 0, 0, 1, 16 - size)) for _ in range(3)]
            low = [n if sign > 0 else -n - size for n, sign in zip(low, signs, strict=True)]
            low[0] += 4096 * rng.randint(-1, 1)
            edit(server, fill(low, [n + size - 1 for n in low], rng.choice(cells)))
            after = [get_mesh(server, region) for region in regions]
            assert [response.content for response in after] == fresh_meshes(world, regions)
            for old, new in zip(before, after, strict=True):
                assert (old.headers["ETag"] == new.headers["ETag"]) == (old.content == new.content)
            before = after


def test_edit_during_a_build_never_puts_old_bytes_under_a_new_etag(start_server, new_world):
    server, twin = start_server("--generator", "classic"), new_world(generator="classic")
    region, answers, ops, overlaps = Region(1, 0, 0, 0), [], [], []
    is_done = threading.Event()

    def read():
        while not is_done.is_set():
            begun = len(ops)
            answers.append(get_mesh(server, region))
            if begun <= int(answers[-1].headers["World-Revision"]) < len(ops):
                overlaps.append(begun)

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            while len(overlaps) < 8:
                assert len(ops) < 2000
                op = set_cell((len(ops) % 48 - 16, 10 + len(ops) // 480, len(ops) // 48 % 10), "brick")
                edit(server, op)
                ops.append(op)
        finally:
            is_done.set()
    assert [reader.result() for reader in readers] == [None, None]
    answers.append(get_mesh(server, region))
    for answer in sorted(answers, key=lambda answer: int(answer.headers["World-Revision"])):
        twin.transact(EditBatch(ops=ops[: int(answer.headers["World-Revision"])]).apply)
        assert [answer.content] == fresh_meshes(twin, [region])
        assert answer.headers["ETag"] == f'"{answer.content[44:52].hex()}"'


def test_etags_follow_near_edits_and_the_palette_but_not_distant_edits_or_restarts(start_server, tmp_path):
    def etags(server):
        paths = ("/v1/chunks/0/0/0.bytes", "/v1/meshes/1/0/0/0.glb", "/v1/lod/0/0/0.glb?radius=4")
        return [server.get(path).headers["ETag"] for path in paths]

    def listing(server):
        return {
            entry["id"]: entry["etag"] for entry in server.get("/v1/lod/0/0/0", radius=4).json()["regions"]
        }

    server = start_server("--generator", "classic")
    untouched, regions = etags(server), listing(server)
    edit(server, set_cell((100, 0, 0), "brick"), set_cell((0, 100, 0), "brick"), set_cell((2048, 0, 2048), 3))
    assert (etags(server), listing(server)) == (untouched, regions)
    edit(server, set_cell((4096 + 8, 8, 8), "brick"))
    edited = etags(server)
    assert not set(edited) & set(untouched)
    assert [name for name, etag in listing(server).items() if etag != regions.get(name)] == ["0/0/0/0"]
    server.stop()
    server = start_server()
    assert etags(server) == edited
    server.stop()
    config = tmp_path / "world/world.toml"
    config.write_text(config.read_text().replace("#a9503e", "#00ff00"))
    assert not set(etags(start_server())) & set(edited)
