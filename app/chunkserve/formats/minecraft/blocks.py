"""What each of Minecraft's blocks becomes: a material, a shape and a rotation, and how that material looks.

Every table here is tried from the top, and a pattern must match a whole name.
"""

import functools
import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from chunkserve.formats.minecraft.states import State
from chunkserve.voxels.cell import MATRICES
from chunkserve.voxels.coordinates import Vector
from chunkserve.voxels.palette import Group

Value = TypeVar("Value")

AIR_NAME, SEA_NAME = "air", "sea"
_AIRS = ("", "air", "cave_air", "void_air", "barrier", "light", "structure_void", "moving_piston")
_ALWAYS_WET = ("kelp", "kelp_plant", "seagrass", "tall_seagrass")
_UP, _DOWN, _NORTH = (0, 1, 0), (0, -1, 0), (0, 0, -1)
_SIDES = {"north": _NORTH, "south": (0, 0, 1), "west": (-1, 0, 0), "east": (1, 0, 0)}
_DIRECTIONS = _SIDES | {"up": _UP, "down": _DOWN}
_SNOW_SHAPES = {"1": "layer", "2": "panel", "3": "slab", "4": "slab", "5": "slab", "6": "low", "7": "low"}


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


_WOODS = _pairs("""
    dark_oak=4a2f17 pale_oak=e3d9d6 oak=b08d57 spruce=735531 birch=c8b77a jungle=a07351 acacia=a85a32
    mangrove=753630 cherry=e2b2ac bamboo=c2ad50 crimson=653147 warped=2b6963
""")
_BARKS = _pairs(
    "dark_oak=3c2e1a pale_oak=575049 oak=6d5533 spruce=3b2612 birch=d8d7d2 jungle=554419 acacia=676157"
)
_DYES = _pairs("""
    light_blue=3aafd9 light_gray=8e8e86 white=e9ecec orange=f07613 magenta=bd44b3 yellow=f8c627 lime=70b919
    pink=ed8dac gray=3e4447 cyan=158991 purple=792aac blue=35399d brown=724728 green=546d1b red=a12722
    black=18181c
""")
_WOOD, _DYE = "|".join(_WOODS), "|".join(_DYES)
_DYED = (
    "wool|carpet|concrete(_powder)?|(glazed_)?terracotta|stained_glass|bed|banner|shulker_box|candle(_cake)?"
)
_FLOWERS = (
    "dandelion|poppy|.*_orchid|allium|azure_bluet|.*_tulip|oxeye_daisy|cornflower|lily_of_the_valley|wither_rose"
    "|sunflower|lilac|rose_bush|peony|torchflower|.*eyeblossom|cactus_flower|pitcher_plant|spore_blossom"
    "|(red|brown)_mushroom|.*_fungus"
)
_PLANTS = (
    "(short|tall)_(dry_)?grass|(large_)?fern|(.*_)?bush|.*_sapling|.*_propagule|sugar_cane|wheat|carrots|potatoes"
    "|beetroots|.*_crop|(attached_)?(melon|pumpkin)_stem|nether_wart|nether_sprouts|(crimson|warped|hanging)_roots"
    "|(tall_)?seagrass|kelp(_plant)?|.*_coral(_fan)?|.*_vines(_plant)?|cobweb|(soul_)?fire|small_dripleaf"
    "|big_dripleaf_stem|pale_hanging_moss|.*amethyst_(bud|cluster)"
)
_CLINGING = "vine|glow_lichen|sculk_vein|resin_clump"
_FLAT = "(.*_)?rail|redstone_wire|tripwire|lily_pad|pink_petals|wildflowers|leaf_litter|frogspawn"
_TORCHES = "(.*_)?torch"
_SIGNS = "(.*_)?sign"

