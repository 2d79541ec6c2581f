import itertools
import logging
import re
import shutil
import threading
from contextlib import closing

import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.formats.vox_raster import rasterize
from chunkserve.formats.vox_reader import read_vox
from chunkserve.voxels.cell import Cell, cube_of
from chunkserve.voxels.coordinates import Grid
from chunkserve.world.config import accepting
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.config.start_checks import check_hand_edit
from chunkserve.world.edits.importing import import_model
from chunkserve.world.world import OpenWorld, open_world
from chunkserve_storage.formats import ACCEPTED, CONFIG
from chunkserve_storage.opening import open_store
from chunkserve_storage.store import Commit, Damaged
from tests.support import editing
from tests.support import vox_files as vox
from tests.support.daemons import eventually
from tests.support.programs import ROOT
from tests.support.server import chunkserve

BRICK, SAND = 22, 7
AT = (0, 100, 0)
MARBLE = '\n[[palette]]\nid = 40\nname = "marble"\ncolor = "#e8e4dc"\n'


def opened(location, **options):
    return closing(open_world(str(location), WorldOptions(generator="classic"), **options))


@pytest.fixture
def folder(tmp_path):
    """A stopped world with one brick in it."""
    with opened(tmp_path / "world") as world:
        place(world, BRICK)
    return tmp_path / "world"


def place(world, material_id, at=AT):
    world.transact(lambda draft: draft.write(at, np.full((1, 1, 1), cube_of(material_id), np.uint32)))


def color_at(world, at):
    snapshot = world.snapshot()
    return "#" + snapshot.palette.srgb[snapshot.sample(Grid(at, (1, 1, 1))).item() >> 24].tobytes().hex()


def model_of(*colors):
    row = vox.model((len(colors), 1, 1), [(x, 0, 0, x + 1) for x in range(len(colors))])
    return vox.vox_file(row, vox.palette(*colors))


def import_colors(world, colors, at):
    scene = read_vox(model_of(*colors))
    return import_model(world, scene, rasterize(scene, at, 99), int).matches


def swapped(text, first=f"id = {BRICK}\n", second=f"id = {SAND}\n"):
    return re.sub(f"{first}|{second}", lambda found: second if found[0] == first else first, text)


def without(text, name):
    return re.sub(rf'\[\[palette\]\]\nid = \d+\nname = "{name}"\n(.+\n)*', "", text)


def edit(path, change):
    before = path.read_text()
    assert change(before) != before
    path.write_text(change(before))


def test_a_stale_file_cannot_take_a_models_colour_away(store_location, tmp_path):
    flags = "--store" if "://" in store_location else "--world", store_location
    with opened(store_location) as world:
        (stale := tmp_path / "e.toml").write_bytes(world.store.document(CONFIG))
        import_colors(world, ["#ff0000"], AT)

        refusal = chunkserve("config", "--replace", stale, *flags)
        assert refusal.returncode == 1 and "'vox_ff0000' (id 26) is dropped" in refusal.stderr
        assert color_at(world, AT) == "#ff0000"

        assert chunkserve("config", "--replace", stale, "--force", *flags).returncode == 0
        import_colors(world, ["#0000ff"], (5, 100, 0))
        assert (color_at(world, AT), color_at(world, (5, 100, 0))) == ("#ff00ff", "#0000ff")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (swapped, "'brick' moves from id 22 to 7"),
        (lambda text: swapped(text, '"brick"', '"planks"'), "'brick' moves from id 22 to 23"),
        (lambda text: without(text, "brick"), r"'brick' \(id 22\) is dropped"),
        (lambda text: without(text, "brick") + MARBLE.replace("40", "22"), "is replaced by 'marble'"),
        (lambda text: without(text, "grass"), r"'grass' \(id 1\) is dropped"),
    ],
)
def test_a_hand_edit_that_would_alter_cells_is_refused_until_undone(folder, change, cause):
    edit(folder / CONFIG, change)
    for _ in range(2):
        with pytest.raises(Problem, match=cause):
            open_world(str(folder))
    shutil.copy(folder / ACCEPTED, folder / CONFIG)
    with opened(folder) as world:
        assert color_at(world, AT) == "#a9503e"


