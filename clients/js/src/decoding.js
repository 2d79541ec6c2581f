// The work that an update takes, on plain data, so that either thread can do it.

import { buildGeometry } from "./geometry.js";
import { readQuads } from "./quads.js";
import { Shapes } from "./shapes.js";

/** @import { Geometry } from "./geometry.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { Shape } from "./types.js" */

/**
 * @typedef {object} Job
 * @property {ArrayBuffer} meshes
 * @property {PackedRegion[]} patched
 * @property {{groups: Uint8Array, shapes: Shape[]}} [look] With this, geometry is built too.
 */

/** @typedef {{packed: PackedRegion, geometry?: Geometry}} Decoded */

/** Those of the last job, which have most rectangles worked out already. */
let shapes = new Shapes();

/**
 * @param {Job} job
 * @returns {Decoded[]}
 */
export function decode({ meshes, patched, look }) {
  if (look && JSON.stringify(look.shapes) !== JSON.stringify(shapes.list)) shapes = new Shapes(look.shapes);
  return readQuads(meshes, patched).map((packed) => {
    return { packed, geometry: look && buildGeometry(packed, look.groups, shapes) };
  });
}
