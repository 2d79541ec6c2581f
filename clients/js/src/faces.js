// What the bytes of a face mean, for renderers that make their own vertices.

import { add, cross, dot, normalize } from "./vectors.js";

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
export const SHAPES = 9;
export const FIRST_POSE = 162;
export const FIRST_DIAGONAL_DIRECTION = 6;
/** The bits of `width` above these are the texture's quarter turns. */
export const WIDTH_MASK = 63;
export const TURN_SHIFT = 6;

/**
 * A face starts at its sample + `offset`, and spans its width along `u` and its height along `v`.
 * A texture lies along `right` and `down`. `side` is 0 for the top texture, 1 for the side's, 2 for the bottom's.
 * @type {readonly {offset: Vector, u: Vector, v: Vector, normal: Vector, right: Vector, down: Vector, side: number}[]}
 */
export const DIRECTIONS = [
  [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
  [[0, 0, 0], [0, 0, 1], [0, 1, 0]],
  [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
  [[0, 0, 0], [1, 0, 0], [0, 0, 1]],
  [[0, 0, 1], [1, 0, 0], [0, 1, 0]],
  [[0, 0, 0], [0, 1, 0], [1, 0, 0]],
  [[0, 0, 1], [1, 0, 0], [0, 1, -1]],
  [[0, 1, 0], [1, 0, 0], [0, -1, 1]],
  [[0, 1, 1], [1, 0, 0], [0, -1, -1]],
  [[0, 0, 0], [1, 0, 0], [0, 1, 1]],
  [[1, 0, 0], [0, 1, 0], [-1, 0, 1]],
  [[0, 0, 1], [0, 1, 0], [1, 0, -1]],
  [[0, 0, 0], [0, 1, 0], [1, 0, 1]],
  [[1, 0, 1], [0, 1, 0], [-1, 0, -1]],
  [[0, 1, 0], [0, 0, 1], [1, -1, 0]],
  [[1, 0, 0], [0, 0, 1], [-1, 1, 0]],
  [[1, 1, 0], [0, 0, 1], [-1, -1, 0]],
  [[0, 0, 0], [0, 0, 1], [1, 1, 0]],
].map(([offset, u, v]) => {
  const normal = normalize(cross(u, v));
  const edges = [u, v].flatMap((edge) => [edge, add([0, 0, 0], edge, -1)]);
  const furthest = (/** @type {Vector} */ way) => edges.reduce((a, b) => (dot(b, way) > dot(a, way) ? b : a));
  const down = furthest(Math.abs(normal[1]) === 1 ? [0, 0, 1] : [0, -1, 0]);
  return { offset, u, v, normal, right: furthest(cross(normal, down)), down, side: 1 - Math.sign(normal[1]) };
});

/**
 * How many times `u` and `v` make up a vector in a direction's plane.
 * @type {(direction: {u: Vector, v: Vector}, vector: Vector) => number[]}
 */
export const placeInFace = ({ u, v }, vector) => [dot(vector, u) / dot(u, u), dot(vector, v) / dot(v, v)];

/** Points 0 to 3 are a rectangle's corners, and this is its centre. */
export const CENTER = 4;
/** Where each point is, in halves of the width and of the height. */
export const ALONG_U = [0, 2, 2, 0, 1];
export const ALONG_V = [0, 0, 2, 2, 1];

export const CORNERS = [0, 1, 2, 3];
const POINTS_OF_SHAPE = [
  CORNERS,
  ...CORNERS.map((j) => [j, (j + 1) % 4, (j + 2) % 4, (j + 2) % 4]),
  ...CORNERS.map((j) => [j, (j + 1) % 4, CENTER, CENTER]),
];
const OTHER_DIAGONAL = [1, 2, 3, 0];

/** By shape: bit j is set if it covers the quarter between corners j and j + 1. */
export const QUARTERS_OF_SHAPE = [15, 3, 6, 12, 9, 1, 2, 4, 8];

/**
 * Four points, for the triangles 0, 1, 2 and 0, 2, 3. A triangle repeats its last.
 * @param {number} shape
 * @param {number} ao
 * @returns {readonly number[]}
 */
export function pointsOf(shape, ao) {
  const isTurned = shape === 0 && (ao & 3) + ((ao >> 4) & 3) > ((ao >> 2) & 3) + (ao >> 6);
  return isTurned ? OTHER_DIAGONAL : POINTS_OF_SHAPE[shape];
}

/**
 * In quarter steps, from 0 (open) to 12. Each takes 5% off linear colour.
 * @param {number} ao
 * @param {number} point
 */
export function occlusionAt(ao, point) {
  return point === CENTER ? (ao & 3) + ((ao >> 2) & 3) + ((ao >> 4) & 3) + (ao >> 6) : 4 * ((ao >> (2 * point)) & 3);
}

/**
 * A level from 0 to 15.
 * @param {Uint8Array[]} planes `faces.sky` or `faces.lamp`
 * @param {number} face
 * @param {number} point
 */
export function lightAt(planes, face, point) {
  if (point !== CENTER) return (planes[point >> 1][face] >> (4 * (point & 1))) & 15;
  const [low, high] = [planes[0][face], planes[1][face]];
  return ((low & 15) + (low >> 4) + (high & 15) + (high >> 4) + 2) >> 2;
}

/** A normal of land is (x, `LAND_RISE`, z), where x and z are two of these. */
export const LAND_RUNS = [-72, -36, -22, -14, -9, -5, -2, 0, 2, 5, 9, 14, 22, 36, 72];
export const LAND_RISE = 24;

const SHADING_NORMALS = [
  ...DIRECTIONS.map((ramp, slope) =>
    DIRECTIONS.map(({ normal }) => (slope ? normalize(add(ramp.normal, normal, 1 / 8)) : normal)),
  ),
  ...LAND_RUNS.flatMap((x) => LAND_RUNS.map((z) => Array(DIRECTIONS.length).fill(normalize([x, LAND_RISE, z])))),
];

/**
 * The normal to light a face by, which on sloping land is not its own.
 * @returns {Vector}
 * @param {number} direction
 * @param {number} slope
 */
export const shadingNormal = (direction, slope) => SHADING_NORMALS[slope][direction];

/**
 * @param {Uint8Array} planes A region's expanded block.
 * @param {number} count Its number of faces and shape records.
 * @returns {Faces} Without the shape records.
 */
export const facesOf = (planes, count) => fieldsOf(planes, count, 0, faceCount(planes, count));

/**
 * @param {Uint8Array} planes
 * @param {number} count
 * @returns {ShapeRecords}
 */
export function shapeRecordsOf(planes, count) {
  const { width: shape, height: parts, ...rest } = fieldsOf(planes, count, faceCount(planes, count), count);
  return { ...rest, shape, parts };
}

/** @type {(planes: Uint8Array, count: number) => number} */
function faceCount(planes, count) {
  let faces = count;
  while (faces > 0 && planes[5 * count + faces - 1] >= FIRST_POSE) faces--;
  return faces;
}

/** @type {(planes: Uint8Array, count: number, start: number, end: number) => Faces} */
function fieldsOf(planes, count, start, end) {
  const plane = (/** @type {number} */ k) => planes.subarray(k * count + start, k * count + end);
  const [x, y, z, width, height, kind, material, ao] = [0, 1, 2, 3, 4, 5, 6, 7].map(plane);
  const slope = planes.length > 8 * count ? plane(8) : undefined;
  const [sky, lamp] = planes.length > 9 * count ? [[9, 10].map(plane), [11, 12].map(plane)] : [];
  return { x, y, z, width, height, kind, material, ao, slope, sky, lamp };
}
