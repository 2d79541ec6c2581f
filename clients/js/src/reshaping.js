// Guesses how level-0 meshes look once a few cells have changed. The surfaces are right; the shading is rough.

import { CUTS, cube, isShaped, sideAt } from "./cells.js";
import {
  ALONG_U, ALONG_V, DIRECTIONS, FIRST_DIAGONAL_DIRECTION, FIRST_POSE, QUARTERS_OF_SHAPE, SHAPES, WIDTH_MASK,
  placeInFace,
} from "./faces.js";
import { chunkOf } from "./nearby.js";
import { planeCount } from "./quads.js";
import { covers, recordsAt, touches } from "./shaped_cells.js";
import { add, dot } from "./vectors.js";

/** @import { Cell } from "./cells.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { Surroundings, Visibility } from "./shaped_cells.js" */
/** @import { Vector } from "./types.js" */

/** @typedef {{cell: Vector, direction: number}} Slot Where one cell may have a face. */
/** @typedef {number[]} Row A face's byte of each plane. */

const [WIDTH, HEIGHT, KIND, SKY, LAMP] = [3, 4, 5, 9, 11];
const NUDGE_CELLS = 0.01;

/**
 * The slots whose faces depend on these cells, by the id of their region.
 * @param {Vector[]} cells
 */
export function slotsAround(cells) {
  /** @type {Map<string, Map<string, Slot>>} */
  const slots = new Map();
  const note = (/** @type {Vector} */ cell, /** @type {number} */ direction) => {
    const id = [0, ...chunkOf(cell)].join("/");
    slots.set(id, (slots.get(id) ?? new Map()).set(`${cell} ${direction}`, { cell, direction }));
  };
  for (const cell of cells) {
    for (const [direction, { normal }] of DIRECTIONS.entries()) {
      note(cell, direction);
      if (direction < FIRST_DIAGONAL_DIRECTION) note(add(cell, normal, -1), direction);
    }
  }
  return new Map([...slots].map(([id, unique]) => [id, [...unique.values()]]));
}

/**
 * The regions with the faces in their slots, and the shapes of those slots' cells, made anew.
 * @param {{packed: PackedRegion, slots: Slot[]}[]} regions
 * @param {Surroundings & Visibility} around
 * @returns {PackedRegion[]}
 */
export function reshape(regions, around) {
  /** @type {Row[]} */
  const removed = [];
  const kept = regions.map(({ packed, slots }) => {
    let rows = rowsOf(packed);
    for (const { cell, direction } of slots) {
      const sample = add(cell, packed.center, -16);
      rows = rows.flatMap((row) => {
        const isOwnRecord = row[KIND] >= FIRST_POSE && sample.every((x, axis) => x === row[axis]);
        const rest = isOwnRecord ? [] : Math.floor(row[KIND] / SHAPES) === direction && without(row, sample);
        if (rest) removed.push(row);
        return rest || [row];
      });
    }
    return rows;
  });
  // New faces are as bright as the brightest that they replace.
  const [sky, lamp] = [SKY, LAMP].map((plane) => 17 * Math.max(0, ...removed.map((row) => row[plane] & 15)));
  const light = removed.length ? [sky, sky, lamp, lamp] : [255, 255, 0, 0];
  return regions.map(({ packed, slots }, k) => {
    const added = slots.flatMap((slot) => {
      const sample = add(slot.cell, packed.center, -16);
      return facesIn(slot, around).map(([kind, material]) => [...sample, 1, 1, kind, material, 0, 0, ...light]);
    });
    for (const cell of new Map(slots.map((slot) => [slot.cell.join(), slot.cell])).values()) {
      const sample = add(cell, packed.center, -16);
      added.push(...recordsAt(around, cell).map((record) => [...sample, ...record, 0, 0, ...light]));
    }
    const isRecord = (/** @type {Row} */ row) => Number(row[KIND] >= FIRST_POSE);
    return withRows(packed, [...kept[k], ...added].sort((a, b) => isRecord(a) - isRecord(b)));
  });
}

/**
 * The rectangles that are left of a face without one sample, or null if it does not cover that.
 * @type {(row: Row, sample: Vector) => Row[] | null}
 */
function without(row, sample) {
  const direction = DIRECTIONS[Math.floor(row[KIND] / SHAPES)];
  const [width, height] = [row[WIDTH] & WIDTH_MASK, row[HEIGHT]];
  const within = add(sample, row, -1);
  const [i, j] = placeInFace(direction, within);
  const isInPlane = Math.abs(dot(within, direction.normal)) < NUDGE_CELLS;
  if (!isInPlane || i < 0 || i >= width || j < 0 || j >= height) return null;
  const parts = [[0, 0, width, j], [0, j, i, 1], [i + 1, j, width - i - 1, 1], [0, j + 1, width, height - j - 1]];
  return parts
    .filter(([, , w, h]) => w && h)
    .map(([s, t, w, h]) => [...add(add(row, direction.u, s), direction.v, t), w, h, ...row.slice(KIND)]);
}

/**
 * The kind and material of each face in a slot. Each of its quarters parts two materials.
 * @type {(slot: Slot, around: Surroundings & Visibility) => number[][]}
 */
function facesIn({ cell, direction }, around) {
  const { cellAt, shows } = around;
  const { offset, u, v, normal } = DIRECTIONS[direction];
  const [here, isSide] = [/** @type {Cell} */ (cellAt(cell)), direction < FIRST_DIAGONAL_DIRECTION];
  const near = isShaped(here) ? cube(here.side_b) : here;
  if (isSide ? isShaped(here) && touches(around, cell, direction) : Math.abs(dot(CUTS[near.rotation], normal)) <= 1) {
    return [];
  }
  const beside = isSide ? /** @type {Cell} */ (cellAt(add(cell, normal))) : near;
  // A shape counts as its fill, and also as its material where it covers the whole side.
  const far = isShaped(beside) ? cube(beside.side_b) : beside;
  const cover = isShaped(beside) && covers(around, beside, direction ^ 1) ? beside.side_a : 0;
  const quartersOfMaterial = new Map();
  for (let j = 0; j < 4; j++) {
    const [s, t] = [ALONG_U, ALONG_V].map((along) => (along[j] + along[(j + 1) % 4] + 1) / 6);
    const centroid = add(add(add(cell, offset), u, s), v, t);
    const own = sideAt(near, add(centroid, normal, -NUDGE_CELLS));
    if (!shows(own, sideAt(far, add(centroid, normal, NUDGE_CELLS))) || !shows(own, cover)) continue;
    quartersOfMaterial.set(own, (quartersOfMaterial.get(own) ?? 0) | (1 << j));
  }
  return [...quartersOfMaterial].flatMap(([material, left]) =>
    QUARTERS_OF_SHAPE.flatMap((quarters, shape) => {
      if ((left & quarters) !== quarters) return [];
      left &= ~quarters;
      return [[SHAPES * direction + shape, material]];
    }),
  );
}

/** @type {(packed: PackedRegion) => Row[]} */
function rowsOf({ planes, count, flags }) {
  const starts = Array.from({ length: planeCount(flags) }, (_, plane) => plane * count);
  return Array.from({ length: count }, (_, face) => starts.map((start) => planes[start + face]));
}

/** @type {(packed: PackedRegion, rows: Row[]) => PackedRegion} */
function withRows(packed, rows) {
  const planes = new Uint8Array(planeCount(packed.flags) * rows.length);
  for (let plane = 0, at = 0; at < planes.length; plane++) for (const row of rows) planes[at++] = row[plane];
  return { ...packed, count: rows.length, planes };
}
