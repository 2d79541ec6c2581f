// Shows the export in terrain/ beside this page. Drag to pan, right-drag to turn, scroll to come closer.
// The query may give another tileset's URL as `tileset`, and `at` and `from` as x,y,z in cells.

import { TilesRenderer } from "3d-tiles-renderer/three";
import * as THREE from "three";
import { MapControls } from "three/addons/controls/MapControls.js";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const RETRY_MS = 2000;

const query = new URLSearchParams(location.search);
const status = /** @type {HTMLOutputElement} */ (document.querySelector("output"));

const renderer = new THREE.WebGLRenderer({ antialias: true });
document.body.append(renderer.domElement);

const scene = new THREE.Scene();
scene.background = new THREE.Color("#bcd8f5");
const sun = new THREE.DirectionalLight("#fff2dd", 2.2);
sun.position.set(-2, 2, 1);
scene.add(sun, new THREE.HemisphereLight("#dcebff", "#80705c", 1.4));

export const camera = new THREE.PerspectiveCamera(60, 1, 1, 20_000);
const controls = new MapControls(camera, renderer.domElement);
controls.zoomToCursor = true;
controls.minDistance = 5;

const root = new URL(query.get("tileset") ?? "terrain/tileset.json", location.href).href;
const tiles = new TilesRenderer(root);
tiles.manager.addHandler(/\.glb/, new GLTFLoader(tiles.manager).setMeshoptDecoder(MeshoptDecoder));
// An export rewrites the root in place. All other files are named by their content, and may be cached.
tiles.registerPlugin({
  /** @type {(url: string, options: RequestInit) => Promise<Response>} */
  fetchData: (url, options) => fetch(url, url === root ? { ...options, cache: "no-cache" } : options),
});
tiles.setCamera(camera);
// Tiles are z-up. Turned back, the scene's coordinates are the world's cells.
tiles.group.rotation.x = -Math.PI / 2;
scene.add(tiles.group);

let failure = "";
let waitingForFrame = false;

/** @param {string} name */
function pointIn(name) {
  const text = query.get(name);
  return text ? new THREE.Vector3().fromArray(text.split(",").map(Number)) : null;
}

function lookAtTiles() {
  const box = new THREE.Box3();
  tiles.getBoundingBox(box);
  box.applyMatrix4(tiles.group.matrixWorld);
  // Only the top of it, since a shaft or a large world's box may reach down to the floor.
  box.min.y = Math.max(box.min.y, box.max.y - 300);
  controls.target.copy(pointIn("at") ?? box.getCenter(new THREE.Vector3()));
  const offset = new THREE.Vector3(0, 0.6, 0.8).multiplyScalar(Math.min(box.min.distanceTo(box.max), 800));
  camera.position.copy(pointIn("from") ?? offset.add(controls.target));
  controls.update();
}

/** The controls zoom and pan by a share of the way to their target, so that has to lie on the ground. */
function targetTheGround() {
  const ray = new THREE.Raycaster(camera.position, camera.getWorldDirection(new THREE.Vector3()));
  const [hit] = ray.intersectObject(tiles.group);
  if (hit) controls.target.copy(hit.point);
}

function draw() {
  if (waitingForFrame) return;
  waitingForFrame = true;
  requestAnimationFrame(() => {
    waitingForFrame = false;
    camera.updateMatrixWorld();
    tiles.group.updateMatrixWorld();
    tiles.update();
    renderer.render(scene, camera);
    const isLoading = !tiles.root || tiles.loadProgress < 1;
    status.textContent = failure || (isLoading ? "loading" : `${tiles.visibleTiles.size} tiles`);
  });
}

function resize() {
  renderer.setSize(innerWidth, innerHeight);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
  tiles.setResolutionFromRenderer(camera, renderer);
  draw();
}

tiles.addEventListener("load-root-tileset", lookAtTiles);
tiles.addEventListener("load-error", ({ tile, url }) => {
  failure = `cannot load ${url}; trying again`;
  draw();
  setTimeout(() => {
    failure = "";
    // A tile that is not in the cache is asked for anew.
    if (tile) tiles.lruCache.remove(tile);
    else tiles.resetFailedTiles();
    draw();
  }, RETRY_MS);
});
tiles.addEventListener("needs-update", draw);
controls.addEventListener("start", targetTheGround);
controls.addEventListener("change", draw);
addEventListener("resize", resize);
resize();
