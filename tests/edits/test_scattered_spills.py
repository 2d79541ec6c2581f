"""A player's batch that opens many chunks is followed for spills before it takes the write lock."""

import threading
import time
from contextlib import closing

import pytest

import chunkserve
from chunkserve.world.edits import spills
from chunkserve.world.edits.batch import EditBatch
from chunkserve.world.edits.editor import Editor
from tests.support.editing import bearer, edit, fill, post_edits, read_cell, set_cell
from tests.support.host import Site, hosted

PLUGS = [(64 * number, 900, 0) for number in range(40)]
BOX = {"min": [-8, 900, -8], "max": [2600, 910, 8]}
WATER = set_cell((0, 901, 0), "water")


@pytest.fixture
def site(tmp_path):
    """The plugs are in the floor of the player's box, with nothing under them."""
    with (
        closing(chunkserve.create_app(tmp_path, generator="classic", tick_rate=0)) as application,
        hosted(application) as url,
        closing(Site(url, tmp_path)) as site,
    ):
        edit(site, fill((-2, 900, -2), (2, 902, 2), "stone"), *(set_cell(plug, "stone") for plug in PLUGS))
        parts = application.open().parts
        site.editor, site.world = parts.editor, parts.world
        yield site


def pull_plugs(site):
    token = {"role": "player", "sub": "ada", "exp": time.time() + 600, "box": BOX}
    return post_edits(site, *(set_cell(plug, "air") for plug in PLUGS), headers=bearer(site, token))


def after_the_first_trial(monkeypatch, action):
    preview, actions = Editor.preview, [action]

    def overtaken_preview(*arguments, **options):
        result = preview(*arguments, **options)
        while actions:
            actions.pop()()
        return result

    monkeypatch.setattr(Editor, "preview", overtaken_preview)


@pytest.mark.parametrize("meanwhile", [[], [set_cell(PLUGS[7], "brick")]])
def test_no_opening_is_followed_under_the_write_lock(site, monkeypatch, meanwhile):
    follow, threads = spills.materials_in, set()
    monkeypatch.setattr(
        spills,
        "materials_in",
        lambda *given: threads.add(threading.current_thread().name) or follow(*given),
    )
    after_the_first_trial(monkeypatch, lambda: edit(site, *meanwhile))
    assert pull_plugs(site).json()["changed"] == len(PLUGS)
    assert threads and "commit" not in threads


def test_a_spill_among_many_openings_is_refused(site):
    edit(site, WATER)
    assert pull_plugs(site).json()["material"] == "water"


def test_water_that_came_after_the_trial_is_seen(site, monkeypatch):
    after_the_first_trial(monkeypatch, lambda: edit(site, WATER))
    assert pull_plugs(site).json()["material"] == "water"
    assert read_cell(site, PLUGS[0])["side_a"] != 0


def test_water_that_came_earlier_in_the_same_commit_is_seen(site, monkeypatch):
    submit = site.editor.submit

    def submit_behind_water(change, **options):
        def queue_both(_):
            submit(EditBatch(ops=[WATER]).apply, author="admin")
            return submit(change, **options)

        return site.world.transact(queue_both).result

    monkeypatch.setattr(site.editor, "submit", submit_behind_water)
    assert pull_plugs(site).json()["material"] == "water"
