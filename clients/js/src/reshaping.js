// Guesses how level-0 meshes look once a few cells have changed. The surfaces are right; the shading is rough.

import { CUTS, sideAt } from "./cells.js";
import {
  ALONG_U, ALONG_V, DIRECTIONS, FIRST_DIAGONAL_DIRECTION, QUARTERS_OF_SHAPE, SHAPES, WIDTH_MASK, placeInFace,
} from "./faces.js";
import { chunkOf } from "./nearby.js";
import { planeCount } from "./quads.js";
import { add, dot } from "./vectors.js";

/** @import { Cell } from "./cells.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { Vector } from "./types.js" */

/** @typedef {{cell: Vector, direction: number}} Slot Where one cell may have a face. */
/** @typedef {(own: number, other: number) => boolean} Shows Whether a material has a face against another. */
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
 * The regions with the faces in their slots made anew.
 * @param {{packed: PackedRegion, slots: Slot[]}[]} regions
 * @param {(point: Vector) => Cell | undefined} cellAt
 * @param {Shows} shows
 * @returns {PackedRegion[]}
 */
export function reshape(regions, cellAt, shows) {
  /** @type {Row[]} */
  const removed = [];
  const kept = regions.map(({ packed, slots }) => {
    let rows = rowsOf(packed);
    for (const { cell, direction } of slots) {
      const sample = add(cell, packed.center, -16);
      rows = rows.flatMap((row) => {
        const rest = Math.floor(row[KIND] / SHAPES) === direction && without(row, sample);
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
      return facesIn(slot, cellAt, shows).map(([kind, material]) => [...sample, 1, 1, kind, material, 0, 0, ...light]);
    });
    return withRows(packed, [...added, ...kept[k]]);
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
 * @type {(slot: Slot, cellAt: (point: Vector) => Cell | undefined, shows: Shows) => number[][]}
 */
function facesIn({ cell, direction }, cellAt, shows) {
  const { offset, u, v, normal } = DIRECTIONS[direction];
  const isCut = Math.abs(dot(CUTS[cellAt(cell)?.rotation ?? 0], normal)) > 1;
  if (direction >= FIRST_DIAGONAL_DIRECTION && !isCut) return [];
  const quartersOfMaterial = new Map();
  for (let j = 0; j < 4; j++) {
    const [s, t] = [ALONG_U, ALONG_V].map((along) => (along[j] + along[(j + 1) % 4] + 1) / 6);
    const centroid = add(add(add(cell, offset), u, s), v, t);
    const [own, other] = [-NUDGE_CELLS, NUDGE_CELLS].map((nudge) => {
      const point = add(centroid, normal, nudge);
      return sideAt(/** @type {Cell} */ (cellAt(point)), point);
    });
    if (shows(own, other)) quartersOfMaterial.set(own, (quartersOfMaterial.get(own) ?? 0) | (1 << j));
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