# Blocks that are another block's material under a different name.
_RENAMED = {
    "water|bubble_column": SEA_NAME,
    "sand": "beach",
    "grass": "short_grass",
    "grass_path": "dirt_path",
    "(wall_)?sign": "oak_sign",
    r"(.*)wall_(torch|sign|hanging_sign|banner|head|skull|fan)": r"\1\2",
    r"(.*glass)_pane": r"\1",
    rf"({_DYE})_carpet": r"\1_wool",
    "moss_carpet": "moss_block",
    "(?:infested|waxed)_(.*)": r"\1",
    "potted_.*": "flower_pot",
}
# Of the name before `_stairs`, `_slab` and the like: the block that it is cut from.
_CUT_FROM = {
    rf"(?:petrified_)?({_WOOD})": r"\1_planks",
    "(.*brick|.*_tile)": r"\1s",
    "(quartz|purpur)": r"\1_block",
    "light_weighted": "gold_block",
    "heavy_weighted": "iron_block",
}
_CUT = re.compile(r"(.+?)_(stairs|slab|fence_gate|fence|wall|button|pressure_plate)")
# Shapes that need no turn.
_SHAPES = {
    f"{_PLANTS}|{_FLOWERS}": "cross",
    f"{_FLAT}|.*_carpet|.*_pressure_plate": "sheet",
    ".*_fence(_gate)?": "fence",
    ".*_wall": "wall",
    ".*_pane|.*_bars": "pane",
    "farmland|(dirt|grass)_path": "low",
    "(.*_)?chest|(.*_)?anvil|(.*_)?cauldron|hopper|composter|lectern|grindstone|cactus": "chest",
    "decorated_pot": "chest",
    ".*_bed|(.*_)?campfire|(.*_)?cake|stonecutter|enchanting_table": "slab",
    "daylight_detector|.*sculk_(sensor|shrieker)": "slab",
    "repeater|comparator|big_dripleaf": "layer",
    "(soul_|(.*_)?copper_)?lantern|flower_pot|potted_.*|.*_skull|.*(?<!piston)_head|(.*_)?candle|sea_pickle"
    "|.*_egg|bell|conduit|cocoa|heavy_core": "small",
    f"bamboo|pointed_dripstone|brewing_stand|chorus_plant|.*_banner|{_SIGNS}": "rod",
}

_TRANSLUCENT = "(.*_)?glass|(frosted_)?ice|slime_block|honey_block|nether_portal"
_NOT_SOLID = f"{_TORCHES}|{_SIGNS}|.*_banner|lever|tripwire_hook|lava|.*_portal"
_LIGHTS = {
    "glowstone|sea_lantern|jack_o_lantern|lantern|lava|fire|campfire|beacon": 15,
    "shroomlight|.*_froglight|conduit": 15,
    "(copper_)?torch|end_rod": 14,
    "soul_(torch|lantern|fire|campfire)|crying_obsidian|nether_portal": 10,
    "redstone_torch|glow_lichen": 7,
    "magma_block": 3,
}
# Each of these may match any part of a name that has no colour from its dye or its wood.
_COLORS = _pairs("""
    ^sea$=2a7cc2 ^beach$=dbcfa3 grass_block=74b04a lava|magma=d9601a soul_(torch|lantern|fire|camp)=6fd6dc
    redstone_lamp=8a5a32 redstone_ore=8c6d6d redstone=b01e0c sea_lantern=b5d0c6 torchflower=e08a2a
    torch|lantern|glowstone|shroomlight|froglight=ffd27a fire$=e8892b end_rod|beacon|conduit=e6f2ee
    deepslate.*_ore=5c5b5a coal_ore=696969 iron_ore=8f857d copper_ore=7d8378 gold_ore=9b8f68
    diamond_ore=7a9798 emerald_ore=6f9079 lapis_ore=66748f quartz_ore=7a4643
    dandelion|sunflower|wildflowers=f5d327 poppy|rose|red_tulip|red_mushroom=c8302b orchid|cornflower=4d8fe0
    allium|lilac=b98ad9 peony|pink_|spore_|cactus_flower|cherry_leaves=eab0cf orange_tulip|eyeblossom=e58a2a
    bluet|daisy|lily_of|white_tulip|cobweb|tripwire=e4e8e4 brown_mushroom=977253 mushroom_stem=cbc4b9
    spruce_leaves=3d5e3d birch_leaves=62823f pale_(oak_leaves|moss|hanging)=8a9385 leaves|azalea=42802c
    dead_.*coral=847e79 tube_coral=3158cf brain_coral=cf5b9f bubble_coral=a51aa2 horn_coral=d8c742
    fire_coral=a3232f dead_bush|dry_grass|leaf_litter|_roots=8a6a38 wheat|hay_=c2a32e
    kelp|seagrass|pickle=3f7d2a mossy=6e795f ^moss=596e2d path=947a41 melon=72921e pumpkin=c6761a
    grass|fern|bush|sapling|propagule|vine|cane|lily|carrots|potatoes|beetroots|crop=5c9a3a
    dripleaf|cactus|bamboo|lichen|pitcher=5c9a3a podzol=5c3f18 mycelium=6f6265 farmland=5e3d22
    mud_brick|packed_mud=8b694f mud=3c393d dirt=86603f soul_=513e32 red_sand=ba6420 sand=d9cc9c gravel=847f7e
    clay=a0a6b3 terracotta|flower_pot|decorated_pot=985e43 snow=f4fafa ice$=91b7fd tinted_glass=2c262e
    glass=cfeaf2 bedrock=555555 obsidian|end_gateway=14101f nether_portal=6a14c8 blackstone=2f292f
    basalt=4c4b50 deepslate=4d4d50 tuff=6c6d66 calcite=dfe0dc dripstone=866b5c granite=956755 diorite=bcbcbc
    andesite=888888 end_stone|end_portal=dbde9e red_nether|nether_wart|crimson=730b0c nether_brick=2c161a
    netherrack=612626 warped|sprouts=167e7a netherite|debris=433d40 dark_prismarine=335b4b prismarine=63a295
    purpur|chorus|shulker=a97da9 amethyst=8562bf quartz|bone=ebe5de sculk=0d1e24 resin=d9631a oxidized=52a284
    weathered=6c996e exposed=a17d67 copper|lightning=c06b4f gold|bell=f6d03d diamond=62ede4 emerald=2acb57
    lapis=1f438c coal=161616 anvil|cauldron|hopper|chain|spawner|vault|heavy_core=45474b rail=857560
    iron=d0d0d0 smooth_stone|repeater|comparator=9e9e9e cobblestone=7a7a7a stone_brick=7b7a7b ^bricks=976253
    stone|furnace|smoker|dispenser|dropper|observer|piston|lever|crafter|brewing=777777 slime=6fc05b
    honey|bee=e5a12e sponge=c3c04a tnt=c9402c cake|target|_egg|candle=e3d3bd ender_chest=2c3e40
    chest|barrel|table|bookshelf|ladder|composter|lectern|loom|scaffolding|daylight|cocoa=9a7440
    note_block|jukebox|creaking|frogspawn=5c3d2a _head|_skull=a8a08f
    command_block|structure_block|jigsaw|respawn=8a7490
""")
_UNKNOWN_COLOR = "9a8f9e"
_MAX_NAME_LETTERS = 56


