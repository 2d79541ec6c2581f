"""Finds materials for the colours of an imported model."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chunkserve.errors import Problem
from chunkserve.voxels.cell import MATERIAL_COUNT
from chunkserve.voxels.palette import Group, Material, Palette

# Squared distance between different groups: more than between any two colours.
_OTHER_GROUP = 1e7


class Swatch(NamedTuple):
    """A colour of a model, with the group that it is drawn in."""

    color: str
    group: Group


class Matches(NamedTuple):
    """The material id for each swatch, the entries to add, and the swatches that got a near colour."""

    ids: dict[Swatch, int]
    added: list[Material]
    approximated: list[Swatch]


def match_colors(
    cell_counts: Mapping[Swatch, int],
    palette: Palette,
    *,
    used_ids: Set[int] | None = None,
    may_add: bool = True,
) -> Matches:
    """Gives each swatch an equal entry, or else a new one while there is room, or else the nearest.

    Materials that move are never chosen, or the model would fall apart. `used_ids` are those that cells
    hold; by default, all that have an entry.
    """
    still = [material for material in palette.materials if material.motion == "none"]
    ids = {_swatch(material): material.id for material in reversed(still)}
    missing = [swatch for swatch in cell_counts if swatch not in ids]
    if used_ids is None:
        used_ids = {material.id for material in palette.materials}
    matched_ids = {ids[swatch] for swatch in cell_counts if swatch in ids}
    free_ids = spare_ids(palette, {*used_ids, *matched_ids}) if may_add else []
    solid = [material for material in still if material.solid and material.id not in free_ids]

    names = {material.name.casefold() for material in palette.materials}
    chosen = _most_needed(missing, cell_counts, solid, len(free_ids))
    added = [_new_material(free_id, swatch, names) for free_id, swatch in zip(free_ids, chosen, strict=False)]
    ids |= {_swatch(material): material.id for material in added}

    approximated = [swatch for swatch in missing if swatch not in ids]
    if approximated:
        choices = solid + added
        if not choices:
            raise Problem("the palette has no solid material that stays still to draw the model with")
        nearest = _distances(approximated, list(map(_swatch, choices))).argmin(axis=1)
        ids |= {swatch: choices[choice].id for swatch, choice in zip(approximated, nearest, strict=True)}
    return Matches({swatch: ids[swatch] for swatch in cell_counts}, added, approximated)


def spare_ids(palette: Palette, used_ids: Set[int]) -> list[int]:
    """Ids that an import may take, in order: those with no entry, then colours that earlier imports added."""
    blank = sorted(set(range(1, MATERIAL_COUNT)) - {material.id for material in palette.materials})
    imported = [material.id for material in palette.materials if _is_as_imported(material)]
    return [each for each in blank + imported if each not in used_ids]


def _is_as_imported(material: Material) -> bool:
    """Whether an import added this entry, and its owner has not changed it since."""
    fresh = _new_material(material.id, _swatch(material), set())
    has_its_name = re.fullmatch(rf"{fresh.name}(_{material.id})*", material.name)
    return bool(has_its_name) and material.model_copy(update={"name": fresh.name}) == fresh


def _most_needed(
    swatches: list[Swatch], cell_counts: Mapping[Swatch, int], present: list[Material], room: int
) -> list[Swatch]:
    """Picks the swatches that get the free entries: those whose cells would be most wrong in sum."""
    if len(swatches) <= room:
        return swatches
    counts = np.array([cell_counts[swatch] for swatch in swatches])
    errors = _distances(swatches, list(map(_swatch, present))).min(axis=1, initial=2 * _OTHER_GROUP)
    between = _distances(swatches, swatches)
    chosen = []
    for _ in range(room):
        worst = int((counts * errors).argmax())
        chosen.append(swatches[worst])
        errors = np.minimum(errors, between[worst])
        errors[worst] = -1
    return chosen


def _distances(rows: Sequence[Swatch], columns: Sequence[Swatch]) -> NDArray[np.float64]:
    """Squared "redmean" distances: sRGB weighted roughly as the eye does."""
    first, second = _srgb(rows)[:, None], _srgb(columns)[None]
    red, green, blue = np.moveaxis((first - second) ** 2, -1, 0)
    redness = (first[..., 0] + second[..., 0]) / 510
    differs = [[row.group != column.group for column in columns] for row in rows]
    return np.asarray(
        (2 + redness) * red + 4 * green + (3 - redness) * blue + _OTHER_GROUP * np.array(differs, bool)
    )


def _srgb(swatches: Sequence[Swatch]) -> NDArray[np.float64]:
    return np.array([list(bytes.fromhex(swatch.color[1:])) for swatch in swatches], np.float64).reshape(-1, 3)


def _swatch(material: Material) -> Swatch:
    # Models know no cutouts: they are exported as opaque, and should be recognised when they come back.
    return Swatch(material.color, "opaque" if material.group == "cutout" else material.group)


def _new_material(material_id: int, swatch: Swatch, taken_names: set[str]) -> Material:
    name = f"vox_{swatch.color[1:]}" + ("" if swatch.group == "opaque" else f"_{swatch.group}")
    while name in taken_names:
        name += f"_{material_id}"
    return Material(id=material_id, name=name, color=swatch.color, group=swatch.group)
