// Plays the example game's character, faster than in real time.

import assert from "node:assert/strict";
import { once } from "node:events";
import { register } from "node:module";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import RAPIER from "@dimforge/rapier3d-compat";
import { WebSocket, ask, edit, fill, join, set } from "./support.mjs";

// In place of the page's import map.
const [index, rapier] = ["index", "rapier"].map((name) => import.meta.resolve(`../../clients/js/src/${name}.js`));
const imports = JSON.stringify({ chunkserve: index, "chunkserve/rapier": rapier });
const hook = `export const resolve = (name, _, next) => next(${imports}[name] ?? name);`;
register(`data:text/javascript,${encodeURIComponent(hook)}`);
const { Walker } = await import("../../examples/game/page/walker.js");

const [STILL, EAST] = [{ x: 0, z: 0 }, { x: 1, z: 0 }];
const TICK_SECONDS = 0.25;

async function spawn(t, feet, options) {
  return new Walker(await join(t, { position: feet, predict: true, ...options }), feet);
}

async function play(player, seconds, heading, jumps = false) {
  for (let left = seconds; left > 0; left -= TICK_SECONDS) {
    // At this speed the player would outrun the stream.
    while (player.terrain.state !== "ready") await once(player.terrain, "state");
    player.advance(TICK_SECONDS, heading, jumps);
    player.terrain.move(player.eye);
    await nextTurn();
  }
}

/** Whether a wall that is too high to step onto stands in the way, or a ceiling is right overhead. */
function facesWall({ feet: [x, y, z], terrain }, heading) {
  const isSolid = (ahead, aside, up) => {
    const point = [x + ahead * heading.x + aside * heading.z, y + up, z + ahead * heading.z - aside * heading.x];
    return terrain.materialAt(point)?.solid;
  };
  const isWall = (aside) => [1.1, 1.5, 1.9, 2.4].some((up) => isSolid(0.5, aside, up));
  return [-0.3, 0, 0.3].some((aside) => isWall(aside) || isSolid(-0.15, aside, 1.9));
}

for (const course of process.env.LONG_TESTS ? [0, 0.8, 1.6, 2.5, 3.1, 3.9, 4.7, 5.6] : [2.5]) {
  test(`500 cells on course ${course} take no request, and only walls stop the player`, async (t) => {
    const { cell } = (await ask("v1/world")).spawn;
    const start = [cell[0] + 0.5, cell[1] + 0.1, cell[2] + 0.5];
    const [sent, fetched] = [t.mock.method(WebSocket.prototype, "send"), t.mock.method(globalThis, "fetch")];
    const player = await spawn(t, start);
    for (const { mock } of [sent, fetched]) mock.resetCalls();

    const distanceFrom = ([x, , z]) => Math.hypot(player.feet[0] - x, player.feet[2] - z);
    let [ticks, detour, stalls] = [0, 0, 0];
    for (; distanceFrom(start) < 500; ticks++) {
      assert.ok(ticks < 2000, `after ${ticks} ticks the player is still at ${player.feet}`);
      const heading = { x: Math.cos(course + detour), z: Math.sin(course + detour) };
      const before = player.feet;
      await play(player, TICK_SECONDS, heading, player.isSwimming);
      assert.ok(!player.terrain.materialAt(player.eye)?.solid, `the player is in the ground at ${player.feet}`);
      if (distanceFrom(before) > 0.3) {
        detour -= Math.sign(detour) * Math.min(Math.abs(detour), 0.2);
        continue;
      }
      stalls++;
      assert.ok(facesWall(player, heading), `the player sticks at ${player.feet}, heading ${course + detour}`);
      await play(player, 2 * TICK_SECONDS, heading, true);
      if (distanceFrom(before) < 0.6) detour += 1.1;
    }
    t.diagnostic(`${ticks * TICK_SECONDS} s of play, ${stalls} walls`);
    assert.equal(fetched.mock.callCount(), 0);
    const types = sent.mock.calls.map((call) => JSON.parse(call.arguments[0]).type).filter((type) => type !== "ping");
    assert.ok(types.length < 150 && types.every((type) => type === "move"));
  });
}

test("the player steps up one cell, cannot jump two, and falls into a hole that is only predicted", async (t) => {
  await edit(
    fill([0, 598, 0], [12, 599, 2], "stone"),
    fill([4, 600, 0], [12, 600, 2], "stone"),
    fill([9, 601, 0], [9, 602, 2], "stone"),
  );
  const player = await spawn(t, [1.2, 600.1, 1.5]);
  const place = () => player.feet.map((cells) => Math.floor(cells + 0.05));
  await play(player, 1, EAST);
  assert.deepEqual(place(), [6, 601, 1]);
  await play(player, 0.25, STILL, true);
  assert.ok(player.feet[1] > 602);
  await play(player, 3, EAST, true);
  await play(player, 1, STILL);
  assert.deepEqual(place(), [8, 601, 1]);

  const answer = player.terrain.edit([set([8, 600, 1], "air")]);
  player.advance(1, STILL, false);
  assert.deepEqual(place(), [8, 600, 1]);
  await answer;
  await edit(set([8, 600, 1], "brick"));
  await player.terrain.settled();
  await play(player, 1, STILL);
  assert.deepEqual(place(), [8, 601, 1]);
});

test("the player sinks slowly, swims up and climbs out", async (t) => {
  await edit(fill([0, 690, 0], [30, 699, 4], "stone"), fill([1, 692, 1], [5, 699, 3], "water"));
  const player = await spawn(t, [2.5, 699, 2.5]);
  await play(player, 2, STILL);
  assert.ok(player.isSwimming && player.feet[1] > 695 && player.feet[1] < 698);
  await play(player, 3, EAST, true);
  await play(player, 1, STILL);
  assert.ok(!player.isSwimming && player.isGrounded && player.feet[0] > 6);
});

test("a long fall ends at home, and a cell that is built at the head does not cage the player", async (t) => {
  await edit(fill([0, 999, 0], [2, 999, 2], "stone"));
  const player = await spawn(t, [1.5, 1000.1, 1.5]);
  await play(player, 0.75, EAST);
  await play(player, 2, STILL);
  assert.ok(player.feet[1] < 970);
  await play(player, 3, STILL);
  assert.ok(player.isGrounded && player.feet[0] === 1.5);

  await edit(set([1, 1001, 1], "brick"));
  await player.terrain.settled();
  await play(player, 1, STILL);
  assert.equal(Math.round(player.feet[1]), 1002);
});

test("a body that sleeps on the ground falls when that is dug, and disposing leaves no collider", async (t) => {
  await edit(fill([0, 790, 0], [4, 799, 4], "stone"));
  const player = await spawn(t, [0.5, 800.1, 0.5]);
  const { ground: { physics }, terrain } = player;
  physics.gravity.y = -10;
  const ball = physics.createRigidBody(RAPIER.RigidBodyDesc.dynamic().setTranslation(2.5, 801, 2.5));
  physics.createCollider(RAPIER.ColliderDesc.ball(0.4), ball);
  const settledY = () => {
    for (let step = 0; step < 400; step++) physics.step();
    return Math.floor(ball.translation().y);
  };
  assert.deepEqual([settledY(), ball.isSleeping()], [800, true]);
  await edit(set([2, 799, 2], "air"));
  await terrain.settled();
  assert.equal(settledY(), 799);

  player.dispose();
  player.ground.dispose();
  await edit(set([2, 798, 2], "air"));
  await terrain.settled();
  assert.equal(physics.colliders.len(), 1);
});
