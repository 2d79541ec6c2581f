/**
 * The rotation that a player expects of a shape that they place.
 * @param {string} shape Its name, or "cube" or "wedge".
 * @param {{normal: Vector, point: Vector, forward: Vector}} click The first two are a hit's. `forward` is the ray.
 * @returns {number} From 0 to 23.
 */
export function rotationFor(shape: string, { normal, point, forward }: {
    normal: Vector;
    point: Vector;
    forward: Vector;
}): number;
/** Rotations below this leave a shape upright. */
export const UPRIGHT_TURNS: 4;
export const ROTATIONS: 24;
/** @type {(vector: Vector, rotation: number) => Vector} */
export const turned: (vector: Vector, rotation: number) => Vector;
/** @type {(vector: Vector, rotation: number) => Vector} */
export const turnedBack: (vector: Vector, rotation: number) => Vector;
import type { Vector } from "./types.js";
