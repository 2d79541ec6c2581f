import assert from "node:assert/strict";
import { before, test } from "node:test";
import RAPIER from "@dimforge/rapier3d-compat";
import { Region, Shapes, readQuads, rotationFor } from "../../clients/js/src/index.js";
import { Character, TerrainColliders } from "../../clients/js/src/rapier.js";
import {
  ask, assertSameTriangles, cellAt, drawn, edit, fill, join, randomCell, seededRandom, set, surfaceOf,
} from "./support.mjs";

const [STONE, GLASS, LAMP, LATTICE, MIST] = [3, 6, 24, 25, 40];
const STOCK_SHAPES = 18;
const WITH_ARMS = [11, 12, 13];
// The chunk 60, 30, 0 has every stock shape in every rotation, apart. In 62, 30, 0 random ones touch.
const [SHOWROOM, JUMBLE] = [[960, 480, 0], [992, 480, 0]];
const inJumble = (random) => JUMBLE.map((cells) => cells + 4 + 8 * random());
const shaped = (type, turn, side_a, side_b = 0) => ({ type, rotation: 128 + turn, side_a, side_b });

function randomShapeOrCell(random, materials) {
  const choice = (list) => list[Math.floor(random() * list.length)];
  const [kind, turn] = [random(), Math.floor(24 * random())];
  if (kind < 0.35) return randomCell(random, [0, 0, ...materials]);
  const material = choice(materials);
  const filling = material === MIST ? 0 : choice([0, 0, MIST]);
  if (kind < 0.55) return shaped(choice(WITH_ARMS), turn % 4, material, filling);
  return shaped(1 + Math.floor(STOCK_SHAPES * random()), turn, material, filling);
}

before(async () => {
  const random = seededRandom(5);
  const showroom = Array.from({ length: 24 * STOCK_SHAPES }, (_, k) => {
    const at = SHOWROOM.map((cells, axis) => cells + 2 * ((k >> (3 * axis)) & 7));
    return set(at, shaped(1 + Math.floor(k / 24), k % 24, STONE));
  });
  const jumble = Array.from({ length: 600 }, () =>
    set(inJumble(random).map(Math.floor), randomShapeOrCell(random, [STONE, STONE, GLASS, LAMP, LATTICE, MIST])),
  );
  await edit(...showroom);
  await edit(...jumble);
  await RAPIER.init();
});

