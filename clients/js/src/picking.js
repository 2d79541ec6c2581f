// Finds what a ray meets in the meshes that are held, so a cursor needs no round trip.

import {
  DIRECTIONS, FIRST_DIAGONAL_DIRECTION, FIRST_POSE, QUARTERS_OF_SHAPE, SHAPES, WIDTH_MASK, placeInFace,
} from "./faces.js";
import { partsToHit } from "./shape_vertices.js";
import { CROSS, PARTS, SIXTEENTHS } from "./shapes.js";
import { add, dot, normalize } from "./vectors.js";

/** @import { Faces } from "./faces.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Region } from "./region.js" */
/** @import { Rectangle } from "./shapes.js" */
/** @import { Vector } from "./types.js" */

/**
 * @typedef {object} PickOptions
 * @property {number} [reach] In cells: 96.
 * @property {(material: number) => boolean} [stopsAt] By default, solid materials.
 * @property {boolean} [fromBehind] Whether the backs of faces count too, as from inside ground or water.
 */

/**
 * @typedef {object} Hit
 * @property {Vector} cell The one to dig.
 * @property {Vector} adjacent The one to build in. On a wedge's slope that is `cell`, whose other half is open.
 *   So it is for a plant that is not solid, which gives way.
 * @property {Vector} point
 * @property {Vector} normal
 * @property {number} distance
 * @property {number} material
 * @property {string | null} shape The name of the shape that was hit, if one was.
 * @property {boolean} isFromBehind
 */

const LAST_EXACT_LEVEL = 1;
const NUDGE_CELLS = 1e-6;

/**
 * @param {Iterable<Region>} regions
 * @param {Palette} palette
 * @param {Vector} origin
 * @param {Vector} direction
 * @param {PickOptions} [options]
 * @returns {Hit | null}
 */
export function pick(regions, palette, origin, direction, options = {}) {
  const { stopsAt = (material) => palette.solid[material] === 1, fromBehind = false } = options;
  let { reach = 96 } = options;
  const ray = normalize(direction);
  const rates = DIRECTIONS.map(({ normal }) => dot(normal, ray));
  let nearest = null;
  for (const region of regions) {
    const start = add(origin, region.origin, -1);
    if (region.level > LAST_EXACT_LEVEL || !crossesCube(start, ray, reach, region.size)) continue;
    const { faces } = region;
    const heights = DIRECTIONS.map(({ normal, offset }) => dot(normal, offset) - dot(normal, start));
    for (let face = 0; face < region.count; face++) {
      const way = (faces.kind[face] / SHAPES) | 0;
      if (rates[way] >= 0 && !fromBehind) continue;
      const { normal } = DIRECTIONS[way];
      const height = heights[way] + normal[0] * faces.x[face] + normal[1] * faces.y[face] + normal[2] * faces.z[face];
      const distance = height / rates[way];
      if (!(distance > 0 && distance < reach)) continue;
      const cell = cellOfFace(faces, face, add(start, ray, distance));
      if (!cell || !stopsAt(faces.material[face])) continue;
      reach = distance;
      nearest = { way, cell: add(region.origin, cell), material: faces.material[face], shape: 0 };
    }
    const records = region.shapeRecords;
    for (let record = 0; record < records.kind.length; record++) {
      const cell = [records.x[record], records.y[record], records.z[record]];
      const [inCell, material] = [add(start, cell, -1), records.material[record]];
      if (!crossesCube(inCell, ray, reach, 1) || !stopsAt(material)) continue;
      const [id, parts] = [records.shape[record], records.parts[record]];
      const pose = records.kind[record] - FIRST_POSE;
      for (const rectangle of palette.shapes.rectangles(id, pose, partsToHit(id, parts), true)) {
        const distance = distanceTo(rectangle, inCell, ray);
        if (!(distance > 0 && distance < reach) || (rates[rectangle.direction] >= 0 && !fromBehind)) continue;
        reach = distance;
        const shape = parts & PARTS.fill ? 0 : id;
        nearest = { way: rectangle.direction, cell: add(region.origin, cell), material, shape };
      }
    }
  }
  if (!nearest) return null;
  const { way, cell, material } = nearest;
  const { normal } = DIRECTIONS[way];
  const givesWay = nearest.shape === CROSS && !palette.solid[material];
  const adjacent = way < FIRST_DIAGONAL_DIRECTION && !givesWay ? add(cell, normal) : cell;
  const shape = palette.shapes.find(nearest.shape)?.name ?? null;
  const point = add(origin, ray, reach);
  return { cell, adjacent, point, normal, distance: reach, material, shape, isFromBehind: rates[way] > 0 };
}

/**
 * It is NaN for a ray that misses.
 * @type {(rectangle: Rectangle, inCell: Vector, ray: Vector) => number}
 */
function distanceTo({ corners: [low, , high], normal }, inCell, ray) {
  const distance = (dot(normal, low) / SIXTEENTHS - dot(normal, inCell)) / dot(normal, ray);
  const isWithin = add(inCell, ray, distance).every(
    (x, axis) => x >= low[axis] / SIXTEENTHS - NUDGE_CELLS && x <= high[axis] / SIXTEENTHS + NUDGE_CELLS,
  );
  return isWithin ? distance : NaN;
}

/** @type {(start: Vector, ray: Vector, reach: number, size: number) => boolean} */
function crossesCube(start, ray, reach, size) {
  let [enter, leave] = [0, reach];
  for (let axis = 0; axis < 3; axis++) {
    const [a, b] = [(-NUDGE_CELLS - start[axis]) / ray[axis], (size + NUDGE_CELLS - start[axis]) / ray[axis]];
    enter = Math.max(enter, Math.min(a, b));
    leave = Math.min(leave, Math.max(a, b));
  }
  return enter <= leave;
}

/**
 * Which of a face's cells a point in its plane belongs to, or null if it misses the face.
 * @type {(faces: Faces, face: number, point: Vector) => Vector | null}
 */
function cellOfFace(faces, face, point) {
  const { offset, u, v } = DIRECTIONS[(faces.kind[face] / SHAPES) | 0];
  const first = [faces.x[face], faces.y[face], faces.z[face]];
  const [alongU, alongV] = placeInFace({ u, v }, add(add(point, first, -1), offset, -1));
  const [width, height] = [faces.width[face] & WIDTH_MASK, faces.height[face]];
  const [s, t] = [alongU / width, alongV / height];
  // How far the point is from each edge. It lies in the quarter of the nearest.
  const margins = [t, 1 - s, 1 - t, s];
  const least = Math.min(...margins);
  const quarters = QUARTERS_OF_SHAPE[faces.kind[face] % SHAPES];
  if (least < -NUDGE_CELLS || !margins.some((margin, j) => margin <= least + NUDGE_CELLS && quarters & (1 << j))) {
    return null;
  }
  const steps = (/** @type {number} */ share, /** @type {number} */ count) =>
    Math.min(Math.max(Math.floor(share * count), 0), count - 1);
  return add(add(first, u, steps(s, width)), v, steps(t, height));
}