@pytest.mark.parametrize(
    ("change", "name", "color"),
    [
        (lambda text: text.replace("#a9503e", "#00ff00"), "brick", "#00ff00"),
        (lambda text: text.replace('"brick"', '"Ziegel"'), "Ziegel", "#a9503e"),
        (lambda text: without(text, "lamp") + MARBLE, "brick", "#a9503e"),
        (lambda text: swapped(text, "id = 23\n", "id = 24\n"), "brick", "#a9503e"),
    ],
    ids=["recolour", "rename", "drop unused", "swap unused"],
)
def test_harmless_hand_edits_are_taken_and_a_running_world_follows(folder, change, name, color):
    with opened(folder) as running:
        edit(folder / CONFIG, change)
        with opened(folder) as world:
            assert (world.snapshot().palette.name_of(BRICK), color_at(world, AT)) == (name, color)
            assert running.snapshot().palette.materials == world.snapshot().palette.materials
    assert (folder / ACCEPTED).read_bytes() == (folder / CONFIG).read_bytes()


def test_a_refused_hand_edit_fails_verify_and_backup_until_it_is_asked_for(folder, tmp_path):
    edit(folder / CONFIG, swapped)
    for verb in (["verify"], ["backup", tmp_path / "copy"]):
        process = chunkserve(*verb, "--world", folder)
        assert process.returncode == 1 and "'brick' moves" in process.stdout + process.stderr
    assert chunkserve("config", "--replace", folder / CONFIG, "--force", "--world", folder).returncode == 0
    with opened(folder) as world:
        assert world.snapshot().palette.name_of(BRICK) == "sand"


def test_a_texture_may_be_removed_by_hand_together_with_its_key(folder):
    (folder / "brick.png").unlink()
    edit(folder / CONFIG, lambda text: text.replace('texture = "brick.png"\n', ""))
    with opened(folder) as world:
        assert not world.snapshot().palette.textures_of(BRICK)


def test_an_id_with_no_entry_is_not_handed_out_but_can_be_given_one(folder):
    with opened(folder) as world:
        place(world, 26), place(world, 40, (1, 100, 0))
        assert [material.id for material in import_colors(world, ["#0000ff"], (9, 99, 9)).added] == [27]
        text = world.store.document(CONFIG).decode()
        with pytest.raises(Problem, match="'lamp' moves from id 24 to 40"):
            world.replace_config(Proposal(text.replace("id = 24\n", "id = 40\n").encode()))
        world.replace_config(Proposal((text + MARBLE).encode()))
        assert (color_at(world, AT), color_at(world, (1, 100, 0))) == ("#ff00ff", "#e8e4dc")


def test_a_world_of_format_one_is_guarded_from_its_first_start(tmp_path):
    folder = shutil.copytree(ROOT / "tests/kept_worlds/0.1.0/classic", tmp_path / "world")
    with closing(open_world(str(folder))) as world:
        assert BRICK in world.snapshot().used_materials()
    edit(folder / CONFIG, swapped)
    with pytest.raises(Problem, match="'brick' moves"):
        open_world(str(folder))


def test_an_entry_is_never_dropped_from_under_an_edit_that_uses_it(store_location):
    with opened(store_location) as world, opened(store_location) as other:
        dropping = Proposal(without(world.store.document(CONFIG).decode(), "lamp").encode())
        holds_lock = threading.Event()

        def build(draft):
            holds_lock.set()
            threading.Event().wait(0.3)  # for the other to come up to the lock
            draft.write(AT, np.full((1, 1, 1), cube_of(draft.palette.id_of("lamp")), np.uint32))

        building = other.submit(build)
        assert holds_lock.wait(30)
        with pytest.raises(Problem, match=r"'lamp' .* is dropped"):
            world.replace_config(dropping)
        building.result()


def test_imported_colours_that_no_cell_uses_make_room_when_it_is_short(folder):
    edit(folder / CONFIG, lambda text: "# mine\n" + text + MARBLE)
    with opened(folder) as world:
        old = [f"#01{n:02x}00" for n in range(229)]
        assert len(import_colors(world, old, (0, 200, 0)).added) == 229
        # Two colours stay in use, and the owner has made a third their own.
        world.transact(lambda draft: draft.write((2, 200, 0), np.ones((227, 1, 1), np.uint32)))
        world.replace_config(Proposal(world.store.document(CONFIG).replace(b"vox_010200", b"roof")))
        # While a rollback could bring the others back, they keep their ids.
        assert import_colors(world, ["#123456"], (0, 400, 0)).approximated
        world.transact(lambda draft: draft.write((0, 400, 0), np.ones((1, 1, 1), np.uint32)))
        world.replace_config(Proposal(world.store.document(CONFIG) + b"\n[history]\nbytes = 1\n"))
        world.snapshot()
        world.history.upkeep.trim()

        new = [old[3], *(f"#ff{n:02x}80" for n in range(225))]
        assert not import_colors(world, new, (0, 300, 0)).approximated
        assert [color_at(world, (x, 300, 0)) for x in range(226)] == new
        assert [color_at(world, (x, 200, 0)) for x in range(2)] == old[:2]
        assert {"roof", "marble", "lamp"} <= {each.name for each in world.snapshot().palette.materials}
        assert len(import_colors(world, ["#123456"], (0, 400, 0)).approximated) == 1
    assert (folder / CONFIG).read_text().startswith("# mine\n")


