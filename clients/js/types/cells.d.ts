/**
 * The material at a point of a cell.
 * @param {Cell} cell
 * @param {Vector} point Only its place within its cell counts.
 */
export function sideAt(cell: Cell, point: Vector): number;
/**
 * What building in a cell makes of it: a cube, or a wedge with its open half filled. Null if it is full.
 * @param {Cell} cell
 * @param {number} material
 * @param {(material: number) => boolean} [isOpen] By default only air is.
 * @returns {Cell | null}
 */
export function filled(cell: Cell, material: number, isOpen?: (material: number) => boolean): Cell | null;
/** @import { Vector } from "./types.js" */
/** @typedef {{type: number, rotation: number, side_a: number, side_b: number}} Cell */
/**
 * The normal of the cut through a cell, for rotations 0…23. Side A is the half that it points into.
 * @type {readonly Vector[]}
 */
export const CUTS: readonly Vector[];
export function cube(material: number): Cell;
export type Cell = {
    type: number;
    rotation: number;
    side_a: number;
    side_b: number;
};
import type { Vector } from "./types.js";
