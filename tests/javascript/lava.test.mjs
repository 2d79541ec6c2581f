import assert from "node:assert/strict";
import { test } from "node:test";
import { ask, edit, fill, join, set, surfaceOf } from "./support.mjs";

test("ground that lava hides is in the collider, also while an edit is predicted", async (t) => {
  await edit(fill([0, 480, 0], [7, 483, 7], "stone"), fill([2, 482, 2], [5, 483, 5], "lava"));
  const terrain = await join(t, { position: [0, 480, 0], predict: true });
  const collider = () => surfaceOf(terrain.regions.get("0/0/30/0").collider());
  const served = async () => surfaceOf({ ...(await ask("v1/meshes/0/0/30/0.json?collision=true")), materials: null });
  assert.deepEqual(collider(), await served());

  const answer = terrain.edit([set([3, 481, 3], "lava")]);
  const predicted = collider();
  await Promise.all([answer, terrain.settled()]);
  assert.deepEqual(predicted, await served());
  assert.deepEqual(collider(), predicted);
});