@pytest.mark.parametrize("change", [lambda text: text + MARBLE.replace("e8e4dc", "eee"), swapped])
def test_a_running_world_keeps_its_last_good_settings_and_logs_why(folder, caplog, change):
    with opened(folder) as world:
        edit(folder / CONFIG, change)
        world.store.commit(lambda: Commit(documents={"notes": b"any document is a cause to read them all"}))
        place(world, BRICK, (1, 100, 0))
        assert color_at(world, (1, 100, 0)) == "#a9503e"
        eventually(lambda: caplog.records, 30)
    [record] = caplog.records
    assert record.levelno == logging.ERROR and "keeps its last good settings: world.toml" in record.message

    with opened(folder, is_restart=True) as world:
        assert color_at(world, AT) == "#a9503e"


def test_damage_that_stops_the_check_of_a_hand_edit_stops_no_restart_and_no_forced_change(folder):
    edit(folder / CONFIG, swapped)
    next(folder.glob("edited/*/*.lz4")).write_bytes(b"rubbish")
    with pytest.raises(Damaged):
        opened(folder)
    with opened(folder, is_restart=True) as world:
        assert world.snapshot().palette.id_of("brick") == BRICK
        world.replace_config(Proposal((folder / CONFIG).read_bytes(), is_forced=True))
        assert world.snapshot().palette.id_of("brick") != BRICK


def test_a_typo_leaves_a_server_answering_and_is_logged(start_server, tmp_path):
    server = start_server("--generator", "classic")
    edit(tmp_path / "world" / CONFIG, lambda text: text + MARBLE.replace("e8e4dc", "eee"))
    for x in (0, 512):  # enough chunks that the simulator saves its place, in a document
        editing.edit(server, editing.fill((x, 100, 0), (x + 511, 100, 511), "brick"))
    editing.edit(server, editing.set_cell((0, 101, 0), "brick"))
    eventually(lambda: "#eee" in server.log, 30)
    assert server.get("/v1/cells/0/101/0").json()["side_a"] == BRICK


def test_either_half_of_a_wedge_keeps_its_material_in_use(folder):
    with opened(folder) as world:
        wedges = np.array([[[Cell(1, 4, 24, 0).pack(), Cell(1, 4, 0, 25).pack()]]], np.uint32)
        world.transact(lambda draft: draft.write((0, 300, 0), wedges))
        for name in ("lamp", "lattice"):
            with pytest.raises(Problem, match=f"'{name}' .* is dropped"):
                world.replace_config(Proposal(without(world.store.document(CONFIG).decode(), name).encode()))


def test_a_running_world_outlives_the_loss_of_a_texture(folder, caplog):
    with opened(folder) as world:
        (folder / "brick.png").unlink()
        world.store.commit(lambda: Commit(documents={"notes": b""}))
        assert world.snapshot().palette.textures_of(BRICK)
    assert "brick.png" in caplog.text


def replace_config(folder):
    with closing(OpenWorld(open_store(str(folder)))) as world:
        world.replace_config(Proposal((folder / CONFIG).read_bytes()))


@pytest.mark.parametrize(
    "check",
    [lambda folder: open_world(str(folder)), lambda folder: check_hand_edit(str(folder)), replace_config],
)
def test_a_palette_is_judged_by_the_newest_cells_while_others_edit(folder, check, monkeypatch):
    materials_in_use, looks = accepting.materials_in_use, itertools.count()

    def overtaken_at_first(store, snapshot):
        if next(looks) == 0:
            place(rival, 40)
            rival.store.flush()
        return materials_in_use(store, snapshot)

    edit(folder / CONFIG, lambda text: text + MARBLE)
    with opened(folder) as rival:
        edit(folder / CONFIG, lambda text: without(text, "marble"))
        monkeypatch.setattr(accepting, "materials_in_use", overtaken_at_first)
        with pytest.raises(Problem, match="marble"):
            check(folder)
