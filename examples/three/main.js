// Drag to pan, right-drag to turn. The query may give server, radius, and at=x,y,z in cells.

import * as THREE from "three";
import { MapControls } from "three/addons/controls/MapControls.js";
import { Terrain } from "./terrain.js";

const query = new URLSearchParams(location.search);
const server = query.get("server") ?? "http://127.0.0.1:8000";
const radius = Number(query.get("radius") ?? 8);
const status = document.querySelector("output");
const sky = new THREE.Color("#bcd8f5");

const renderer = new THREE.WebGLRenderer({ antialias: true });
document.body.append(renderer.domElement);

const scene = new THREE.Scene();
scene.background = sky;
scene.fog = new THREE.Fog(sky, 12 * radius, 16 * radius);
const sun = new THREE.DirectionalLight("#fff2dd", 2.2);
sun.position.set(-2, 2, 1);
scene.add(sun, new THREE.HemisphereLight("#dcebff", "#80705c", 1.4));

const world = await fetch(`${server}/v1/world`).then(
  (response) => response.json(),
  (error) => {
    status.textContent = `cannot reach ${server}`;
    throw error;
  },
);
const camera = new THREE.PerspectiveCamera(60, 1, 0.25, 4096);
const controls = new MapControls(camera, renderer.domElement);
controls.target.fromArray(query.get("at")?.split(",").map(Number) ?? world.spawn.cell);
camera.position.set(0, 24, 32).add(controls.target);
controls.update();

const terrain = new Terrain(server, controls.target, { radius, ao: true }, (text) => {
  status.textContent = text;
  draw();
});
scene.add(terrain);

let waitingForFrame = false;

function draw() {
  if (waitingForFrame) return;
  waitingForFrame = true;
  requestAnimationFrame(() => {
    waitingForFrame = false;
    terrain.follow(controls.target);
    renderer.render(scene, camera);
  });
}

function resize() {
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
  draw();
}

controls.addEventListener("change", draw);
addEventListener("resize", resize);
resize();
