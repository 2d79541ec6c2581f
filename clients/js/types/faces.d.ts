/**
 * Four points, for the triangles 0, 1, 2 and 0, 2, 3. A triangle repeats its last.
 * @param {number} shape
 * @param {number} ao
 * @returns {readonly number[]}
 */
export function pointsOf(shape: number, ao: number): readonly number[];
/**
 * In quarter steps, from 0 (open) to 12. Each takes 5% off linear colour.
 * @param {number} ao
 * @param {number} point
 */
export function occlusionAt(ao: number, point: number): number;
/**
 * A level from 0 to 15.
 * @param {Uint8Array[]} planes `faces.sky` or `faces.lamp`
 * @param {number} face
 * @param {number} point
 */
export function lightAt(planes: Uint8Array[], face: number, point: number): number;
/**
 * @param {Uint8Array} planes
 * @param {number} count
 * @returns {ShapeRecords}
 */
export function shapeRecordsOf(planes: Uint8Array, count: number): ShapeRecords;
/** @import { Vector } from "./types.js" */
/**
 * One byte for each face in each plane. `slope` needs `normals`, `textures` or `light`; `sky` and `lamp` need `light`.
 * @typedef {Record<"x" | "y" | "z" | "width" | "height" | "kind" | "material" | "ao", Uint8Array>
 *   & {slope?: Uint8Array, sky?: Uint8Array[], lamp?: Uint8Array[]}} Faces
 */
/**
 * The same for shaped cells. A record's `kind` is `FIRST_POSE` + its pose.
 * @typedef {Omit<Faces, "width" | "height"> & Record<"shape" | "parts", Uint8Array>} ShapeRecords
 */
/** A face's `kind` is `SHAPES` × its direction + its outline, which has nothing to do with a cell's shape. */
export const SHAPES: 9;
export const FIRST_POSE: 162;
export const FIRST_DIAGONAL_DIRECTION: 6;
/** The bits of `width` above these are the texture's quarter turns. */
export const WIDTH_MASK: 63;
export const TURN_SHIFT: 6;
/**
 * A face starts at its sample + `offset`, and spans its width along `u` and its height along `v`.
 * A texture lies along `right` and `down`. `side` is 0 for the top texture, 1 for the side's, 2 for the bottom's.
 * @type {readonly {offset: Vector, u: Vector, v: Vector, normal: Vector, right: Vector, down: Vector, side: number}[]}
 */
export const DIRECTIONS: readonly {
    offset: Vector;
    u: Vector;
    v: Vector;
    normal: Vector;
    right: Vector;
    down: Vector;
    side: number;
}[];
/**
 * How many times `u` and `v` make up a vector in a direction's plane.
 * @type {(direction: {u: Vector, v: Vector}, vector: Vector) => number[]}
 */
export const placeInFace: (direction: {
    u: Vector;
    v: Vector;
}, vector: Vector) => number[];
/** Points 0 to 3 are a rectangle's corners, and this is its centre. */
export const CENTER: 4;
/** Where each point is, in halves of the width and of the height. */
export const ALONG_U: number[];
export const ALONG_V: number[];
export const CORNERS: number[];
/** By shape: bit j is set if it covers the quarter between corners j and j + 1. */
export const QUARTERS_OF_SHAPE: number[];
/** A normal of land is (x, `LAND_RISE`, z), where x and z are two of these. */
export const LAND_RUNS: number[];
export const LAND_RISE: 24;
export function shadingNormal(direction: number, slope: number): Vector;
export function facesOf(planes: Uint8Array, count: number): Faces;
/**
 * One byte for each face in each plane. `slope` needs `normals`, `textures` or `light`; `sky` and `lamp` need `light`.
 */
export type Faces = Record<"x" | "y" | "z" | "width" | "height" | "kind" | "material" | "ao", Uint8Array> & {
    slope?: Uint8Array;
    sky?: Uint8Array[];
    lamp?: Uint8Array[];
};
/**
 * The same for shaped cells. A record's `kind` is `FIRST_POSE` + its pose.
 */
export type ShapeRecords = Omit<Faces, "width" | "height"> & Record<"shape" | "parts", Uint8Array>;
import type { Vector } from "./types.js";
