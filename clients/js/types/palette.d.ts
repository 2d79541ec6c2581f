/** @import { Cell } from "./cells.js" */
/** @import { CellSpec, Group, Material, Shape, ShapedSpec } from "./types.js" */
/** @type {readonly Group[]} */
export const GROUPS: readonly Group[];
/** The materials and the shapes, with tables by material. An id with no entry is opaque and solid, as on the server. */
export class Palette {
    /**
     * @param {Material[]} materials
     * @param {Shape[]} [shapes]
     */
    constructor(materials: Material[], shapes?: Shape[]);
    /** Places in `GROUPS`. */
    groups: Uint8Array<ArrayBuffer>;
    solid: Uint8Array<ArrayBuffer>;
    hides: Uint8Array<ArrayBuffer>;
    shapes: Shapes;
    materials: Material[];
    /** Whether a material such as lava hides solid faces, which meshes then lack. */
    hidesColliders: boolean;
    /** @param {number | string} idOrName */
    find(idOrName: number | string): Material | undefined;
    /**
     * What an op's `cell` stands for, unless the server will refuse it.
     * @param {CellSpec} spec
     * @returns {Cell | undefined}
     */
    cellOf(spec: CellSpec): Cell | undefined;
    /** @param {Palette} other */
    equals(other: Palette): boolean;
    #private;
}
import type { Group } from "./types.js";
import { Shapes } from "./shapes.js";
import type { Material } from "./types.js";
import type { CellSpec } from "./types.js";
import type { Cell } from "./cells.js";
import type { Shape } from "./types.js";
