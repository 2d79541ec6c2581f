"""Finds a world's cell for each block state, and the palette entries and textures that this needs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from chunkserve.errors import Problem
from chunkserve.formats.minecraft.block_map import MAX_MAP_BYTES, BlockMap, key_for, read_block_map
from chunkserve.formats.minecraft.blocks import AIR_NAME, SEA_NAME, block_of, is_sign, look_of
from chunkserve.formats.minecraft.states import State
from chunkserve.formats.minecraft.textures import ResourcePack, draw_cutout, png_of
from chunkserve.formats.texture_images import MAX_LAYERS, MAX_STRIP_PIXELS
from chunkserve.voxels.cell import AIR, is_shaped, with_sides
from chunkserve.voxels.color_matching import spare_ids
from chunkserve.voxels.palette import Material, Palette
from chunkserve.world.config.textures import texture_names
from chunkserve_storage.reading import read_limited

# With no resource pack, these borrow the texture of a stock material.
_STOCK_TWINS = {
    "grass_block": "grass",
    "oak_planks": "planks",
    "oak_log": "wood",
    "bricks": "brick",
    "oak_leaves": "leaves",
    "spruce_leaves": "needles",
}


class BlockOptions(NamedTuple):
    """The user's own choices of cells and textures."""

    block_map: BlockMap = MappingProxyType({})
    pack: ResourcePack | None = None

    @classmethod
    def read(cls, map_file: Path | None, pack_file: Path | None) -> "BlockOptions":
        path = map_file
        try:
            block_map = read_block_map(read_limited(map_file, MAX_MAP_BYTES)) if map_file else {}
            path = pack_file
            return cls(block_map, ResourcePack(pack_file) if pack_file else None)
        except Problem as problem:
            raise Problem(f"{path}: {problem}") from None


class BlockMatches(NamedTuple):
    """The packed cell for each state, and what the palette must take for them."""

    cells: dict[State, int]
    # New entries, and entries with a new texture.
    entries: list[Material]
    pngs: dict[str, bytes]
    # The materials whose cells keep a sign's words.
    sign_ids: set[int]
    # Lines that tell the world's owner what became of the blocks.
    report: list[str]


def match_blocks(
    counts: Mapping[State, int],
    palette: Palette,
    used_ids: Set[int],
    options: BlockOptions,
    *,
    may_restyle: bool = False,
) -> BlockMatches:
    """`used_ids` are those in the world's cells. `may_restyle` gives old entries a pack's textures too."""
    block_map, entries = options.block_map, {each.name.casefold(): each for each in palette.materials}
    keys = {state: key_for(block_map, state) for state in counts}
    blocks = {state: block_of(state) for state, key in keys.items() if key is None}
    chosen = {key: _mapped_material(key, block_map, palette) for key in block_map}
    wanted: Counter[str] = Counter()
    for state, key in keys.items():
        wanted[chosen[key] if key else blocks[state].material] += counts[state]
        if not key and blocks[state].is_wet:
            wanted[SEA_NAME] += counts[state]
    del wanted[AIR_NAME]
    # The sea fills other cells and signs hold data, so no other material can stand in for those.
    ranked = sorted(wanted, key=lambda name: (name != SEA_NAME, not is_sign(name), -wanted[name], name))
    names = {each: each if each in chosen.values() else _entry_name(each, entries) for each in ranked}
    found = {each: entries[name] for each, name in names.items() if name in entries}
    missing = [each for each in ranked if each not in found]
    free_ids = spare_ids(palette, {*used_ids, *(entry.id for entry in found.values())})
    added = {each: _new_entry(id_, each, names[each]) for each, id_ in zip(missing, free_ids, strict=False)}
    kept = [entry for entry in palette.materials if entry.id not in free_ids[: len(added)]]
    nearest = {each: _nearest(each, [*kept, *added.values()]) for each in missing if each not in added}
    ids = {AIR_NAME: AIR} | {each: entry.id for each, entry in (found | added | nearest).items()}

    restyled = {each: entry for each, entry in found.items() if may_restyle and options.pack} | added
    textured, pngs = _with_textures(
        {each: restyled[each] for each in ranked if each in restyled}, kept, palette, options.pack
    )
    cells = {}
    whole = Palette([*kept, *added.values()], shapes=palette.shapes.own)
    for state, key in keys.items():
        if key:
            cells[state] = whole.cell_of(ids[chosen[key]], block_map[key].shape, block_map[key].rotation)
            continue
        material, shape, rotation, is_wet = blocks[state]
        cell, fill = whole.cell_of(ids[material], shape, rotation), ids[SEA_NAME] if is_wet else AIR
        may_fill = is_shaped(cell) and fill != ids[material] and not whole.hides[fill]
        cells[state] = with_sides(cell, ids[material], fill) if may_fill else cell

    report = [f"Materials: {len(found)} matched by name, {len(added)} added to the palette"]
    report += _listed(
        "Unknown blocks, which became cubes", (each for each in missing if not look_of(each).is_known)
    )
    report += _listed(
        "The palette is full, so these took the nearest colour",
        (f"{each} ({entry.name})" for each, entry in nearest.items()),
    )
    if options.pack:
        bare = (each for each in added if not textured[each].texture)
        report += _listed("These have no texture in the pack, or no room for it", bare)
    report += _listed(
        "The map names blocks that are not there", (key.name for key in set(block_map) - set(keys.values()))
    )
    sign_ids = {
        ids[chosen[key] if key else blocks[state].material]
        for state, key in keys.items()
        if is_sign(state.name)
    }
    return BlockMatches(cells, list(textured.values()), pngs, sign_ids - {AIR}, report)


