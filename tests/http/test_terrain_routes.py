import gzip
import io
import struct

import lz4.frame
import numpy as np
import pytest
from PIL import Image

from tests.support.gltf import read_glb
from tests.support.surfaces import read_quads


def test_the_world_names_a_spawn_whose_view_is_there(shared_server):
    world = shared_server.get("/v1/world").json()
    assert (world["seed"], world["generator"], world["revision"]) == (0, "landscape", 0)
    assert world["palette"][0] == {
        "id": 1, "name": "grass", "color": "#74b04a", "group": "opaque", "solid": True, "motion": "none",
        "breakable": True, "data": None, "light": 0, "layers": {"top": 0, "side": 1, "bottom": 2},
        "texture": {"top": "grass_top.png", "side": "grass_side.png", "bottom": "dirt.png"},
        "shape": None, "public": None, "editable": None,
    }  # fmt: skip
    assert world["limits"]["answer_faces"] == 4_000_000
    x, y, z = world["spawn"]["cell"]
    assert shared_server.get(f"/v1/cells/{x}/{y}/{z}").json() == {
        "type": 1,
        "rotation": 0,
        "side_a": 0,
        "side_b": 0,
    }
    assert shared_server.get(f"/v1/cells/{x}/{y - 1}/{z}").json()["side_a"] > 0
    assert len(read_glb(shared_server.get(world["spawn"]["url"]).content)[0]["meshes"]) > 121


def test_a_chunk_is_the_same_in_every_form_and_as_its_cells(shared_server):
    x, y, z = shared_server.get("/v1/world").json()["spawn"]["cell"]
    chunk = x >> 4, y - 1 >> 4, z >> 4
    path = "/v1/chunks/{}/{}/{}".format(*chunk)
    raw = shared_server.get(f"{path}.bytes").content
    assert len(raw) == 16384
    assert lz4.frame.decompress(shared_server.get(f"{path}.lz4").content) == raw
    for i, j, k in np.random.default_rng(0).integers(0, 16, (30, 3)).tolist():
        cell = shared_server.get("/v1/cells/{}/{}/{}".format(*(16 * np.array(chunk) + (i, j, k)))).json()
        assert tuple(cell.values()) == struct.unpack_from("4B", raw, 4 * (i * 256 + k * 16 + j))
    summary = shared_server.get(path).json()
    assert summary["edited"] is False
    assert sum(summary["materials"].values()) == 4096
    assert summary["materials"]["dirt"] == (raw[2::4].count(2) + raw[3::4].count(2)) / 2
    assert shared_server.get(summary["links"]["bytes"]).content == raw


def test_chunks_are_addressed_by_key_on_all_three_axes(shared_server):
    places = ["-1/-1/12", "255/255/12", "511/-257/268", f"{2**31 - 1}/-1/{12 - 2**31}"]
    assert {shared_server.get(f"/v1/chunks/{place}").json()["key"] for place in places} == {"255-255-012"}
    assert len({shared_server.get(f"/v1/chunks/{place}.bytes").content for place in places}) == 1


def test_cells_do_not_wrap_in_y(shared_server):
    assert shared_server.get("/v1/cells/0/4000/0").json()["side_a"] == 0
    assert shared_server.get("/v1/cells/0/-4000/0").json()["side_a"] == 3


@pytest.mark.parametrize("player", [(0, 0, 0), (-257, -1, 256_000_003)])
@pytest.mark.slow
def test_a_listing_and_the_formats_of_its_view_agree(shared_server, player):
    listing = shared_server.get("/v1/lod/{}/{}/{}".format(*player), radius=7, detail=4, ao=True).json()
    entries = listing["regions"]
    assert listing["player"] == list(player)
    assert {entry["level"] for entry in entries} >= {0, 1}
    quads = read_quads(shared_server.get(listing["links"]["quads"]).content)
    gltf, _ = read_glb(shared_server.get(listing["links"]["glb"]).content)
    inline = shared_server.get(listing["links"]["json"]).json()["regions"]
    for entry, packed, node, full in zip(entries, quads, gltf["nodes"], inline, strict=True):
        assert (entry["id"], entry["etag"], tuple(entry["origin"])) == (packed.id, packed.etag, packed.origin)
        assert (node["name"], node["translation"]) == (entry["id"], entry["origin"])
        assert entry["size"] == 16 * 3 ** entry["level"]
        mesh = full.pop("mesh")
        assert full == entry
        assert len(mesh["indices"]) == 3 * entry["triangles"] > 0
        assert shared_server.get(entry["url"].replace(".glb", ".json")).json() == mesh
        assert ("collider_url" in entry) == (entry["level"] == 0)


