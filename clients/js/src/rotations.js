// The 24 rotations of a cell, and which of them a player expects when placing a shape.

import { add, dot } from "./vectors.js";

/** @import { Vector } from "./types.js" */

/** @type {Record<string, (vector: Vector) => Vector>} */
const QUARTER_TURNS = { x: ([x, y, z]) => [x, -z, y], y: ([x, y, z]) => [z, y, -x], z: ([x, y, z]) => [-y, x, z] };
const AXES = [[1, 0, 0], [0, 1, 0], [0, 0, 1]];
const [UP, DOWN, BACK] = [[0, 1, 0], [0, -1, 0], [0, 0, -1]];

/** Rotations below this leave a shape upright. */
export const UPRIGHT_TURNS = 4;
export const ROTATIONS = 24;

/** By rotation: where it takes x, y and z. */
const TURNED_AXES = ["", "x", "xx", "xxx", "z", "zzz"].flatMap((tilt) =>
  ["", "y", "yy", "yyy"].map((turn) =>
    AXES.map((axis) => [...turn, ...tilt].reduce((/** @type {Vector} */ to, about) => QUARTER_TURNS[about](to), axis)),
  ),
);

/** @type {(vector: Vector, rotation: number) => Vector} */
export const turned = (vector, rotation) =>
  TURNED_AXES[rotation].reduce((sum, axis, k) => add(sum, axis, vector[k]), [0, 0, 0]);

/** @type {(vector: Vector, rotation: number) => Vector} */
export const turnedBack = (vector, rotation) => TURNED_AXES[rotation].map((axis) => dot(axis, vector));

/**
 * The rotation that a player expects of a shape that they place.
 * @param {string} shape Its name, or "cube" or "wedge".
 * @param {{normal: Vector, point: Vector, forward: Vector}} click The first two are a hit's. `forward` is the ray.
 * @returns {number} From 0 to 23.
 */
export function rotationFor(shape, { normal, point, forward }) {
  const [outwards, ahead] = [nearestAxis(normal), nearestAxis([forward[0], 0, forward[2] || 1e-9])];
  const behind = add([0, 0, 0], ahead, -1);
  const isUpperHalf = outwards[1] ? outwards[1] < 0 : point[1] - Math.floor(point[1]) > 0.5;
  const up = isUpperHalf ? DOWN : UP;
  switch (shape) {
    case "stairs": case "stairs_inner": case "stairs_outer":
      return rotationWith(up, ahead);
    case "slab":
      return rotationWith(up);
    case "wedge":
      return TURNED_AXES.findIndex(([x, , z]) => dot(add(x, z), add(ahead, up, -1)) === 2);
    case "block": case "rod":
      return outwards[1] ? 0 : rotationWith(outwards.map(Math.abs), UP);
    case "torch": case "panel": case "sheet": case "small":
      return rotationWith(outwards, outwards[1] ? behind : UP);
    case "cube": case "low": case "layer": case "cross": case "fence": case "wall": case "pane":
      return 0;
    default:
      return rotationWith(UP, behind);
  }
}

/**
 * The first rotation that takes a shape's top to `up`, and its −z side to `back`.
 * @type {(up: Vector, back?: Vector) => number}
 */
const rotationWith = (up, back) =>
  TURNED_AXES.findIndex(([, y], rotation) => dot(y, up) > 0 && (!back || dot(turned(BACK, rotation), back) > 0));

/**
 * A ramp counts as a floor.
 * @param {Vector} vector
 */
function nearestAxis(vector) {
  const axis = [1, 0, 2].reduce((best, next) => (Math.abs(vector[next]) > Math.abs(vector[best]) ? next : best));
  return add([0, 0, 0], AXES[axis], Math.sign(vector[axis]));
}
