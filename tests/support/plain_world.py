"""A dictionary of cells with a list of entries: what ops, history and rollback mean, put plainly."""

import itertools
from collections import Counter

import numpy as np

from chunkserve.voxels.cell import MATRICES

FIELDS = ("type", "rotation", "side_a", "side_b")
IDS = {"air": 0, "grass": 1, "stone": 3, "glass": 6, "brick": 22}
NAMES = {number: name for name, number in IDS.items()}
SIZE = 4096
# Takes +x to -z.
QUARTER = np.array([[0, 0, 1], [0, 1, 0], [-1, 0, 0]])


def wrapped(at):
    x, y, z = at
    return (x + SIZE // 2) % SIZE - SIZE // 2, y, (z + SIZE // 2) % SIZE - SIZE // 2


def cells_of(low, high):
    return itertools.product(*(range(a, b + 1) for a, b in zip(low, high, strict=True)))


def read_cells(world, low, high):
    rows = world.read(low, high).reshape(-1, 4).tolist()
    return {wrapped(at): tuple(cell) for at, cell in zip(cells_of(low, high), rows, strict=True)}


def changes_in(cells):
    """Of a list of changed cells as the library and HTTP give it."""
    changes = {
        tuple(cell["at"]): (tuple(cell["before"].values()), tuple(cell["after"].values())) for cell in cells
    }
    assert len(changes) == len(cells)
    return changes


def turned_once(cell):
    kind, rotation, side_a, side_b = cell
    if side_a != side_b:
        rotation = next(
            n for n, matrix in enumerate(MATRICES) if (matrix == QUARTER @ MATRICES[rotation]).all()
        )
    return kind, rotation, side_a, side_b


class PlainWorld:
    def __init__(self, generated):
        self.generated, self.cells = generated, dict(generated)
        # Each is an author, and for each changed cell what it held before and after.
        self.entries = []

    def edit(self, ops, author):
        before = dict(self.cells)
        for op in ops:
            getattr(self, f"_{op['op']}")(op)
        changes = self._log(before, author)
        removed, placed = Counter(), Counter()
        for old, new in changes.values():
            removed += Counter(old[2:]) - Counter(new[2:])
            placed += Counter(new[2:]) - Counter(old[2:])
        counts = [
            {NAMES.get(n, str(n)): count / 2 for n, count in some.items() if n} for some in (removed, placed)
        ]
        return self._answer(changes) | {"removed": counts[0], "placed": counts[1]}

    def matching(self, ids=None, author=None, min=None, max=None):
        """The changes inside the box of each entry that matches, by id."""
        inside = set(map(wrapped, cells_of(min, max))) if min else self.cells
        found = {
            number: {at: change for at, change in changes.items() if at in inside}
            for number, (name, changes) in enumerate(self.entries, 1)
            if (ids is None or number in ids) and author in (None, name)
        }
        return {number: changes for number, changes in found.items() if changes}

    def rollback(self, by, **matching):
        before, kept = dict(self.cells), set()
        for changes in reversed(self.matching(**matching).values()):
            for at, (old, new) in changes.items():
                if self.cells[at] == new:
                    self.cells[at] = old
                else:
                    kept.add(at)
        return self._answer(self._log(before, by)) | {"kept": len(kept)}

    def _log(self, before, author):
        changes = {at: (before[at], cell) for at, cell in self.cells.items() if cell != before[at]}
        if changes:
            self.entries.append((author, changes))
        return changes

    def _answer(self, changes):
        return {"id": len(self.entries) if changes else None, "changed": len(changes)}

    def _set(self, op):
        self._paint(op, [op["at"]])

    def _fill(self, op):
        self._paint(op, cells_of(op["min"], op["max"]))

    def _sphere(self, op):
        (x, y, z), radius = op["center"], op["radius"]
        near = cells_of([-int(radius)] * 3, [int(radius)] * 3)
        self._paint(
            op, [(x + a, y + b, z + c) for a, b, c in near if (a * a + b * b + c * c) ** 0.5 <= radius]
        )

    def _paint(self, op, places):
        spec, listed = op["cell"], [IDS.get(name, name) for name in op.get("replace", range(256))]
        is_object = isinstance(spec, dict)
        given = tuple(spec[field] for field in FIELDS) if is_object else (1, 0, *[IDS.get(spec, spec)] * 2)
        for at in map(wrapped, places):
            found, cell = self.cells[at], given
            if found[2] not in listed or found[3] not in listed:
                if given[2] != given[3] or (found[2] not in listed and found[3] not in listed):
                    continue
                cell = (*found[:2], *(given[2] if side in listed else side for side in found[2:]))
            made = self.generated[at]
            is_put_back = (
                not is_object and cell[2] == cell[3] and (cell[0], *cell[2:]) == (made[0], *made[2:])
            )
            self.cells[at] = made if is_put_back else cell

    def _copy(self, op):
        moved = {at: self.cells[wrapped(at)] for at in cells_of(op["min"], op["max"])}
        for _ in range(op.get("turn", 0)):
            moved = {(z, y, -x): turned_once(cell) for (x, y, z), cell in moved.items()}
        shift = np.subtract(op["to"], np.min(list(moved), axis=0))
        for at, cell in moved.items():
            if op.get("air", True) or cell[2:] != (0, 0):
                self.cells[wrapped((shift + at).tolist())] = cell

    def _reset(self, op):
        self.cells |= {at: self.generated[at] for at in map(wrapped, cells_of(op["min"], op["max"]))}
