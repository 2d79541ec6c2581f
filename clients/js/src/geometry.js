// Turns a region's faces into indexed triangles.

import {
  ALONG_U, ALONG_V, DIRECTIONS, SHAPES, TURN_SHIFT, WIDTH_MASK,
  facesOf, lightAt, occlusionAt, pointsOf, shadingNormal, shapeRecordsOf,
} from "./faces.js";
import { GROUPS } from "./palette.js";
import { FLAGS, STEP_CELLS } from "./quads.js";
import { partsToHit, shapeVertices } from "./shape_vertices.js";
import { SIXTEENTHS } from "./shapes.js";
import { dot } from "./vectors.js";

/** @import { Faces } from "./faces.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { ShapeVertices } from "./shape_vertices.js" */
/** @import { Shapes } from "./shapes.js" */
/** @import { Group } from "./types.js" */

/**
 * @typedef {object} Geometry The arrays of a region's `.json`, and what a renderer needs besides.
 * @property {Float32Array} positions In cells, from the region's origin.
 * @property {Float32Array} normals
 * @property {Uint8Array} materials
 * @property {Uint32Array} indices
 * @property {{group: Group, start: number, count: number}[]} groups The runs of `indices` that draw alike.
 * @property {number[]} bounds The lowest x, y and z of `positions`, and then the highest.
 * @property {Float32Array} [ao] With `ao`: what to multiply linear colour by.
 * @property {Float32Array} [uvs] With `uv` or `textures`.
 * @property {Uint8Array} [sides] With `textures`: 0 for the material's top layer, 1 for its side, 2 for its bottom.
 * @property {Uint8Array} [sky] With `light`: 0…15.
 * @property {Uint8Array} [lamp] The same.
 */

/** @typedef {{positions: Float32Array, indices: Uint32Array}} Collider In cells, from the region's origin. */

const RECTANGLE_CORNERS = [0, 1, 2, 0, 2, 3];

/** By direction and turn: how a texture's first and second axis run along U and along V, as 1, 0 or −1. */
const TEXTURE_AXES = DIRECTIONS.map(({ u, v, right, down }) => {
  const [a, b, c, d] = [dot(right, u), dot(right, v), dot(down, u), dot(down, v)].map(Math.sign);
  return [[a, b, c, d], [-c, -d, a, b], [-a, -b, -c, -d], [c, d, -a, -b]];
});

/**
 * @param {PackedRegion} region
 * @param {Uint8Array} groupOfMaterial
 * @param {Shapes} shapes
 * @returns {Geometry}
 */
export function buildGeometry({ planes, count, level, flags }, groupOfMaterial, shapes) {
  const faces = facesOf(planes, count);
  const step = STEP_CELLS[level];
  const shaped = shapeVertices(shapeRecordsOf(planes, count), shapes, (flags & FLAGS.collision) !== 0);
  const { positions, indices, starts } = triangulate(faces, shaped, step, groupOfMaterial);
  const vertices = positions.length / 3;
  /** @type {Geometry} */
  const geometry = {
    positions,
    normals: new Float32Array(3 * vertices),
    materials: new Uint8Array(vertices),
    indices,
    bounds: boundsOf(positions),
    groups: GROUPS.map((group, k) => ({ group, start: starts[k], count: starts[k + 1] - starts[k] })).filter(
      (run) => run.count,
    ),
  };
  paint(faces, geometry);
  if (flags & FLAGS.ao) geometry.ao = brightnesses(faces, vertices);
  if (flags & (FLAGS.uv | FLAGS.textures)) geometry.uvs = textureCoordinates(faces, vertices, step);
  // From afar a side unlike its top, such as soil under turf, would stripe the hills.
  if (flags & FLAGS.textures) geometry.sides = step > 1 ? new Uint8Array(vertices) : textureSides(faces, vertices);
  if (flags & FLAGS.light) {
    geometry.sky = lightLevels(faces, faces.sky ?? [], vertices);
    geometry.lamp = lightLevels(faces, faces.lamp ?? [], vertices);
  }
  for (const name of /** @type {const} */ (["normals", "materials", "ao", "uvs", "sides", "sky", "lamp"])) {
    const values = geometry[name];
    values?.set(shaped[name], values.length - shaped[name].length);
  }
  return geometry;
}

