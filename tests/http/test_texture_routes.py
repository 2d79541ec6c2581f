"""Textures as an operator changes them and a client fetches them."""

import shutil
from urllib.parse import urljoin

import numpy as np
import pytest

import chunkserve
from tests.support import server as cli
from tests.support.gltf import read_glb
from tests.support.opened import open_library, opened_by
from tests.support.programs import ROOT
from tests.support.stream_client import ModelClient
from tests.support.textures import pixels_of, png

RED, BLUE = (200, 0, 0, 255), (0, 0, 200, 255)
GROUND = "/v1/meshes/1/0/0/0.glb?textures=true"


def run(*arguments):
    done = cli.chunkserve(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def grass_top(server):
    """From the strip, where the palette says that it is."""
    world = server.get("/v1/world").json()
    strip, size = server.get(world["textures"]["url"]), world["textures"]["size"]
    assert "immutable" in strip.headers["cache-control"]
    assert server.get("/v1/textures.png").content == strip.content
    layers = pixels_of(strip.content).reshape(world["textures"]["layers"], size, size, 4)
    return layers[world["palette"][0]["layers"]["top"]]


def linked_images(server):
    gltf, _ = read_glb(server.get(GROUND).content)
    return {image["name"]: urljoin(GROUND, image["uri"]) for image in gltf["images"]}


def test_a_running_server_follows_a_replaced_texture(start_server, store_location, tmp_path):
    server = start_server("--generator", "classic", location=store_location)
    old_links, old_top = linked_images(server), grass_top(server)
    answer = server.get(old_links["grass_top"])
    assert (pixels_of(answer.content) == old_top).all()
    assert "immutable" in answer.headers["cache-control"]
    etags = {path: server.get(path).headers["etag"] for path in (GROUND, GROUND.partition("?")[0])}

    with (
        ModelClient(server, (8, 8, 8), radius=1, textures=True) as client,
        chunkserve.open(store_location) as world,
    ):
        strip_url = client.settle()[0]["textures"]["url"]
        world.put_textures({"grass_top.png": png(RED, size=48)})
        assert client.receive()["textures"] | {"url": strip_url} == {
            "url": strip_url,
            "size": 48,
            "layers": 32,
        }
        client.settle()
        client.check_equals_fresh_view()
    assert np.all(grass_top(server) == RED)
    assert np.all(pixels_of(server.get(linked_images(server)["grass_top"]).content) == RED)
    assert linked_images(server)["grass_side"] == old_links["grass_side"]
    assert server.http.get(old_links["grass_top"]).status_code == 404
    assert server.http.get(strip_url).status_code == 307
    assert [server.get(path).headers["etag"] == etag for path, etag in etags.items()] == [False, True]


def test_an_old_world_works_without_textures_and_takes_the_stock_set(start_server, tmp_path):
    server = start_server(
        location=shutil.copytree(ROOT / "tests/kept_worlds/0.1.0/classic", tmp_path / "old")
    )
    world = server.get("/v1/world").json()
    assert world["textures"] is world["palette"][0]["layers"] is None
    assert "--stock" in server.http.get("/v1/textures.png").json()["detail"]
    gltf, array = read_glb(server.get(GROUND).content)
    red, green, *_ = array(gltf["meshes"][0]["primitives"][0]["attributes"]["COLOR_0"])[0]
    assert "images" not in gltf
    assert green > red

    (tmp_path / "lawn.png").write_bytes(png(BLUE))
    assert "lawn.png: grass" in run("textures", tmp_path / "lawn.png", "--material", "Grass", *server.place)
    assert "brick.png: brick" in run("textures", "--stock", *server.place)
    assert np.all(grass_top(server) == BLUE)
    assert all(entry["layers"] for entry in server.get("/v1/world").json()["palette"][:25])


@pytest.mark.parametrize("way", ["config", "by hand", "by hand, then opened"])
@pytest.mark.slow
def test_a_backup_holds_a_texture_however_it_came(tmp_path, way):
    world = tmp_path / "world"
    chunkserve.open(world, create=True, generator="classic").close()
    folder = tmp_path if way == "config" else world
    (folder / "lawn.png").write_bytes(png(BLUE))
    (folder / "world.toml").write_text(
        (world / "world.toml").read_text().replace("grass_top.png", "lawn.png", 1)
    )
    if way == "config":
        run("config", "--replace", folder / "world.toml", "--world", world)
    elif way.endswith("opened"):
        chunkserve.open(world).close()
    run("backup", tmp_path / "backup", "--world", world)
    run("restore", tmp_path / "backup", "--world", tmp_path / "restored")
    with open_library(tmp_path / "restored") as restored:
        assert restored.palette[0]["texture"]["top"] == "lawn.png"
        assert np.all(
            pixels_of(opened_by(restored).read(lambda snapshot: snapshot.palette.textures[0].png)) == BLUE
        )
