/** @param {StreamOptions} options */
export function flagsOf(options: StreamOptions): number;
/**
 * The regions of a file, and then those of `patched` with their patches applied.
 * @param {ArrayBuffer | Uint8Array} file
 * @param {PackedRegion[]} [patched]
 * @returns {PackedRegion[]}
 */
export function readQuads(file: ArrayBuffer | Uint8Array, patched?: PackedRegion[]): PackedRegion[];
export namespace FLAGS {
    let ao: number;
    let uv: number;
    let unmerged: number;
    let collision: number;
    let light: number;
    let textures: number;
    let normals: number;
    let skirts: number;
}
/** Cells in a sample, by level. */
export const STEP_CELLS: number[];
export function planeCount(flags: number): 9 | 8 | 13;
/**
 * A region as plain data, which can cross threads.
 */
export type PackedRegion = {
    level: number;
    /**
     * In chunks.
     */
    center: Vector;
    etag: string;
    /**
     * Of its file.
     */
    flags: number;
    /**
     * Of its faces and shape records.
     */
    count: number;
    planes: Uint8Array;
};
import type { StreamOptions } from "./types.js";
import type { Vector } from "./types.js";
