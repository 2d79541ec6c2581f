// Wires the viewer together and runs its frames.

import { Terrain } from "../client/index.js";
import { dropRefusedOptions, linkToAddress, lowerDetailIfDense, readOptions, worldName } from "./address.js";
import { Builder } from "./builder.js";
import { Camera } from "./camera.js";
import { showDataAt } from "./cell_data.js";
import { Clock } from "./clock.js";
import { Controls } from "./controls.js";
import * as hud from "./hud.js";
import { Renderer } from "./renderer.js";
import { Scene } from "./scene.js";
import { lastRefusal, linkSignIn, storedToken } from "./sign_in.js";
import { allowedBox, clearOfSurfaces, isCramped } from "./surroundings.js";
import { Textures } from "./textures.js";
import { Tools } from "./tools.js";
import { add } from "./vectors.js";
import { ONLY_LOOKING } from "./wording.js";

const ABOVE_SPAWN = [0.5, 26, 0.5];
const LONGEST_STEP_SECONDS = 0.25;
const [LEFT_BUTTON, RIGHT_BUTTON] = [0, 2];
const OPTION_NOTICE_MS = 15_000;
const WAITING_INK = [1, 0.85, 0.2];
const BOX_INK = [1, 0.5, 0.1];

function start() {
  const options = readOptions();
  if (options.notice) hud.flash(options.notice, OPTION_NOTICE_MS);
  if (worldName()) hud.showWorldName(worldName());
  const canvas = hud.element("view");
  const gl = canvas.getContext("webgl2", {
    alpha: false, antialias: false, depth: false, powerPreference: "high-performance",
  });
  if (!gl) throw new Error("the viewer needs WebGL2, which this browser lacks or has turned off");
  // The URL holds the position and the tab holds the token, so a reload loses nothing.
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => location.reload());

  const camera = new Camera();
  const clock = new Clock(options.hour);
  linkToAddress(camera, clock);
  const terrain = new Terrain(new URL(".", location.href), {
    ...options.stream, position: camera.position, token: storedToken(), geometry: false, cells: true, data: true,
  });
  const scene = new Scene(gl);
  const textures = new Textures(gl, terrain, { plain: options.plain, onLoad: showPalette });
  const renderer = new Renderer(gl, scene, textures, options);
  const builder = new Builder(terrain);
  const onUndo = () => builder.undo();
  const tools = new Tools(terrain, { onUndo });
  const controls = new Controls(canvas, camera, {
    onClick, onKey, onUndo, onWheel: (steps) => tools.chooseNext(steps),
  });
  hud.element("speed").onclick = () => controls.switchSpeed();
  hud.element("spawn").onclick = goToSpawn;
  linkSignIn(terrain);

  let mistake;
  terrain.addEventListener("mistake", (event) => (mistake = event.mistake));
  terrain.addEventListener("update", ({ put, remove }) => scene.apply(put, remove));
  terrain.addEventListener("update", ({ omitted }) => lowerDetailIfDense(omitted));
  terrain.addEventListener("state", ({ error }) => error && dropRefusedOptions(error));
  terrain.addEventListener("world", () => {
    if (!camera.position) goToSpawn();
    terrain.move(camera.position);
  });
  terrain.addEventListener("palette", () => {
    if (options.stream.textures !== "false") textures.refresh();
    showPalette();
  });

  function goToSpawn() {
    if (terrain.world) camera.place({ position: add(terrain.world.spawn.cell, ABOVE_SPAWN), yaw: 0, pitch: -10 });
  }

  function showPalette() {
    scene.setPalette(terrain.palette, textures.strip !== null);
    tools.setPalette(terrain.palette, textures.strip);
  }

  function picked() {
    const isUseful = tools.enabled || terrain.cellsWithData.size > 0;
    if (!isUseful || !controls.cursor || !camera.position) return {};
    const ray = camera.rayThrough(controls.cursor, canvas.clientWidth / canvas.clientHeight);
    return builder.aim(camera.position, ray, tools.material);
  }

  function onClick(button) {
    if (!terrain.grant || ![LEFT_BUTTON, RIGHT_BUTTON].includes(button)) return;
    if (!tools.enabled) return hud.flash(ONLY_LOOKING);
    const { hit, site } = picked();
    const { material, shape } = tools;
    const places = button === (tools.tapPlaces ? LEFT_BUTTON : RIGHT_BUTTON);
    if (!(places ? site : hit)) hud.flash("There is nothing within reach there. Fly closer.");
    else if (!places) builder.dig(hit);
    else if (material) builder.place(site, { material, shape, rotation: tools.rotationAt(site), eye: camera.position });
    else hud.flash("Your token lets you dig, but not place.");
  }

  function onKey({ code, shiftKey }) {
    if (code === "KeyT") clock.set(clock.hour + (shiftKey ? -1 : 1));
    if (code === "KeyV") controls.switchSpeed();
    if (code === "KeyP") goToSpawn();
    if (code === "KeyL") hud.toggle("levels");
    if (code === "KeyB") hud.toggle("borders");
    if (code === "KeyH") hud.togglePanels();
    if (code === "KeyQ") tools.switchShape(shiftKey ? -1 : 1);
    if (code === "KeyR") tools.rotate(shiftKey ? -1 : 1);
    if (/^Digit[1-9]$/.test(code)) tools.choose(code.at(-1) - 1);
  }

  const stillness = matchMedia("(prefers-reduced-motion: reduce)");
  let drawn;
  let draws = 0;

  /** Draws only if the picture would differ, which with still water and clouds is seldom. */
  function draw(nowMs, medium) {
    const box = allowedBox(terrain, camera.position);
    const aim = picked();
    showDataAt(terrain, aim.hit?.cell);
    const settings = {
      seconds: stillness.matches ? 0 : nowMs / 1000,
      showLevels: hud.isOn("levels"),
      showBorders: hud.isOn("borders"),
      hour: clock.hour,
      medium,
      box,
      outlines: [
        ...(tools.enabled ? tools.outlines(aim) : []),
        ...builder.waiting.map((cell) => ({ cell, ink: WAITING_INK })),
        ...(box ? [{ ...box, ink: BOX_INK }] : []),
      ],
    };
    const seen = Object.assign(new Camera(), camera, { position: clearOfSurfaces(terrain, camera.position) });
    const picture = JSON.stringify([seen, settings, scene.version, canvas.clientWidth, canvas.clientHeight]);
    if (picture !== drawn || renderer.hasWorkLeft(camera.position, clock.hour)) draws = renderer.draw(seen, settings);
    drawn = picture;
  }

  function frame(nowMs, previousMs = nowMs) {
    if (gl.isContextLost()) throw new Error("the graphics driver dropped the page; reload, or try a smaller radius");
    let { state } = terrain;
    let { notice } = builder;
    if (camera.position) {
      controls.advance(Math.min((nowMs - previousMs) / 1000, LONGEST_STEP_SECONDS));
      terrain.move(camera.position);
      const medium = terrain.materialAt(camera.position);
      camera.isCramped = isCramped(terrain, camera.position);
      if (medium?.solid) notice ||= `You are inside ${medium.name}. Fly up or back to get out.`;
      draw(nowMs, medium);
      const { revision, receivedBytes: bytes } = terrain;
      const speed = controls.cellsPerSecond;
      hud.showStats({ ...camera, regions: scene.regions.size, faces: scene.faces, draws, bytes, revision, speed });
      const isUnfinished = textures.isLoading || renderer.hasWorkLeft(camera.position, clock.hour);
      state = terrain.state === "ready" && isUnfinished ? "loading" : terrain.state;
    }
    hud.showState(state, terrain.error, { mistake, notice, refusal: lastRefusal() });
    requestAnimationFrame((nextMs) => frame(nextMs, nowMs));
  }

  requestAnimationFrame(frame);
}

addEventListener("error", (event) => hud.showState("failed", event.error ?? event));
start();
