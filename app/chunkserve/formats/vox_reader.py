"""Reads a MagicaVoxel file into models that are placed in the world's axes."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.formats.vox_chunks import COLOR_COUNT, Attributes, VoxChunk, read_chunks
from chunkserve.formats.vox_graph import Axis, SceneGraph, Transform
from chunkserve.voxels.coordinates import Box, Vector
from chunkserve.voxels.palette import Group

MAX_MODEL_SIDE = 256
MAX_MODELS = 16_384
MAX_SCENE_CELLS = 4096
MAX_VOXELS = 2**26
MAX_FILE_BYTES = 4 * MAX_VOXELS + 2**24

MATERIAL_TYPES: dict[Group, bytes] = {"translucent": b"_glass", "emissive": b"_emit"}
_GROUPS_BY_TYPE = {name: group for group, name in MATERIAL_TYPES.items()}
_GROUPS_BY_OLD_TYPE: dict[int, Group] = {2: "translucent", 3: "emissive"}
# These types are a mix of the others. The first of these amounts that is above 0 gives the group.
_MIXED_TYPES = (b"_blend", b"_media")
_GROUPS_BY_AMOUNT: dict[bytes, Group] = {
    b"_trans": "translucent",
    b"_alpha": "translucent",
    b"_emit": "emissive",
}

# (x, y, z) becomes (x, z, −y): a quarter turn about x. Swapping y and z would mirror the model.
Z_UP_TO_Y_UP = Transform(Axis(0, 1, 0), Axis(2, 1, 0), Axis(1, -1, 0))
# The same way round as in `voxels/turning.py`.
_QUARTER_TURN = Transform(Axis(2, 1, 0), Axis(1, 1, 0), Axis(0, -1, 0))


class VoxModel(NamedTuple):
    """The voxels of one model, in its own axes."""

    # Rows x, y, z and colour index, with one column for each voxel.
    voxels: NDArray[np.uint8]
    pivot: Vector
    filled: Box


class Instance(NamedTuple):
    """One copy of a model in the scene."""

    voxels: NDArray[np.uint8]
    transform: Transform
    filled: Box


class Scene(NamedTuple):
    """All that a file shows. Where instances overlap, the later one shows."""

    instances: list[Instance]
    filled: Box
    # One row of sRGB, and one group, for each colour index. Index 0 is never used.
    colors: NDArray[np.uint8]
    groups: list[Group]
    # Voxels that lie outside the size of their model, and so are left out.
    stray_count: int


def read_vox(data: bytes, *, turns: int = 0) -> Scene:
    """Reads a file's scene, and turns it about y by `turns` quarter turns."""
    models: list[VoxModel | None] = []
    graph = SceneGraph()
    size: Vector | None = None
    stray_count = 0
    colors = default_colors()
    groups: list[Group] = ["opaque"] * COLOR_COUNT
    for chunk in read_chunks(data):
        if chunk.tag == b"SIZE":
            size = _read_size(chunk)
        elif chunk.tag == b"XYZI":
            if len(models) == MAX_MODELS:
                raise Problem(f"the file has more than the limit of {MAX_MODELS:,} models")
            model, strays = _read_model(chunk, size)
            models.append(model)
            stray_count += strays
            size = None
        elif chunk.tag == b"RGBA":
            colors[1:] = np.frombuffer(chunk.take(4 * (COLOR_COUNT - 1)), np.uint8).reshape(-1, 4)[:, :3]
        elif chunk.tag in (b"MATL", b"MATT"):
            index, group = _read_material(chunk)
            if 0 < index < len(groups):
                groups[index] = group
        elif chunk.tag in graph.TAGS:
            graph.add(chunk)
    to_world = Z_UP_TO_Y_UP
    for _ in range(turns):
        to_world = _QUARTER_TURN.after(to_world)
    instances = _place(models, graph, to_world)
    return Scene(instances, _bounds(instances), colors, groups, stray_count)


def default_colors() -> NDArray[np.uint8]:
    """The colours of a file with no palette.

    They are the web-safe ones less black, then ramps of red, green, blue and grey.
    """
    cube = list(itertools.product(range(0xFF, -1, -0x33), repeat=3))[:-1]
    ramp = [level for level in range(0xEE, 0, -0x11) if level % 0x33]
    ramps = [np.outer(ramp, channels) for channels in ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1))]
    return np.vstack([(0, 0, 0), cube, *ramps]).astype(np.uint8)


