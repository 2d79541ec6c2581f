/** @import { Shape, Vector } from "./types.js" */
/**
 * @typedef {object} Rectangle Its triangles are the corners 0, 1, 2 and 0, 2, 3.
 * @property {number} direction Its place in `DIRECTIONS`. For a plane of a cross, that is before it is turned.
 * @property {Vector[]} corners Four, in sixteenths from the cell's lowest corner.
 * @property {Vector} normal To light it by.
 * @property {number[][]} uvs Of each corner.
 * @property {number} side 0 for the top texture, 1 for the side's, 2 for the bottom's.
 * @property {number[][]} weights For each corner: its 256ths of the ao and light of the record's four corners.
 */
export const SIXTEENTHS: 16;
export const CROSS: 10;
export namespace PARTS {
    let inside: number;
    let all: number;
    let fill: number;
}
/** The direction in which each arm points. */
export const ARM_SIDES: number[];
/**
 * A shape's rotation and its arms, as one number. Only an upright shape has arms.
 * @type {(rotation: number, arms: number) => number}
 */
export const poseOf: (rotation: number, arms: number) => number;
/** The shapes of one world. What it works out is kept, so do not change what it returns. */
export class Shapes {
    /** @param {Shape[]} [list] The `shapes` of `/v1/world`. */
    constructor(list?: Shape[]);
    list: Shape[];
    /** @param {number | string} idOrName */
    find(idOrName: number | string): Shape | undefined;
    /**
     * Each box is its lowest x, y and z and then its highest. A cross gives the box that it is hit as.
     * @param {number} shape Its id. One that the world lacks fills its cell, as on the server.
     * @param {number} pose
     * @returns {number[][]}
     */
    boxes(shape: number, pose: number): number[][];
    /**
     * Whether the boxes hold a point.
     * @param {number} shape
     * @param {number} pose
     * @param {Vector} point In cells. Only its place within its cell counts.
     */
    holds(shape: number, pose: number, point: Vector): boolean;
    /**
     * What a record draws.
     * @param {number} shape Its id.
     * @param {number} pose The rotation, or `poseOf` it and some arms.
     * @param {number} [parts] By default the whole shape.
     * @param {boolean} [collision] Makes a cross its box.
     * @returns {readonly Rectangle[]}
     */
    rectangles(shape: number, pose: number, parts?: number, collision?: boolean): readonly Rectangle[];
    #private;
}
/**
 * Its triangles are the corners 0, 1, 2 and 0, 2, 3.
 */
export type Rectangle = {
    /**
     * Its place in `DIRECTIONS`. For a plane of a cross, that is before it is turned.
     */
    direction: number;
    /**
     * Four, in sixteenths from the cell's lowest corner.
     */
    corners: Vector[];
    /**
     * To light it by.
     */
    normal: Vector;
    /**
     * Of each corner.
     */
    uvs: number[][];
    /**
     * 0 for the top texture, 1 for the side's, 2 for the bottom's.
     */
    side: number;
    /**
     * For each corner: its 256ths of the ao and light of the record's four corners.
     */
    weights: number[][];
};
import type { Shape } from "./types.js";
import type { Vector } from "./types.js";
