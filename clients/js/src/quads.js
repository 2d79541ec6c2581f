// Reads .quads files, and the patches that follow one on the stream.

import { expandBlock } from "./lz4.js";

/** @import { StreamOptions, Vector } from "./types.js" */

/**
 * @typedef {object} PackedRegion A region as plain data, which can cross threads.
 * @property {number} level
 * @property {Vector} center In chunks.
 * @property {string} etag
 * @property {number} flags Of its file.
 * @property {number} count Of its faces and shape records.
 * @property {Uint8Array} planes
 */

export const FLAGS = { ao: 1, uv: 2, unmerged: 4, collision: 8, light: 16, textures: 32, normals: 64, skirts: 128 };
/** Cells in a sample, by level. */
export const STEP_CELLS = [1, 1, 3, 9];

const MAGIC = 0x44515343; // "CSQD"
const FILE_HEADER_BYTES = 12;
const REGION_HEADER_BYTES = 44;

/** @param {StreamOptions} options */
export function flagsOf(options) {
  const chosen = /** @type {Record<string, unknown>} */ ({ ...options, unmerged: options.greedy === false });
  return Object.entries(FLAGS).reduce((flags, [name, bit]) => (chosen[name] ? flags | bit : flags), 0);
}

/** @param {number} flags */
export const planeCount = (flags) => (flags & FLAGS.light ? 13 : flags & (FLAGS.textures | FLAGS.normals) ? 9 : 8);

class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
  }

  /** @param {number} length */
  take(length) {
    if (this.at + length > this.bytes.length) throw new Error("the mesh data is cut short");
    return this.bytes.subarray(this.at, (this.at += length));
  }

  /** @param {number} length */
  view(length) {
    return new DataView(this.bytes.buffer, this.take(length).byteOffset, length);
  }

  varint() {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const [byte] = this.take(1);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }
}

/**
 * The regions of a file, and then those of `patched` with their patches applied.
 * @param {ArrayBuffer | Uint8Array} file
 * @param {PackedRegion[]} [patched]
 * @returns {PackedRegion[]}
 */
export function readQuads(file, patched = []) {
  const reader = new Reader(file instanceof Uint8Array ? file : new Uint8Array(file));
  const header = reader.view(FILE_HEADER_BYTES);
  if (header.getUint32(0, true) !== MAGIC) throw new Error("the mesh data is not .quads");
  const version = header.getUint16(4, true);
  if (version < 1 || version > 4) throw new Error(`.quads version ${version} needs a newer client`);
  const regions = [];
  for (let left = header.getUint32(8, true); left > 0; left--) {
    regions.push(readRegion(reader, header.getUint16(6, true)));
  }
  for (const base of patched) regions.push(readPatch(reader, base));
  if (reader.at < reader.bytes.length) throw new Error("the mesh data goes on after its last region");
  return regions;
}

/**
 * @param {Reader} reader
 * @param {number} flags
 */
function readRegion(reader, flags) {
  const header = reader.view(REGION_HEADER_BYTES);
  const [level, count] = [header.getUint32(24, true), header.getUint32(28, true)];
  if (level >= STEP_CELLS.length) throw new Error(`the mesh data has a region of level ${level}`);
  return {
    level,
    center: [0, 8, 16].map((offset) => Number(header.getBigInt64(offset, true))),
    etag: header.getBigUint64(32).toString(16).padStart(16, "0"),
    flags,
    count,
    planes: expandBlock(reader.take(header.getUint32(40, true)), planeCount(flags) * count),
  };
}

/**
 * @param {Reader} reader
 * @param {PackedRegion} base
 */
function readPatch(reader, base) {
  const splices = [];
  let [passed, dropped, added] = [0, 0, 0];
  for (let left = reader.varint(); left > 0; left--) {
    const [keep, drop, add] = [reader.varint(), reader.varint(), reader.varint()];
    splices.push([keep, drop, add]);
    [passed, dropped, added] = [passed + keep + drop, dropped + drop, added + add];
  }
  if (!(passed <= base.count)) throw new Error("a patch is longer than its region");
  splices.push([base.count - passed, 0, 0]);

  const fresh = reader.take(planeCount(base.flags) * added);
  const count = base.count - dropped + added;
  const planes = new Uint8Array(planeCount(base.flags) * count);
  let [fromBase, fromFresh, written] = [0, 0, 0];
  for (let plane = 0; plane < planeCount(base.flags); plane++) {
    for (const [keep, drop, add] of splices) {
      planes.set(base.planes.subarray(fromBase, fromBase + keep), written);
      planes.set(fresh.subarray(fromFresh, (fromFresh += add)), written + keep);
      fromBase += keep + drop;
      written += keep + add;
    }
  }
  return { ...base, count, planes };
}