def _read_size(chunk: VoxChunk) -> Vector:
    x, y, z = chunk.integer(), chunk.integer(), chunk.integer()
    if not all(0 <= side <= MAX_MODEL_SIDE for side in (x, y, z)):
        raise Problem(f"a model measures {x}×{y}×{z}; the limit is {MAX_MODEL_SIDE} a side")
    return x, y, z


def _read_model(chunk: VoxChunk, size: Vector | None) -> tuple[VoxModel | None, int]:
    """The model, or None if it is empty, and how many voxels lay outside it."""
    if size is None:
        raise Problem("a model has no SIZE chunk before its voxels")
    voxels = np.frombuffer(chunk.take(4 * chunk.count()), np.uint8).reshape(-1, 4).T.copy()
    if not voxels[3].all():
        voxels = voxels[:, voxels[3] != 0]
    x, y, z = size
    is_inside = (voxels[0] < x) & (voxels[1] < y) & (voxels[2] < z)
    if stray_count := is_inside.size - int(np.count_nonzero(is_inside)):
        voxels = voxels[:, is_inside]
    if voxels.size == 0:
        return None, stray_count
    (x0, y0, z0), (x1, y1, z1) = voxels[:3].min(axis=1).tolist(), voxels[:3].max(axis=1).tolist()
    return VoxModel(voxels, (x // 2, y // 2, z // 2), Box((x0, y0, z0), (x1, y1, z1))), stray_count


def _read_material(chunk: VoxChunk) -> tuple[int, Group]:
    index = chunk.integer()
    if chunk.tag == b"MATT":
        return index, _GROUPS_BY_OLD_TYPE.get(chunk.integer(), "opaque")
    attributes = chunk.attributes()
    if (kind := attributes.get(b"_type", b"")) in _MIXED_TYPES:
        groups = (group for name, group in _GROUPS_BY_AMOUNT.items() if _amount(attributes, name) > 0)
        return index, next(groups, "opaque")
    return index, _GROUPS_BY_TYPE.get(kind, "opaque")


def _amount(attributes: Attributes, name: bytes) -> float:
    try:
        return float(attributes.get(name, b"0").replace(b",", b"."))
    except ValueError:
        raise Problem(
            f"a material's {name.decode()} is no number: {repr(attributes[name][:40])[1:]}"
        ) from None


def _place(models: list[VoxModel | None], graph: SceneGraph, to_world: Transform) -> list[Instance]:
    if not models:
        raise Problem("the file holds no model")
    # Before scene graphs, several models were the frames of an animation.
    visible = graph.visible_models(to_world) if graph.nodes else [(0, to_world)]
    instances = []
    for number, transform in visible:
        if not 0 <= number < len(models):
            raise Problem(f"the scene graph shows model {number}, which the file lacks")
        if model := models[number]:
            instances.append(_instance(model, transform))
    if not instances:
        raise Problem("the file shows no voxels: its models are empty or hidden")
    voxels = sum(instance.voxels.shape[1] for instance in instances)
    if voxels > MAX_VOXELS:
        raise Problem(f"the scene has {voxels:,} voxels; the limit is {MAX_VOXELS:,}")
    return instances


def _instance(model: VoxModel, of_pivot: Transform) -> Instance:
    x, y, z = model.pivot
    transform = of_pivot.after(Transform.shift((-x, -y, -z)))
    (x0, x1), (y0, y1), (z0, z1) = (
        sorted(axis.cell(corner[axis.source]) for corner in model.filled) for axis in transform
    )
    return Instance(model.voxels, transform, Box((x0, y0, z0), (x1, y1, z1)))


def _bounds(instances: list[Instance]) -> Box:
    corners = np.array([instance.filled for instance in instances]).reshape(-1, 3)
    low, high = corners.min(axis=0), corners.max(axis=0)
    span = int((high - low).max()) + 1
    if span > MAX_SCENE_CELLS:
        raise Problem(f"the scene is {span:,} cells across; the limit is {MAX_SCENE_CELLS:,}")
    return Box(tuple(low.tolist()), tuple(high.tolist()))
