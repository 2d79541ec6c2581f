/**
 * @param {ShapeRecords} records
 * @param {Shapes} shapes
 * @param {boolean} [collision] Makes a cross its box.
 * @returns {ShapeVertices}
 */
export function shapeVertices(records: ShapeRecords, shapes: Shapes, collision?: boolean): ShapeVertices;
/** @import { ShapeRecords } from "./faces.js" */
/** @import { Shapes } from "./shapes.js" */
/**
 * @typedef {object} ShapeVertices Four for each rectangle, whose triangles are 0, 1, 2 and 0, 2, 3.
 * @property {Float32Array} positions In cells, from the region's origin.
 * @property {Float32Array} normals
 * @property {Float32Array} uvs
 * @property {Uint8Array} sides 0 for the material's top layer, 1 for its side, 2 for its bottom.
 * @property {Uint8Array} materials
 * @property {Float32Array} ao What to multiply linear colour by.
 * @property {Uint8Array} sky From 0 to 15. It is 15 without `light`.
 * @property {Uint8Array} lamp From 0 to 15. It is 0 without `light`.
 */
/**
 * The parts of a drawn record that can be hit. A cross's box has a side that its planes lack.
 * @type {(shape: number, parts: number) => number}
 */
export const partsToHit: (shape: number, parts: number) => number;
/**
 * Four for each rectangle, whose triangles are 0, 1, 2 and 0, 2, 3.
 */
export type ShapeVertices = {
    /**
     * In cells, from the region's origin.
     */
    positions: Float32Array;
    normals: Float32Array;
    uvs: Float32Array;
    /**
     * 0 for the material's top layer, 1 for its side, 2 for its bottom.
     */
    sides: Uint8Array;
    materials: Uint8Array;
    /**
     * What to multiply linear colour by.
     */
    ao: Float32Array;
    /**
     * From 0 to 15. It is 15 without `light`.
     */
    sky: Uint8Array;
    /**
     * From 0 to 15. It is 0 without `light`.
     */
    lamp: Uint8Array;
};
import type { ShapeRecords } from "./faces.js";
import type { Shapes } from "./shapes.js";
