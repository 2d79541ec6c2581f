import assert from "node:assert/strict";
import { test } from "node:test";
import {
  WORLD_URL, ask, cellAt, edit, fill, join, mint, playerToken, reaches, record, relay, set,
} from "./support.mjs";

test("a client holds the data that its token may see, through edits, a break and a move", async (t) => {
  const [sign, other] = [[0, 1500, 0], [2, 1500, 0]];
  await edit(set(sign, "sign", { data: { text: "hello", pin: 7 } }), set(other, "sign", { data: { text: "bye" } }));
  const line = await relay(t);
  const terrain = await join(t, { url: line.url, position: sign, data: true, token: playerToken("hal") });
  assert.deepEqual(terrain.dataAt([0.5, 1500.9, 0.1]), { text: "hello" });
  assert.deepEqual((await join(t, { position: sign, data: true })).dataAt(sign), { text: "hello", pin: 7 });

  const events = record(terrain, "data");
  const told = () => events.splice(0).flatMap(({ cells }) => cells.map(({ at, data }) => [at, data]));
  const write = (text) => terrain.edit([{ op: "data", at: sign, data: { text }, expect: { text: "hello" } }]);
  await write("hi");
  await assert.rejects(write("late"), { kind: "conflict" });
  await terrain.settled();
  assert.deepEqual(told(), [[sign, { text: "hi" }]]);

  line.onRequest = () => "mute";
  line.cut();
  await reaches(terrain, "offline");
  await edit(set(other, "air"));
  line.onRequest = () => undefined;
  await terrain.settled();
  assert.deepEqual(told(), [[sign, { text: "hi" }], [other, null]]);
  assert.deepEqual([...terrain.cellsWithData.keys()], ["0,1500,0"]);

  terrain.move([900, 1500, 0]);
  await terrain.settled();
  assert.deepEqual([told(), terrain.dataAt(sign)], [[[sign, null]], undefined]);
});

test("a partial edit leaves what the token may not change", async (t) => {
  const box = { min: [100, 1500, 0], max: [101, 1500, 0] };
  const terrain = await join(t, { position: box.min, token: playerToken("ida", { box }) });
  const ops = [fill([100, 1500, 0], [104, 1500, 0], "brick")];
  await assert.rejects(terrain.edit(ops), { kind: "refused" });
  const { changed, skipped } = await terrain.edit(ops, { partial: true });
  assert.deepEqual([changed, skipped, (await cellAt([102, 1500, 0])).side_a], [2, 3, 0]);
});

test("a banned player is locked out, and does not keep asking for tokens", async (t) => {
  let asked = 0;
  const terrain = await join(t, { position: [0, 1600, 0], token: () => (asked++, playerToken("jo")) });
  const ban = (method) => fetch(`${WORLD_URL}/v1/bans/jo`, { method, headers: { Authorization: `Bearer ${mint()}` } });
  await ban("PUT");
  await reaches(terrain, "locked");
  assert.match(terrain.error.message, /ban/);
  await assert.rejects(terrain.edit([set([0, 1600, 0], "brick")]), { kind: "unauthorized", isUncertain: false });
  assert.ok(asked <= 3);
  await ban("DELETE");
  await terrain.setToken(playerToken("jo"));
  await reaches(terrain, "ready");
  assert.deepEqual((await ask("v1/history?author=jo")).entries, []);
});

test("a world that is gone is not asked for again", async (t) => {
  const line = await relay(t);
  const terrain = await join(t, { url: line.url, position: [0, 1700, 0] });
  line.onRequest = () => 'HTTP/1.1 410 Gone\r\nConnection: close\r\n\r\n{"detail": "the world was removed"}';
  line.cut();
  await reaches(terrain, "failed");
  await assert.rejects(terrain.settled(), { kind: "gone", message: "the world was removed" });
  const retries = record(terrain, "retry");
  await assert.rejects(terrain.edit([set([0, 1700, 0], "brick")]), { kind: "gone" });
  assert.equal(retries.length, 0);
});
