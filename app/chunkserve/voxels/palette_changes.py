"""Finds the changes of a palette that would turn what is built into something else."""

from collections.abc import Iterable
from typing import TypeVar

from chunkserve.voxels.palette import Material
from chunkserve.voxels.shapes import Shape

Entry = TypeVar("Entry", Material, Shape)


def changes_of_meaning(old: Iterable[Entry], new: Iterable[Entry]) -> dict[int, str]:
    """Describes each entry that is dropped, moved or replaced, by its id.

    An entry stays the same material if it keeps its name, or keeps all else and takes a name that was free.
    """
    before, after = ({material.id: material for material in materials} for materials in (old, new))
    old_ids, new_ids = ({each.name.casefold(): each.id for each in side.values()} for side in (before, after))
    changes = {}
    for material_id in sorted(before.keys() | after.keys()):
        was, now = before.get(material_id), after.get(material_id)
        if was and new_ids.get(was.name.casefold(), material_id) != material_id:
            changes[material_id] = (
                f"{was.name!r} moves from id {material_id} to {new_ids[was.name.casefold()]}"
            )
        elif now and old_ids.get(now.name.casefold(), material_id) != material_id:
            changes[material_id] = (
                f"{now.name!r} moves from id {old_ids[now.name.casefold()]} to {material_id}"
            )
        elif was and not now:
            changes[material_id] = f"{was.name!r} (id {material_id}) is dropped"
        elif was and now and was.name.casefold() != now.name.casefold() and not _is_renamed(was, now):
            changes[material_id] = f"{was.name!r} (id {material_id}) is replaced by {now.name!r}"
    return changes


def _is_renamed(was: Entry, now: Entry) -> bool:
    return was.model_copy(update={"name": now.name}) == now
