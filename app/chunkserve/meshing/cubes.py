"""Finds the faces between whole cells, and merges them into rectangles for a whole line at once.

On each side of the cube, faces join into runs along one axis, and a run joins the run in the row before it
if both begin and end alike. Only lines that have a face are visited, from the lowest up.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.compiler.bits import WORD_BITS, at, leading_zeros, trailing_zeros, word
from chunkserve.compiler.jit import helper, routine
from chunkserve.compiler.lanes import LANES, load, mark_nonzero, store, zeros_for
from chunkserve.meshing.lines import (
    LINE_SHIFT,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    Layout,
    Words,
    as_face,
    line_step,
    mask_length,
    next_bits,
)
from chunkserve.meshing.masks import Masks
from chunkserve.meshing.occlusion import Occlusion
from chunkserve.meshing.order import Bins, append
from chunkserve.meshing.records import position_of, record
from chunkserve.voxels.faces import EDGE_U, OUTLINES, SIDES


class _Side(NamedTuple):
    direction: int
    run_axis: int
    row_axis: int


class _Work(NamedTuple):
    # The heights, first included, that may have faces.
    low_y: int
    high_y: int
    faces: Words
    # Cells whose face may join that of the cell before them, along the run axis and along the row axis.
    like_in_run: Words
    like_in_row: Words
    # These two are valid only for lines that have a face. The first starts with a spare line for each y.
    apart: Words  # all but the faces that continue a run
    grows: Words  # at the end of a run: the next row repeats it
    used: Words  # [y]: bit z says that the line has a face
    # A list of lines: the spot of a single face at x = 0, and the last face of each rectangle's first run.
    singles: Words
    rectangles: Words
    # The faces that shapes hide or replace. It is empty if there are none.
    hidden: Words


@helper
def _first_used_y(mask: Words, layout: Layout, y: int, step: int) -> int:
    """Returns the first height with a set bit, going up or down from `y` as far as the border."""
    while 0 <= y + step < layout.ny:
        bits = 0
        for z in range(layout.nz):
            bits |= mask[at(z * layout.ny + y)]
        if bits & ~(-2 << layout.nx - 1):
            break
        y += step
    return y


@helper
def _find_faces(masks: Masks, layout: Layout, axis: int, ahead: int, work: _Work) -> None:
    """Marks the faces that look along `axis`, the positive way if `ahead` is 1."""
    step, same = line_step(layout, axis), masks.same[axis]
    beside, same_step = step if ahead else -step, step * ahead
    for y in range(work.low_y, work.high_y, LANES):
        used = zeros_for(work.used)
        for z in range(1, layout.nz - 1):
            line = z * layout.ny + y
            exposes, differs = load(masks.exposes, line + beside), ~load(same, line + same_step)
            opens = exposes & differs
            if axis == X_AXIS:
                opens = opens >> 1 if ahead else exposes << 1 & differs
            faces = load(masks.cube, line) & opens
            store(work.faces, line, faces)
            used = mark_nonzero(used, faces, 1 << z)
        store(work.used, y, used)


@helper
def _like_and_level(
    masks: Masks, occlusion: Occlusion, layout: Layout, direction: int, axis: int, like: Words
) -> None:
    """Marks the faces that may join along `axis`. Their shading must not change, or it would smear."""
    facing, ahead = direction // 2, ~direction & 1
    across, level, same = 3 - facing - axis, occlusion.level[axis], masks.same[axis]
    near_step, near_shift = line_step(layout, facing) * ahead, int(facing == X_AXIS) & ahead
    far_step, far_shift = near_step + line_step(layout, across), near_shift + int(across == X_AXIS)
    step, shift = line_step(layout, axis), int(axis == X_AXIS)
    for line in range(layout.ny, layout.nz * layout.ny):
        near = level[at(line + near_step)] & level[at(line + near_step - step)] << shift
        far = level[at(line + far_step)] & level[at(line + far_step - step)] << shift
        like[at(line)] = same[at(line)] & near >> near_shift & far >> far_shift


@helper
def _join(layout: Layout, side: _Side, work: _Work) -> None:
    """Lists the rectangles.

    A run joins the row before if all of its faces repeat. Along a line, a carry that enters at its first
    face reaches its last only then:

    faces, from x = 0    1 1 1 0 1 1 1
    repeats              1 1 1 0 1 0 1
    repeats & goes_on    1 1 0 0 1 0 0
    repeats & ~joins     1 0 0 0 1 0 0
    their sum & repeats  0 0 1 0 0 0 0
    """
    ny, row_step, apart = layout.ny, line_step(layout, side.row_axis), work.apart[layout.ny :]
    matched = goes_on = count = 0
    for y in range(work.low_y, work.high_y):
        remaining, single = work.used[at(y)], record(position_of(0, y, 0), 1, 1, OUTLINES * side.direction, 0)
        while remaining:
            z = trailing_zeros(remaining)
            remaining &= remaining - 1
            line = z * ny + y
            faces, before = work.faces[at(line)], line - row_step
            repeats = faces & work.faces[at(before)] & work.like_in_row[at(line)]
            if side.run_axis == X_AXIS:
                joins = faces & faces << 1 & work.like_in_run[at(line)]
                goes_on, alike = joins >> 1, joins ^ apart[at(before)]
                repeats &= alike & alike >> 1
                matched = (repeats & goes_on) + (repeats & ~joins) & repeats
            else:
                joins = goes_on  # as found for the line visited last: zero unless that was its neighbour
                goes_on = faces & work.faces[at(line + ny)] & work.like_in_run[at(line + ny)]
                goes_on_before = work.faces[at(before + ny)] & ~apart[at(before + ny)]
                repeats &= (joins ^ apart[at(before)]) & ~(goes_on ^ goes_on_before)
                matched = repeats & (~joins | matched)
            first_ends = faces & ~(goes_on | matched)
            apart[at(line)], work.grows[at(line)], work.grows[at(before)] = ~joins, 0, matched
            work.singles[at(count)] = single | position_of(0, 0, z) | line << LINE_SHIFT
            work.rectangles[at(count)] = first_ends
            count += first_ends != 0
    work.rectangles[at(count)] = 0


@helper
def _chain(mask: Words, flip: int, line: int, step: int, bit: int, x: int) -> int:
    """Returns how many lines in a row, from this one in steps, have `bit` in `mask ^ flip`. That is bit x."""
    # Most chains are short: the first two links cost no branch, which a CPU could not predict.
    first = (mask[at(line)] ^ flip) & bit
    second = (mask[at(line + step)] ^ flip) & first
    length = word(at(first) + at(second) >> at(x))
    line += 2 * step
    while (mask[at(line)] ^ flip) & second:
        length += 1
        line += step
    return length


@helper
def _write_side(masks: Masks, layout: Layout, side: _Side, work: _Work, found: Bins) -> int:
    axis, ahead = 3 - side.run_axis - side.row_axis, ~side.direction & 1
    # Within a line each way shifts other masks, and gets code of its own.
    if axis == X_AXIS and ahead:
        _find_faces(masks, layout, axis, word(1), work)
    else:
        _find_faces(masks, layout, axis, ahead, work)
    for line in range(len(work.hidden)):
        work.faces[line] &= ~work.hidden[line]
    _join(layout, side, work)
    row_step, apart = line_step(layout, side.row_axis), work.apart[layout.ny :]
    run_is_width = EDGE_U[side.direction, side.run_axis]
    # What one more face in the run, and one more row, add to a record.
    per_run = record(0, run_is_width, 1 - run_is_width, 0, 0) - (1 << 8 * side.run_axis)
    per_row = record(0, 1 - run_is_width, run_is_width, 0, 0)
    index, total, pending = 0, 0, word(work.rectangles[0])
    while pending:
        spot, x = work.singles[at(index)], trailing_zeros(pending)
        line, bit = spot >> LINE_SHIFT, pending & -pending
        if side.run_axis == X_AXIS:
            run = leading_zeros(apart[at(line)] << WORD_BITS - 1 - x)
        else:
            run = _chain(work.apart, word(-1), line + layout.ny, -layout.ny, bit, x)
        rows = _chain(work.grows, word(0), line, row_step, bit, x)
        material = masks.materials[at(x), at(line)]
        append(found, word(material), as_face(spot + x + run * per_run + rows * per_row, material))
        index, pending = next_bits(work.rectangles, index, pending)
        total += 1
    return total


@helper
def _write_sides(
    layout: Layout, masks: Masks, occlusion: Occlusion, greedy: bool, hidden: Words, words: Words, found: Bins
) -> int:
    low_y = _first_used_y(masks.exposes, layout, word(0), word(1))
    low_y = low_y - 1 if low_y > 1 else 1
    high_y = _first_used_y(masks.cube, layout, layout.ny - 1, word(-1)) + 1
    faces, apart, grows = masks.spare[0], masks.spare[1], masks.spare[2]
    # Joining looks at the lines around those that may have faces.
    for y in range(layout.ny):
        faces[y] = faces[at((layout.nz - 1) * layout.ny + y)] = 0
    for z in range(layout.nz):
        faces[at(z * layout.ny + low_y - 1)] = 0
    for line in range(0 if greedy else words.shape[1]):
        words[0, line] = words[1, line] = 0
    total = 0
    for direction in range(SIDES):
        run_axis = Z_AXIS if direction // 2 == X_AXIS else X_AXIS
        row_axis = Z_AXIS if direction // 2 == Y_AXIS else Y_AXIS
        in_run, in_row = words[0], words[1]
        if greedy and len(occlusion.ones):
            for axis, like in ((run_axis, in_run), (row_axis, in_row)):
                _like_and_level(masks, occlusion, layout, direction, axis, like)
        elif greedy:
            in_run, in_row = masks.same[run_axis], masks.same[row_axis]
        work = _Work(
            low_y,
            high_y,
            faces,
            in_run,
            in_row,
            apart,
            grows,
            words[2],
            words[3],
            words[4],
            hidden[direction],
        )
        # Spelt out so that each axis gets code of its own, with the other axes as constants.
        if row_axis == Z_AXIS:
            total += _write_side(masks, layout, _Side(direction, X_AXIS, Z_AXIS), work, found)
        elif run_axis == X_AXIS:
            total += _write_side(masks, layout, _Side(direction, X_AXIS, Y_AXIS), work, found)
        else:
            total += _write_side(masks, layout, _Side(direction, Z_AXIS, Y_AXIS), work, found)
    return total


@routine
def find_cube_faces(
    layout: Layout, masks: Masks, occlusion: Occlusion, greedy: bool, hidden: Words, found: Bins
) -> int:
    """Appends the faces to their materials' bins, and returns how many.

    They come in the order of kind and height. It overwrites `masks.clear`.
    """
    words = np.empty((5, mask_length(layout)), np.int64)
    return _write_sides(layout, masks, occlusion, greedy, hidden, words, found)
