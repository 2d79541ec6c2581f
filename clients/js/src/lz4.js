/**
 * Decodes one LZ4 block: runs of literal bytes, each followed by a copy of earlier output.
 * @param {Uint8Array} block
 * @param {number} size What it expands to.
 */
export function expandBlock(block, size) {
  const damaged = () => new Error("a compressed block is damaged");
  // A byte of a block gives at most 255.
  if (size > 255 * block.length) throw damaged();
  const output = new Uint8Array(size);
  let read = 0;
  let written = 0;
  while (read < block.length) {
    const token = block[read++];
    let literals = token >> 4;
    if (literals === 15) do literals += block[read]; while (block[read++] === 255);
    if (!(read + literals <= block.length && written + literals <= size)) throw damaged();
    while (literals-- > 0) output[written++] = block[read++];
    if (read === block.length) break;

    let from = written - (block[read++] | (block[read++] << 8));
    let copied = (token & 15) + 4;
    if (copied === 19) do copied += block[read]; while (block[read++] === 255);
    if (!(from >= 0 && from < written && written + copied <= size)) throw damaged();
    while (copied-- > 0) output[written++] = output[from++];
  }
  if (written !== size) throw damaged();
  return output;
}
