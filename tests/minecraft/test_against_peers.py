import shutil

import numpy as np
import pytest

from chunkserve.formats.minecraft.blocks import block_of, look_of
from chunkserve.formats.minecraft.regions import numbers_of, read_region
from chunkserve.formats.minecraft.saves import find_save
from chunkserve.formats.minecraft.schematics import read_schematic
from chunkserve.formats.minecraft.states import State
from chunkserve.library.saves import EVERYTHING
from chunkserve.voxels.cell import MATRICES
from chunkserve.voxels.shapes import STOCK_SHAPES
from tests.support import minecraft_peers as peers
from tests.support.programs import reference_data

BOXES = {shape.name: shape.boxes for shape in STOCK_SHAPES} | {"cube": [[0, 0, 0, 16, 16, 16]]}


@pytest.fixture
def ask():
    if not peers.are_installed():
        pytest.skip(peers.HOW_TO_INSTALL)
    return peers.ask


def filled(boxes, rotation=0):
    sixteenths = np.zeros((16, 16, 16), bool)
    for box in boxes:
        ends = (np.reshape(box, (2, 3)) - 8) @ MATRICES[rotation].T + 8
        sixteenths[tuple(map(slice, *np.sort(ends, axis=0).round().astype(int)))] = True
    return sixteenths


@pytest.mark.parametrize(
    ("state", "boxes"),
    [
        ("oak_stairs[facing=east,half=top,shape=outer_right]", [[0, 8, 0, 16, 16, 16], [8, 0, 8, 16, 8, 16]]),
        ("stone_slab[type=top]", [[0, 8, 0, 16, 16, 16]]),
        ("oak_trapdoor[facing=north,open=true]", [[0, 0, 13, 16, 16, 16]]),
        ("oak_door[facing=east,hinge=left,open=true]", [[0, 0, 0, 16, 16, 3]]),
    ],
)
def test_some_states_have_the_games_boxes(state, boxes):
    block = block_of(State.parse(state))
    assert (filled(BOXES[block.shape], block.rotation) == filled(boxes)).all()


@pytest.mark.parametrize("axis", range(3))
def test_a_log_lies_along_its_axis(axis):
    block = block_of(State.parse(f"oak_log[axis={'xyz'[axis]}]"))
    assert abs(MATRICES[block.rotation] @ (0, 1, 0))[axis] == 1


@pytest.mark.slow
def test_every_state_has_the_games_collision_boxes_and_every_block_is_known(ask):
    answer = ask("boxes")
    assert len(answer["boxes"]) > 5000
    for text, boxes in answer["boxes"].items():
        block = block_of(State.parse(text))
        assert (filled(BOXES[block.shape], block.rotation) == filled(np.multiply(boxes, 16))).all(), text
    materials = {name: block_of(State(name)).material for name in answer["names"]}
    airs = {name for name, material in materials.items() if material == "air"}
    assert airs == {"air", "cave_air", "void_air", "barrier", "light", "structure_void", "moving_piston"}
    assert [name for name in materials.keys() - airs if not look_of(materials[name]).is_known] == []


def agree(ours, theirs):
    """A peer adds the defaults of properties that a file leaves out."""
    return (ours.name or "air") == theirs.name and set(ours.properties) <= set(theirs.properties)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "version", "count"),
    [
        ("1.13.2/r.-1.-1", "1.13.2", 75),
        ("1.16/r.0.-1", "1.16.1", 253),
        ("1.19.4/r.0.0", "1.19.4", 144),
        ("1.21.1/r.0.0", "1.21.1", 16),
    ],
)
def test_every_block_of_a_real_region_is_where_a_peer_finds_it(ask, tmp_path, name, version, count):
    path = reference_data(f"minecraft/{name}.mca")
    # The peer opens its file for writing.
    answer = ask("region", shutil.copyfile(path, tmp_path / path.name), version, tmp_path / "ids")
    theirs = np.fromfile(tmp_path / "ids", np.uint16).reshape(count, 16, 16, 384)
    region, ours = read_region(find_save(path).regions[0], EVERYTHING), np.zeros(theirs.shape, np.uint32)
    for (x, y, z), section in region.sections.items():
        ours[answer["columns"].index([x, z]), :, :, 16 * y + 64 : 16 * y + 80] = numbers_of(section)
    for pair in np.unique(ours << 16 | theirs).tolist():
        states = region.states[pair >> 16], State.parse(answer["states"][str(pair & 0xFFFF)])
        assert agree(*states), states


@pytest.mark.slow
def test_every_block_of_the_house_is_where_a_peer_finds_it(ask):
    path = reference_data("minecraft/smallhouse1.schem")
    numbers, states, _ = read_schematic(path.read_bytes())
    for number, text in set(zip(numbers.ravel().tolist(), ask("schematic", path), strict=True)):
        assert agree(states[number], State.parse(text)), (states[number], text)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["smallhouse1.schem", "uss-texas.schem", "storage_thingy.litematic"])
def test_every_block_of_a_real_schematic_is_where_nucleation_finds_it(name):
    content, peer = (
        reference_data(f"minecraft/{name}").read_bytes(),
        pytest.importorskip("nucleation").Schematic(""),
    )
    peer.from_data(content)
    numbers, states, _ = read_schematic(content)
    is_block = np.array([state.name not in ("", "air") for state in states])[numbers]
    found = [each for each in peer.get_all_blocks() if each["name"] != "minecraft:air"]
    positions = np.array([[each[axis] for axis in "xzy"] for each in found])
    positions += np.argwhere(is_block).min(axis=0) - positions.min(axis=0)
    assert len(found) == is_block.sum()
    for each, number in zip(found, numbers[tuple(positions.T)].tolist(), strict=True):
        assert states[number] == (
            each["name"].removeprefix("minecraft:"),
            tuple(sorted(each["properties"].items())),
        )
