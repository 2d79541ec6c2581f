// Reads .quads files; docs/formats.md describes them.

import { cross, normalize } from "./vectors.js";

const MAGIC = 0x44515343; // "CSQD"
const VERSION = 1;
const FILE_HEADER_BYTES = 12;
const REGION_HEADER_BYTES = 44;
const FIELDS = ["x", "y", "z", "width", "height", "kind", "material", "ao"];
const STEP_CELLS = [1, 1, 3, 9];

export const WIDTH_MASK = 63;
export const SHAPES = 9;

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
].map(([offset, u, v]) => ({ offset, u, v, normal: normalize(cross(u, v)) }));

/** The file's regions. `faces` holds one byte array for each field; `origin` and `size` are in cells. */
export function readQuads(buffer) {
  const file = new DataView(buffer);
  if (file.getUint32(0, true) !== MAGIC || file.getUint16(4, true) !== VERSION) {
    throw new Error(`the mesh data is not .quads version ${VERSION}`);
  }
  let at = FILE_HEADER_BYTES;
  return Array.from({ length: file.getUint32(8, true) }, () => {
    const center = [0, 8, 16].map((offset) => Number(file.getBigInt64(at + offset, true)));
    const level = file.getUint32(at + 24, true);
    const count = file.getUint32(at + 28, true);
    const etag = file.getBigUint64(at + 32).toString(16).padStart(16, "0");
    const block = new Uint8Array(buffer, at + REGION_HEADER_BYTES, file.getUint32(at + 40, true));
    at += REGION_HEADER_BYTES + block.length;

    const planes = expandBlock(block, FIELDS.length * count);
    const chunks = 3 ** level;
    return {
      id: [level, ...center].join("/"),
      etag,
      level,
      origin: center.map((chunk) => 16 * (chunk - (chunks - 1) / 2)),
      size: 16 * chunks,
      step: STEP_CELLS[level],
      count,
      faces: Object.fromEntries(FIELDS.map((name, k) => [name, planes.subarray(k * count, (k + 1) * count)])),
    };
  });
}

/** Decodes one LZ4 block: runs of literal bytes, each followed by a copy of earlier output. */
function expandBlock(block, size) {
  const output = new Uint8Array(size);
  let read = 0;
  let written = 0;
  const runLength = (nibble) => {
    let total = nibble;
    if (nibble === 15) do total += block[read]; while (block[read++] === 255);
    return total;
  };
  while (read < block.length) {
    const token = block[read++];
    for (let left = runLength(token >> 4); left > 0; left--) output[written++] = block[read++];
    if (read >= block.length) break;
    let from = written - (block[read++] | (block[read++] << 8));
    for (let left = runLength(token & 15) + 4; left > 0; left--) output[written++] = output[from++];
  }
  if (written !== size) throw new Error("a region's mesh data is damaged");
  return output;
}
