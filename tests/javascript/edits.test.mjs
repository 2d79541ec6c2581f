import assert from "node:assert/strict";
import { once } from "node:events";
import { describe, test } from "node:test";
import {
  ask, cellAt, drawn, edit, fill, join, playerToken, randomCell, record, relay, seededRandom, set,
} from "./support.mjs";

const SKY = [0, 1200, 0];

/** Gives each of the next edit requests its fault, and collects their keys. */
function sabotage(line, ...faults) {
  const keys = [];
  line.onRequest = (text) => {
    if (text.startsWith("POST")) return faults[keys.push(/idempotency-key: (.*)/i.exec(text)[1]) - 1];
  };
  return keys;
}

describe("edits", { concurrency: true }, () => {
  test("one that stalls, or whose answer is lost, is applied once and in its turn", async (t) => {
    const line = await relay(t);
    const terrain = await join(t, { url: line.url, position: SKY });
    const retries = record(terrain, "retry");
    const keys = sabotage(line, "hold", "mute", "HTTP/1.1 502 Bad Gateway\r\nConnection: close\r\n\r\n<html>");
    const at = [1, 1200, 0];
    const edits = [terrain.edit([set(at, "brick", { expect: "air" })]), terrain.edit([set(at, "glass")])];
    at[0] = 99;
    const [first, second] = await Promise.all(edits);
    assert.deepEqual([first.placed, second.removed], [{ brick: 1 }, { brick: 1 }]);
    assert.deepEqual(keys.map((key) => key === keys[0]), [true, true, true, true, false]);
    assert.ok(retries.length >= 3);
    assert.equal((await cellAt([1, 1200, 0])).side_a, terrain.material("glass").id);
  });

  test("giving up says whether the edit may have been applied", async (t) => {
    const line = await relay(t);
    const terrain = await join(t, { url: line.url, position: SKY, editTimeoutMs: 1500 });
    sabotage(line, ...Array(20).fill("hold"));
    const [sent, unsent] = [2, 3].map((x) => terrain.edit([set([x, 1200, 0], "brick")]));
    await assert.rejects(sent, { kind: "offline", isUncertain: true });
    await assert.rejects(unsent, { kind: "offline", isUncertain: false });
  });

  test("a lost answer is not asked for again under another author", async (t) => {
    const line = await relay(t);
    const terrain = await join(t, { url: line.url, position: SKY, token: playerToken("di") });
    sabotage(line, ...Array(20).fill("mute"));
    const refused = assert.rejects(terrain.edit([set([4, 1200, 0], "brick")]), {
      kind: "unauthorized",
      isUncertain: true,
    });
    await once(terrain, "retry");
    await terrain.setToken(playerToken("ed"));
    await refused;
  });

  test("refusals carry their facts, and the rate is waited out", async (t) => {
    const token = playerToken("fay", { rate: 2, box: { min: [5, 1200, 0], max: [9, 1200, 0] } });
    const terrain = await join(t, { position: SKY, token });
    const retries = record(terrain, "retry");
    const ops = [set([5, 1200, 0], "brick"), set([5, 1200, 0], "lamp", { expect: "air" }), set(SKY, "brick")];
    const ends = await Promise.allSettled([...ops, set([6, 1200, 0], "brick")].map((op) => terrain.edit([op])));
    assert.deepEqual(ends.map(({ reason }) => reason?.kind), [undefined, "conflict", "refused", undefined]);
    assert.equal(ends[1].reason.problem.found.side_a, terrain.material("brick").id);
    assert.ok(ends.every(({ reason }) => !reason?.isUncertain));
    assert.ok(retries.every(({ error }) => error.kind === "rate"));
  });

  test("a predicted surface is the one that the server then sends", async (t) => {
    // Across the corner of eight chunks, half of which start with no mesh.
    await edit(fill([154, 1274, -6], [165, 1279, 5], "stone"));
    const terrain = await join(t, { position: [160, 1280, 0], predict: true, ao: true, light: true });
    const random = seededRandom(4);
    const randomOp = () => {
      const at = [160, 1280, 0].map((cells) => cells + Math.floor(4 * random()) - 2);
      return set(at, randomCell(random, [0, 0, 0, 3, 2, 6, 25, 40]));
    };
    for (let round = 0; round < 30; round++) {
      const last = randomOp();
      const answers = [terrain.edit([randomOp(), randomOp()]), terrain.edit([last])];
      const predicted = drawn(terrain);
      assert.deepEqual(terrain.cellAt(last.at), last.cell);
      await Promise.all([...answers, terrain.settled()]);
      assert.deepEqual(predicted, drawn(terrain));
    }
    const { regions } = await ask("v1/lod/10/80/0?radius=1&ao=true&light=true");
    const triangles = regions.map(({ id }) => terrain.regions.get(id).geometry().indices.length / 3);
    assert.deepEqual(triangles, regions.map((region) => region.triangles));
  });

  test("a refused prediction is taken back, and what others did meanwhile stays", async (t) => {
    await edit(fill([320, 1280, 0], [327, 1281, 7], "stone"));
    const line = await relay(t);
    const options = { position: [320, 1280, 0], predict: true };
    const terrain = await join(t, { ...options, url: line.url, token: playerToken("gus", { box: null }) });
    const topAt = (x) => terrain.pick([x + 0.5, 1290, 3.5], [0, -1, 0]).cell[1];
    sabotage(line, "hold");
    const refused = assert.rejects(terrain.edit([set([323, 1281, 3], "air")]), { kind: "refused" });
    assert.equal(topAt(323), 1280);
    await edit(set([325, 1282, 3], "brick"));
    while (topAt(325) !== 1282) await once(terrain, "update");
    assert.equal(topAt(323), 1280);
    await refused;
    assert.deepEqual(drawn(terrain), drawn(await join(t, options)));
  });
});
