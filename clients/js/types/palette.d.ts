/** @import { Group, Material } from "./types.js" */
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
    /** @param {number | string} idOrName */
    find(idOrName: number | string): Material | undefined;
    /** @param {Palette} other */
    equals(other: Palette): boolean;
    #private;
}
import type { Group } from "./types.js";
import type { Material } from "./types.js";
