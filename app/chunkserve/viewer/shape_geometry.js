// Turns a region's shapes into vertices, four for each rectangle. The first two attributes are those of geometry.js.
//
//   byte   0  2  4                 6           8 … 11            12 13 14   16 17               18     19
//          x, y, z in sixteenths   direction   as a face's 4…7   normal     u, v in sixteenths  side   is a plant

import { ALONG_U, ALONG_V } from "../client/index.js";
import { LAYERS } from "./materials.js";

/** @import { ShapeVertices } from "../client/index.js" */

export const SHAPE_VERTEX_BYTES = 20;
/** What the shaders take as a region's step. They halve it, which gives sixteenths. */
const STEP_CELLS = 1 / 8;
const UP = 2;
// A vertex that leaves its face along neither edge.
const STAYING = 5;

/**
 * The direction of a box's face, or −1 for a plane of a cross.
 * @param {Float32Array} normal
 */
function directionOf(normal) {
  const axis = normal.findIndex((part) => Math.abs(part) === 1);
  return axis < 0 ? -1 : 2 * axis + Number(normal[axis] < 0);
}

/**
 * Vertices sorted by layer, as `buildGeometry` gives them.
 * @param {ShapeVertices} shapes
 * @param {Uint8Array} layerOfMaterial
 */
export function buildShapeGeometry({ positions, normals, uvs, sides, materials, ao, sky, lamp }, layerOfMaterial) {
  const starts = new Uint32Array(LAYERS.length + 1);
  for (let first = 0; first < materials.length; first += 4) starts[layerOfMaterial[materials[first]] + 1]++;
  for (const layer of LAYERS.keys()) starts[layer + 1] += starts[layer];

  const vertices = new Uint8Array(materials.length * SHAPE_VERTEX_BYTES);
  const places = new Uint16Array(vertices.buffer);
  const [low, high] = [[Infinity, Infinity, Infinity], [0, 0, 0]];
  const next = starts.slice();
  for (let first = 0; first < materials.length; first += 4) {
    const direction = directionOf(normals.subarray(3 * first, 3 * first + 3));
    const isPlant = direction < 0;
    let at = 4 * SHAPE_VERTEX_BYTES * next[layerOfMaterial[materials[first]]]++;
    for (let corner = 0, i = first; corner < 4; corner++, i++, at += SHAPE_VERTEX_BYTES) {
      for (let axis = 0; axis < 3; axis++) {
        const cells = positions[3 * i + axis];
        places[at / 2 + axis] = 16 * cells;
        vertices[at + 12 + axis] = Math.round(127 * normals[3 * i + axis]);
        low[axis] = Math.min(low[axis], cells);
        high[axis] = Math.max(high[axis], cells);
      }
      places[at / 2 + 3] = isPlant ? UP : direction;
      const leaving = isPlant ? STAYING : ALONG_U[corner] + 4 * ALONG_V[corner];
      vertices[at + 8] = materials[i];
      vertices[at + 9] = Math.round(20 * (1 - ao[i])) + 16 * leaving;
      vertices[at + 10] = sky[i] + 16 * lamp[i];
      vertices[at + 16] = 16 * uvs[2 * i];
      vertices[at + 17] = 16 * uvs[2 * i + 1];
      vertices[at + 18] = sides[i];
      vertices[at + 19] = Number(isPlant);
    }
  }
  return { vertices, starts, low, high, step: STEP_CELLS };
}

/**
 * Describes these vertices, whose buffer is bound, to the bound vertex array.
 * @param {WebGL2RenderingContext} gl
 */
export function pointToShapeVertices(gl) {
  for (const attribute of [0, 1, 2, 3]) gl.enableVertexAttribArray(attribute);
  gl.vertexAttribIPointer(0, 4, gl.UNSIGNED_SHORT, SHAPE_VERTEX_BYTES, 0);
  gl.vertexAttribIPointer(1, 4, gl.UNSIGNED_BYTE, SHAPE_VERTEX_BYTES, 8);
  gl.vertexAttribPointer(2, 4, gl.BYTE, true, SHAPE_VERTEX_BYTES, 12);
  gl.vertexAttribPointer(3, 4, gl.UNSIGNED_BYTE, false, SHAPE_VERTEX_BYTES, 16);
}
