"""Finds materials for the entries that a clip brings from another world."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from chunkserve.errors import Problem
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.color_matching import spare_ids
from chunkserve.voxels.palette import Material, Palette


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
