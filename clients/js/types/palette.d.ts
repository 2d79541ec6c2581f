/** @import { CellSpec, Group, Material } from "./types.js" */
/** @type {readonly Group[]} */
export const GROUPS: readonly Group[];
/** The materials, and tables of them by id. An id with no entry is opaque and solid, as on the server. */
export class Palette {
    /** @param {Material[]} materials */
    constructor(materials: Material[]);
    /** Places in `GROUPS`. */
    groups: Uint8Array<ArrayBuffer>;
    solid: Uint8Array<ArrayBuffer>;
    hides: Uint8Array<ArrayBuffer>;
    materials: Material[];
    /** Whether a material such as lava hides solid faces, which meshes then lack. */
    hidesColliders: boolean;
    /** @param {number | string} idOrName */
    find(idOrName: number | string): Material | undefined;
    /**
     * What an op's `cell` stands for, unless the server will refuse it.
     * @param {CellSpec} spec
     */
    cellOf(spec: CellSpec): {
        type: number;
        rotation: number;
        side_a: number;
        side_b: number;
    } | undefined;
    /** @param {Palette} other */
    equals(other: Palette): boolean;
    #private;
}
import type { Group } from "./types.js";
import type { Material } from "./types.js";
import type { CellSpec } from "./types.js";
