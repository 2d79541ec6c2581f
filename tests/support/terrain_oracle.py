"""Custom terrain the slow way: every formula for every cell, in NumPy, with no sharing and no bounds."""

import ast
import functools
import hashlib
import operator

import numpy as np

F, U = np.float32, np.uint32
LARGEST = F(2.0**60)
SEA = 5
ROW = F(0.8660254)
COMPARISONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def held(values):
    return np.clip(values, -LARGEST, LARGEST)


def divide(a, b):
    return np.where(b == 0, F(0), held(a / np.where(b == 0, F(1), b)))


def remainder(a, b):
    left = (a.astype(float) - b.astype(float) * np.floor(a / np.where(b == 0, F(1), b))).astype(F)
    return np.clip(left, np.minimum(b, 0), np.maximum(b, 0))


def smoothstep(low, high, a):
    t = np.clip(divide(held(a - low), held(high - low)), 0, 1)
    return np.minimum(t * t * (3 - 2 * t), 1)


def power(a, b):
    """The functions of the C library, in 64 bits, are the oracle for this and for the other series."""
    has_value = ((a >= 0) | (b == np.floor(b))) & ((a != 0) | (b >= 0))
    with np.errstate(all="ignore"):
        return np.where(has_value, held(np.power(a.astype(float), b.astype(float))), 0).astype(F)


OPERATORS = {
    ast.Add: lambda a, b: held(a + b),
    ast.Sub: lambda a, b: held(a - b),
    ast.Mult: lambda a, b: held(a * b),
    ast.Div: divide,
    ast.FloorDiv: lambda a, b: np.floor(divide(a, b)),
    ast.Mod: remainder,
    ast.Pow: power,
}
FUNCTIONS = {
    "abs": np.abs,
    "floor": np.floor,
    "round": np.round,
    "sign": np.sign,
    "pow": power,
    "exp": lambda a: held(np.exp(np.minimum(a.astype(float), 99))).astype(F),
    "log": lambda a: np.log(np.where(a > 0, a, 1).astype(float)).astype(F),
    "sin": lambda a: np.sin(a.astype(float)).astype(F),
    "cos": lambda a: np.cos(a.astype(float)).astype(F),
    "sqrt": lambda a: np.sqrt(np.maximum(a, 0)),
    "min": lambda *values: functools.reduce(np.minimum, values),
    "max": lambda *values: functools.reduce(np.maximum, values),
    "clamp": lambda a, low, high: np.minimum(np.maximum(a, low), high),
    "mix": lambda a, b, t: held(held(a * held(1 - t)) + held(b * t)),
    "smoothstep": smoothstep,
}


def scramble(word):
    word = word.astype(U) * U(0x7FEB352D)
    word = (word ^ word >> 15) * U(0x846CA68B)
    return word ^ word >> 16


def words(seed, purpose, count):
    return np.frombuffer(hashlib.shake_128(f"{purpose} {seed}".encode()).digest(4 * count), "<u4").tolist()


def plane(corners, number):
    value = slope = F(0)
    for hashed, weight, dx, dz in corners:
        word = (hashed ^ scramble(number)) * U(0x9E3779B1)
        word ^= word >> 16
        own, along, across, up = ((word << shift).view(np.int32).astype(F) for shift in (0, 8, 16, 24))
        value = value + (weight * F(0.42) * own + weight * dx * along + weight * dz * across)
        slope = slope + weight * F(0.42) * up
    return value, slope * (F(1.08) / F(0.42))


def in_parts(cells, size_cells, shift, parts):
    turns = cells / F(size_cells)
    position = (2 * np.trunc((turns - np.rint(turns)) * 2**31).astype(int) + shift) % 2**32
    number, part = np.divmod(position * parts, 2**32)
    return number, part.astype(F) / 2**32