def test_listed_urls_are_wrapped_and_immutable(shared_server):
    entries = shared_server.get("/v1/lod/-256/0/512", radius=1, anchor="player").json()["regions"]
    at_home = shared_server.get("/v1/lod/0/0/0", radius=1, anchor="player").json()["regions"]
    assert [entry["url"] for entry in entries] == [entry["url"] for entry in at_home]
    for entry in entries:
        for url in (entry["url"], entry["collider_url"]):
            headers = shared_server.get(url).headers
            assert "immutable" in headers["cache-control"]
            assert "world-revision" not in headers  # a cache would repeat it after a restore
            assert url.endswith("v=" + headers["etag"].strip('"'))


def test_empty_regions_are_listed_on_request(shared_server):
    entries = shared_server.get("/v1/lod/0/0/0", radius=4, empty=True).json()["regions"]
    assert len(entries) == 27 + 26
    empty = next(entry for entry in entries if not entry["triangles"])
    assert "meshes" not in read_glb(shared_server.get(empty["url"]).content)[0]


@pytest.mark.parametrize(
    "path",
    [
        "world",
        "chunks/0/0/0.bytes",
        "cells/1/2/3",
        "meshes/1/0/0/0.glb",
        "lod/0/0/0.json?radius=3",
        "lod/0/0/0.glb",
    ],
)
def test_answers_revalidate_compress_and_answer_head(shared_server, path):
    http, url = shared_server.http, f"/v1/{path}"
    plain = http.get(url)
    etag = plain.headers["etag"]
    assert (plain.headers["cache-control"], plain.headers["world-revision"]) == ("no-cache", "0")
    assert "content-encoding" not in plain.headers
    for held in (etag, f'"other", W/{etag}', "*"):
        unchanged = http.get(url, headers={"If-None-Match": held})
        assert (unchanged.status_code, unchanged.content, unchanged.headers["etag"]) == (304, b"", etag)
    assert http.get(url, headers={"If-None-Match": '"0123456789abcdef"'}).content == plain.content
    with http.stream("GET", url, headers={"Accept-Encoding": "br, gzip"}) as packed:
        assert gzip.decompress(b"".join(packed.iter_raw())) == plain.content
        assert packed.headers["etag"] != etag
        assert "Accept-Encoding" in packed.headers["vary"]
    assert "content-encoding" not in http.head(url, headers={"Accept-Encoding": "gzip;q=0"}).headers
    head = http.head(url)
    assert (head.status_code, head.content, head.headers["etag"]) == (200, b"", etag)


@pytest.mark.parametrize("version", ["0000000000000000", "", "%C2%A0%FF%0D%0A"])
def test_a_stale_version_redirects_uncached(shared_server, version):
    stale = shared_server.http.get(f"/v1/meshes/0/0/0/0.glb?ao=true&v={version}")
    assert (stale.status_code, stale.headers["cache-control"]) == (307, "no-store")
    assert "ao=true" in stale.headers["location"]
    assert "immutable" in shared_server.get(stale.headers["location"]).headers["cache-control"]