for (const [place, query, names] of [
  ["0/60/30/0", "ao=true&uv=true&light=true", ["materials", "normals", "ao", "uvs", "sky", "lamp"]],
  ["0/62/30/0", "ao=true&uv=true&light=true", ["materials", "normals", "ao", "uvs", "sky", "lamp"]],
  ["1/63/30/0", "uv=true&textures=true", ["materials", "normals", "uvs"]],
  ["0/62/30/0", "collision=true", []],
]) {
  test(`shapes of ${place} with ${query} have the triangles of the server's .json`, async () => {
    const [packed] = readQuads(await ask(`v1/meshes/${place}.quads?${query}&normals=true`));
    const region = new Region(packed, { shapes: new Shapes((await ask("v1/world")).shapes) });
    assert.ok(region.shapeRecords.kind.length > 100);
    assertSameTriangles(region.geometry(), await ask(`v1/meshes/${place}.json?${query}`), names);
    assert.throws(() => new Region(packed).geometry(), /need the world's shapes/);
  });
}

test("a collider has the surface of the server's, with a cross as its box", async (t) => {
  const terrain = await join(t, { position: SHOWROOM });
  const { positions, indices } = await ask("v1/meshes/0/60/30/0.json?collision=true");
  assert.deepEqual(surfaceOf(terrain.regions.get("0/60/30/0").collider()), surfaceOf({ positions, indices }));
});

test("rays meet shapes where the server's do, in the drawn mesh and in the collider", async (t) => {
  const terrain = await join(t, { position: JUMBLE, cells: true });
  const physics = new RAPIER.World({ x: 0, y: 0, z: 0 });
  new TerrainColliders(terrain, physics);
  physics.step();
  const random = seededRandom(6);
  const all = Array.from({ length: 250 }, () => ({
    kind: "ray",
    origin: inJumble(random),
    direction: [0, 0, 0].map(() => random() - 0.5),
    max_distance: 12,
  }));
  const { results } = await ask("v1/queries", { queries: all });
  assert.ok(results.filter((hit) => hit?.distance && hit.contents.rotation >= 128).length > 40);
  for (const [k, { origin, direction }] of all.entries()) {
    assert.equal(Boolean(terrain.materialAt(origin)?.solid), results[k]?.distance === 0);
    if (results[k]?.distance === 0) continue;
    const hit = terrain.pick(origin, direction, { reach: 12 });
    assert.deepEqual(hit?.cell, results[k]?.cell);
    if (!hit) continue;
    assert.ok(Math.abs(hit.distance - results[k].distance) < 1e-4);
    assert.equal(hit.shape !== null, results[k].contents.rotation >= 128);
    const ray = new RAPIER.Ray(...[origin, direction].map(([x, y, z]) => ({ x, y, z })));
    assert.ok(Math.abs(physics.castRay(ray, 999, true).timeOfImpact * Math.hypot(...direction) - hit.distance) < 0.01);
  }
});

test("a plant is picked only if asked for, and gives way to what is built", async (t) => {
  const [ground, plant] = [[1100, 480, 0], [1100, 481, 0]];
  await edit(set(ground, { material: "stone", shape: "block" }), set(plant, { material: "mist", shape: "cross" }));
  const terrain = await join(t, { position: ground });
  const from = [[1100.3, 485, 0.5], [0, -1, 0]];
  const [through, onto] = [terrain.pick(...from), terrain.pick(...from, { stopsAt: () => true })];
  assert.deepEqual([through.cell, through.adjacent, through.shape], [ground, plant, "block"]);
  assert.deepEqual([onto.cell, onto.adjacent, onto.point[1]], [plant, plant, 481 + 13 / 16]);
});

test("predicted shapes, arms and fills are those that the server then sends", async (t) => {
  await edit(fill([1146, 474, -6], [1157, 478, 5], "stone"));
  const terrain = await join(t, { position: [1152, 480, 0], predict: true, light: true });
  const random = seededRandom(7);
  for (let round = 0; round < (process.env.LONG_TESTS ? 200 : 25); round++) {
    const at = [1152, 480, 0].map((cells) => cells + Math.floor(3 * random()) - 2);
    const answer = terrain.edit([set(at, randomShapeOrCell(random, [STONE, 2, LAMP]))]);
    const predicted = drawn(terrain);
    await Promise.all([answer, terrain.settled()]);
    assert.deepEqual(predicted, drawn(terrain), `round ${round}`);
  }
  for (const cell of [{ material: "Planks", shape: "stairs", rotation: 2 }, { material: 3, shape: "wedge" }]) {
    const answer = terrain.edit([set([1152, 483, 0], cell)]);
    const predicted = terrain.cellAt([1152, 483, 0]);
    await answer;
    assert.deepEqual(predicted, await cellAt([1152, 483, 0]));
  }
});

test("a placed shape lies as a player expects", async () => {
  const shapes = new Shapes((await ask("v1/world")).shapes);
  const holds = (name, click, point) => shapes.holds(shapes.find(name).id, rotationFor(name, click), point);
  for (const [x, z] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    const [far, near] = [0.45, -0.45].map((way) => (y) => [0.5 + way * x, y, 0.5 + way * z]);
    const forward = [x + 0.3 * z, -2, z + 0.3 * x];
    const floor = { forward, normal: [0, 1, 0], point: [0.5, 0, 0.5] };
    const [low, high] = [-0.8, -0.2].map((y) => ({ forward, normal: [-x, 0, -z], point: far(y) }));
    assert.deepEqual([far(0.9), near(0.9), near(0.1)].map((at) => holds("stairs", floor, at)), [true, false, true]);
    assert.deepEqual([far(0.1), near(0.1), near(0.9)].map((at) => holds("stairs", high, at)), [true, false, true]);
    assert.deepEqual([low, high].map((click) => holds("slab", click, far(0.9))), [false, true]);
    assert.ok(holds("door", floor, near(0.9)) && holds("torch", low, far(0.5)) && holds("panel", low, far(0.9)));
    assert.ok(holds("rod", low, near(0.5)) && holds("rod", floor, [0.5, 0.9, 0.5]));
    // The ramps that docs/formats.md lists, each falling towards the player.
    assert.equal(rotationFor("wedge", floor), x ? (x < 0 ? 7 : 4) : z < 0 ? 18 : 19);
  }
});

test("a character that steps half a cell climbs slabs and stairs, and passes only an open door", async (t) => {
  const door = (rotation) => fill([1210, 482, 1], [1210, 483, 1], { material: "planks", shape: "door", rotation });
  await edit(
    fill([1200, 479, 0], [1215, 479, 2], "stone"),
    fill([1203, 480, 0], [1203, 480, 2], { material: "stone", shape: "slab" }),
    fill([1204, 480, 0], [1215, 480, 2], "stone"),
    fill([1206, 481, 0], [1206, 481, 2], { material: "stone", shape: "stairs", rotation: 3 }),
    fill([1207, 481, 0], [1215, 481, 2], "stone"),
    fill([1210, 482, 0], [1210, 483, 2], "stone"),
    fill([1213, 482, 0], [1213, 482, 2], "stone"),
    door(1),
  );
  const terrain = await join(t, { position: [1207, 480, 1] });
  const { physics } = new TerrainColliders(terrain, new RAPIER.World({ x: 0, y: 0, z: 0 }));
  const character = new Character(physics, [1201, 480.05, 1.5]);
  const walkEast = () => {
    for (let tick = 0; tick < 200; tick++) {
      physics.step();
      character.walk(0.08, 0, 0.5);
      character.rise(-0.1);
    }
    return character.feet.slice(0, 2).map((cells) => Math.round(10 * cells) / 10);
  };
  assert.deepEqual(walkEast(), [1209.7, 482]);
  await terrain.edit([door(0)]);
  await terrain.settled();
  assert.deepEqual(walkEast(), [1212.7, 482]);
});