def triangle(x, z, size_cells, spacing, dice, amplitude):
    """The hash, weight and offsets of the three lattice points around each column."""
    places = 2 * max(round(size_cells / spacing), 2)
    rows = 2 * max(round(size_cells / spacing / float(ROW) / 2), 1)
    (place, part_x), (row, part_z) = (
        in_parts(x, size_cells, dice[0], places),
        in_parts(z, size_cells, dice[1], rows),
    )
    left_up = (place + row) % 2
    is_right = abs(part_z * ROW - ROW * F(left_up)) < part_x * ROW
    corners = []
    for right, up in (
        (0, left_up),
        (1, 1 - left_up),
        (3 * is_right - 1, np.where(is_right, left_up, 1 - left_up)),
    ):
        row_key = ((row + up) % rows + dice[3]).astype(U) * U(0x846CA68B)
        word = ((place + right) % places).astype(U) * U(0x7FEB352D) ^ row_key
        dx, dz = part_x / 2 - F(right) / 2, part_z * ROW - ROW * F(up)
        corners.append((word ^ word >> 15, np.square(np.maximum(F(0.75) - dx * dx - dz * dz, 0)), dx, dz))
    scale = F(amplitude) * F(1.2 * 2.0**-31) / sum(corner[1] for corner in corners)
    return [(hashed, weight * scale, dx, dz) for hashed, weight, dx, dz in corners]


