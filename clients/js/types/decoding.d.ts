/**
 * @param {Job} job
 * @returns {Decoded[]}
 */
export function decode({ meshes, patched, look }: Job): Decoded[];
export type Job = {
    meshes: ArrayBuffer;
    patched: PackedRegion[];
    /**
     * With this, geometry is built too.
     */
    look?: {
        groups: Uint8Array;
        shapes: Shape[];
    } | undefined;
};
export type Decoded = {
    packed: PackedRegion;
    geometry?: Geometry;
};
import type { PackedRegion } from "./quads.js";
import type { Shape } from "./types.js";
import type { Geometry } from "./geometry.js";
