// The cells of the chunks around the player, as the stream sends them.

import { expandBlock } from "./lz4.js";

/** @import { Cell } from "./cells.js" */
/** @import { Update, Vector } from "./types.js" */

const CHUNK_BYTES = 4 * 16 ** 3;
const REACH_CHUNKS = 1;

/** @type {(point: Vector) => Vector} */
export const chunkOf = (point) => point.map((cells) => Math.floor(cells / 16));

export class NearbyCells {
  /** @type {Map<string, {chunk: Vector, lz4: string, bytes?: Uint8Array}>} */
  #chunks = new Map();

  /** @param {Pick<Update, "player" | "cells">} update */
  apply({ player, cells = [] }) {
    for (const [key, { chunk }] of this.#chunks) {
      if (chunk.some((index, axis) => Math.abs(index - player[axis]) > REACH_CHUNKS)) this.#chunks.delete(key);
    }
    for (const entry of cells) this.#chunks.set(entry.chunk.join(), entry);
  }

  /**
   * @param {Vector} point
   * @returns {Cell | undefined}
   */
  at(point) {
    const entry = this.#chunks.get(chunkOf(point).join());
    if (!entry) return undefined;
    // Most chunks are never looked into.
    entry.bytes ??= expandBlock(Uint8Array.from(atob(entry.lz4), (letter) => letter.charCodeAt(0)), CHUNK_BYTES);
    const [x, y, z] = point.map((cells) => Math.floor(cells) & 15);
    const [type, rotation, side_a, side_b] = entry.bytes.subarray(4 * (256 * x + 16 * z + y));
    return { type, rotation, side_a, side_b };
  }
}
