"""Builds and reads MagicaVoxel files straight from the specification, sharing no code with the product."""

import struct

import numpy as np

IDENTITY = np.eye(3, dtype=int)


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def dictionary(**pairs):
    strings = [str(string).encode() for pair in pairs.items() for string in pair]
    return ints(len(pairs)) + b"".join(ints(len(string)) + string for string in strings)


def chunk(tag, content=b"", children=b""):
    return tag + ints(len(content), len(children)) + content + children


def vox_file(*chunks, version=150):
    return b"VOX " + ints(version) + chunk(b"MAIN", children=b"".join(chunks))


def model(size, voxels):
    """`voxels` are rows of x, y, z and colour index."""
    rows = np.asarray(voxels, np.uint8)
    return chunk(b"SIZE", ints(*size)) + chunk(b"XYZI", ints(len(rows)) + rows.tobytes())


def palette(*colors):
    """The first colour has index 1."""
    return chunk(b"RGBA", b"".join(bytes.fromhex(color[1:] + "ff") for color in colors).ljust(1024, b"\0"))


def transform(node, child, translation=(0, 0, 0), rotation=IDENTITY, layer=0, **attributes):
    frame = dictionary(_t=" ".join(map(str, translation)), _r=rotation_byte(rotation))
    return chunk(b"nTRN", ints(node) + dictionary(**attributes) + ints(child, -1, layer, 1) + frame)


def group(node, *children):
    return chunk(b"nGRP", ints(node) + dictionary() + ints(len(children), *children))


def shape(node, model_number):
    return chunk(b"nSHP", ints(node) + dictionary() + ints(1, model_number) + dictionary())


def layer(number, **attributes):
    return chunk(b"LAYR", ints(number) + dictionary(**attributes) + ints(-1))


def rotation_byte(matrix):
    if isinstance(matrix, int):
        return matrix
    columns, negative = np.abs(matrix).argmax(axis=1), np.sum(matrix, axis=1) < 0
    return int(columns[0] + 4 * columns[1] + negative @ [16, 32, 64])


def chunks_of(data):
    """(tag, content) for each child of MAIN."""
    assert data[:4] == b"VOX " and struct.unpack_from("<4sii", data, 8) == (b"MAIN", 0, len(data) - 20)
    offset = 20
    while offset < len(data):
        tag, length, _ = struct.unpack_from("<4sii", data, offset)
        yield tag, data[offset + 12 : offset + 12 + length]
        offset += 12 + length
