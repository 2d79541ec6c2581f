/** @import { Decoded, Job } from "./decoding.js" */
/** @import { Palette } from "./palette.js" */
/** @import { PackedRegion } from "./quads.js" */
export class Decoder {
    /** @param {{inWorker: boolean, buildsGeometry: boolean, signal: AbortSignal}} options */
    constructor({ inWorker, buildsGeometry, signal }: {
        inWorker: boolean;
        buildsGeometry: boolean;
        signal: AbortSignal;
    });
    /**
     * @param {ArrayBuffer} meshes
     * @param {PackedRegion[]} patched
     * @param {Palette} palette
     * @returns {Promise<Decoded[]>}
     */
    decode(meshes: ArrayBuffer, patched: PackedRegion[], palette: Palette): Promise<Decoded[]>;
    #private;
}
import type { PackedRegion } from "./quads.js";
import type { Palette } from "./palette.js";
import type { Decoded } from "./decoding.js";
