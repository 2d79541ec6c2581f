import { connect, filled } from "chunkserve";
import { TerrainGroup } from "chunkserve/three";
import * as THREE from "three";
import { PointerLockControls } from "three/addons/controls/PointerLockControls.js";
import { Player } from "./player.js";

/** @import { Cell, TerrainError, Vector } from "chunkserve" */

const [SKY, DEEP] = [new THREE.Color("#a9d3f5"), new THREE.Color("#17568c")];

const query = new URLSearchParams(location.search);
const name = query.get("name") ?? (localStorage.player ??= `guest${Math.floor(1e6 * Math.random())}`);
const radius = Number(query.get("radius") ?? 10);
const element = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const say = (/** @type {string} */ text) => (element("#message").textContent = text);

async function ask(/** @type {string} */ route, method = "GET") {
  const response = await fetch(`${route}?${new URLSearchParams({ name })}`, { method });
  if (!response.ok) throw new Error(`the game's server answered ${response.status} for the name “${name}”`);
  return response.json();
}

// The world. With `predict`, meshes, colliders and cells show an edit at once, and drop it if it is refused.
const options = { radius, ao: true, light: true, textures: true, predict: true, token: () => ask("token", "POST") };
export const terrain = await connect("world", options).catch((error) => {
  say(`Cannot join: ${error.message}`);
  throw error;
});
await terrain.settled();
terrain.addEventListener("state", ({ error }) => say(error ? `Not connected: ${error.message}` : ""));
export const player = new Player(terrain, terrain.world?.spawn.cell.map((cells) => cells + 0.5) ?? []);

// The picture.
const canvas = element("canvas");
const renderer = new THREE.WebGLRenderer({ canvas, antialias: true });
export const camera = new THREE.PerspectiveCamera(70, 1, 0.05, 32 * radius + 32);
camera.rotation.order = "YXZ";
camera.position.fromArray(player.eye);
const fog = new THREE.Fog(SKY);
const sun = new THREE.DirectionalLight("#fff3dc", 1.7);
sun.position.set(2, 4, 1);
const cursor = new THREE.Box3Helper(new THREE.Box3(), "black");
const scene = Object.assign(new THREE.Scene(), { fog, background: fog.color });
scene.add(new TerrainGroup(terrain, camera), sun, new THREE.HemisphereLight("#e4f0ff", "#a09884", 1.9), cursor);
(onresize = () => {
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
})();

// The inventory, which only the backend changes.
/** @type {Record<string, number>} */
let held = await ask("inventory");
let chosen = 0;
const strip = URL.createObjectURL((await terrain.fetchTextures()) ?? new Blob());

function showBag() {
  const slots = Object.entries(held).map(([material, count], index) => {
    const { color, layers } = terrain.material(material) ?? {};
    const slot = Object.assign(document.createElement("div"), { textContent: `${count}\n${material}` });
    slot.style.background = `${layers ? `url(${strip}) 0 ${-58 * layers.side}px / 58px` : ""} ${color}`;
    slot.classList.toggle("chosen", index === chosen);
    return slot;
  });
  element("#bag").replaceChildren(...slots);
}

// Digging and building. `expect` keeps two players from both getting the same cell.
const aim = () => terrain.pick(player.eye, camera.getWorldDirection(new THREE.Vector3()).toArray(), { reach: 6 });

async function change(/** @type {Vector} */ at, /** @type {Cell | "air"} */ cell) {
  try {
    await terrain.edit([{ op: "set", at, cell, expect: terrain.cellAt(at) }]);
    say("");
    held = await ask("inventory");
    showBag();
  } catch (error) {
    const { kind, message } = /** @type {TerrainError} */ (error);
    say(kind === "conflict" ? "Somebody was quicker." : message);
  }
}

function build(/** @type {Vector} */ at) {
  const [cell, material] = [terrain.cellAt(at), terrain.material(Object.keys(held)[chosen])];
  const built = cell && material && filled(cell, material.id, (side) => !terrain.material(side)?.solid);
  if (built && !player.touches(at)) change(at, built);
}

// The controls.
const mouse = new PointerLockControls(camera, canvas);
const keys = new Set();
onblur = () => keys.clear();
onkeyup = ({ code }) => keys.delete(code);
onkeydown = ({ code }) => {
  keys.add(code);
  if (/^Digit[1-9]/.test(code)) chosen = Math.min(Number(code[5]), Object.keys(held).length) - 1;
  showBag();
};
oncontextmenu = () => false;
document.onpointerlockchange = () => (element("#help").hidden = Boolean(document.pointerLockElement));
onmousedown = ({ button }) => {
  const hit = aim();
  if (!mouse.isLocked) mouse.lock();
  else if (hit && button === 0) change(hit.cell, "air");
  else if (hit && button === 2) build(hit.adjacent);
};

const timer = new THREE.Timer();
renderer.setAnimationLoop((time) => {
  const axis = (/** @type {string} */ plus, /** @type {string} */ minus) => +keys.has(plus) - +keys.has(minus);
  const heading = new THREE.Vector3(axis("KeyD", "KeyA"), 0, axis("KeyS", "KeyW")).normalize();
  heading.applyAxisAngle(camera.up, camera.rotation.y);
  const seconds = THREE.MathUtils.clamp(timer.update(time).getDelta(), 0, 0.25);
  player.advance(seconds, heading, keys.has("Space"));
  // The eye eases up a step.
  const [x, y, z] = player.eye;
  camera.position.set(x, Math.min(y, THREE.MathUtils.damp(camera.position.y, y, 16, seconds)), z);

  const hit = aim();
  cursor.visible = hit !== null;
  if (hit) cursor.box.setFromArray(hit.cell.map((cells) => cells + 0.5)).expandByScalar(0.505);
  const isUnderWater = terrain.materialAt(player.eye)?.solid === false;
  fog.color.copy(isUnderWater ? DEEP : SKY);
  [fog.near, fog.far] = isUnderWater ? [0, 24] : [8 * radius, 16 * radius];
  renderer.render(scene, camera);
});
say("");
showBag();
