"""`serve --worlds`."""

import json
import resource
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import chunkserve
from tests.support import server as command
from tests.support.daemons import eventually
from tests.support.editing import bearer, edit, post_edits, read_cell, set_cell
from tests.support.host import Site
from tests.support.server import Server
from tests.support.stream_client import ModelClient, move, open_stream, token_for

SHARED_SECRET = {"CHUNKSERVE_SECRET": "s" * 32}
LAMP = set_cell((0, 900, 0), "lamp")


def make_world(folder, seed=0):
    chunkserve.open(folder, create=True, generator="classic", seed=seed).close()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many") / "worlds"
    for seed, name in enumerate(("red", "blue", "../outside", ".hidden")):
        make_world(folder / name, seed)
    (folder / "empty").mkdir()
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, many=True) as server:
        yield server


@pytest.fixture(scope="module")
def private_server(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("twins") / "worlds").mkdir()
    with Server(folder, "--private", "--workers", 2, many=True) as server:
        yield server


@pytest.fixture
def site(server):
    with ExitStack() as sites:
        yield lambda name, server=server: sites.enter_context(
            closing(Site(f"{server.url}/worlds/{name}", Path(server.location) / name))
        )


def test_each_world_has_its_own_terrain_edits_stream_and_urls(site):
    red, blue = site("red"), site("blue")
    assert [world.get("/v1/world").json()["seed"] for world in (red, blue)] == [0, 1]
    assert red.get("/v1/chunks/0/0/0.bytes").content != blue.get("/v1/chunks/0/0/0.bytes").content
    with ModelClient(red, (0, 900, 0), radius=1) as client:
        client.settle(edit(red, LAMP)["revision"])
        client.check_equals_fresh_view()
        assert [entry["url"].partition("/v1")[0] for entry in client.entries.values()] == ["/worlds/red"]
    assert read_cell(blue, (0, 900, 0))["side_a"] == 0
    assert red.http.get(f"{red.url}?radius=2").headers["location"] == "/worlds/red/?radius=2"


def test_the_front_page_leads_to_a_world_and_names_none(server):
    assert server.http.get("/?world=blue").headers["location"] == "worlds/blue/"
    page = server.get("/", world="//elsewhere")
    assert (page.status_code, "<form>" in page.text, "blue" in page.text) == (200, True, False)


def test_only_a_worlds_own_metrics_have_a_revision(server, site):
    revision = edit(site("red"), set_cell((5, 900, 0), "lamp"))["revision"]
    assert f"chunkserve_revision {revision}.0" in site("red").get("/metrics").text
    assert "chunkserve_revision" not in server.get("/metrics").text


@pytest.mark.parametrize("name", ["green", "RED", "empty", ".hidden", "%2e%2e/outside", "red%00", "a" * 300])
def test_name_of_no_world_is_a_404_that_makes_nothing_and_shows_no_path(server, folder, name):
    before = sorted(folder.iterdir())
    response = server.http.get(f"/worlds/{name}/v1/world")
    assert (response.status_code, str(folder) in response.text) == (404, False)
    assert (sorted(folder.iterdir()), list((folder / "empty").iterdir())) == (before, [])


def test_token_works_on_its_own_world_only_even_where_that_was_copied(site, folder):
    make_world(folder / "first")
    shutil.copytree(folder / "first", folder / "copy")
    red, blue, copy = site("red"), site("blue"), site("copy")

    def status(world, signer, **claims):
        return post_edits(world, headers=bearer(signer, {"role": "admin", **claims})).status_code

    assert [status(red, red), status(red, red, aud="red"), status(copy, copy, aud=["copy"])] == [200] * 3
    assert [status(blue, red), status(red, red, aud="blue"), status(copy, site("first"))] == [401] * 3
    assert status(copy, copy, aud=["chat", "copy"]) == 200
    assert [status(copy, copy, aud=aud) for aud in (["first", "chat"], "copycat", {"copy": 1})] == [401] * 3