/**
 * The faces of solid materials, with shared vertices, so that a physics engine can tell which triangles meet.
 * @param {PackedRegion} region Of level 0.
 * @param {Uint8Array} solid By material.
 * @param {Shapes} shapes
 * @returns {Collider}
 */
export function buildCollider({ planes, count }, solid, shapes) {
  const records = shapeRecordsOf(planes, count);
  const parts = records.parts.map((bits, record) => partsToHit(records.shape[record], bits));
  const shaped = shapeVertices({ ...records, parts }, shapes, true);
  const all = triangulate(facesOf(planes, count), shaped, 1, solid.map((isSolid) => 1 - isSolid));
  /** @type {number[]} */
  const positions = [];
  const numbers = new Map();
  const indices = all.indices.slice(0, all.starts[1]).map((vertex) => {
    const [x, y, z] = [all.positions[3 * vertex], all.positions[3 * vertex + 1], all.positions[3 * vertex + 2]];
    const key = SIXTEENTHS * (x + 512 * y + 512 ** 2 * z);
    if (!numbers.has(key)) numbers.set(key, positions.push(x, y, z) / 3 - 1);
    return numbers.get(key);
  });
  return { positions: Float32Array.from(positions), indices };
}

/** @param {number} kind */
const vertexCount = (kind) => (kind % SHAPES ? 3 : 4);

/**
 * Vertices come face by face, and then those of the shapes.
 * Indices are sorted by group, where group k runs from `starts[k]` to `starts[k + 1]`.
 * @param {Faces} faces
 * @param {ShapeVertices} shaped
 * @param {number} step
 * @param {Uint8Array} groupOfMaterial
 */
function triangulate({ x, y, z, width, height, kind, material, ao }, shaped, step, groupOfMaterial) {
  const starts = new Uint32Array(GROUPS.length + 1);
  let vertices = 0;
  for (let face = 0; face < kind.length; face++) {
    vertices += vertexCount(kind[face]);
    starts[groupOfMaterial[material[face]] + 1] += 3 * (vertexCount(kind[face]) - 2);
  }
  for (let at = 0; at < shaped.materials.length; at += 4) starts[groupOfMaterial[shaped.materials[at]] + 1] += 6;
  for (let group = 0; group < GROUPS.length; group++) starts[group + 1] += starts[group];

  const positions = new Float32Array(3 * vertices + shaped.positions.length);
  const indices = new Uint32Array(starts[GROUPS.length]);
  const next = starts.slice();
  for (let face = 0, vertex = 0; face < kind.length; face++) {
    const { offset, u, v } = DIRECTIONS[(kind[face] / SHAPES) | 0];
    const points = pointsOf(kind[face] % SHAPES, ao[face]);
    const corners = vertexCount(kind[face]);
    const group = groupOfMaterial[material[face]];
    for (let corner = 2; corner < corners; corner++) {
      indices[next[group]++] = vertex;
      indices[next[group]++] = vertex + corner - 1;
      indices[next[group]++] = vertex + corner;
    }
    for (let corner = 0; corner < corners; corner++, vertex++) {
      const alongU = (ALONG_U[points[corner]] * (width[face] & WIDTH_MASK)) / 2;
      const alongV = (ALONG_V[points[corner]] * height[face]) / 2;
      positions[3 * vertex] = step * (x[face] + offset[0] + alongU * u[0] + alongV * v[0]);
      positions[3 * vertex + 1] = step * (y[face] + offset[1] + alongU * u[1] + alongV * v[1]);
      positions[3 * vertex + 2] = step * (z[face] + offset[2] + alongU * u[2] + alongV * v[2]);
    }
  }
  positions.set(shaped.positions, 3 * vertices);
  for (let at = 0; at < shaped.materials.length; at += 4) {
    const group = groupOfMaterial[shaped.materials[at]];
    for (const corner of RECTANGLE_CORNERS) indices[next[group]++] = vertices + at + corner;
  }
  return { positions, indices, starts };
}

