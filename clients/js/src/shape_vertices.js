// Turns a region's shape records into vertices.

import { FIRST_POSE } from "./faces.js";
import { CROSS, PARTS, SIXTEENTHS } from "./shapes.js";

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
export const partsToHit = (shape, parts) => (shape === CROSS && parts & PARTS.inside ? PARTS.all : parts);

/**
 * @param {ShapeRecords} records
 * @param {Shapes} shapes
 * @param {boolean} [collision] Makes a cross its box.
 * @returns {ShapeVertices}
 */
export function shapeVertices(records, shapes, collision = false) {
  const lists = Array.from(records.kind, (kind, record) =>
    shapes.rectangles(records.shape[record], kind - FIRST_POSE, records.parts[record], collision),
  );
  const count = 4 * lists.reduce((sum, list) => sum + list.length, 0);
  const [positions, normals, uvs, ao] = [3, 3, 2, 1].map((width) => new Float32Array(width * count));
  const [sides, materials, sky, lamp] = [1, 1, 1, 1].map(() => new Uint8Array(count));
  const cells = [records.x, records.y, records.z];
  for (let record = 0, vertex = 0; record < lists.length; record++) {
    const skies = records.sky ? records.sky[0][record] | (records.sky[1][record] << 8) : 0xffff;
    const lamps = records.lamp ? records.lamp[0][record] | (records.lamp[1][record] << 8) : 0;
    for (const rectangle of lists[record]) {
      for (let corner = 0; corner < 4; corner++, vertex++) {
        for (let axis = 0; axis < 3; axis++) {
          positions[3 * vertex + axis] = cells[axis][record] + rectangle.corners[corner][axis] / SIXTEENTHS;
          normals[3 * vertex + axis] = rectangle.normal[axis];
        }
        uvs[2 * vertex] = rectangle.uvs[corner][0];
        uvs[2 * vertex + 1] = rectangle.uvs[corner][1];
        sides[vertex] = rectangle.side;
        materials[vertex] = records.material[record];
        const weights = rectangle.weights[corner];
        ao[vertex] = 1 - 0.05 * blend(records.ao[record], 2, 4, weights);
        sky[vertex] = blend(skies, 4, 1, weights);
        lamp[vertex] = blend(lamps, 4, 1, weights);
      }
    }
  }
  return { positions, normals, uvs, sides, materials, ao, sky, lamp };
}

/**
 * The rounded mean of four corners' values, which have `bits` bits each.
 * @type {(values: number, bits: number, scale: number, weights: number[]) => number}
 */
function blend(values, bits, scale, weights) {
  let sum = 128;
  for (let j = 0; j < 4; j++) sum += weights[j] * scale * ((values >> (bits * j)) & ((1 << bits) - 1));
  return sum >> 8;
}
