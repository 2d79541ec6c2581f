"""`chunkserve export DIR --tiles`."""

import itertools
import json
import os
import shutil
import subprocess
from contextlib import closing
from operator import contains
from pathlib import Path

import numpy as np
import pytest

import chunkserve
from chunkserve_storage.locks import FileLock
from tests.support.daemons import eventually
from tests.support.gltf import read_glb
from tests.support.server import COMMAND, environment
from tests.support.server import chunkserve as command
from tests.support.tilesets import check_nesting, read_tileset, validator_issues

# Across a border of each level, and below 0 in x.
AREA = ("--min=-230,-60,190", "--max=-150,100,240")


@pytest.fixture
def world(tmp_path):
    with chunkserve.open(tmp_path / "world", create=True, seed=0) as world:
        yield world


def export(tmp_path, *flags, folder="site"):
    done = command("export", tmp_path / folder, "--tiles", "--world", tmp_path / "world", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_export(folder):
    return read_tileset(lambda path: Path(path).read_bytes(), f"{folder}/tileset.json")


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def squares_of(glb, origin, step):
    """For each side of a coarse sample that is drawn: the sample's centre, the normal and the colours."""
    gltf, array = read_glb(glb)
    squares = set()
    for primitive in gltf["meshes"][0]["primitives"] if "meshes" in gltf else ():
        triangles = array(primitive["indices"]).reshape(-1, 3)
        positions, colors = (
            array(primitive["attributes"][name])[triangles] for name in ("POSITION", "COLOR_0")
        )
        normals = np.sign(np.cross(positions[:, 1] - positions[:, 0], positions[:, 2] - positions[:, 0]))
        lows, highs = (np.rint(origin + end).astype(int) for end in (positions.min(1), positions.max(1)))
        for low, high, normal, color in zip(lows, highs, normals.astype(int), colors, strict=True):
            spans = (
                [first + step // 2 - step * (way > 0)] if way else range(first + step // 2, past, step)
                for first, past, way in zip(low.tolist(), high.tolist(), normal.tolist(), strict=True)
            )
            look = normal.tobytes(), color.tobytes()
            squares.update((point, look) for point in itertools.product(*spans))
    return squares


def test_an_export_has_the_regions_that_the_area_touches_and_their_parents_as_far_as_those(world, tmp_path):
    export(tmp_path, *AREA, "--ao")
    root = read_export(shutil.move(tmp_path / "site", tmp_path / "moved"))
    check_nesting(root)
    found = {
        (tile.error, *tile.origin.tolist()): Path(tile.url).read_bytes()
        for tile in root.descendants()
        if tile.has_mesh
    }
    assert len(found) > 12
    spans = (range(-230, -149), range(-60, 101), range(190, 241))
    covered = (range(-256, -112), range(-64, 128), range(176, 272))
    for level, error in ((1, 0), (2, 5.2), (3, 15.6)):
        span = 3**level
        for centre in itertools.product(
            *({round((cell >> 4) / span) * span for cell in cells} for cells in spans)
        ):
            whole = world.mesh(level, centre, format="glb", ao=True, skirts=True)
            origin = tuple(16 * (chunk - span // 2) for chunk in centre)
            exported = found.pop((error, *origin), None)
            if level == 1:
                assert exported == (whole if b"POSITION" in whole else None)
                continue
            squares = squares_of(whole, origin, span // 3)
            inside = {(point, look) for point, look in squares if all(map(contains, covered, point))}
            assert (squares_of(exported, origin, span // 3) if exported else set()) == inside
    assert not found
    assert len(files_in(tmp_path / "moved")) == 1 + sum(tile.url is not None for tile in root.descendants())


@pytest.mark.slow
def test_the_validator_finds_nothing(world, tmp_path):
    export(tmp_path, *AREA, "--ao", folder="plain")
    export(tmp_path, "--radius=0", "--compact", "--textures", "--light", folder="textured")
    world.edit([{"op": "set", "at": [900, 1000, 100], "cell": "brick"}])
    export(tmp_path, "--min=0,1000,0", "--max=5000,1001,5000", folder="groups")
    assert list(tmp_path.glob("groups/tiles/4_*/*.json"))
    assert validator_issues(tmp_path / "plain/tileset.json", tmp_path / "groups/tileset.json") == []
    # It remarks on what it cannot look into: compressed buffers, and attributes that are for a game's shader.
    assert {issue["severity"] for issue in validator_issues(tmp_path / "textured/tileset.json")} <= {"INFO"}
    gltf, _ = read_glb(next((tmp_path / "textured").rglob("1_*.glb")).read_bytes())
    assert all("bufferView" in image for image in gltf["images"])


@pytest.mark.slow
def test_a_second_export_writes_only_what_changed_and_leaves_other_files_alone(world, tmp_path):
    site = tmp_path / "site"
    export(tmp_path, *AREA)
    foreign = [site / "index.html", site / "tiles/notes.txt", next(site.glob("tiles/3_*")) / "mine.glb"]
    for path in foreign:
        path.write_text("kept")
    cut = next(site.rglob("2_*.glb"))
    cut.write_bytes(cut.read_bytes()[:100])
    for path in site.rglob("*"):
        os.utime(path, (0, 0))
    world.edit([{"op": "set", "at": [-180, 70, 200], "cell": "brick"}])

    assert "Wrote 4 files" in export(tmp_path, *AREA)
    written = [path for path in site.rglob("*.*") if path.stat().st_mtime]
    assert sorted(path.name[0] for path in written if path.suffix == ".glb") == ["1", "2"]
    assert "Wrote 0 files" in export(tmp_path, *AREA)
    for path in foreign:
        path.unlink()
    export(tmp_path, *AREA, folder="fresh")
    assert files_in(site) == files_in(tmp_path / "fresh")


@pytest.mark.slow
def test_a_kill_leaves_the_old_tileset_whole_and_the_next_export_clears_up(world, tmp_path):
    site = tmp_path / "site"
    export(tmp_path, *AREA)
    old = files_in(site)
    arguments = [*COMMAND, "export", site, "--tiles", "--compact", "--world", tmp_path / "world"]
    with subprocess.Popen(arguments, env=environment()) as process:
        eventually(lambda: sum(1 for _ in site.rglob("*c.glb")) > 50, 60)
        process.kill()
    assert old.items() < files_in(site).items()
    assert "Wrote 0 files" in export(tmp_path, *AREA)
    assert files_in(site) == old


def test_what_cannot_be_exported_is_refused_and_nothing_is_lost(world, tmp_path):
    def refusal(target, *flags):
        done = command("export", tmp_path / target, "--tiles", "--world", tmp_path / "world", *flags)
        assert done.returncode == 1
        return done.stderr

    theirs = tmp_path / "site/tileset.json"
    theirs.parent.mkdir()
    theirs.write_text(json.dumps({"asset": {"version": "1.1"}}))
    assert "--force" in refusal("site", *AREA)
    assert "nothing to draw" in refusal("site", "--min=0,900,0", "--max=9,909,9", "--force")
    assert "65,536" in refusal("site", "--radius=2048", "--force")
    with closing(FileLock(theirs.parent)) as lock, lock.held():
        assert "another export" in refusal("site", *AREA, "--force")
    assert json.loads(theirs.read_text()) == {"asset": {"version": "1.1"}}
