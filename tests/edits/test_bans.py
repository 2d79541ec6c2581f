"""Bans, over HTTP, in the library and on the command line."""

import json
import time
from urllib.parse import quote

import jwt
import pytest

import chunkserve
from tests.support import server as servers
from tests.support.daemons import eventually
from tests.support.editing import bearer, post_edits, set_cell
from tests.support.stream_client import move, open_stream, token_for

SMALL_VIEW = {"radius": 1}


def player(sub):
    box = {"min": [0, 0, 0], "max": [9, 1999, 9]}
    return {"role": "player", "sub": sub, "exp": time.time() + 600, "box": box}


def next_of(socket, *types):
    while True:
        message = socket.recv(30)
        if isinstance(message, str) and (document := json.loads(message))["type"] in types:
            return document


def test_a_ban_refuses_one_players_tokens_until_it_is_lifted(server):
    sub = "guild/mäl lory?"
    path, admin, banned = f"/v1/bans/{quote(sub, safe='')}", bearer(server), bearer(server, player(sub))
    assert server.http.put(path).status_code == 401
    assert [server.http.request(verb, path, headers=banned).status_code for verb in ("PUT", "DELETE")] == [
        403
    ] * 2
    assert server.http.get("/v1/bans", headers=banned).status_code == 403
    assert [
        server.http.put(f"/v1/bans/{bad}", headers=admin).status_code for bad in ("admin", "x" * 257)
    ] == [422] * 2
    with open_stream(server, SMALL_VIEW) as socket:
        socket.send(move((0, 1900, 0), token=token_for(server, player(sub))))
        next_of(socket, "update")
        first, again = (server.http.put(path, headers=admin).json() for _ in range(2))
        assert first == again == {"sub": sub, "banned": True, "revision": first["revision"]}
        assert next_of(socket, "error")["detail"] == "this player is banned"
    assert server.http.get("/v1/bans", headers=admin).json() == {"bans": [sub]}
    op = set_cell((1, 1990, 1), "brick")
    assert post_edits(server, op, headers=banned).status_code == 401
    assert server.http.get("/v1/world", headers=banned).status_code == 401
    for claims in (player("ada"), {"role": "admin", "sub": sub}):
        assert server.http.get("/v1/token", headers=bearer(server, claims)).status_code == 200
    asking = {"Origin": "http://localhost:3000", "Access-Control-Request-Method": "DELETE"}
    assert server.http.options(path, headers=asking).status_code == 200
    assert server.http.delete(path, headers=admin).json()["banned"] is False
    assert post_edits(server, op, headers=banned).status_code == 200


@pytest.mark.slow
def test_another_process_bans_a_player_from_a_private_server(store_location, start_server):
    secret = "s" * 32
    flags = "--private", "--generator", "classic", "--tick-rate", 0
    server = start_server(*flags, location=store_location, env={"CHUNKSERVE_SECRET": secret})
    ada, mallory = (jwt.encode(player(sub), secret, "HS256") for sub in ("ada", "mallory"))

    def status_of_mallory():
        return server.http.get("/v1/token", headers={"Authorization": f"Bearer {mallory}"}).status_code

    with (
        chunkserve.open(store_location) as world,
        open_stream(server, SMALL_VIEW) as stays,
        open_stream(server, SMALL_VIEW) as ends,
    ):
        for socket, token in ((stays, ada), (ends, mallory)):
            socket.send(move((0, 1900, 0), token=token))
            next_of(socket, "update")
        world.ban("mallory")
        assert next_of(ends, "error")["status"] == status_of_mallory() == 401
        stays.send(move((64, 1900, 0)))
        assert next_of(stays, "update", "error")["type"] == "update"
        stays.close()
        world.unban("mallory")
        eventually(lambda: status_of_mallory() == 200)


def test_bans_are_kept_with_the_world_and_in_its_backup(tmp_path):
    def run(*arguments, world="world"):
        return servers.chunkserve(*arguments, "--world", tmp_path / world, check=True).stdout

    with chunkserve.open(tmp_path / "world", create=True, generator="classic") as world:
        world.ban("eve")
        world.ban("\x1b[2J")
        assert run("ban", "mallory") == "mallory is banned\n"
        assert run("ban", "eve", "--lift") == "eve is no longer banned\n"
        assert world.bans == ["\x1b[2J", "mallory"]
    run("backup", tmp_path / "backup")
    run("restore", tmp_path / "backup", world="restored")
    assert run("ban", world="restored") == "'\\x1b[2J'\nmallory\n"


def test_a_damaged_list_is_named_and_not_overwritten(tmp_path):
    with chunkserve.open(tmp_path, create=True, generator="classic") as world:
        world.ban("eve")
    (tmp_path / "bans.json").write_text('["eve"')
    with chunkserve.open(tmp_path) as world, pytest.raises(Exception, match=r"bans\.json is damaged"):
        world.ban("mallory")
    assert (tmp_path / "bans.json").read_text() == '["eve"'
