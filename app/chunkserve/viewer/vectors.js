// Vectors are arrays of three doubles. Matrices are column-major, as WebGL takes them.

import { dot } from "../client/vectors.js";

export { add, cross, dot, normalize } from "../client/vectors.js";
export const subtract = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scale = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
export const length = (a) => Math.sqrt(dot(a, a));

const WRAP_CELLS = 4096;
const wrap = (cell) => cell - Math.floor(cell / WRAP_CELLS) * WRAP_CELLS;

/** The same place with x and z in 0…4095, which is small enough for a shader's floats. */
export const wrapped = ([x, y, z]) => [wrap(x), y, wrap(z)];

/** A projection, given as the four rows that make clip x, y, z and w from a point. */
export class Projection {
  constructor(x, y, z, w) {
    this.matrix = new Float32Array([0, 1, 2, 3].flatMap((column) => [x, y, z, w].map((row) => row[column])));
    this.planes = [x, y, z].flatMap((row) => [1, -1].map((sign) => w.map((part, i) => part + sign * row[i])));
  }

  /** Whether any of the box from `offset + low` to `offset + high` may be on screen. */
  sees(offset, low, high) {
    for (const plane of this.planes) {
      let farthest = plane[3];
      for (let axis = 0; axis < 3; axis++) {
        farthest += plane[axis] * (offset[axis] + (plane[axis] > 0 ? high : low)[axis]);
      }
      if (farthest < 0) return false;
    }
    return true;
  }
}
