"""`create_app` inside a host, which sends it no lifespan events."""

import gc
import json
import re
import threading
import weakref
from contextlib import closing
from pathlib import Path

import jwt
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from websockets.exceptions import ConnectionClosed

import chunkserve
from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, fill, read_cell, set_cell
from tests.support.gltf import read_glb
from tests.support.host import Site, hosted
from tests.support.stream_client import ModelClient, move, open_stream, token_for

SECRET = "s" * 32
PREFIXES = ["/arena", "/games/7/terrain", "/sp%C3%A4%20ce"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("hosted")


@pytest.fixture(scope="module")
def host(folder):
    game, inner = FastAPI(), FastAPI()
    with (
        closing(chunkserve.create_app(folder / "arena", seed=7)) as arena,
        closing(chunkserve.create_app(folder / "vault", generator="classic", private=True)) as vault,
    ):
        inner.mount("/terrain", arena)
        for path, application in {"/arena": arena, "/games/{x}": inner, "/spä ce": arena}.items():
            game.mount(path, application)
        for path in ("/vault", "/viewer", "/v1"):
            game.mount(path, vault)
        with hosted(game) as url:
            yield url


@pytest.fixture
def arena(host, folder):
    with closing(Site(f"{host}/arena", folder / "arena")) as site:
        yield site


def urls_in(text):
    return re.findall(r"""["']([^"']*/(?:v1/|openapi\.json)[^"']*)["']""", text)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_every_url_given_out_has_the_prefix_and_answers(host, folder, prefix):
    with closing(Site(host + prefix, folder / "arena")) as site:
        paths = ["/v1/world", "/v1/chunks/0/0/0", "/v1/lod/0/0/0?radius=1", "/v1/lod/0/0/0.json?radius=1"]
        texts = [site.get(path).text for path in [*paths, "/docs"]]
        with ModelClient(site, (0, 0, 0), radius=1, format="urls") as client:
            texts.append(json.dumps(client.settle()))
        stale = site.http.get("/v1/meshes/0/0/0/0.glb?ao=true&v=stale")
        bare = site.http.get(f"{host}{prefix}?radius=2", follow_redirects=True)
        assert all(map(urls_in, texts))
        for url in {stale.headers["location"], *urls_in(" ".join(texts))}:
            assert url.startswith(f"{prefix}/")
            assert site.http.get(host + url, follow_redirects=True).status_code == 200, url
        assert (str(bare.url), "<canvas" in bare.text) == (f"{host}{prefix}/?radius=2", True)
        assert site.get("/openapi.json").json()["servers"] == [{"url": prefix}]


@pytest.mark.parametrize("prefix", ["/vault", "/viewer", "/v1"])
def test_private_world_needs_a_token_under_any_prefix(host, folder, prefix):
    with closing(Site(host + prefix, folder / "vault")) as site:
        for path in ("/v1/world", "/v1/cells/0/0/0", "/metrics"):
            assert site.http.get(path, headers=bearer(site)).status_code == 200
            assert site.http.get(path).status_code == site.http.head(path).status_code == 401
        assert site.http.post("/v1/queries", json={"queries": []}).status_code == 401
        assert site.http.get("/viewer/%2e%2e/v1/world").status_code == 404
        assert site.http.get("/").status_code == site.http.get("/healthz").status_code == 200
        for token, expected in ((None, "error"), (token_for(site), "update")):
            with open_stream(site, {"radius": 0}) as stream:
                stream.send(move((0, 0, 0), token=token))
                assert json.loads(stream.recv(60))["type"] == expected


def test_stream_sends_large_messages_whole_and_follows_the_librarys_edits(arena):
    with ModelClient(arena, (0, 0, 0), radius=3, format="glb") as client:
        updates = client.settle()
        assert max(len(update["meshes"]) for update in updates) > 400_000
        for update in updates:
            assert len(read_glb(update["meshes"])[0].get("nodes", [])) >= len(update["put"])
        with chunkserve.open(arena.location) as world:
            client.settle(world.edit([set_cell((3, 40, 3), "lamp")])["revision"])
        client.check_equals_fresh_view()


def test_sand_falls(arena):
    edit(arena, fill((0, 600, 0), (0, 600, 0), "brick"), set_cell((0, 603, 0), "sand"))
    eventually(lambda: read_cell(arena, (0, 603, 0))["side_a"] == 0)


@pytest.mark.parametrize("proxy_strips_root", [True, False])
def test_host_behind_a_proxy_has_its_own_root_in_urls_too(folder, host, proxy_strips_root):
    game = FastAPI(root_path="/api")
    with closing(chunkserve.create_app(folder / "vault", private=True, secret=SECRET, audience="a")) as app:
        game.mount("/", inner := FastAPI())
        inner.mount("/arena", app)
        # With no `with`, the client gives each request an event loop of its own.
        client, path = TestClient(game), "/api/arena/v1/world"
        if proxy_strips_root:
            game.router.routes.insert(0, inner.router.routes[-1])
            path = path.removeprefix("/api")

        def get(**claims):
            token = jwt.encode({"role": "admin", **claims}, SECRET)
            return client.get(path, headers={"Authorization": f"Bearer {token}"})

        assert get(aud="a").json()["spawn"]["url"].startswith("/api/arena/v1/lod/")
        assert [get().status_code, get(aud="b").status_code, client.get(path).status_code] == [401] * 3


def test_closing_ends_streams_writes_the_files_and_keeps_none_open(tmp_path):
    app = chunkserve.create_app(tmp_path, generator="classic")
    with hosted(app, lifespan="off") as url, closing(Site(url, tmp_path)) as site:
        with ModelClient(site, (0, 900, 0), radius=0) as client:
            client.settle(edit(site, set_cell((0, 900, 0), "lamp"))["revision"])
            app.close()
            assert json.loads(client.socket.recv(60))["status"] == 503
            with pytest.raises(ConnectionClosed):
                client.socket.recv(60)
        assert len(list((tmp_path / "edited").rglob("*.lz4"))) == 1
        assert [path for path in Path("/proc/self/fd").iterdir() if tmp_path in path.resolve().parents] == []


def test_no_cache_keeps_a_closed_world_in_memory(tmp_path):
    ray = {"kind": "ray", "origin": [0, 99, 0], "direction": [0, -1, 0]}
    application = chunkserve.create_app(tmp_path / "world")
    with TestClient(application) as http:
        for path in (
            "world",
            "lod/0/0/0.glb?radius=1&light=true",
            "map.png?width=9&height=9",
            "chunks/0/0/0",
        ):
            http.get(f"/v1/{path}").raise_for_status()
        http.post("/v1/queries", json={"queries": [ray]}).raise_for_status()
        store = weakref.ref(application.open().parts.world.store)
    eventually(lambda: gc.collect() >= 0 and store() is None)


def test_library_and_application_share_a_world_on_either_store_wherever_the_host_moves(
    store_location, tmp_path, monkeypatch
):
    monkeypatch.chdir("/")
    location = store_location.removeprefix("/")
    with (
        closing(chunkserve.create_app(location, generator="classic")) as app,
        chunkserve.open(location) as world,
    ):
        monkeypatch.chdir(tmp_path)
        for material in (3, 4):
            world.write((0, 900, 0), [[[material]]])
            assert TestClient(app).get("/v1/cells/0/900/0").json()["side_a"] == material


def test_making_an_application_starts_no_thread_that_a_fork_would_lose(tmp_path):
    before = set(threading.enumerate())
    chunkserve.create_app(tmp_path, generator="classic")
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    "bad",
    [{"tick_rate": -1}, {"secret": "short"}, {"cors_origin": "my.game"}, {"seed": "x"}, {"audience": "a/b"}],
)
def test_bad_setting_is_named_and_makes_no_world(tmp_path, bad):
    with pytest.raises(chunkserve.Problem, match=next(iter(bad))):
        chunkserve.create_app(tmp_path / "world", **bad)
    assert list(tmp_path.iterdir()) == []
