import assert from "node:assert/strict";
import { before, test } from "node:test";
import { PerspectiveCamera, Raycaster, Scene, Vector3 } from "three";
import { Region, filled, readQuads } from "../../clients/js/src/index.js";
import { TerrainGroup } from "../../clients/js/src/three.js";
import {
  ask, assertSameTriangles, cellAt, edit, fill, join, randomCell, seededRandom, set, surfaceOf,
} from "./support.mjs";

// A jumble of wedges in the chunk -20, 20, 3: air, stone, glass, lamp, lattice, and mist, which is not solid.
const CORNER = [-320, 320, 48];
const MATERIALS = [0, 0, 0, 3, 3, 6, 24, 25, 40];
const inJumble = (random) => CORNER.map((cells) => cells + 8 * random());

before(() => {
  const random = seededRandom(1);
  const ops = Array.from({ length: 600 }, () => set(inJumble(random).map(Math.floor), randomCell(random, MATERIALS)));
  return edit(...ops);
});

for (const [place, query, names] of [
  ["0/-20/20/3", "ao=true&uv=true&light=true", ["ao", "uvs", "sky", "lamp"]],
  ["0/-20/20/3", "uv=true&greedy=false&textures=true", ["uvs"]],
  ["0/0/1/0", "ao=true&light=true", ["ao", "sky", "lamp"]],
  ["2/0/0/0", "uv=true&textures=true", ["uvs"]],
]) {
  test(`geometry of ${place} with ${query} has the triangles of the server's .json`, async () => {
    const [packed] = readQuads(await ask(`v1/meshes/${place}.quads?${query}&normals=true`));
    const theirs = await ask(`v1/meshes/${place}.json?${query}`);
    assertSameTriangles(new Region(packed).geometry(), theirs, ["materials", "normals", ...names]);
  });
}

test("groups hold the triangles of their materials, and sides go by where a face looks", async (t) => {
  const terrain = await join(t, { position: CORNER, textures: true });
  const { groups, indices, materials, normals, sides } = terrain.regions.get("0/-20/20/3").geometry();
  assert.deepEqual(groups.map(({ group }) => group), ["opaque", "emissive", "cutout", "translucent"]);
  assert.equal(groups.reduce((sum, { count }) => sum + count, 0), indices.length);
  for (const { group, start, count } of groups) {
    for (const vertex of indices.subarray(start, start + count)) {
      assert.equal(terrain.material(materials[vertex]).group, group);
      const up = normals[3 * vertex + 1];
      assert.equal(sides[vertex], up > 0 ? 0 : up < 0 ? 2 : 1);
    }
  }
  const strip = Buffer.from(await (await terrain.fetchTextures()).arrayBuffer());
  assert.equal(strip.readUInt32BE(20), terrain.textures.size * terrain.textures.layers);
});

test("levels 2 and 3 take the top texture on all sides, as the server's .glb does", async () => {
  for (const level of [1, 2, 3]) {
    const [packed] = readQuads(await ask(`v1/meshes/${level}/0/0/0.quads?textures=true`));
    assert.equal(new Region(packed).geometry().sides.some(Boolean), level === 1);
  }
});

test("a file that is cut, too long or of another kind is refused", async () => {
  const file = await ask("v1/meshes/0/-20/20/3.quads");
  for (let length = 0; length < file.length; length += length < 80 ? 1 : 97) {
    assert.throws(() => readQuads(file.subarray(0, length)), /cut short/);
  }
  assert.throws(() => readQuads(Uint8Array.of(...file, 0)), /goes on after/);
  assert.throws(() => readQuads(file.with(0, 0)), /not \.quads/);
  assert.throws(() => readQuads(file.with(4, 5)), /version 5/);
  assert.throws(() => readQuads(file.with(12 + 31, 127)), /damaged/);
});

test("a collider is the surface of the server's, and leaves out what is not solid", async (t) => {
  await edit(fill([640, 320, 0], [647, 322, 7], "stone"), fill([640, 323, 0], [644, 324, 9], "mist"));
  const terrain = await join(t, { position: [640, 320, 0], radius: 4 });
  const { positions, indices } = await ask("v1/meshes/0/40/20/0.json?collision=true");
  assert.deepEqual(surfaceOf(terrain.regions.get("0/40/20/0").collider()), surfaceOf({ positions, indices }));
  terrain.move([0, 0, 0]);
  await terrain.settled();
  assert.equal([...terrain.regions.values()].find(({ level }) => level === 1).collider(), null);
});

test("picking and reading cells agree with the server", async (t) => {
  const terrain = await join(t, { position: CORNER, cells: true });
  const random = seededRandom(2);
  const rays = Array.from({ length: 400 }, () => ({
    kind: "ray",
    origin: inJumble(random),
    direction: [0, 0, 0].map(() => random() - 0.5),
  })).filter(({ origin }) => !terrain.materialAt(origin)?.solid);
  const { results } = await ask("v1/queries", { queries: rays.map((ray) => ({ ...ray, max_distance: 20 })) });
  assert.ok(results.filter(Boolean).length > 100);
  for (const [k, { origin, direction }] of rays.entries()) {
    const hit = terrain.pick(origin, direction, { reach: 20 });
    assert.deepEqual(hit?.cell, results[k]?.cell);
    if (!hit) continue;
    assert.ok(Math.abs(hit.distance - results[k].distance) < 1e-4);
    assert.deepEqual(terrain.cellAt(hit.cell), results[k].contents);
    assert.ok(filled(terrain.cellAt(hit.adjacent), 3, (side) => !terrain.material(side)?.solid));
  }
  assert.equal(terrain.cellAt([0, 0, 0]), undefined);
});

test("the cells that are held follow the player and the edits", async (t) => {
  const terrain = await join(t, { position: [0, 0, 0], cells: true });
  terrain.move([4096 + 100, -20, 0]);
  await terrain.settled();
  assert.equal(terrain.cellAt([0, 0, 0]), undefined);
  await edit(set([101, -30, 1], { type: 9, rotation: 5, side_a: 3, side_b: 2 }));
  await terrain.settled();
  assert.deepEqual(terrain.cellAt([4096 + 101.5, -29.5, 1]), await cellAt([101, -30, 1]));
});

test("the three.js group follows a camera, also when it is moved and scaled", async (t) => {
  await edit(fill([800, 320, 0], [803, 322, 3], "brick"));
  const terrain = await join(t, { position: CORNER });
  const camera = new PerspectiveCamera();
  const group = new TerrainGroup(terrain, camera);
  const scene = new Scene().add(group);
  let freed = 0;
  for (const mesh of group.children) mesh.geometry.addEventListener("dispose", () => freed++);
  const held = group.children.length;

  group.scale.setScalar(0.5);
  group.position.set(-400, 0, 0);
  camera.position.set(0.7, 165, 0.6);
  scene.updateMatrixWorld();
  await terrain.settled();
  scene.updateMatrixWorld();
  const [hit] = new Raycaster(camera.position, new Vector3(0, -1, 0)).intersectObject(group);
  assert.equal(hit.point.y, 323 / 2);
  assert.deepEqual(group.children.map(({ name }) => name), [...terrain.regions.keys()]);
  assert.ok(held > 0 && freed === held);
  group.dispose();
  assert.equal(group.children.length, 0);
});
