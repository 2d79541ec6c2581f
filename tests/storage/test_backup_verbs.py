"""`backup`, `restore` and `verify` succeed only where the world is whole, and need not write to it."""

import os
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import typer

from chunkserve.cli.verbs import backup, restore, verify
from chunkserve.errors import Problem
from chunkserve.world.config.schema import WorldOptions
from chunkserve.world.world import open_world
from chunkserve_storage.backup.archive import Backup, back_up
from chunkserve_storage.backup.places import open_place
from chunkserve_storage.chunk_files import encode
from chunkserve_storage.opening import open_store, restore_store
from chunkserve_storage.store import StoreError
from tests.support.dying import dies
from tests.support.programs import ROOT, require
from tests.support.raws import DOCUMENTS, raw
from tests.support.server import COMMAND, environment

KEPT = ROOT / "tests/kept_worlds/0.1.0"


def kept(name, tmp_path):
    return shutil.copytree(KEPT / name, tmp_path / name)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: os.truncate(path, 20)], ids=["missing", "cut"])
@pytest.mark.parametrize(
    ("name", "file"),
    [("landscape", "fields.lz4"), ("heightmap", "heightmap.npy.lz4"), ("classic", "created.json")],
)
def test_a_world_that_would_not_serve_is_neither_backed_up_nor_restored(name, file, spoil, tmp_path):
    spoil((folder := kept(name, tmp_path)) / file)
    with pytest.raises(Problem, match=file):
        backup.run(str(tmp_path / "backup"), world=folder)
    assert not (tmp_path / "backup").exists()

    with closing(open_store(str(folder))) as store:
        back_up(store, open_place(str(tmp_path / "unchecked")))
    with pytest.raises(Problem, match=f"would not serve.*{file}"):
        restore.run(str(tmp_path / "unchecked"), world=tmp_path / "restored")
    assert not (tmp_path / "restored").exists()


def test_a_document_that_was_put_in_by_hand_is_backed_up_if_the_world_needs_it(tmp_path):
    place = open_place(str(tmp_path / "backup"))
    with closing(open_store(str(tmp_path / "world"), lambda: DOCUMENTS)) as store:
        for name in ("needed.png", "notes.txt"):
            (tmp_path / "world" / name).write_bytes(b"by hand")
        back_up(store, place, check_documents=lambda read: read("needed.png"))
    assert Backup(place).documents() == DOCUMENTS | {"needed.png": b"by hand"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_restore_never_becomes_a_new_world(store_location, how):
    def raws():
        yield 1, raw(1)
        if how == signal.SIGINT:
            raise KeyboardInterrupt
        signal.raise_signal(how)

    def interrupted():
        restore_store(store_location, DOCUMENTS, raws(), 5)

    if how == signal.SIGKILL:
        assert dies(10**6, interrupted)
    else:
        with pytest.raises(KeyboardInterrupt):
            interrupted()
    # Nor does a second try that fails make it one.
    with pytest.raises(ZeroDivisionError):
        restore_store(store_location, DOCUMENTS, (1 / n for n in [0]), 5)
    for options in (None, WorldOptions()):
        with pytest.raises(StoreError, match="run `chunkserve restore` again"):
            open_world(store_location, options)
    restore_store(store_location, DOCUMENTS, [(2, raw(2))], 5)
    with closing(open_store(store_location)) as store:
        assert (store.revision(), store.index().keys.tolist(), store.get(2)) == (5, [2], raw(2))


def test_verify_names_what_a_restored_world_has_lost_and_accepts_an_older_file(tmp_path, capsys):
    restore.run(str(KEPT / "heightmap.backup"), world=tmp_path)
    (tmp_path / "journal.sqlite").unlink()
    shutil.rmtree(tmp_path / "edited/255")
    (tmp_path / "edited/000/000-000-000.bytes.lz4").write_bytes(encode(bytes(16384)))
    for accept, damaged in ((False, 2), (True, 2), (False, 1)):
        with pytest.raises(typer.Exit):
            verify.run(accept=accept, world=tmp_path)
        printed = capsys.readouterr().out
        assert f"Edited chunks: 3, damaged: {damaged}" in printed
        assert "255-128-000 is damaged: its file is missing" in printed


@pytest.mark.parametrize("state", ["format 1", "in use", "no journal"])
@pytest.mark.slow
def test_backup_and_verify_work_on_a_read_only_mount(state, tmp_path):
    folder = kept("classic", tmp_path)
    read_only = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && ! touch "$0/x" || exit 77'
    script = f'{read_only}; "$@" verify --world "$0" && "$@" backup "$0.backup" --world "$0"'
    store = None if state == "format 1" else open_store(str(folder))
    if state == "no journal":
        store.close()
        (folder / "journal.sqlite").unlink()
        shutil.rmtree(folder / "run")
    command = [require("unshare"), "--map-root-user", "--mount", "sh", "-c", script, folder, *COMMAND]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=300)
    if store:
        store.close()
    if done.returncode == 77 or done.stderr.startswith("unshare:"):
        pytest.skip("this system allows no private mount namespace")
    assert done.returncode == 0, done.stderr
    assert "Edited chunks: 3, damaged: 0" in done.stdout
    assert len(list(Backup(open_place(f"{folder}.backup")).raws())) == 3
