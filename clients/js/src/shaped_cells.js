// What follows for a shaped cell from the cells around it: its arms, and which of its parts show.

import { SHAPED, isShaped, sideAt } from "./cells.js";
import { DIRECTIONS, FIRST_DIAGONAL_DIRECTION as SIDES, FIRST_POSE } from "./faces.js";
import { UPRIGHT_TURNS } from "./rotations.js";
import { ARM_SIDES, CROSS, PARTS, SIXTEENTHS, poseOf } from "./shapes.js";
import { add } from "./vectors.js";

/** @import { Cell } from "./cells.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Vector } from "./types.js" */

/** @typedef {{cellAt: (point: Vector) => Cell | undefined, palette: Palette}} Surroundings */
/**
 * @typedef {object} Visibility
 * @property {(own: number, other: number) => boolean} shows Whether a material has a face against another.
 * @property {boolean} collision Makes a cross its box.
 */

/** By side: a point in each sixteenth that lies on it, in cells. They are off centre, to miss a wedge's cut. */
const POINTS_ON_SIDE = DIRECTIONS.slice(0, SIDES).map(({ offset, u, v, normal }) =>
  Array.from({ length: SIXTEENTHS ** 2 }, (_, k) =>
    add(add(add(offset, normal, -0.001), u, ((k & 15) + 0.4) / SIXTEENTHS), v, ((k >> 4) + 0.7) / SIXTEENTHS),
  ),
);

/**
 * The rotation of the shaped cell at a point, together with its arms.
 * @type {(around: Surroundings, point: Vector) => number}
 */
export function poseAt({ cellAt, palette: { shapes, solid } }, point) {
  const hasArms = (/** @type {Cell} */ cell) =>
    isShaped(cell) && cell.rotation < SHAPED + UPRIGHT_TURNS && Boolean(shapes.find(cell.type)?.arms.length);
  const joins = (/** @type {number} */ side) => {
    const other = cellAt(add(point, DIRECTIONS[side].normal));
    return other && (hasArms(other) || POINTS_ON_SIDE[side ^ 1].every((on) => solid[sideAt(other, on, shapes)]));
  };
  const cell = /** @type {Cell} */ (cellAt(point));
  const arms = hasArms(cell) ? ARM_SIDES.reduce((bits, side, arm) => (joins(side) ? bits | (1 << arm) : bits), 0) : 0;
  return poseOf(cell.rotation - SHAPED, arms);
}

/**
 * Whether a cell's shape, arms aside, covers one of its sides whole.
 * @type {(around: Surroundings, cell: Cell, side: number) => boolean}
 */
export const covers = ({ palette }, { type, rotation }, side) =>
  POINTS_ON_SIDE[side].every((point) => palette.shapes.holds(type, rotation - SHAPED, point));

/**
 * Whether the shape at a place has rectangles on one of its sides.
 * @type {(around: Surroundings & Visibility, at: Vector, side: number) => boolean}
 */
export function touches(around, at, side) {
  const { type } = /** @type {Cell} */ (around.cellAt(at));
  return around.palette.shapes.rectangles(type, poseAt(around, at), 1 << side, around.collision).length > 0;
}

/**
 * The shape, parts, kind and material of each record of a cell.
 * @type {(around: Surroundings & Visibility, at: Vector) => number[][]}
 */
export function recordsAt(around, at) {
  const { cellAt, shows } = around;
  const cell = cellAt(at);
  if (!cell || !isShaped(cell)) return [];
  let [parts, fillParts] = [shows(cell.side_a, 0) ? PARTS.inside : 0, 0];
  for (let side = 0; side < SIDES; side++) {
    if (!touches(around, at, side)) continue;
    const beside = add(at, DIRECTIONS[side].normal);
    const [neighbour, others] = [cellAt(beside), materialsOn(around, beside, side ^ 1)];
    for (const [k, own] of materialsOn(around, at, side).entries()) {
      // A fill has no face against a shape that stands in it.
      if (!shows(own, others[k]) || (neighbour && isShaped(neighbour) && own === neighbour.side_b)) continue;
      if (own === cell.side_a) parts |= 1 << side;
      else fillParts |= PARTS.fill | (1 << side);
    }
  }
  const kind = FIRST_POSE + poseAt(around, at);
  return [[cell.type, parts, kind, cell.side_a], [cell.type, fillParts, kind, cell.side_b]].filter(([, bits]) => bits);
}

/**
 * The material of each sixteenth on a cell's side. Opposite sides list them in the same order.
 * @type {(around: Surroundings & Visibility, at: Vector, side: number) => number[]}
 */
function materialsOn(around, at, side) {
  const cell = around.cellAt(at);
  const pose = cell && isShaped(cell) ? poseAt(around, at) : undefined;
  const isBare = pose !== undefined && cell?.type === CROSS && !around.collision;
  return POINTS_ON_SIDE[side & ~1].map((point) => {
    if (!cell || isBare) return cell?.side_b ?? 0;
    return sideAt(cell, side & 1 ? add(point, DIRECTIONS[side].normal, 0.998) : point, around.palette.shapes, pose);
  });
}
