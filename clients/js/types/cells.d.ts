/**
 * The material at a point of a cell.
 * @param {Cell} cell
 * @param {Vector} point Only its place within its cell counts.
 * @param {Shapes} [shapes] A shaped cell needs them.
 * @param {number} [pose] Of a shape that has arms.
 */
export function sideAt(cell: Cell, point: Vector, shapes?: Shapes, pose?: number): number;
/**
 * What building in a cell makes of it: a cube, or a wedge with its open half filled. Null if it is full,
 * or holds a shape that is not open.
 * @param {Cell} cell
 * @param {number} material
 * @param {(material: number) => boolean} [isOpen] By default only air is.
 * @returns {Cell | null}
 */
export function filled(cell: Cell, material: number, isOpen?: (material: number) => boolean): Cell | null;
/** @import { Shapes } from "./shapes.js" */
/** @import { Vector } from "./types.js" */
/** @typedef {{type: number, rotation: number, side_a: number, side_b: number}} Cell */
/** A shaped cell's `rotation` is this plus its turn. Its `type` is the shape, and `side_b` fills the rest. */
export const SHAPED: 128;
export function isShaped(cell: Cell): boolean;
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
import type { Shapes } from "./shapes.js";
