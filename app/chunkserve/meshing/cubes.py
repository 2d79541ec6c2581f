"""Faces between whole cells, merged into rectangles for all the heights of a column at once.

On each side of the cube, faces join into runs along one axis, and a run joins the run before it on the
other axis if both begin and end alike. Only columns that have a face are visited.
"""

from typing import NamedTuple

import numpy as np

from chunkserve.jit import helper, routine
from chunkserve.meshing.bits import at, leading_zeros, trailing_zeros
from chunkserve.meshing.masks import X_AXIS, Y_AXIS, Z_AXIS, FlatCells, Layout, Masks, Words, column_step
from chunkserve.meshing.occlusion import Occlusion
from chunkserve.meshing.records import place, record
from chunkserve.voxels.cell import side_a_of
from chunkserve.voxels.faces import EDGE_U, SHAPES


class _Side(NamedTuple):
    direction: int
    axis: int
    ahead: int  # 1 if it faces the positive way, else 0
    run_axis: int
    row_axis: int


class _Work(NamedTuple):
    """A word for each column."""

    faces: Words
    along_run: Words  # faces that may be stretched along the run axis
    along_row: Words
    joins_run: Words  # faces that continue a run
    joins_row: Words  # ends of runs that repeat the run in the row before
    # A list of columns, and of the bits in each that are still to be written.
    listed: Words
    pending: Words


@helper
def _find_faces(masks: Masks, layout: Layout, side: _Side, work: _Work) -> int:
    """Lists the columns that have a face on this side, and returns how many."""
    step, first, past = column_step(layout, side.axis), layout.nz, (layout.nx - 1) * layout.nz
    beside, same_step = step if side.ahead else -step, step * side.ahead
    up, down = (side.ahead, 1 - side.ahead) if side.axis == Y_AXIS else (0, 0)
    same = masks.same[side.axis]
    anywhere = count = 0
    for column in range(first, past):
        covered = masks.covers[at(column + beside)] << down | same[at(column + same_step)]
        faces = work.faces[at(column)] = masks.cube[at(column)] & ~(covered >> up)
        anywhere |= faces
    # Four at a time, as the loop would cost as much as its body. The last few are padding, with no face.
    for four in range(first, past if anywhere else first, 4):
        for column in range(four, four + 4):
            work.listed[at(count)] = column
            count += work.faces[at(column)] != 0
    return count


@helper
def _level_faces(
    occlusion: Occlusion, layout: Layout, side: _Side, axis: int, stretchable: Words, faces: Words
) -> None:
    """Keeps the faces whose shading does not change along `axis`; stretching any other would smear it."""
    across = 3 - side.axis - axis
    near_step, near_shift = column_step(layout, side.axis) * side.ahead, int(side.axis == Y_AXIS) & side.ahead
    far_step, far_shift = near_step + column_step(layout, across), near_shift + int(across == Y_AXIS)
    level = occlusion.level[axis]
    for column in range(layout.nz, (layout.nx - 1) * layout.nz - 1):
        edges = level[at(column + near_step)] >> near_shift & level[at(column + far_step)] >> far_shift
        stretchable[at(column)] = faces[at(column)] & edges


@helper
def _join(masks: Masks, layout: Layout, side: _Side, work: _Work, count: int) -> int:
    """Leaves listed the last face of the first run of each rectangle, and returns the list's length."""
    row_step = column_step(layout, side.row_axis)
    same_run, same_row = masks.same[side.run_axis], masks.same[side.row_axis]
    matched = goes_on = kept = 0
    for index in range(count):
        column = work.listed[at(index)]
        faces, stretchable, before = work.faces[at(column)], work.along_run[at(column)], column - row_step
        joins_before = work.joins_run[at(before)]
        if side.run_axis == Y_AXIS:
            joins = stretchable & stretchable << 1 & same_run[at(column)]
            goes_on, goes_on_before = joins >> 1, joins_before >> 1
        else:
            joins = goes_on  # as found for the column before: zero unless that was its neighbour
            goes_on = stretchable & work.along_run[at(column + 1)] & same_run[at(column + 1)]
            goes_on_before = work.joins_run[at(before + 1)] & work.faces[at(before + 1)]
        repeats = work.along_row[at(column)] & work.along_row[at(before)] & same_row[at(column)]
        repeats &= ~(joins ^ joins_before | goes_on ^ goes_on_before)
        if side.run_axis == Y_AXIS:
            # A carry that enters at a run's first face reaches its last only if every face repeats.
            matched = (repeats & goes_on) + (repeats & ~joins) & repeats
        else:
            matched = repeats & (~joins | matched)
        ends = faces & ~goes_on
        work.joins_run[at(column)], work.joins_row[at(column)] = joins, matched & ends
        work.listed[at(kept)], work.pending[at(kept)] = column, ends & ~matched
        kept += ends & ~matched != 0
    return kept


