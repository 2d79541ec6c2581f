"""Finds materials for the entries that a clip brings from another world."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from chunkserve.errors import Problem
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.color_matching import spare_ids
from chunkserve.voxels.palette import Material, Palette
from chunkserve.voxels.shape_tables import SHAPE_COUNT
from chunkserve.voxels.shapes import FIRST_OWN_SHAPE, Shape, Shapes


class NameMatches(NamedTuple):
    """The materials that a clip's cells get in a world, and the entries to add for them."""

    # The world's id for each of the clip's.
    ids: dict[int, int]
    added: list[Material]


def match_names(
    entries: Iterable[Material], clip_ids: Set[int], palette: Palette, used_ids: Set[int]
) -> NameMatches:
    """Gives each of a clip's materials the world's entry of the same name, or else a new one.

    An id with no entry gets an id that has no entry in the world either.

    Each keeps its id where it can. `clip_ids` are those in the clip's cells, `used_ids` those in the world's.
    """
    by_id = {entry.id: entry for entry in entries if entry.id in clip_ids}
    known = {material.name.casefold(): material.id for material in palette.materials}
    ids = {entry.id: known[name] for entry in by_id.values() if (name := entry.name.casefold()) in known}
    spare = spare_ids(palette, {*used_ids, *ids.values()})
    blank = set(range(1, MATERIAL_COUNT)) - set(known.values())

    unnamed, missing = sorted(clip_ids - by_id.keys()), sorted(by_id.keys() - ids.keys())
    ids |= {each: each for each in unnamed if each in blank}
    ids |= {each: each for each in missing if each in blank and each in spare}
    spare = [each for each in spare if each not in ids.values()]
    # Blank ids come first in `spare`, and only they will do for cells that have no entry.
    waiting = [each for each in unnamed + missing if each not in ids]
    ids |= zip(waiting, spare, strict=False)
    if lacking := sum(each not in ids or (each in unnamed and ids[each] not in blank) for each in waiting):
        raise Problem(
            f"the palette has no room for {lacking} of the clip's materials: "
            "remove entries that no cell uses, or give the clip's materials names that the palette has"
        )
    return NameMatches(ids, [by_id[each].model_copy(update={"id": ids[each]}) for each in missing])


def match_shapes(
    brought: Iterable[Shape], shapes: Shapes, used_ids: Set[int] = frozenset()
) -> tuple[dict[int, int], list[Shape]]:
    """Returns the world's id for each of a clip's own shapes, and the shapes that the world must add.

    Each takes the world's shape of the same name. Else it keeps its id, unless that is taken or in use.
    """
    known = {shape.name.casefold(): shape.id for shape in shapes.own}
    free = [each for each in range(FIRST_OWN_SHAPE, SHAPE_COUNT) if each not in {*shapes.by_id, *used_ids}]
    ids, added = {}, []
    for shape in sorted(brought, key=lambda shape: shape.id not in free):
        if (shape_id := known.get(shape.name.casefold())) is None:
            if not free:
                raise Problem(f"the world has no room for the shape {shape.name!r}")
            free.remove(shape_id := shape.id if shape.id in free else free[0])
            added.append(shape.model_copy(update={"id": shape_id}))
        ids[shape.id] = shape_id
    return ids, added
