// Finds what a ray meets in the meshes that are on screen, so the cursor needs no round trip.

import { FACE_BYTES, VERTEX_BYTES } from "./geometry.js";
import { CUTOUT, GLASS, SOLID, WATER } from "./materials.js";
import { DIRECTIONS } from "./quads.js";
import { add, cross, dot, scale, subtract } from "./vectors.js";

const REACH_CELLS = 96;
const DEEPEST_WATER_CELLS = 256;
const NUDGE_CELLS = 1e-4;
const FIRST_DIAGONAL_DIRECTION = 6;
const UP = [0, 1, 0];

/** The `cell` under the ray and the `adjacent` one to build in, or null. Rays pass through water. */
export function pick(scene, eye, ray) {
  const hit = nearestFace(scene, eye, ray, REACH_CELLS, [SOLID, CUTOUT, GLASS]);
  if (!hit) return null;
  const { normal } = DIRECTIONS[hit.direction];
  const inside = subtract(hit.point, scale(normal, NUDGE_CELLS));
  const cell = add(hit.region.origin, inside.map(Math.floor));
  // A slope lies within its own cell, so building on it completes that cell.
  return { cell, adjacent: hit.direction < FIRST_DIAGONAL_DIRECTION ? add(cell, normal) : cell };
}

export function isUnderWater(scene, eye) {
  const hit = nearestFace(scene, eye, UP, DEEPEST_WATER_CELLS, [WATER]);
  return hit !== null && dot(DIRECTIONS[hit.direction].normal, UP) > 0;
}

function nearestFace(scene, eye, ray, reach, layers) {
  const rates = DIRECTIONS.map(({ normal }) => dot(normal, ray));
  let nearest = null;
  for (const region of scene.regions.values()) {
    const start = subtract(eye, region.origin);
    if (!region.pickable || !crossesBox(start, ray, reach, region)) continue;
    for (const layer of layers) {
      for (let face = region.starts[layer]; face < region.starts[layer + 1]; face++) {
        const at = face * FACE_BYTES;
        const direction = region.pickable[at + 3];
        if (layer !== WATER && rates[direction] >= 0) continue;
        const distance = heightOver(region.pickable, at, start) / -rates[direction];
        if (!(distance > 0 && distance < reach)) continue;
        const point = add(start, scale(ray, distance));
        if (!contains(region.pickable, at, point)) continue;
        nearest = { region, direction, point };
        reach = distance;
      }
    }
  }
  return nearest;
}

function crossesBox(start, ray, reach, { low, high }) {
  let enter = 0;
  let leave = reach;
  for (let axis = 0; axis < 3; axis++) {
    const a = (low[axis] - NUDGE_CELLS - start[axis]) / ray[axis];
    const b = (high[axis] + NUDGE_CELLS - start[axis]) / ray[axis];
    enter = Math.max(enter, Math.min(a, b));
    leave = Math.min(leave, Math.max(a, b));
  }
  return enter <= leave;
}

const vertexAt = (vertices, at) => [vertices[at] / 2, vertices[at + 1] / 2, vertices[at + 2] / 2];

function heightOver(vertices, at, point) {
  return dot(DIRECTIONS[vertices[at + 3]].normal, subtract(point, vertexAt(vertices, at)));
}

/** Whether a point in a face's plane is on the inner side of each edge. */
function contains(vertices, at, point) {
  const { normal } = DIRECTIONS[vertices[at + 3]];
  for (let corner = 0; corner < 4; corner++) {
    const from = vertexAt(vertices, at + VERTEX_BYTES * corner);
    const to = vertexAt(vertices, at + VERTEX_BYTES * ((corner + 1) % 4));
    if (dot(cross(subtract(to, from), subtract(point, from)), normal) < -1e-9) return false;
  }
  return true;
}
