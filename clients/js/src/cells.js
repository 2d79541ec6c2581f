// A cell is a cube of two prisms, each of one material.

import { dot } from "./vectors.js";

/** @import { Vector } from "./types.js" */
/** @typedef {{type: number, rotation: number, side_a: number, side_b: number}} Cell */

/**
 * The normal of the cut through a cell, for rotations 0…23. Side A is the half that it points into.
 * @type {readonly Vector[]}
 */
export const CUTS = [
  [1, 0, 1], [1, 0, -1], [-1, 0, -1], [-1, 0, 1], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0],
  [1, 0, -1], [1, 0, 1], [-1, 0, 1], [-1, 0, -1], [1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0],
  [0, 1, 1], [0, 1, -1], [0, -1, -1], [0, -1, 1], [0, -1, 1], [0, -1, -1], [0, 1, -1], [0, 1, 1],
];

/**
 * @param {number} material
 * @returns {Cell}
 */
export const cube = (material) => ({ type: 1, rotation: 0, side_a: material, side_b: material });

/**
 * The material at a point of a cell.
 * @param {Cell} cell
 * @param {Vector} point Only its place within its cell counts.
 */
export function sideAt(cell, point) {
  const fromCentre = point.map((x) => x - Math.floor(x) - 0.5);
  return dot(CUTS[cell.rotation], fromCentre) >= 0 ? cell.side_a : cell.side_b;
}

/**
 * What building in a cell makes of it: a cube, or a wedge with its open half filled. Null if it is full.
 * @param {Cell} cell
 * @param {number} material
 * @param {(material: number) => boolean} [isOpen] By default only air is.
 * @returns {Cell | null}
 */
export function filled(cell, material, isOpen = (side) => side === 0) {
  const [isOpenA, isOpenB] = [isOpen(cell.side_a), isOpen(cell.side_b)];
  if (isOpenA && isOpenB) return cube(material);
  if (isOpenA) return { ...cell, side_a: material };
  return isOpenB ? { ...cell, side_b: material } : null;
}
