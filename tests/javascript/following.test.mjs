import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Terrain, connect, readQuads } from "../../clients/js/src/index.js";
import {
  WORLD_URL, WebSocket, ask, edit, fill, join, mint, reaches, record, relay, seededRandom, set,
} from "./support.mjs";

async function assertHoldsView(terrain, chunk, query) {
  const fresh = readQuads(await ask(`v1/lod/${chunk.join("/")}.quads?${query}`));
  const byId = (regions) => new Map(regions.map((packed) => [`${packed.level}/${packed.center}`, packed]));
  assert.ok(fresh.length);
  assert.deepEqual(byId([...terrain.regions.values()].map(({ packed }) => packed)), byId(fresh));
}

describe("following", { concurrency: true }, () => {
  test("patched regions are the fresh ones, byte for byte, and events tell of each change", async (t) => {
    const messages = [];
    class Listened extends WebSocket {
      constructor(url) {
        super(url);
        this.on("message", (data, isBinary) => isBinary || messages.push(JSON.parse(data)));
      }
    }
    const options = { radius: 2, ao: true, light: true, changes: true };
    const terrain = await join(t, { WebSocket: Listened, position: [1000, 8, 8], ...options });
    const mirror = new Map(terrain.regions);
    const updates = record(terrain, "update");
    const random = seededRandom(3);
    for (let step = 0; step < 12; step++) {
      const { cell } = terrain.pick([992 + 16 * random(), 47, 16 * random()], [0, -1, 0]);
      await terrain.edit([set(cell, step % 3 ? "air" : "lamp")]);
      await terrain.settled();
      assert.ok(updates.some(({ changes }) => changes.some(({ at }) => `${at}` === `${cell}`)));
    }
    assert.ok(messages.filter(({ patch }) => patch).length >= 6);
    await assertHoldsView(terrain, [62, 0, 0], "radius=2&ao=true&light=true");
    for (const { put, remove } of updates) {
      remove.forEach((id) => mirror.delete(id));
      put.forEach((region) => mirror.set(region.id, region));
    }
    assert.deepEqual(mirror, terrain.regions);
  });

  test("settled ends after edits that are out of view, change no face or change nothing", async (t) => {
    await edit(fill([0, 400, 0], [4, 404, 4], "stone"));
    const terrain = await join(t, { position: [0, 400, 0] });
    for (const op of [set([2000, 900, 0], "brick"), set([2, 402, 2], "dirt"), set([2, 402, 2], "dirt")]) {
      const answer = terrain.edit([op]);
      await terrain.settled();
      assert.equal(terrain.pendingEdits, 0);
      assert.ok(terrain.revision >= (await answer).revision);
    }
  });

  test("after a break only what differs comes, and settled waits for it", async (t) => {
    const line = await relay(t);
    const terrain = await join(t, { url: line.url, position: [-1000, 8, 8], radius: 3 });
    const [held, updates] = [terrain.regions.size, record(terrain, "update")];
    line.cut();
    line.freeze(true);
    await reaches(terrain, "offline");
    const settled = terrain.settled();
    await edit(set([-1000, 40, 8], "glass"));
    line.freeze(false);
    await settled;
    assert.equal(terrain.state, "ready");
    assert.ok(updates.flatMap(({ put }) => put).length < held / 4);
    await assertHoldsView(terrain, [-63, 0, 0], "radius=3");
  });

  test("a server that is compiling is said to be starting", async (t) => {
    const line = await relay(t);
    const compiling = 'HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n{"starting": true}';
    line.onRequest = (text) => (text.startsWith("GET /readyz") ? compiling : "hold");
    const terrain = new Terrain(line.url, { WebSocket, token: mint(), radius: 0 });
    t.after(() => terrain.close());
    await reaches(terrain, "starting");
    line.onRequest = () => undefined;
    line.cut();
    await reaches(terrain, "ready");
  });

  test("a listener that is added after connect misses no update", async (t) => {
    const terrain = await connect(WORLD_URL, { WebSocket, token: mint(), radius: 1 });
    t.after(() => terrain.close());
    const updates = record(terrain, "update");
    await terrain.settled();
    assert.equal(updates.flatMap(({ put }) => put).length, terrain.regions.size);
  });

  test("bad input is refused with its cause", async (t) => {
    const options = { WebSocket, token: mint() };
    await assert.rejects(connect(WORLD_URL, { ...options, raduis: 3 }), { kind: "invalid", message: /raduis/ });
    await assert.rejects(connect(`${WORLD_URL}/nowhere`, options), { status: 404 });
    await assert.rejects(connect("localhost:8000", options), /starts with http/);
    const line = await relay(t);
    line.onRequest = () => void line.cut();
    await assert.rejects(connect(line.url, options), { kind: "offline" });
    const terrain = await join(t, { position: [0, 1000, 0] });
    assert.throws(() => terrain.move([0, NaN, 0]), RangeError);
    assert.throws(() => terrain.move({ x: 0, y: 0, z: 0 }), RangeError);
    assert.throws(() => terrain.cellAt([0, 0, 0]), /cells: true/);
  });

  test("closing ends all that waits", async (t) => {
    const line = await relay(t);
    const terrain = await join(t, { url: line.url, position: [0, 1000, 0] });
    line.freeze(true);
    const waits = [terrain.settled(), terrain.edit([set([0, 1500, 0], "brick")]), terrain.request("v1/world")];
    terrain.close();
    await Promise.all(waits.map((wait) => assert.rejects(wait, { kind: "closed" })));
    assert.equal(terrain.state, "closed");
  });
});
