import { connect } from "chunkserve";
import { TerrainGroup } from "chunkserve/three";
import * as THREE from "three";
import { Bag } from "./bag.js";
import { Controls } from "./controls.js";
import { FOX, dataLabels } from "./figures.js";
import { Hands } from "./hands.js";
import { askPlayer, element, say } from "./hud.js";
import { Others } from "./others.js";
import { Pet } from "./pet.js";
import { Walker } from "./walker.js";

const [SKY, DEEP] = [new THREE.Color("#a9d3f5"), new THREE.Color("#17568c")];

const canvas = element("canvas");
const context = /** @type {HTMLCanvasElement} */ (canvas).getContext("webgl2", { alpha: false });
if (!context) throw new Error("this browser has no WebGL 2");

// Who plays, and where they were last time.
const query = new URLSearchParams(location.search);
const guest = localStorage.player ?? `guest${Math.floor(1e6 * Math.random())}`;
const name = query.get("name") || (await askPlayer("Your name (letters and digits)", guest, "\\w{1,24}")) || guest;
query.set("name", (localStorage.player = element("#name").textContent = name));
history.replaceState(null, "", `?${query}`);
const saved = JSON.parse(localStorage.getItem(`place of ${name}`) ?? "null");

async function ask(/** @type {string} */ route, method = "GET") {
  const response = await fetch(`${route}?${new URLSearchParams({ name })}`, { method });
  if (!response.ok) throw new Error(`the game's server answered ${response.status} for the name “${name}”`);
  return response.json();
}

// The world. With `predict`, meshes, colliders and cells show an edit at once, and drop it if it is refused.
const radius = Number(query.get("radius") ?? 10);
const look = { ao: true, light: true, textures: true, normals: true };
const options = { radius, caves: 4, ...look, predict: true, data: true };
export const terrain = await connect("world", { ...options, position: saved?.feet, token: () => ask("token", "POST") });
await terrain.settled();
terrain.addEventListener("state", ({ error }) => say(error ? `Not connected: ${error.message}` : ""));
export const player = new Walker(terrain, terrain.world?.spawn.cell.map((cells) => cells + 0.5) ?? []);
if (saved) player.moveTo(saved.feet);
export const pet = new Pet(player);

// The picture.
const renderer = new THREE.WebGLRenderer({ canvas, context });
export const camera = new THREE.PerspectiveCamera(70, 1, 0.05, 32 * radius + 32);
camera.rotation.set(0, saved?.yaw ?? 0, 0, "YXZ");
camera.position.fromArray(player.eye);
const fog = new THREE.Fog(SKY);
const sun = new THREE.DirectionalLight("#fff3dc", 1.7);
sun.position.set(2, 4, 1);
const cursor = new THREE.Box3Helper(new THREE.Box3(), "black");
export const others = new Others();
const scene = Object.assign(new THREE.Scene(), { fog, background: fog.color });
scene.add(new TerrainGroup(terrain, camera), dataLabels(terrain), others, FOX, cursor);
scene.add(sun, new THREE.HemisphereLight("#e4f0ff", "#a09884", 1.9));
(onresize = () => {
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
})();

// The game.
const bag = new Bag(terrain, () => ask("inventory"), await terrain.fetchTextures());
export const hands = new Hands(player, bag, () => camera.getWorldDirection(new THREE.Vector3()).toArray());
const controls = new Controls(camera, hands);
const place = () => ({ feet: player.feet, yaw: camera.rotation.y });
onpagehide = () => localStorage.setItem(`place of ${name}`, JSON.stringify(place()));
others.join(name, place, () => {
  renderer.setAnimationLoop(null);
  terrain.close();
  onpagehide = null;
  say(`${name} is now playing in another tab. Reload to play here.`);
});

const timer = new THREE.Timer();
renderer.setAnimationLoop((time) => {
  const seconds = THREE.MathUtils.clamp(timer.update(time).getDelta(), 0, 0.25);
  player.advance(seconds, controls.heading, controls.jumps);
  pet.follow(seconds);
  others.advance(seconds);
  FOX.position.fromArray(pet.feet);
  FOX.rotation.y = pet.yaw;
  // The eye eases up a step.
  const [x, y, z] = player.eye;
  camera.position.set(x, THREE.MathUtils.clamp(THREE.MathUtils.damp(camera.position.y, y, 16, seconds), y - 1, y), z);

  const hit = hands.aim();
  cursor.visible = hit !== null;
  if (hit) cursor.box.setFromArray(hit.cell.map((cells) => cells + 0.5)).expandByScalar(0.505);
  const isUnderWater = player.isInWater(player.eye);
  fog.color.copy(isUnderWater ? DEEP : SKY);
  [fog.near, fog.far] = isUnderWater ? [0, 24] : [8 * radius, 16 * radius];
  renderer.render(scene, camera);
});
await bag.refresh();
say("");
