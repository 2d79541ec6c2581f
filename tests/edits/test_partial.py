"""Partial batches, and a game's check that `serve --check` loads, on two workers with `--worlds`."""

import itertools
import time
from contextlib import closing

import numpy as np
import pytest

import chunkserve
from chunkserve.voxels.stock import Stock
from tests.support import server as servers
from tests.support.editing import bearer, fill, set_cell
from tests.support.host import Site

RULES = """
async def check(author, cells, world):
    if author == "claimed":
        return [[x + 4096, y, z] for x, y, z in (cell["at"] for cell in cells) if x < 0 and world == "arena"]
    if author == "wrong":
        return [[1, 2]]

number = 3
"""
BEDROCK = 200
_heights = itertools.count(100, 100)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("game")
    (folder / "rules.py").write_text(RULES)
    return folder


@pytest.fixture(scope="module")
def site(folder):
    location = folder / "worlds" / "arena"
    chunkserve.open(location, create=True, generator="classic").close()
    with (location / "world.toml").open("a") as config:
        config.write(
            f'\n[[palette]]\nid = {BEDROCK}\nname = "bedrock"\ncolor = "#222222"\nbreakable = false\n'
        )
    flags = "--check", "rules:check", "--workers", 2, "--tick-rate", 0
    with (
        chunkserve.open(location) as world,
        servers.Server(location.parent, *flags, many=True, cwd=folder) as server,
        closing(Site(f"{server.url}/worlds/arena", location)) as site,
    ):
        site.world = world
        yield site


@pytest.fixture
def y(site):
    """The middle of a new cube of stone, from −8 to 8."""
    y = next(_heights)
    site.world.edit([fill((-8, y - 8, -8), (8, y + 8, 8), "stone")])
    return y


def post(site, claims, *ops, key=None, **members):
    headers = bearer(site, claims) | ({"Idempotency-Key": key} if key else {})
    return site.http.post("/v1/edits", json={"ops": ops, **members}, headers=headers)


def player(sub="ada", low=(-99, 0, -99), high=(99, 2000, 99)):
    return {
        "role": "player",
        "sub": sub,
        "exp": time.time() + 600,
        "box": {"min": low, "max": high},
        "rate": 999,
    }


def blast(y):
    return {"op": "sphere", "center": [0, y, 0], "radius": 4, "cell": "air"}


def materials(site, y):
    return site.world.read((-8, y - 8, -8), (8, y + 8, 8))[..., 2]


X, Y, Z = np.indices((17, 17, 17)) - 8
IN_BLAST = X**2 + Y**2 + Z**2 <= 16


@pytest.mark.slow
def test_an_explosion_spares_bedrock_the_outside_of_the_box_and_what_the_check_lists(site, y):
    site.world.edit([fill((-8, y - 2, -8), (8, y - 2, 8), "bedrock")])
    for at in ((0, y - 2, 0), (0, y, 2), (-1, y, 0), (1, y, 0)):
        site.world.edit([{"op": "data", "at": at, "data": {"x": at[0]}}])
    before, claims = materials(site, y), player("claimed", (4000, 0, -99), (4200, 2000, 1))
    assert post(site, claims, blast(y)).status_code == 403
    first, again = (post(site, claims, blast(y), partial=True, key="boom") for _ in range(2))
    is_dug = IN_BLAST & (Y != -2) & (Z <= 1) & (X >= 0)
    assert (materials(site, y) == np.where(is_dug, 0, before)).all()
    assert sorted(cell["data"]["x"] for cell in site.world.data((-8, y - 8, -8), (8, y + 8, 8))) == [-1, 0, 0]
    answer = first.json()
    assert answer == again.json()
    assert (answer["changed"], answer["skipped"]) == (is_dug.sum(), IN_BLAST.sum() - is_dug.sum())
    assert answer["removed"] == {"stone": is_dug.sum()}


@pytest.mark.slow
def test_a_list_from_the_check_refuses_a_whole_batch_unless_it_is_empty(site, y):
    admin = {"role": "admin", "sub": "claimed"}
    refusal = post(site, admin, fill((-1, y, 0), (0, y, 0), "air"))
    assert (refusal.status_code, refusal.json()["at"]) == (403, [4095, y, 0])
    assert post(site, admin | {"sub": "wrong"}, blast(y), partial=True).status_code == 500
    assert materials(site, y).all()
    assert "skipped" not in post(site, admin, set_cell((0, y, 0), "air")).json()
    answer = post(site, admin, set_cell((-1, y, 0), "air"), partial=True).json()
    assert (answer["id"], answer["changed"], answer["skipped"]) == (None, 0, 1)


@pytest.mark.slow
def test_partial_skips_what_may_not_be_placed_but_lifts_no_other_limit(site, y):
    claims = player(high=(3, 2000, 99))
    answer = post(
        site, claims, set_cell((0, y, 0), "sand"), set_cell((1, y, 0), "brick"), partial=True
    ).json()
    assert (answer["placed"], answer["skipped"]) == ({"brick": 1}, 1)
    for op in (
        fill((-20, y, -20), (3, y + 20, 3), "air"),
        {"op": "copy", "min": [5, y, 0], "max": [5, y, 0], "to": [0, y + 9, 0]},
        set_cell((5, y, 0), "air", expect="stone"),
        set_cell((5, y, 0), "stone", data={}),
    ):
        assert post(site, claims, op, partial=True).status_code == 403
    assert site.world.edit([set_cell((0, y, 0), "sand")], partial=True)["skipped"] == 0


@pytest.mark.slow
def test_an_explosion_leaves_the_cells_that_keep_water_in_the_box(site, y):
    site.world.edit(
        [fill((-1, y + 4, -1), (1, y + 6, 1), "water"), fill((0, y - 8, 0), (0, y - 4, 0), "air")]
    )
    claims = player(low=(-99, y - 5, -99))
    assert "a way for 'water'" in post(site, claims, blast(y) | {"replace": ["stone"]}).text
    assert post(site, claims, blast(y) | {"replace": ["stone"]}, partial=True).json()["changed"] > 200
    assert (materials(site, y)[6:11, 11, 6:11] == Stock.STONE).all()


@pytest.mark.slow
def test_the_check_cannot_be_made_to_leave_out_the_plug_of_a_spill(site, y):
    shaft = fill((-1, y - 8, 0), (-1, y, 0), "air")
    site.world.edit([shaft, set_cell((0, y + 1, 0), "water")])
    ops = set_cell((-1, y, 0), "stone"), set_cell((0, y, 0), "air")
    assert "a way for 'water'" in post(site, player("claimed", (-99, y - 3, -99)), *ops, partial=True).text


@pytest.mark.parametrize(
    ("name", "cause"),
    [("rules", "MODULE:FUNCTION"), ("nowhere:check", "No module named"), ("rules:number", "is none")],
)
def test_a_check_that_cannot_be_loaded_stops_serve_with_the_cause(folder, name, cause):
    done = servers.chunkserve("serve", "--check", name, "--port", 0, "--world", folder / "new", cwd=folder)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert not (folder / "new").exists()
