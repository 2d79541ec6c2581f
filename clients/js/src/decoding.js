// The work that an update takes, on plain data, so that either thread can do it.

import { buildGeometry } from "./geometry.js";
import { readQuads } from "./quads.js";

/** @import { Geometry } from "./geometry.js" */
/** @import { PackedRegion } from "./quads.js" */

/** @typedef {{meshes: ArrayBuffer, patched: PackedRegion[], groups?: Uint8Array}} Job With `groups`, geometry too. */
/** @typedef {{packed: PackedRegion, geometry?: Geometry}} Decoded */

/**
 * @param {Job} job
 * @returns {Decoded[]}
 */
export function decode({ meshes, patched, groups }) {
  return readQuads(meshes, patched).map((packed) => ({ packed, geometry: groups && buildGeometry(packed, groups) }));
}
