/** @import { Geometry } from "./geometry.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @typedef {{meshes: ArrayBuffer, patched: PackedRegion[], groups?: Uint8Array}} Job With `groups`, geometry too. */
/** @typedef {{packed: PackedRegion, geometry?: Geometry}} Decoded */
/**
 * @param {Job} job
 * @returns {Decoded[]}
 */
export function decode({ meshes, patched, groups }: Job): Decoded[];
/**
 * With `groups`, geometry too.
 */
export type Job = {
    meshes: ArrayBuffer;
    patched: PackedRegion[];
    groups?: Uint8Array;
};
export type Decoded = {
    packed: PackedRegion;
    geometry?: Geometry;
};
import type { PackedRegion } from "./quads.js";
import type { Geometry } from "./geometry.js";
