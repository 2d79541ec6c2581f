// What the Node tests share. test_node.py starts their server, and names it in the environment.

import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createConnection, createServer } from "node:net";
import WebSocket from "ws";
import { connect } from "../../clients/js/src/index.js";

export { WebSocket };
export const { WORLD_URL, WORLD_SECRET } = process.env;

export function mint(claims = { role: "admin" }) {
  const encoded = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const signed = `${encoded({ alg: "HS256" })}.${encoded(claims)}`;
  return `${signed}.${createHmac("sha256", WORLD_SECRET).update(signed).digest("base64url")}`;
}

export function playerToken(sub, { seconds = 600, ...claims } = {}) {
  const box = { min: [-2048, -2048, -2048], max: [2047, 2047, 2047] };
  return mint({ role: "player", sub, exp: Date.now() / 1000 + seconds, box, ...claims });
}

/** Asks the server as an admin, with none of the package's code. */
export async function ask(path, body) {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  // The server would close a kept connection unnoticed, while a long comparison holds this thread.
  const headers = { Authorization: `Bearer ${mint()}`, Connection: "close" };
  const response = await fetch(`${WORLD_URL}/${path}`, { headers, ...post });
  assert.equal(response.status, 200, response.ok ? "" : await response.text());
  return path.includes(".quads") ? new Uint8Array(await response.arrayBuffer()) : response.json();
}

export const set = (at, cell, more) => ({ op: "set", at, cell, ...more });
export const fill = (min, max, cell) => ({ op: "fill", min, max, cell });
export const edit = (...ops) => ask("v1/edits", { ops });
export const cellAt = (at) => ask(`v1/cells/${at.join("/")}`);

/** A settled terrain, which is closed with the test. */
export async function join(test, { url = WORLD_URL, ...options } = {}) {
  const terrain = await connect(url, { WebSocket, radius: 1, token: mint(), ...options });
  test.after(() => terrain.close());
  await terrain.settled();
  return terrain;
}

export async function reaches(terrain, state) {
  while (terrain.state !== state) await once(terrain, "state");
}

export function record(terrain, type) {
  const events = [];
  terrain.addEventListener(type, (event) => events.push(event));
  return events;
}

export function seededRandom(seed) {
  return () => (seed = (48271 * seed) % 2147483647) / 2147483647;
}

/** A relay to the server. `onRequest(text)` may return "hold", "mute" or an HTTP answer for that connection. */
export async function relay(test) {
  const sockets = new Set();
  const line = {
    isFrozen: false,
    onRequest: () => undefined,
    cut: () => sockets.forEach((socket) => socket.destroy()),
    freeze(isFrozen) {
      line.isFrozen = isFrozen;
      for (const socket of sockets) socket[isFrozen ? "pause" : "resume"]();
    },
  };
  const listener = createServer((client) => {
    const server = createConnection(new URL(WORLD_URL).port, "127.0.0.1");
    let fault;
    client.on("data", (data) => {
      if (/^(GET|POST) /.test(data)) fault = line.onRequest(String(data));
      if (fault?.startsWith("HTTP")) client.end(fault);
      else if (fault !== "hold") server.write(data);
    });
    server.on("data", (data) => (fault === "mute" ? client.destroy() : client.write(data)));
    for (const [socket, other] of [[client, server], [server, client]]) {
      sockets.add(socket);
      socket.on("error", () => {}).on("close", () => other.end());
      if (line.isFrozen) socket.pause();
    }
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  test.after(() => {
    listener.close();
    line.cut();
  });
  return Object.assign(line, { url: `http://127.0.0.1:${listener.address().port}` });
}

/** Each triangle's three corners. */
export function trianglesOf({ positions, indices }, origin = [0, 0, 0]) {
  const corner = (at) => origin.map((cells, axis) => cells + positions[3 * indices[at] + axis]);
  return Array.from({ length: indices.length / 3 }, (_, k) => [0, 1, 2].map((j) => corner(3 * k + j)));
}

/** Area and its moments for each plane and material. They are the same however a surface is cut into faces. */
export function surfaceOf(mesh, origin) {
  const sums = {};
  for (const [k, [a, b, c]] of trianglesOf(mesh, origin).entries()) {
    const [p, q] = [b, c].map((corner) => corner.map((x, axis) => x - a[axis]));
    const normal = [0, 1, 2].map((i) => p[(i + 1) % 3] * q[(i + 2) % 3] - p[(i + 2) % 3] * q[(i + 1) % 3]);
    const [way, area] = [normal.map(Math.sign), Math.max(...normal.map(Math.abs))];
    const height = way.reduce((sum, x, axis) => sum + x * a[axis], 0);
    const key = `${way} ${height} ${mesh.materials?.[mesh.indices[3 * k]]}`;
    const moments = [1, ...a.map((x, axis) => x + b[axis] + c[axis])];
    sums[key] = moments.map((moment, i) => (sums[key]?.[i] ?? 0) + area * moment);
  }
  return sums;
}

export function drawn(terrain) {
  const regions = [...terrain.regions.values()].filter((region) => region.geometry().indices.length);
  return Object.fromEntries(regions.map((region) => [region.id, surfaceOf(region.geometry())]));
}

function rowsOf(mesh, names) {
  const rows = Array.from({ length: mesh.indices.length / 3 }, () => []);
  for (const name of names) {
    const width = (3 * mesh[name].length) / mesh.positions.length;
    mesh.indices.forEach((vertex, at) => {
      for (let k = 0; k < width; k++) rows[Math.floor(at / 3)].push(mesh[name][width * vertex + k]);
    });
  }
  return rows.sort((a, b) => {
    const first = a.findIndex((x, i) => Math.abs(x - b[i]) > 0.02);
    return first < 0 ? 0 : a[first] - b[first];
  });
}

/** Compares the positions and the arrays that are named, triangle by triangle, in any order. */
export function assertSameTriangles(built, served, names) {
  const [ours, theirs] = [built, served].map((mesh) => rowsOf(mesh, ["positions", ...names]));
  assert.ok(theirs.length > 100);
  assert.equal(ours.length, theirs.length);
  const wrong = ours.findIndex((row, k) => row.some((x, i) => !(Math.abs(x - theirs[k][i]) < 0.01)));
  assert.equal(wrong, -1, `${ours[wrong]}\n${theirs[wrong]}`);
}

export function randomCell(random, materials) {
  const choice = () => materials[Math.floor(random() * materials.length)];
  const side_a = choice();
  return { type: 1, rotation: Math.floor(24 * random()), side_a, side_b: random() < 0.5 ? side_a : choice() };
}