class Oracle:
    def __init__(self, world_seed, table, palette, images=None):
        self.world_seed, self.table, self.palette, self.images = world_seed, table, palette, images
        self.size_cells = table.get("size", 4096)

    def noise(self, *coordinates, size=64.0, octaves=1, seed=0):
        total = F(0)
        for octave in range(int(octaves)):
            purpose = f"noise {len(coordinates)} {int(seed)} {float(size).hex()} {octave}"
            dice, spacing = words(self.world_seed, purpose, 4), 0.75 * max(size / 2**octave, 1 / 128)
            x, z = (coordinates[0], coordinates[-1])[:: -1 if octave % 2 else 1]
            corners = triangle(x, z, self.size_cells, spacing, dice, 2**-octave / (2 - 2 ** (1 - octaves)))
            if len(coordinates) == 2:
                total = total + plane(corners, np.zeros(1, int))[0]
                continue
            height = np.clip(coordinates[1] * F(1 / spacing) + F(dice[2] / 2**32), -(2**22), 2**22)
            number, t = np.floor(height).astype(int), height - np.floor(height)
            (low, low_slope), (high, high_slope) = plane(corners, number), plane(corners, number + 1)
            low, high = low + low_slope * t, high + high_slope * (t - 1)
            total = total + (low + (high - low) * (t * t * (3 - 2 * t)))
        return np.clip(total, -1, 1)

    def random(self, *coordinates, seed=0):
        salt, result = (
            U(words(self.world_seed, f"random {len(coordinates)} {int(seed)}", 1)[0] >> 1),
            coordinates[0],
        )
        for number in coordinates[:0:-1]:
            word = (result + F(0)).view(U) ^ salt
            word = (word ^ word >> 15) * U(0x9E3779B1) ^ (number + F(0)).view(U)
            result = (scramble(word ^ word >> 16) >> 8).astype(F) / 2**24
        return result

    def image(self, name, x, z):
        pixels = self.images[name].astype(float)
        left, top = np.floor(x.astype(float)), np.floor(z.astype(float))

        def along(row):
            first, second = (
                pixels[row % len(pixels), (left.astype(int) + k) % pixels.shape[1]] for k in (0, 1)
            )
            return first + (second - first) * (x - left)

        upper, lower = along(top.astype(int)), along(top.astype(int) + 1)
        return ((upper + (lower - upper) * (z - top)) / 65535).astype(F)

    def value(self, node, names):
        def of(part):
            return self.value(part, names)

        match node:
            case str():
                return of(ast.parse(node.strip(), mode="eval").body)
            case ast.Constant(value=str()):
                return node.value
            case ast.Constant():
                return held(np.full((1, 1, 1), node.value, F))
            case ast.Name():
                return names[node.id] if node.id in names else of(self.table["values"][node.id])
            case ast.BinOp():
                return OPERATORS[type(node.op)](of(node.left), of(node.right))
            case ast.UnaryOp():
                operand = of(node.operand)
                return {ast.Not: (operand == 0).astype(F), ast.USub: -operand, ast.UAdd: operand}[
                    type(node.op)
                ]
            case ast.BoolOp(op=ast.And()):
                return functools.reduce(lambda a, b: np.where(a != 0, b, a), map(of, node.values))
            case ast.BoolOp():
                return functools.reduce(lambda a, b: np.where(a != 0, a, b), map(of, node.values))
            case ast.IfExp():
                return np.where(of(node.test) != 0, of(node.body), of(node.orelse))
            case ast.Compare():
                sides = list(map(of, [node.left, *node.comparators]))
                holds = (COMPARISONS[type(op)](*sides[k : k + 2]) for k, op in enumerate(node.ops))
                return functools.reduce(operator.and_, holds).astype(F)
        function = FUNCTIONS.get(node.func.id) or getattr(self, node.func.id)
        return function(*map(of, node.args), **{given.arg: of(given.value).item() for given in node.keywords})

    def cubes(self, grid, base=None):
        """The cells that the layers leave, indexed [x, z, y]."""
        (x0, y0, z0), (nx, ny, nz), step = grid
        layers, half = self.table.get("layers", []), self.size_cells // 2
        tall = grid.between(y0 - len(layers), y0 + ny + 15 * len(layers))
        y0 = tall.origin_cell[1]
        i, k, j = np.ogrid[:nx, :nz, : tall.shape[1]]
        x, z = (
            ((first + along * step + half) % self.size_cells - half) for first, along in ((x0, i), (z0, k))
        )
        names = {"x": x.astype(F), "y": (y0 + j).astype(F), "z": z.astype(F)}
        cells = np.full((nx, nz, tall.shape[1]), 1, U)
        if base:
            cells, names["ground"] = (
                base.sample(tall),
                base.survey((x0, z0, nx, nz, step))[0, ..., None].astype(F),
            )
        for layer in sorted(layers, key=lambda layer: "on" in layer):
            cells = np.where(y0 + j < -2048, cube(3), cells)
            materials = cells >> 16 & 255
            solid, run, depth = self.palette.solid[materials] != 0, True, np.zeros(cells.shape, F)
            for up in range(1, 16):
                run = run & np.pad(solid[..., up:], ((0, 0), (0, 0), (0, up)))
                depth += run
            with np.errstate(over="ignore"):
                where = self.value(layer.get("where", "1"), names | {"depth": depth}) != 0
            cells = np.where(where & (y0 + j <= 2047), self.painted(cells, layer), cells)
        cells = np.where(y0 + j < -2048, cube(3), np.where(y0 + j > 2047, cube(0), cells))
        return cells[..., len(layers) : len(layers) + ny]

    def painted(self, cells, layer):
        """What the layer would make of each cell. Of the stock materials, only air and the sea are fills."""
        ids, material = self.palette.id_of, self.palette.id_of(layer["material"])
        side_a, side_b, turn = cells >> 16 & 255, cells >> 24, layer.get("rotation", 0)
        fill = np.where((side_b == SEA) & (material != SEA), U(SEA << 24), U(0))
        match layer.get("shape", "cube"):
            case "cube":
                new = cube(material) | U(turn << 8)
            case "wedge":
                new = U(1 | turn << 8 | material << 16) | fill
            case name:
                new = U(self.palette.shapes.id_of(name) | 128 + turn << 8 | material << 16) | fill
        if "on" in layer:
            beneath = np.roll(np.isin(side_a, list(map(ids, layer["on"]))) & (side_a == side_b), 1, axis=2)
            over = list(map(ids, layer.get("over", ["air", "sea"])))
            return np.where(beneath & np.isin(side_a, over), new, cells)
        if "over" not in layer:
            return new
        over = list(map(ids, layer["over"]))
        if material in (0, SEA) and "shape" not in layer:
            is_refilled = (cells >> 15 & 1 == 1) & np.isin(side_b, over)
            cells = np.where(is_refilled, cells & U(0xFFFFFF) | U(material << 24), cells)
        return np.where(np.isin(side_a, over), new, cells)


def cube(material):
    return U(1 | material << 16 | material << 24)
