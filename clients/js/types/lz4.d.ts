/**
 * Decodes one LZ4 block: runs of literal bytes, each followed by a copy of earlier output.
 * @param {Uint8Array} block
 * @param {number} size What it expands to.
 */
export function expandBlock(block: Uint8Array, size: number): Uint8Array<ArrayBuffer>;