/** @param {Float32Array} positions */
function boundsOf(positions) {
  const bounds = [0, 1, 2, 0, 1, 2].map((axis) => positions[axis] ?? 0);
  for (let axis = 0; axis < 3; axis++) {
    for (let at = axis; at < positions.length; at += 3) {
      if (positions[at] < bounds[axis]) bounds[axis] = positions[at];
      if (positions[at] > bounds[3 + axis]) bounds[3 + axis] = positions[at];
    }
  }
  return bounds;
}

/**
 * @param {Faces} faces
 * @param {Geometry} geometry
 */
function paint({ kind, material, slope }, { normals, materials }) {
  for (let face = 0, vertex = 0; face < kind.length; face++) {
    const normal = shadingNormal((kind[face] / SHAPES) | 0, slope ? slope[face] : 0);
    for (let left = vertexCount(kind[face]); left > 0; left--, vertex++) {
      normals[3 * vertex] = normal[0];
      normals[3 * vertex + 1] = normal[1];
      normals[3 * vertex + 2] = normal[2];
      materials[vertex] = material[face];
    }
  }
}

/**
 * @param {Faces} faces
 * @param {(vertex: number, face: number, point: number) => void} visit
 */
function eachVertex({ kind, ao }, visit) {
  for (let face = 0, vertex = 0; face < kind.length; face++) {
    const points = pointsOf(kind[face] % SHAPES, ao[face]);
    for (let corner = 0; corner < vertexCount(kind[face]); corner++) visit(vertex++, face, points[corner]);
  }
}

/** @type {(faces: Faces, vertices: number) => Float32Array} */
function brightnesses(faces, vertices) {
  const values = new Float32Array(vertices);
  eachVertex(faces, (vertex, face, point) => (values[vertex] = 1 - 0.05 * occlusionAt(faces.ao[face], point)));
  return values;
}

/** @type {(faces: Faces, planes: Uint8Array[], vertices: number) => Uint8Array} */
function lightLevels(faces, planes, vertices) {
  const levels = new Uint8Array(vertices);
  eachVertex(faces, (vertex, face, point) => (levels[vertex] = lightAt(planes, face, point)));
  return levels;
}

/** @type {(faces: Faces, vertices: number) => Uint8Array} */
function textureSides(faces, vertices) {
  const sides = new Uint8Array(vertices);
  eachVertex(faces, (vertex, face) => {
    sides[vertex] = faces.slope?.[face] ? 0 : DIRECTIONS[(faces.kind[face] / SHAPES) | 0].side;
  });
  return sides;
}

/** @type {(faces: Faces, vertices: number, step: number) => Float32Array} */
function textureCoordinates(faces, vertices, step) {
  const uvs = new Float32Array(2 * vertices);
  eachVertex(faces, (vertex, face, point) => {
    const axes = TEXTURE_AXES[(faces.kind[face] / SHAPES) | 0][faces.width[face] >> TURN_SHIFT];
    for (let axis = 0; axis < 2; axis++) {
      const alongU = fromStart(axes[2 * axis], ALONG_U[point]) * (faces.width[face] & WIDTH_MASK);
      const alongV = fromStart(axes[2 * axis + 1], ALONG_V[point]) * faces.height[face];
      uvs[2 * vertex + axis] = (step * (alongU + alongV)) / 2;
    }
  });
  return uvs;
}

/**
 * Halves of an edge, counted from the end at which the texture starts.
 * @type {(sign: number, halves: number) => number}
 */
const fromStart = (sign, halves) => (sign < 0 ? 2 - halves : sign * halves);
