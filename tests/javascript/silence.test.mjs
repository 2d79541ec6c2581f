import assert from "node:assert/strict";
import { test } from "node:test";
import { join, reaches, record, relay } from "./support.mjs";

test("a frozen server is offline until it thaws, and a quiet one never is", async (t) => {
  const quiet = await join(t, { position: [0, 1000, 0] });
  const states = record(quiet, "state");
  const line = await relay(t);
  const terrain = await join(t, { url: line.url, position: [0, 1000, 0] });
  line.freeze(true);
  await reaches(terrain, "offline");
  assert.match(terrain.error.message, /stopped answering/);
  line.freeze(false);
  await reaches(terrain, "ready");
  assert.deepEqual(states, []);
});