def _listed(title: str, names: Iterable[str]) -> list[str]:
    shown = sorted({name if name.isprintable() else repr(name) for name in names})
    return [f"{title}: {', '.join(shown)}"] if shown else []


def _mapped_material(key: State, block_map: BlockMap, palette: Palette) -> str:
    """Returns the name of one of the world's entries, or else of a material that the rules can add."""
    cell = block_map[key]
    try:
        if isinstance(cell.material, int):
            material_id = palette.id_of(palette.name_of(cell.material))
        elif (name := cell.material.casefold()) in (
            each.name.casefold() for each in palette.materials
        ) or not (re.fullmatch(r"[a-z_]{1,56}", name) and look_of(name).is_known):
            material_id = palette.id_of(name)
        else:
            palette.cell_of(AIR + 1, cell.shape)
            return name
        palette.cell_of(material_id, cell.shape)
    except Problem as problem:
        raise Problem(f"the map's entry for {key.name!r}: {problem}") from None
    return palette.name_of(material_id).casefold()


def _entry_name(material: str, entries: Mapping[str, Material]) -> str:
    """An entry of the same name will not do if it moves, or if it is solid and the block is not."""
    name, number = material, 1
    while (entry := entries.get(name)) and not (
        entry.solid == look_of(material).solid
        and entry.motion in (("none", "source") if material == SEA_NAME else ("none",))
    ):
        number += 1
        name = f"{material}_{number}"
    return name


def _new_entry(material_id: int, material: str, name: str) -> Material:
    color, group, solid, light, _ = look_of(material)
    return Material(
        id=material_id,
        name=name,
        color=color,
        group=group,
        solid=solid,
        light=light,
        motion="source" if material == SEA_NAME else "none",
        public=["text"] if is_sign(material) else None,
    )


def _nearest(material: str, entries: list[Material]) -> Material:
    look = look_of(material)

    def distance(entry: Material) -> tuple[bool, bool, int]:
        ours, theirs = (list(bytes.fromhex(color[1:])) for color in (look.color, entry.color))
        return (
            entry.group != look.group,
            entry.solid != look.solid,
            int((np.subtract(ours, theirs) ** 2).sum()),
        )

    if not (still := [entry for entry in entries if entry.motion == "none"]):
        raise Problem("the palette is full, and has no material that stays still")
    return min(still, key=distance)


def _with_textures(
    entries: Mapping[str, Material], kept: list[Material], palette: Palette, pack: ResourcePack | None
) -> tuple[dict[str, Material], dict[str, bytes]]:
    """Gives textures to the entries in their order, for as long as the strip has room."""
    packed = pack.images_of(list(entries)) if pack else {}
    twins = {entry.name: entry.texture for entry in kept}
    count, widest = len(texture_names(kept)), max((each.size_pixels for each in palette.textures), default=16)
    textured: dict[str, Material] = {}
    pngs: dict[str, bytes] = {}
    for material, entry in entries.items():
        sides = packed.get(material, {})
        if not sides and entry.group == "cutout" and not entry.texture:
            sides = {"side": (material, draw_cutout(material, entry.color))}
        files = {side: f"mc_{re.sub(r'[^a-z0-9_]', '_', stem)[:80]}.png" for side, (stem, _) in sides.items()}
        new = {files[side]: image for side, (_, image) in sides.items() if files[side] not in pngs}
        width = max([widest, *(image.width for image in new.values())])
        update: dict[str, Any] = {"texture": entry.texture or twins.get(_STOCK_TWINS.get(material, ""))}
        if sides and count + len(new) <= min(MAX_LAYERS, MAX_STRIP_PIXELS // width):
            count, widest = count + len(new), width
            pngs |= {name: png_of(image) for name, image in new.items()}
            update = {"texture": files if len(set(files.values())) > 1 else files["side"]}
            if material in packed:
                update["color"] = _mean_color(sides.get("top", sides["side"])[1]) or entry.color
        textured[material] = entry.model_copy(update=update)
    return textured, pngs


def _mean_color(image: Image.Image) -> str | None:
    """Far ground and maps are drawn in the entry's colour, so it should be the texture's."""
    pixels = np.asarray(image).reshape(-1, 4)
    shown = pixels[pixels[:, 3] > 0, :3]
    return f"#{shown.mean(axis=0).astype(np.uint8).tobytes().hex()}" if len(shown) else None
