// Turns a region's faces into vertices. Every face takes four; a triangle repeats its last.
//
//   byte   0  1  2                   3           4          5              6            7
//          x, y, z in half samples   direction   material   ao, outwards   sky, lamp    slope
//
// Byte 5 has the ao in quarters in its low half, then two bits each for outwards along U and along V.

import {
  ALONG_U, ALONG_V, CENTER, DIRECTIONS, SHAPES, WIDTH_MASK, lightAt, occlusionAt, pointsOf,
} from "../client/index.js";
import { LAYERS } from "./materials.js";

const VERTEX_BYTES = 8;
const FACE_BYTES = 4 * VERTEX_BYTES;
const FULL_SKY = 15;

/** Which way a point leaves its face along one edge: −1, 0 or 1. A quarter's tip leaves away from its base. */
function outwards(along, points, point) {
  return point === CENTER ? 1 - (along[points[0]] + along[points[1]]) / 2 : along[point] - 1;
}

function writeFace(vertices, start, faces, i) {
  const direction = (faces.kind[i] / SHAPES) | 0;
  const { offset, u, v } = DIRECTIONS[direction];
  const points = pointsOf(faces.kind[i] % SHAPES, faces.ao[i]);
  for (let corner = 0, at = start; corner < 4; corner++, at += VERTEX_BYTES) {
    const point = points[corner];
    const alongU = ALONG_U[point] * (faces.width[i] & WIDTH_MASK);
    const alongV = ALONG_V[point] * faces.height[i];
    vertices[at] = 2 * (faces.x[i] + offset[0]) + alongU * u[0] + alongV * v[0];
    vertices[at + 1] = 2 * (faces.y[i] + offset[1]) + alongU * u[1] + alongV * v[1];
    vertices[at + 2] = 2 * (faces.z[i] + offset[2]) + alongU * u[2] + alongV * v[2];
    vertices[at + 3] = direction;
    vertices[at + 4] = faces.material[i];
    const leaving = 1 + outwards(ALONG_U, points, point) + 4 * (1 + outwards(ALONG_V, points, point));
    vertices[at + 5] = occlusionAt(faces.ao[i], point) + 16 * leaving;
    vertices[at + 6] = faces.sky ? lightAt(faces.sky, i, point) + 16 * lightAt(faces.lamp, i, point) : FULL_SKY;
    vertices[at + 7] = faces.slope ? faces.slope[i] : 0;
  }
}

function boundsOf(vertices, step) {
  const low = [255, 255, 255];
  const high = [0, 0, 0];
  for (let at = 0; at < vertices.length; at += VERTEX_BYTES) {
    for (let axis = 0; axis < 3; axis++) {
      low[axis] = Math.min(low[axis], vertices[at + axis]);
      high[axis] = Math.max(high[axis], vertices[at + axis]);
    }
  }
  const inCells = (halves) => (halves * step) / 2;
  return { low: low.map(inCells), high: high.map(inCells) };
}

/** Vertices sorted by layer, where layer k holds faces `starts[k]` up to `starts[k + 1]`, and their bounds. */
export function buildGeometry({ faces, count, step }, layerOfMaterial) {
  const starts = new Uint32Array(LAYERS.length + 1);
  for (let i = 0; i < count; i++) starts[layerOfMaterial[faces.material[i]] + 1]++;
  for (const layer of LAYERS.keys()) starts[layer + 1] += starts[layer];

  const vertices = new Uint8Array(count * FACE_BYTES);
  const next = starts.slice();
  for (let i = 0; i < count; i++) {
    writeFace(vertices, FACE_BYTES * next[layerOfMaterial[faces.material[i]]]++, faces, i);
  }
  return { vertices, starts, ...boundsOf(vertices, step) };
}

/** Describes these vertices, whose buffer is bound, to the bound vertex array. */
export function pointToFaceVertices(gl) {
  for (const attribute of [0, 1]) {
    gl.enableVertexAttribArray(attribute);
    gl.vertexAttribIPointer(attribute, 4, gl.UNSIGNED_BYTE, VERTEX_BYTES, 4 * attribute);
  }
}