@pytest.mark.parametrize("how", ["restore", "copy", "secret"])
@pytest.mark.slow
def test_a_twin_that_appears_while_a_world_is_open_gets_nothing_from_it(how, private_server, site):
    folder = Path(private_server.location)
    first, second = folder / f"first-{how}", folder / f"second-{how}"
    make_world(first)
    if how == "secret":
        make_world(second)
    world, twin = site(first.name, private_server), site(second.name, private_server)
    # Each request has a new connection, so that both workers answer some.
    world.http.headers["Connection"] = "close"

    def statuses(headers):
        paths = ("/v1/world", "/v1/history", "/v1/token", "/metrics") * 3
        answers = [world.http.get(path, headers=headers) for path in paths]
        return {answer.status_code for answer in [*answers, post_edits(world, LAMP, headers=headers)]}

    assert statuses(old := bearer(world)) == {200}
    with open_stream(world, {"radius": 0}) as stream:
        stream.send(move((0, 900, 0), token=token_for(world)))
        stream.recv(60)
        if how == "restore":
            command.chunkserve("backup", folder.parent / "backup", "--world", first, check=True)
            command.chunkserve("restore", folder.parent / "backup", "--world", second, check=True)
        elif how == "copy":
            shutil.copytree(first, second)
        else:
            (second / "secret").write_text((first / "secret").read_text().strip() + "\r\n")
        assert statuses(bearer(twin, {"role": "admin", "sub": "new"})) == {401}
        assert statuses(old) == {401}
        stream.send(json.dumps({"type": "token", "token": token_for(twin)}))
        while '"status":401' not in str(stream.recv(60)):
            pass
    assert statuses(bearer(world, {"role": "admin", "aud": first.name})) == {200}

    # An open world keeps its old secret, which no file has any more.
    for each in (first, second):
        (each / "secret").write_text(each.name * 9)
    assert statuses(old) == {401}


def test_worlds_that_share_a_secret_need_the_aud_that_the_token_verb_mints(site, folder):
    def minted(*flags):
        token = command.chunkserve("token", *flags, env=SHARED_SECRET).stdout.strip()
        return {"Authorization": f"Bearer {token}"}

    with Server(folder, "--private", many=True, env=SHARED_SECRET) as server:
        red, blue, for_red = site("red", server), site("blue", server), minted("--aud", "red")
        assert red.http.get("/v1/world", headers=for_red).status_code == 200
        assert blue.http.get("/v1/world", headers=for_red).status_code == 401
        assert "aud" in red.http.get("/v1/world", headers=minted()).json()["detail"]
        assert red.http.get("/v1/world").status_code == 401
        assert server.http.get("/metrics").status_code == 404


def test_worlds_may_be_added_replaced_and_removed_while_it_runs(site, folder):
    match = site("match")
    for seed in (5, 6):
        make_world(folder / "match", seed)
        assert match.get("/v1/world").json()["seed"] == seed
        shutil.rmtree(folder / "match")
    assert match.http.get("/v1/world").status_code == 404


def test_broken_world_is_logged_and_spoils_no_other(server, site, folder):
    make_world(folder / "broken")
    whole = (document := folder / "broken/created.json").read_text()
    document.write_text(whole + "}")
    refusal = site("broken").http.get("/v1/world")
    assert (refusal.status_code, "created" in refusal.text, "created.json" in server.log) == (
        500,
        False,
        True,
    )
    site("red").get("/v1/world")
    document.write_text(whole)
    site("broken").get("/v1/world")


@pytest.mark.slow
def test_idle_worlds_take_little_memory_and_no_thread_each(server, site, folder):
    def use(name):
        make_world(folder / name)
        edit(site(name), LAMP)
        site(name).get("/v1/lod/0/56/0.quads", radius=0)

    def thread_count():
        return len(list(Path(f"/proc/{server.process.pid}/task").iterdir()))

    use("warm")
    threads_before, mib_before = thread_count(), server.resident_mib()
    for number in range(20):
        use(f"idle-{number}")
    eventually(lambda: thread_count() < threads_before + 10)
    assert server.resident_mib() - mib_before < 20 * 5


@pytest.mark.slow
def test_with_few_descriptors_unused_worlds_make_way_and_lose_nothing(site, folder):
    names = [f"crowded-{number}" for number in range(4)]
    for name in names:
        make_world(folder / name)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with Server(folder, many=True, preexec_fn=limit) as server:
        worlds = [site(name, server) for name in names]
        for world in worlds:
            edit(world, LAMP)
        assert all(read_cell(world, (0, 900, 0))["side_a"] for world in worlds)
        with open_stream(worlds[0]), open_stream(worlds[1]):
            assert worlds[2].http.get("/v1/world").status_code == 503
        assert server.stop() == 0
    assert "Traceback" not in server.log


@pytest.mark.parametrize(("place", "word"), [("missing", "no folder"), ("red", "--world")])
def test_folder_that_is_none_of_worlds_is_named(folder, place, word):
    done = command.chunkserve("serve", "--worlds", folder / place, "--port", 0)
    assert (done.returncode, word in done.stderr) == (1, True), done.stderr