@helper
def _chain(links: Words, faces: Words, column: int, step: int, y: int) -> int:
    """How many columns in a row, from this one in steps, have bit y in both `links` and `faces`."""
    # Most chains are short: the first two links cost no branch, which a CPU could not predict.
    first = links[at(column)] & faces[at(column)]
    second = first & links[at(column + step)] & faces[at(column + step)]
    length = (first >> y & 1) + (second >> y & 1)
    column += 2 * step
    if (second & links[at(column)] & faces[at(column)]) >> y & 1:
        while (links[at(column)] & faces[at(column)]) >> y & 1:
            length += 1
            column += step
    return int(length)


@helper
def _write(
    cells: FlatCells, layout: Layout, side: _Side, work: _Work, count: int, found: Words, total: int
) -> int:
    """Takes one rectangle from each listed column, round after round, so that no loop's length varies."""
    row_step, per_row = column_step(layout, side.row_axis), (1 << 24) // layout.nz + 1
    run_is_width = EDGE_U[side.direction, side.run_axis]
    # What one more face in the run, and one more row, add to a record.
    per_run = record(0, run_is_width, 1 - run_is_width, 0, 0)
    per_rows = record(0, 1 - run_is_width, run_is_width, 0, 0)
    single = record(0, 1, 1, SHAPES * side.direction, 0)
    while count:
        kept = 0
        for index in range(count):
            column, pending = work.listed[at(index)], work.pending[at(index)]
            y = trailing_zeros(pending)
            x = column * per_row >> 24
            if side.run_axis == Y_AXIS:
                run = leading_zeros(~(work.joins_run[at(column)] << 63 - y)) * (per_run - place(0, 1, 0))
            else:
                run = _chain(work.joins_run, work.faces, column, -1, y) * (per_run - place(0, 0, 1))
            rows = _chain(work.joins_row, work.faces, column + row_step, row_step, y) * per_rows
            material = side_a_of(cells[at(column * layout.ny + y)])
            last = record(place(x, y, column - x * layout.nz), 0, 0, 0, material)
            found[at(total + index)] = single + last + run + rows
            work.listed[at(kept)], work.pending[at(kept)] = column, pending & pending - 1
            kept += pending & pending - 1 != 0
        total += count
        count = kept
    return total


@helper
def _mesh_side(
    cells: FlatCells,
    layout: Layout,
    masks: Masks,
    occlusion: Occlusion,
    shaded: bool,
    side: _Side,
    work: _Work,
    found: Words,
    total: int,
) -> int:
    count = _find_faces(masks, layout, side, work)
    if shaded:
        _level_faces(occlusion, layout, side, side.run_axis, work.along_run, work.faces)
        _level_faces(occlusion, layout, side, side.row_axis, work.along_row, work.faces)
    return _write(cells, layout, side, work, _join(masks, layout, side, work, count), found, total)


@routine
def find_cube_faces(
    cells: FlatCells, layout: Layout, masks: Masks, occlusion: Occlusion, greedy: bool, found: Words
) -> int:
    """Writes from the start of `found`, and returns how many."""
    # Two spare rows let `_chain` look ahead without a test. Words outside the inner rows stay zero.
    words = np.empty((7, (layout.nx + 2) * layout.nz), np.int64)
    shaded = greedy and len(occlusion.ones) > 0
    words[: 1 if greedy and not shaded else 3] = 0  # the others are read only where these have bits
    along_run, along_row = (words[0], words[0]) if greedy and not shaded else (words[1], words[2])
    work = _Work(words[0], along_run, along_row, words[3], words[4], words[5], words[6])
    total = 0
    for ahead in range(2):
        # Spelt out so that each axis gets code of its own, with the other axes as constants.
        for_x, for_y = (
            _Side(1 - ahead, X_AXIS, ahead, Y_AXIS, Z_AXIS),
            _Side(3 - ahead, Y_AXIS, ahead, Z_AXIS, X_AXIS),
        )
        for_z = _Side(5 - ahead, Z_AXIS, ahead, Y_AXIS, X_AXIS)
        total = _mesh_side(cells, layout, masks, occlusion, shaded, for_x, work, found, total)
        total = _mesh_side(cells, layout, masks, occlusion, shaded, for_y, work, found, total)
        total = _mesh_side(cells, layout, masks, occlusion, shaded, for_z, work, found, total)
    return total
