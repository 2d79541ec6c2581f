import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Terrain, connect } from "../../clients/js/src/index.js";
import { WORLD_URL, WebSocket, join, mint, playerToken, reaches, record, relay, set } from "./support.mjs";

const SHORT_SECONDS = 4;
const short = (name) => playerToken(name, { seconds: SHORT_SECONDS });
const pastTheEnd = () => sleep(1000 * SHORT_SECONDS + 500);

describe("tokens", { concurrency: true }, () => {
  test("a replaced token carries the same stream past the old one's end", async (t) => {
    const terrain = await join(t, { token: short("ada") });
    const worlds = record(terrain, "world");
    await terrain.setToken(playerToken("ada", { rate: 3 }));
    await pastTheEnd();
    await terrain.settled();
    assert.deepEqual([terrain.state, terrain.grant.rate, worlds.length], ["ready", 3, 0]);
  });

  test("a function is asked again before its token ends, also after it has failed", async (t) => {
    let calls = 0;
    const token = async () => (++calls === 2 ? Promise.reject(new Error("away")) : short("bo"));
    const terrain = await join(t, { token });
    const states = record(terrain, "state");
    await pastTheEnd();
    assert.equal((await terrain.edit([set([0, 1100, 0], "brick")])).changed, 1);
    assert.ok(calls >= 3 && states.every(({ error }) => !error));
  });

  test("a token that is refused after an outage, or for an edit, is replaced", async (t) => {
    const line = await relay(t);
    const terrain = await join(t, { url: line.url, token: () => playerToken("cleo") });
    const answers = ["502 Bad Gateway", "401 Unauthorized"];
    const refusing = (route) => (text) =>
      text.startsWith(route) && answers.length ? `HTTP/1.1 ${answers.shift()}\r\nConnection: close\r\n\r\n` : undefined;
    line.onRequest = refusing("GET /v1/world");
    line.cut();
    await reaches(terrain, "offline");
    await terrain.settled();
    assert.equal(answers.push("401 Unauthorized"), 1);
    line.onRequest = refusing("POST");
    assert.equal((await terrain.edit([set([1, 1100, 0], "brick")])).changed, 1);
  });

  test("a token that ends locks the view until another comes", async (t) => {
    const terrain = await join(t, { token: short("cy") });
    await reaches(terrain, "locked");
    assert.deepEqual([terrain.error.message, terrain.token], ["the token has expired", null]);
    await assert.rejects(terrain.settled(), { kind: "unauthorized" });
    await terrain.setToken(mint());
    await terrain.settled();
  });

  test("a bad token is refused at once, and the old one stays", async (t) => {
    const terrain = await join(t, { token: ` ${mint()}\n` });
    for (const token of ["abc", "ä\nb", `${mint()}x`]) {
      await assert.rejects(terrain.setToken(token), { kind: "unauthorized" });
    }
    assert.equal(terrain.token, mint());
    await assert.rejects(connect(WORLD_URL, { WebSocket }), { kind: "unauthorized" });
    await assert.rejects(connect(WORLD_URL, { WebSocket, token: () => "a.b.c" }), { kind: "unauthorized" });
  });

  test("forgetting the token locks a private world and drops its meshes", async (t) => {
    const terrain = new Terrain(WORLD_URL, { WebSocket, radius: 1 });
    t.after(() => terrain.close());
    await reaches(terrain, "locked");
    await terrain.setToken(mint());
    await terrain.settled();
    assert.ok(terrain.regions.size);
    await terrain.setToken(null);
    await reaches(terrain, "locked");
    assert.deepEqual([terrain.regions.size, terrain.grant], [0, null]);
    await assert.rejects(terrain.edit([set([0, 0, 0], "air")]), { kind: "unauthorized", isUncertain: false });
  });
});
