"""Command lines that would be misread are refused, and nothing is done."""

import pytest

import chunkserve
from tests.support.editing import set_cell
from tests.support.server import chunkserve as command


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("history --since 2h --since=1h", "--since is given 2 times"),
        ("serve --world a --world b --port -1", "--world is given 2 times"),
        ("export a.glb --radius 1 --ao --ao", "--ao is given 2 times"),
        ("init --set sea_level=1 --set sea_level=2", "--set gives sea_level more than once"),
        ("init --world=", "--world is empty"),
        ("init --store=", "the store is empty"),
        ("init --world :memory:", "--world cannot be :memory:"),
        ("init --world postgresql://ada:hunter2@localhost/game", "--world looks like an address"),
        ("init --store sqlite:game.db", "the store looks like an address"),
        ("init --store dbname=game", "the store looks like an address"),
        ("backup -", "standard input or output"),
    ],
)
def test_a_slip_is_named_and_makes_nothing(line, cause, tmp_path):
    done = command(*line.split(), cwd=tmp_path)
    assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (1, True, False), done.stderr
    assert not list(tmp_path.iterdir())


def test_rollback_refuses_two_authors_and_takes_several_ids(tmp_path):
    with chunkserve.open(folder := tmp_path / "world", create=True, generator="classic") as world:
        ids = [world.edit([set_cell((x, 900, 0), "lamp")], author=name)["id"] for x, name in enumerate("abc")]

        def lamps():
            return (world.read((0, 900, 0), (2, 900, 0))[:, 0, 0, 2] > 0).tolist()

        refused = command("rollback", "--author", "a", "--author", "b", "-y", "--world", folder)
        assert ("--author is given 2 times" in refused.stderr, lamps()) == (True, [True] * 3)
        done = command("rollback", *ids[:2], "-y", "--world", folder)
        assert lamps() == [False, False, True], done.stdout + done.stderr
