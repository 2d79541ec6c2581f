"""Writes small Minecraft files, with an encoder of its own that shares nothing with the readers."""

import gzip
import struct
import zlib

import lz4.block


class Longs(list):
    kind, code = 12, "Q"


class Ints(list):
    kind, code = 11, "i"


class Short(int):
    pass


class Byte(int):
    pass


def _tag(value):
    """Returns the value's type and its bytes."""
    if isinstance(value, Longs | Ints):
        return value.kind, struct.pack(f">i{len(value)}{value.code}", len(value), *value)
    if isinstance(value, int):
        kind, code = {Byte: (1, "b"), Short: (2, "H"), int: (3, "i")}[type(value)]
        return kind, struct.pack(f">{code}", value)
    if isinstance(value, bytes):
        return 7, struct.pack(">i", len(value)) + value
    if isinstance(value, str):
        text = value.encode("utf-8", "surrogatepass")
        return 8, struct.pack(">H", len(text)) + text
    if isinstance(value, list):
        items = [_tag(item) for item in value]
        return 9, struct.pack(">bi", items[0][0] if items else 0, len(items)) + b"".join(b for _, b in items)
    members = ((name, *_tag(item)) for name, item in value.items())
    return 10, b"".join(bytes([kind]) + _tag(name)[1] + body for name, kind, body in members) + b"\0"


def nbt(root):
    return b"\n\0\0" + _tag(root)[1]


def entry(state):
    name, _, rest = state.removesuffix("]").partition("[")
    properties = {"Properties": dict(each.split("=") for each in rest.split(","))} if rest else {}
    return {"Name": name if ":" in name else f"minecraft:{name}", **properties}


def _indexed(blocks, size):
    """`blocks` has states by position, and the rest is air."""
    palette = {state: index for index, state in enumerate(dict.fromkeys(["air", *blocks.values()]))}
    nx, ny, nz = size
    order = ((x, y, z) for y in range(ny) for z in range(nz) for x in range(nx))
    return list(palette), [palette[blocks.get(at, "air")] for at in order]


def _packed(indices, bits, is_tight):
    if is_tight:
        whole = sum(index << bits * at for at, index in enumerate(indices))
        return Longs(whole >> at & 2**64 - 1 for at in range(0, bits * len(indices), 64))
    groups = (indices[at : at + 64 // bits] for at in range(0, len(indices), 64 // bits))
    return Longs(sum(index << bits * at for at, index in enumerate(group)) for group in groups)


def sponge(blocks, size, version=2, signs=None, **replaced):
    palette, indices = _indexed(blocks, size)
    data = b"".join(bytes([each] if each < 128 else [each & 127 | 128, each >> 7]) for each in indices)
    names = {state if ":" in state else f"minecraft:{state}": index for index, state in enumerate(palette)}
    root = {"Version": version, "DataVersion": 3700}
    root |= dict(zip(("Width", "Height", "Length"), map(Short, size), strict=True)) | replaced
    if version == 2:
        entities = [{"Pos": Ints(at), **sign} for at, sign in (signs or {}).items()]
        return gzip.compress(nbt(root | {"Palette": names, "BlockData": data, "BlockEntities": entities}))
    entities = [{"Pos": Ints(at), "Data": sign} for at, sign in (signs or {}).items()]
    root["Blocks"] = {"Palette": names, "Data": data, "BlockEntities": entities}
    return gzip.compress(nbt({"Schematic": root}))


def _xyz(vector):
    return dict(zip("xyz", vector, strict=True))


def litematic(*regions):
    """Each region is its blocks, its size, its position and its signs."""
    tags = {}
    for number, (blocks, size, position, signs) in enumerate(regions):
        palette, indices = _indexed(blocks, [abs(side) for side in size])
        tags[str(number)] = {
            "Size": _xyz(size),
            "Position": _xyz(position),
            "BlockStatePalette": [entry(state) for state in palette],
            "BlockStates": _packed(indices, max(2, (len(palette) - 1).bit_length()), True),
            "TileEntities": [_xyz(at) | sign for at, sign in signs.items()],
        }
    return gzip.compress(nbt({"MinecraftDataVersion": 3700, "Regions": tags}))


def structure(blocks, size, signs):
    palette = list(dict.fromkeys(blocks.values()))
    listed = [
        {"pos": list(at), "state": palette.index(state)} | ({"nbt": signs[at]} if at in signs else {})
        for at, state in blocks.items()
    ]
    root = {"DataVersion": 3700, "size": list(size), "palette": list(map(entry, palette)), "blocks": listed}
    return gzip.compress(nbt(root))


def column(blocks, section_y=0, version="1.18", status="full", signs=None):
    """One of the game's chunks, with one section. Signs are by their position in the world."""
    palette, indices = _indexed(blocks, (16, 16, 16))
    packed = _packed(indices, max(4, (len(palette) - 1).bit_length()), version == "1.13")
    entries, entities = list(map(entry, palette)), [_xyz(at) | sign for at, sign in (signs or {}).items()]
    if version == "1.18":
        section = {"Y": Byte(section_y), "block_states": {"palette": entries, "data": packed}}
        return nbt({"Status": f"minecraft:{status}", "sections": [section], "block_entities": entities})
    section = {"Y": Byte(section_y), "Palette": entries, "BlockStates": packed}
    return nbt({"Level": {"Status": status, "Sections": [section], "TileEntities": entities}})


def _lz4(content):
    parts = [
        (0x20, lz4.block.compress(content[:999], store_size=False), 999),
        (0x10, content[999:], len(content) - 999),
        (0x10, b"", 0),
    ]
    return b"".join(
        b"LZ4Block" + struct.pack("<BIII", how, len(part), size, 0) + part for how, part, size in parts
    )


COMPRESSIONS = {1: gzip.compress, 2: zlib.compress, 3: bytes, 4: _lz4}


def region(columns, method=2):
    """`columns` has NBT by x and z. With 128 added to the method, they are left for `.mcc` files."""
    header, body = bytearray(8192), b""
    for (x, z), content in columns.items():
        packed = b"" if method > 128 else COMPRESSIONS[method](content)
        record = struct.pack(">IB", len(packed) + 1, method) + packed
        record += bytes(-len(record) % 4096)
        struct.pack_into(
            ">I", header, 4 * (x % 32 + z % 32 * 32), 2 + len(body) // 4096 << 8 | len(record) // 4096
        )
        body += record
    return bytes(header) + body
