// What a game would do with the installed package. It runs in Node and in a page.

import { connect } from "chunkserve";

/** Walks east, digs, and gives the etag and the triangles of each region that it then holds. */
export async function follow(url, options, [x, y, z]) {
  const terrain = await connect(url, { radius: 4, ...options, position: [x, y, z] });
  for (let east = 0; east <= 96; east += 2) {
    terrain.move([x + east, y, z]);
    await new Promise((resolve) => setTimeout(resolve));
  }
  await terrain.settled();
  const { cell } = terrain.pick([x + 96.5, y + 20, z + 0.5], [0, -1, 0]);
  await terrain.edit([{ op: "set", at: cell, cell: "air" }]);
  await terrain.settled();
  terrain.close();
  const entryOf = (region) => [region.etag, region.geometry().indices.length / 3];
  return Object.fromEntries([...terrain.regions].map(([id, region]) => [id, entryOf(region)]));
}
