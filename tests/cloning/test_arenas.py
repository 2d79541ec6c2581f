"""Worlds that come and go on a running server."""

import json
import os
import re
import shutil
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

import chunkserve
from tests.support.daemons import eventually
from tests.support.editing import edit, fill, read_cell, set_cell
from tests.support.host import Site
from tests.support.server import Server
from tests.support.stream_client import move, open_stream

pytestmark = pytest.mark.slow
ARENAS = 1000 if os.environ.get("LONG_TESTS") else 12


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    with chunkserve.open(tmp_path_factory.mktemp("template") / "world", create=True, terrain="flat") as world:
        world.edit([fill((-20, 5, -20), (20, 6, 20), "brick")])
        yield world


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("worlds"), many=True) as server:
        yield server
        assert not re.search("ERROR|WARNING|Traceback", server.log, re.IGNORECASE), server.log


def new_arena(template, server, name):
    template.clone(folder := Path(server.location) / name)
    return closing(Site(f"{server.url}/worlds/{name}", folder))


def join(stream):
    stream.send(move((0, 8, 0)))
    stream.recv(60)


def error_on(stream):
    while '"type":"error"' not in str(message := stream.recv(60)):
        pass
    return json.loads(message)


def open_files(server):
    found = []
    for descriptor in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(OSError):
            found.append(str(descriptor.readlink()))
    return [name for name in found if name.startswith(server.location)]


def cache_bytes(server):
    return float(re.search(r"^chunkserve_cache_bytes\S* (.*)", server.get("/metrics").text, re.MULTILINE)[1])


def test_streams_of_a_removed_world_end_with_410_and_those_of_a_swapped_one_may_return(template, server):
    with (
        new_arena(template, server, "gone") as gone,
        new_arena(template, server, "swapped") as swapped,
        open_stream(gone, {"radius": 1}) as first,
        open_stream(swapped, {"radius": 1}) as second,
    ):
        for site, stream in ((gone, first), (swapped, second)):
            join(stream)
            edit(site, set_cell((0, 9, 0), "lamp"))
        template.clone(next_folder := Path(server.location) / ".next")
        for site in (gone, swapped):
            remove(site)
        next_folder.rename(swapped.location)
        assert [error_on(stream)["status"] for stream in (first, second)] == [410, 503]
        assert gone.http.get("/v1/world").status_code == 404
        assert read_cell(swapped, (0, 9, 0))["side_a"] == 0
        remove(swapped)


def remove(site):
    """As the manual does."""
    folder = Path(site.location)
    shutil.rmtree(folder.rename(folder.with_name(f".{folder.name}")))


def test_a_server_of_one_world_tells_its_streams_of_the_removal_too(template, store_location):
    template.clone(store_location)
    with Server(store_location) as server, open_stream(server, {"radius": 0}) as stream:
        join(stream)
        if "://" in store_location:
            with psycopg.connect(store_location, autocommit=True) as connection:
                connection.execute("DROP SCHEMA chunkserve CASCADE")
        else:
            remove(server)
        assert error_on(stream)["status"] == 410


def test_arenas_that_are_played_in_and_removed_leave_no_files_or_memory_behind(template, server):
    def play(numbers):
        for number in numbers:
            with new_arena(template, server, f"match{number}") as arena:
                with open_stream(arena, {"radius": 1}) as stream:
                    join(stream)
                    edit(arena, set_cell((number % 20, 12, 0), "sand"))
                assert open_files(server)
                remove(arena)
        eventually(lambda: not open_files(server))
        eventually(lambda: cache_bytes(server) < 50_000)
        return server.resident_mib()

    settled_mib = play(range(ARENAS // 2))
    last_mib = play(range(ARENAS // 2, ARENAS))
    print(f"{settled_mib:.0f} MiB after {ARENAS // 2} arenas, and {last_mib:.0f} MiB after {ARENAS}")
    assert last_mib - settled_mib < 20