class Block(NamedTuple):
    """The cell that a block state becomes, with names in place of ids."""

    material: str
    shape: str = "cube"
    rotation: int = 0
    # Whether the sea fills the rest of the cell.
    is_wet: bool = False


class Look(NamedTuple):
    """What a new palette entry says of a material."""

    color: str
    group: Group = "opaque"
    solid: bool = True
    light: int | None = None
    # False for a modded block, and for one that no rule knows.
    is_known: bool = True


def block_of(state: State) -> Block:
    name, properties = state.name, dict(state.properties)
    if name in _AIRS:
        return Block(AIR_NAME)
    material = _material_of(name)
    if not look_of(material).is_known:
        return Block(material)
    shape, rotation = _form_of("short_grass" if name == "grass" else name, properties)
    is_wet = properties.get("waterlogged") == "true" or name in _ALWAYS_WET
    return Block(material, shape, rotation, is_wet and shape not in ("cube", "block"))


@functools.lru_cache(maxsize=4096)
def look_of(material: str) -> Look:
    if ":" in material or not (color := _color_of(material)):
        return Look(f"#{_UNKNOWN_COLOR}", is_known=False)
    color, light = f"#{color}", _first(_LIGHTS, material)
    if material == SEA_NAME:
        return Look(color, "translucent", solid=False)
    if is_plant(material) or re.fullmatch(f"{_CLINGING}|{_FLAT}|ladder", material):
        return Look(color, "cutout", material == "lily_pad", light)
    solid = not re.fullmatch(_NOT_SOLID, material)
    if re.fullmatch(_TRANSLUCENT, material):
        return Look(color, "translucent", solid, light)
    if re.fullmatch(".*_bars|.*_grate|scaffolding|(.*_)?spawner", material):
        return Look(color, "cutout")
    return Look(color, "emissive" if light else "opaque", solid, light)


def is_plant(material: str) -> bool:
    return bool(re.fullmatch(_PLANTS, material)) or is_flower(material)


def is_flower(material: str) -> bool:
    return bool(re.fullmatch(_FLOWERS, material)) and not material.startswith("potted_")


def is_sign(material: str) -> bool:
    return bool(re.fullmatch(_SIGNS, material))


def _first(table: Mapping[str, Value], name: str) -> Value | None:
    return next((value for pattern, value in table.items() if re.fullmatch(pattern, name)), None)


def _renamed(table: Mapping[str, str], name: str) -> str:
    matches = (match.expand(new) for pattern, new in table.items() if (match := re.fullmatch(pattern, name)))
    return next(matches, name)


