// Wires the viewer together and runs its frames.

import { linkToAddress, readOptions } from "./address.js";
import { Camera } from "./camera.js";
import { Connection } from "./connection.js";
import { Controls } from "./controls.js";
import * as hud from "./hud.js";
import { pick } from "./picking.js";
import { Renderer } from "./renderer.js";
import { Scene } from "./scene.js";
import { Tools } from "./tools.js";
import { add } from "./vectors.js";

const ABOVE_SPAWN = [0.5, 26, 0.5];
const LONGEST_STEP_SECONDS = 0.25;
const [LEFT_BUTTON, RIGHT_BUTTON] = [0, 2];

function start() {
  const options = readOptions();
  const canvas = hud.element("view");
  const gl = canvas.getContext("webgl2", { antialias: false, depth: false, powerPreference: "high-performance" });
  if (!gl) throw new Error("the viewer needs WebGL2, which this browser lacks or has turned off");
  // The URL holds the position and the tab holds the token, so a reload loses nothing.
  canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  canvas.addEventListener("webglcontextrestored", () => location.reload());

  const camera = new Camera();
  const scene = new Scene(gl);
  const renderer = new Renderer(gl, scene, options);
  const tools = new Tools({ onToken: () => connection.state === "failed" && connection.open() });
  const connection = new Connection(scene, camera, options.stream, {
    onSpawn: ({ cell }) => camera.place({ position: add(cell, ABOVE_SPAWN), yaw: 0, pitch: -10 }),
    onUnauthorized: () => tools.signOut(),
    onPalette(palette) {
      scene.setPalette(palette);
      tools.setPalette(palette);
    },
  });
  const controls = new Controls(canvas, camera, { onClick, onKey, onWheel: (steps) => tools.chooseNext(steps) });

  function picked() {
    if (!tools.enabled || !controls.cursor || !camera.position) return null;
    return pick(scene, camera.position, camera.rayThrough(controls.cursor, canvas.width / canvas.height));
  }

  function onClick(button) {
    const target = picked();
    if (target && button === LEFT_BUTTON) tools.dig(target);
    if (target && button === RIGHT_BUTTON) tools.place(target);
  }

  function onKey({ code, shiftKey }) {
    if (code === "KeyL") hud.toggle("levels");
    if (code === "KeyB") hud.toggle("borders");
    if (code === "KeyH") hud.togglePanels();
    if (code === "KeyQ") tools.switchShape();
    if (code === "KeyR") tools.rotate(shiftKey ? -1 : 1);
    if (/^Digit[1-9]$/.test(code)) tools.choose(code.at(-1) - 1);
  }

  const stillness = matchMedia("(prefers-reduced-motion: reduce)");
  let drawn;
  let draws = 0;

  /** Draws only if the picture would differ, which with still water and clouds is seldom. */
  function draw(nowMs) {
    const target = picked();
    const settings = {
      seconds: stillness.matches ? 0 : nowMs / 1000,
      showLevels: hud.isOn("levels"),
      showBorders: hud.isOn("borders"),
      outlines: target ? tools.outlines(target) : [],
    };
    const picture = JSON.stringify([camera, settings, scene.version, canvas.clientWidth, canvas.clientHeight]);
    if (picture !== drawn || renderer.hasWorkLeft(camera.position)) draws = renderer.draw(camera, settings);
    drawn = picture;
  }

  function frame(nowMs, previousMs = nowMs) {
    if (gl.isContextLost()) throw new Error("the graphics driver dropped the page; reload, or try a smaller radius");
    let { state } = connection;
    if (camera.position) {
      controls.advance(Math.min((nowMs - previousMs) / 1000, LONGEST_STEP_SECONDS));
      connection.follow();
      draw(nowMs);
      const { revision, receivedBytes: bytes } = connection;
      hud.showStats({ ...camera, regions: scene.regions.size, faces: scene.faces, draws, bytes, revision });
      state = connection.state === "ready" && renderer.hasWorkLeft(camera.position) ? "loading" : connection.state;
    }
    hud.showState(state, connection.trouble, connection.mistake);
    requestAnimationFrame((nextMs) => frame(nextMs, nowMs));
  }

  linkToAddress(camera);
  connection.open();
  requestAnimationFrame(frame);
}

addEventListener("error", (event) => hud.showState("failed", event.error ?? event));
start();
