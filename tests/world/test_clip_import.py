import io

import numpy as np
import pytest

from chunkserve.errors import Problem
from chunkserve.formats.clip import Clip, encode_clip, read_clip
from chunkserve.voxels.cell_bytes import pack_cells, unpack_cells
from chunkserve.voxels.coordinates import Grid
from chunkserve.voxels.palette import Material
from chunkserve.world.config.accepting import Proposal
from chunkserve.world.config.editing import with_materials
from chunkserve.world.edits.importing import import_clip
from chunkserve_storage.formats import CONFIG
from tests.support import vox_files as vox
from tests.support.server import chunkserve
from tests.support.textures import png

AT = (-3, 100, 4090)


def material(material_id, name, **others):
    return Material(id=material_id, name=name, color="#e8c547", **others)


def extend(world, *materials, **files):
    world.replace_config(Proposal(with_materials(world.store.document(CONFIG), materials), files))


def row_of(*material_ids):
    return pack_cells(np.array([[[(1, 0, each, each)]] for each in material_ids], np.uint8))


def read(world, origin, shape):
    """Tags and rotations, and the names of both sides."""
    snapshot = world.snapshot()
    cells = unpack_cells(snapshot.sample(Grid(origin, shape)))
    return cells[..., :2].tolist(), np.vectorize(snapshot.palette.name_of)(cells[..., 2:]).tolist()


def test_a_clip_takes_wedges_tags_and_materials_to_a_world_with_other_ids(new_world, tmp_path):
    source, target = new_world(generator="classic"), new_world(generator="classic")
    gold = material(
        40, "gold", group="emissive", breakable=False, data={"price": {"buy": 3}}, texture="ore.png"
    )
    extend(source, gold, material(41, "jade"), material(42, "unused"), **{"ore.png": png("yellow")})
    extend(target, material(40, "coal", texture="ore.png"), material(90, "jade"), **{"ore.png": png("black")})
    rng, shape = np.random.default_rng(0), (20, 5, 18)
    cells = np.concatenate(
        [rng.integers(0, (256, 24), (*shape, 2)), rng.choice([0, 22, 40, 41], (*shape, 2))], 3
    )
    source.transact(lambda draft: draft.write(AT, pack_cells(cells.astype(np.uint8))))

    clip = tmp_path / "House.NPZ"
    chunkserve("export", clip, "--min", "-3,100,4090", "--max", "16,104,4107", "--world", source.store)
    process = chunkserve("import", clip, "--at", "7,-9,7", "--world", target.store)

    with np.load(clip) as arrays:
        assert np.array_equal(arrays["cells"], cells)
    assert "Materials: 2 matched by name, 1 added to the palette" in process.stdout
    assert read(target, (7, -9, 7), shape) == read(source, AT, shape)
    palette = target.snapshot().palette
    [arrived] = (each for each in palette.materials if each.name == "gold")
    assert arrived.model_dump(exclude={"id", "texture"}) == gold.model_dump(exclude={"id", "texture"})
    assert palette.textures_of(arrived.id)[0].png == source.snapshot().palette.textures_of(40)[0].png
    assert palette.textures_of(arrived.id)[0].png != palette.textures_of(40)[0].png
    assert len(palette.materials) == 28


def test_a_clip_and_a_model_turn_the_same_way(new_world, tmp_path):
    world = new_world(generator="classic")
    place = "--world", world.store
    voxels = [(0, 0, 0, 1), (1, 0, 0, 2), (2, 0, 0, 2), (0, 1, 0, 3), (0, 0, 1, 4)]
    (tmp_path / "a.vox").write_bytes(vox.vox_file(vox.model((4, 4, 4), [*voxels, (4, 0, 0, 1)])))
    process = chunkserve("import", tmp_path / "a.vox", "--at", "0,100,0", *place)
    assert "Left out 1 voxel outside" in process.stdout
    snapshot = world.snapshot()
    clip = Clip.of(snapshot.sample(Grid((0, 100, 0), (3, 2, 2))), snapshot.palette)
    (tmp_path / "a.npz").write_bytes(encode_clip(clip))

    for name, y in (("a.vox", 200), ("a.npz", 300)):
        process = chunkserve("import", tmp_path / name, "--at", f"0,{y},0", "--turn", 1, *place)
        assert f"from 0,{y},0 to 1,{y + 1},2" in process.stdout
    before, model, turned = (
        np.array(read(world, (0, y, 0), shape)[1])
        for y, shape in ((100, (3, 2, 2)), (200, (2, 2, 3)), (300, (2, 2, 3)))
    )
    assert np.array_equal(model, turned)
    assert all(np.array_equal(turned[z, :, 2 - x], before[x, :, z]) for x in range(3) for z in range(2))


def test_ids_with_no_entry_stay_without_one_unless_the_clip_has_no_palette(new_world):
    world = new_world(generator="classic")
    import_clip(world, Clip(row_of(22, 26, 99), (material(99, "gold"),)), (0, 100, 0), int)
    import_clip(world, Clip(row_of(22, 26, 99), None), (0, 101, 0), int)
    names = np.array(read(world, (0, 100, 0), (3, 2, 1))[1])[:, :, 0, 0].T.tolist()
    assert names == [["27", "26", "gold"], ["brick", "26", "gold"]]


@pytest.mark.parametrize(
    ("clip", "at", "cause"),
    [
        (
            Clip(row_of(*range(1, 241)), tuple(material(n, f"m{n}") for n in range(1, 241))),
            AT,
            "no room for 10",
        ),
        (Clip(row_of(40), (material(40, "gold", texture="gone.png"),)), AT, "gone.png"),
        (Clip(row_of(1), None), (0, 2048, 0), "would span y = 2048 to 2048"),
        (Clip(row_of(*[1] * 4097), None), AT, "4,097 cells across; the world is 4,096"),
        (Clip(np.broadcast_to(np.uint32(1), (4096, 4096, 1)), None), AT, "the limit is 32,768"),
    ],
)
def test_a_clip_that_does_not_fit_changes_nothing(new_world, clip, at, cause):
    world = new_world(generator="classic")
    with pytest.raises(Problem, match=cause):
        import_clip(world, clip, at, int)
    assert world.snapshot().revision == 0


def test_a_texture_in_a_clip_that_is_no_picture_is_refused(new_world):
    clip = Clip(row_of(40), (material(40, "gold", texture="ore.png"),), {"ore.png": b"ore"})
    with pytest.raises(Problem, match=r"ore\.png"):
        import_clip(new_world(generator="classic"), read_clip(io.BytesIO(encode_clip(clip))), AT, int)


@pytest.mark.parametrize(("high", "is_told"), [("1999,999,0", False), ("2000,0,0", True), ("0,1000,0", True)])
def test_an_export_past_magicavoxels_reach_says_so(new_world, tmp_path, high, is_told):
    place = "--world", new_world(generator="classic").store
    process = chunkserve("export", tmp_path / "a.vox", "--min", "0,0,0", "--max", high, *place)
    assert process.returncode == 0 and ("MagicaVoxel" in process.stdout) == is_told