@functools.lru_cache(maxsize=4096)
def _material_of(name: str) -> str:
    if len(name) > _MAX_NAME_LETTERS or not re.fullmatch("[a-z0-9_.:/-]+", name):
        # A palette's names are short, and a terminal would obey control characters.
        return f"{re.sub('[^a-z0-9_]', '_', name[:40])}:{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    if ":" in name:
        return name
    material = _renamed(_RENAMED, name)
    if cut := _CUT.fullmatch(material):
        material = _renamed(_CUT_FROM, cut[1])
    return material if look_of(material).is_known else name


def _color_of(material: str) -> str | None:
    if dyed := re.fullmatch(rf"({_DYE})_({_DYED})", material):
        return _mixed(_DYES[dyed[1]], "8f5f48") if dyed[2] == "terracotta" else _DYES[dyed[1]]
    parts = "planks|log|wood|stem|hyphae|door|trapdoor|sign|hanging_sign|mosaic|block|shelf"
    if wooden := re.fullmatch(rf"(stripped_)?({_WOOD})_({parts})", material):
        has_bark = not wooden[1] and wooden[3] in ("log", "wood", "stem", "hyphae")
        color = _WOODS[wooden[2]]
        return _BARKS.get(wooden[2], _mixed(color, "302018")) if has_bark else color
    return next((color for pattern, color in _COLORS.items() if re.search(pattern, material)), None)


def _mixed(first: str, second: str) -> str:
    return bytes((a + b) // 2 for a, b in zip(bytes.fromhex(first), bytes.fromhex(second), strict=True)).hex()


def _form_of(name: str, properties: Mapping[str, str]) -> tuple[str, int]:
    """Returns the shape and its rotation."""
    get = properties.get
    facing, pointing = _SIDES.get(get("facing", ""), _NORTH), _DIRECTIONS.get(get("facing", ""), _UP)
    left, up = (facing[2], 0, -facing[0]), _DOWN if "top" in (get("half"), get("type")) else _UP
    if name.endswith("_stairs"):
        corner, _, side = get("shape", "").partition("_")
        if corner not in ("inner", "outer"):
            return "stairs", _rotation(up, facing)
        x, y, z = np.add(facing, left if side == "left" else _opposite(left)).tolist()
        return f"stairs_{corner}", _rotation(up, (x, y, z), (-1, 0, -1))
    if name.endswith("_slab"):
        return ("cube", 0) if get("type") == "double" else ("slab", _rotation(up))
    if name.endswith("_trapdoor"):
        return "panel", _rotation(facing if get("open") == "true" else up)
    if name.endswith("_door"):
        hinge = _opposite(left) if get("hinge") == "right" else left
        return "door", _rotation(_UP, hinge if get("open") == "true" else _opposite(facing))
    if name.endswith("_fence_gate") and get("open") == "true":
        return "sheet", 0
    if name == "snow":
        return _SNOW_SHAPES.get(get("layers", "1"), "cube"), 0
    if name == "ladder" or re.fullmatch("(.*_)?wall_(sign|banner)", name):
        return "sheet", _rotation(facing)
    if re.fullmatch(_CLINGING, name):
        held_by = next((side for key, side in _DIRECTIONS.items() if get(key) == "true"), _UP)
        return "sheet", _rotation(_opposite(held_by))
    if re.fullmatch(".*_button|lever|tripwire_hook", name):
        base = {"floor": _UP, "ceiling": _DOWN}.get(get("face", ""), facing)
        return "small" if name.endswith("_button") else "torch", _rotation(base)
    if re.fullmatch(_TORCHES, name):
        return "torch", 0
    axis = {"x": (1, 0, 0), "z": (0, 0, 1)}.get(get("axis", ""), _UP)
    if re.fullmatch(".*_rod|(.*_)?chain", name):
        return "rod", _rotation(axis if "axis" in properties else pointing)
    if name == "piston_head":
        return "panel", _rotation(_opposite(pointing))
    if name == "nether_portal":
        return "pane", 0
    if shape := "small" if name.startswith("potted_") else _first(_SHAPES, name):
        return shape, _rotation(_DOWN) if shape == "small" and get("hanging") == "true" else 0
    return ("cube", 0) if axis == _UP else ("block", _rotation(axis))


def _opposite(direction: Vector) -> Vector:
    return -direction[0], -direction[1], -direction[2]


@functools.cache
def _rotation(up: Vector, toward: Vector | None = None, unturned: Vector = _NORTH) -> int:
    """Returns the rotation that takes a shape's top to `up`, and its direction `unturned` to `toward`."""
    if toward is None:
        toward = _NORTH if up[1] else _UP
    return int(((up == MATRICES @ _UP) & (MATRICES @ unturned == toward)).all(axis=1).argmax())
