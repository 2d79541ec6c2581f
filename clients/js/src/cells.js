// A cell is a cube of two prisms, each of one material, or a shape of one material in a fill of another.

import { ROTATIONS, turned } from "./rotations.js";
import { dot } from "./vectors.js";

/** @import { Shapes } from "./shapes.js" */
/** @import { Vector } from "./types.js" */
/** @typedef {{type: number, rotation: number, side_a: number, side_b: number}} Cell */

/** A shaped cell's `rotation` is this plus its turn. Its `type` is the shape, and `side_b` fills the rest. */
export const SHAPED = 128;

/** @param {Cell} cell */
export const isShaped = (cell) => cell.rotation >= SHAPED;

/**
 * The normal of the cut through a cell, for rotations 0…23. Side A is the half that it points into.
 * @type {readonly Vector[]}
 */
export const CUTS = Array.from({ length: ROTATIONS }, (_, rotation) => turned([1, 0, 1], rotation));

/**
 * @param {number} material
 * @returns {Cell}
 */
export const cube = (material) => ({ type: 1, rotation: 0, side_a: material, side_b: material });

/**
 * The material at a point of a cell.
 * @param {Cell} cell
 * @param {Vector} point Only its place within its cell counts.
 * @param {Shapes} [shapes] A shaped cell needs them.
 * @param {number} [pose] Of a shape that has arms.
 */
export function sideAt(cell, point, shapes, pose = cell.rotation - SHAPED) {
  if (isShaped(cell)) {
    if (!shapes) throw new TypeError("a shaped cell needs the world's shapes: `sideAt(cell, point, terrain.shapes)`");
    return shapes.holds(cell.type, pose, point) ? cell.side_a : cell.side_b;
  }
  const fromCentre = point.map((x) => x - Math.floor(x) - 0.5);
  return dot(CUTS[cell.rotation], fromCentre) >= 0 ? cell.side_a : cell.side_b;
}

/**
 * What building in a cell makes of it: a cube, or a wedge with its open half filled. Null if it is full,
 * or holds a shape that is not open.
 * @param {Cell} cell
 * @param {number} material
 * @param {(material: number) => boolean} [isOpen] By default only air is.
 * @returns {Cell | null}
 */
export function filled(cell, material, isOpen = (side) => side === 0) {
  const [isOpenA, isOpenB] = [isOpen(cell.side_a), isOpen(cell.side_b)];
  if (isOpenA && isOpenB) return cube(material);
  if (isShaped(cell)) return null;
  if (isOpenA) return { ...cell, side_a: material };
  return isOpenB ? { ...cell, side_b: material } : null;
}
