// What is around the eye: walls close by, and the box of its token.

import { add, subtract } from "./vectors.js";

/** @import { Terrain, Vector } from "../client/index.js" */

const NEAR_CELLS = 0.4;
const AROUND = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => [1, 2, 4].map((bit) => (bits & bit ? 1 : -1) * NEAR_CELLS));
// Farther than any view reaches, and near enough for a shader's floats.
const FARTHEST_CELLS = 4096;

/**
 * Whether something is so near that the usual near plane would cut it open.
 * @param {Terrain} terrain
 * @param {Vector} eye
 */
export function isCramped(terrain, eye) {
  const medium = terrain.materialAt(eye);
  return Boolean(medium?.solid) || AROUND.some((offset) => terrain.materialAt(add(eye, offset)) !== medium);
}

/**
 * The point to draw from. It keeps a sixteenth of a cell from any surface, which even the nearest plane would cut.
 * @param {Terrain} terrain
 * @param {Vector} eye
 */
export function clearOfSurfaces(terrain, eye) {
  const medium = terrain.materialAt(eye);
  return eye.map((here, axis) => {
    const differs = (/** @type {number} */ sixteenths) =>
      terrain.materialAt(eye.with(axis, here + sixteenths / 16)) !== medium;
    if (differs(-1) === differs(1)) return here;
    return (Math.floor(16 * here) + Number(differs(-1))) / 16;
  });
}

/**
 * The token's box on the lap of the world that is nearest, as its lowest corner and its size in cells.
 * @param {Terrain} terrain
 * @param {Vector} eye
 */
export function allowedBox({ grant, world }, eye) {
  if (!grant?.box || !world) return null;
  const { min, max } = grant.box;
  const lapCells = world.limits.wrap_cells;
  const ends = eye.map((here, axis) => {
    const [low, high, middle] = [min[axis], max[axis] + 1, Math.round(here)];
    const [first, last] = [middle - FARTHEST_CELLS, middle + FARTHEST_CELLS];
    if (axis !== 1 && high - low >= lapCells) return [first, last];
    const shift = axis === 1 ? 0 : lapCells * Math.round((here - (low + high) / 2) / lapCells);
    return [low, high].map((end) => Math.min(Math.max(end + shift, first), last));
  });
  const [cell, beyond] = [0, 1].map((end) => ends.map((pair) => pair[end]));
  return { cell, size: subtract(beyond, cell) };
}