def test_etags_tell_requests_apart(shared_server):
    paths = [
        f"/v1/meshes/{place}.glb{query}"
        for place in ("0/0/0/0", "1/0/0/0", "0/0/1/0")
        for query in ("", "?ao=1", "?uv=1")
    ]
    assert len({shared_server.get(path).headers["etag"] for path in paths}) == len(paths)


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("lod/zero/0/0.glb", 422, ["x", "integer", "'zero'"]),
        (f"lod/0/{10**30}/0", 422, ["y", "2147483648"]),
        (f"cells/0/0/{'9' * 5000}", 422, ["z"]),
        ("lod/0/0/0?radius=-1", 422, ["radius", "0", "-1"]),
        ("lod/0/0/0?radius=128", 422, ["radius", "127"]),
        ("lod/0/0/0?near=5", 422, ["near", "4"]),
        ("lod/0/0/0?anchor=player&radius=20", 422, ["anchor=player", "detail"]),
        ("lod/0/0/0.obj", 422, ["'glb', 'json' or 'quads'", "obj"]),
        ("chunks/0/0/0.glb", 422, ["'bytes' or 'lz4'"]),
        ("lod/0/0/0.glb?raduis=3", 422, ["raduis is unknown"]),
        ("world?seed=1", 422, ["seed is unknown"]),
        ("meshes/0/0/0/0.glb?radius=3", 422, ["radius is unknown"]),
        ("meshes/0/0/0/0.glb?ao=perhaps", 422, ["ao", "perhaps"]),
        ("meshes/4/0/0/0.glb", 422, ["level", "3"]),
        ("map.png?width=8000&scale=1", 422, ["4096", "scale"]),
        ("lod/0/0/0.json?radius=127&greedy=false", 422, ["1,000,000 faces", "listing"]),
        ("nothing", 404, ["/docs"]),
    ],
)
def test_a_bad_request_gets_a_problem_that_names_the_cause(shared_server, path, status, words):
    for _ in range(2):  # the second time, a URL may be remembered
        response = shared_server.http.get(f"/v1/{path}")
        assert (response.status_code, response.headers["content-type"]) == (
            status,
            "application/problem+json",
        )
        assert response.json()["status"] == status
        assert [word for word in words if word not in response.json()["detail"]] == []


def test_only_local_and_named_origins_may_read_from_a_page(start_server):
    http = start_server("--cors-origin", "https://Game.example/").http
    for origin in ("http://localhost:5173", "http://127.0.0.1", "https://game.example"):
        for path in ("/v1/cells/0/0/0", "/v1/cells/0/0/0", "/v1/cells/a/0/0"):
            headers = http.get(path, headers={"Origin": origin}).headers
            assert headers["access-control-allow-origin"] == origin
            assert "etag" in headers["access-control-expose-headers"].lower()
    for origin in ("https://other.example", "http://localhost.example", "null"):
        assert (
            "access-control-allow-origin"
            not in http.get("/v1/cells/0/0/0", headers={"Origin": origin}).headers
        )
    preflight = {"Origin": "https://game.example", "Access-Control-Request-Method": "POST"}
    assert http.options(
        "/v1/edits", headers=preflight | {"Access-Control-Request-Headers": "authorization"}
    ).is_success


def test_openapi_describes_the_routes_with_examples(shared_server):
    document = shared_server.get("/openapi.json").json()
    view = document["paths"]["/v1/lod/{x}/{y}/{z}.{format}"]["get"]
    assert {"radius", "near", "detail", "anchor", "ao", "format"} <= {
        each["name"] for each in view["parameters"]
    }
    assert {"model/gltf-binary", "application/json"} <= view["responses"]["200"]["content"].keys()
    assert document["components"]["schemas"]["ListingEntry"]["properties"]["url"]["examples"]
    assert "/openapi.json" in shared_server.get("/docs").text


def picture(server, **parameters):
    return np.asarray(Image.open(io.BytesIO(server.get("/v1/map.png", **parameters).content)))


def test_maps_of_overlapping_boxes_agree_across_tiles_and_the_wrap(shared_server):
    whole = picture(shared_server)
    assert whole.shape == (1024, 1024, 3)
    part = picture(shared_server, x=4096 - 400, z=-4096 + 36, width=601, height=300, scale=4)
    assert (part == whole[521:596, 412:563]).all()
    blue = whole[..., 2] > 1.2 * whole[..., 0].astype(float)
    assert 0.25 < blue.mean() < 0.5
