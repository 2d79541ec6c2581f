"""The verbs `history` and `rollback`, and history through `import`, `backup` and `restore`."""

import json
import sqlite3
from contextlib import closing

import jwt
import pytest

import chunkserve
from tests.support.editing import fill, set_cell
from tests.support.server import chunkserve as run


def test_history_lists_and_rollback_shows_what_it_would_change_and_asks(world, tmp_path):
    place = ("--world", tmp_path / "world")
    world.edit([fill((0, 20, 0), (19, 20, 19), "brick")], author="ada")
    world.edit([fill((0, 20, 0), (2, 20, 0), "air")], author="mal\x1b[2Jlory")
    world.edit([set_cell((1, 20, 0), "lamp")], author="ada")
    lines = run("history", *place, "--at", "1,20,0", "--since", "2h").stdout.splitlines()
    assert [line.split(None, 3)[2:] for line in lines] == [
        ["ada", "1,20,0: air -> brick, among 400 cells"],
        ["'mal\\x1b[2Jlory'", "1,20,0: brick -> air, among 3 cells"],
        ["ada", "1,20,0: air -> lamp"],
    ]

    declined = run("rollback", 2, *place, input="")
    assert (
        "Would change 2 cells, in 0,20,0 to 2,20,0\n  placing 2 brick\nWould keep 1 cell" in declined.stdout
    )
    assert (declined.returncode, world.revision) == (1, 3)
    agreed = run("rollback", 2, *place, input="Y\n")
    assert "Changed 2 cells, and kept 1; `chunkserve rollback 4` undoes this" in agreed.stdout
    assert world.read((0, 20, 0), (2, 20, 0))[:, 0, 0, 2].tolist() == [22, 24, 22]


def test_an_import_is_an_entry_and_history_comes_back_with_a_restore(world, tmp_path, new_location):
    place, restored = ("--world", tmp_path / "world"), new_location("postgres")
    world.edit([fill((0, 20, 0), (9, 22, 9), "brick")], author="ada")
    for command in (
        ("export", tmp_path / "wall.npz", "--min", "0,20,0", "--max", "9,22,9", *place),
        ("import", tmp_path / "wall.npz", "--at", "50,20,0", *place),
        ("backup", tmp_path / "backup", *place),
        ("restore", tmp_path / "backup", "--store", restored),
    ):
        assert (done := run(*command)).returncode == 0, done.stderr
    listed = run("history", "--json", "--store", restored).stdout.splitlines()
    assert list(map(json.loads, listed)) == world.history()["entries"]
    with chunkserve.open(restored) as other:
        assert other.rollback(author="import") == {"id": 3, "revision": 3, "changed": 300, "kept": 0}


def test_token_lists_materials_and_catches_a_misspelt_one(world, tmp_path):
    command = ("token", "--player", "ada", "--world", tmp_path / "world", "--materials")
    token = run(*command, "brick, sand").stdout.strip()
    assert jwt.decode(token, options={"verify_signature": False})["materials"] == ["brick", "sand"]
    assert "no material is named 'brik'" in run(*command, "brik").stderr


def test_verify_names_damaged_history_which_stops_no_edit_and_can_be_given_up(tmp_path):
    with chunkserve.open(tmp_path, create=True, generator="classic") as world:
        world.edit([fill((0, 20, 0), (9, 22, 9), "brick")])
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as database, database:
        database.execute("UPDATE history SET content = CAST(zeroblob(9) || substr(content, 10) AS BLOB)")
    with chunkserve.open(tmp_path) as world:
        assert world.edit([set_cell((0, 30, 0), "lamp")])["id"] == 2
        with pytest.raises(chunkserve.StoreError, match="history is damaged"):
            world.history()
    found = run("verify", "--world", tmp_path)
    assert (found.returncode, "damaged within entries 1 to 1" in found.stdout) == (1, True)
    assert run("verify", "--set-aside", "--world", tmp_path).returncode == 0
    with chunkserve.open(tmp_path) as world:
        assert [entry["id"] for entry in world.history()["entries"]] == [2]
