// Keys, mouse and touch.

import * as THREE from "three";
import { PointerLockControls } from "three/addons/controls/PointerLockControls.js";
import { element } from "./hud.js";

/** @import { Hands } from "./hands.js" */

const [STICK_PIXELS, RADIANS_PER_PIXEL] = [50, 0.006];

export class Controls {
  #keys = new Set();
  /** How far a finger on the left half has been dragged. */
  #stick = new THREE.Vector3();

  /** @param {THREE.Camera} camera @param {Hands} hands */
  constructor(camera, hands) {
    const [{ bag, player }, canvas, keys] = [hands, element("canvas"), this.#keys];
    const mouse = new PointerLockControls(camera, canvas);
    this.camera = camera;
    onblur = () => keys.clear();
    onkeyup = ({ code }) => keys.delete(code);
    onkeydown = ({ code, target }) => {
      if (target instanceof HTMLInputElement) return;
      keys.add(code);
      if (/^Digit\d/.test(code)) bag.choose((Number(code[5]) + 9) % 10);
      if (code === "KeyR") bag.nextShape();
      if (code === "KeyH") player.moveTo(player.home);
    };
    onwheel = ({ deltaY }) => bag.choose(bag.slot + Math.sign(deltaY));
    oncontextmenu = () => false;
    document.onpointerlockchange = () => (element("#help").hidden = Boolean(document.pointerLockElement));
    canvas.onmousedown = ({ button }) => {
      if (!mouse.isLocked) mouse.lock();
      else if (button === 0) hands.take();
      else if (button === 2) hands.use();
    };

    canvas.addEventListener("touchstart", (event) => event.preventDefault()); // or a tap would be a click too
    canvas.addEventListener("pointerdown", (down) => down.pointerType === "touch" && this.#drag(down));
    element("#take").onpointerdown = () => hands.take();
    element("#use").onpointerdown = () => hands.use();
    element("#shape").onpointerdown = () => bag.nextShape();
    element("#home").onpointerdown = () => player.moveTo(player.home);
    element("#jump").onpointerdown = () => keys.add("Space");
    element("#jump").onpointerleave = () => keys.delete("Space");
  }

  get jumps() {
    return this.#keys.has("Space");
  }

  get heading() {
    const axis = (/** @type {string[]} */ ...[plus, minus]) => +this.#keys.has(plus) - +this.#keys.has(minus);
    const heading = new THREE.Vector3(axis("KeyD", "KeyA"), 0, axis("KeyS", "KeyW")).add(this.#stick);
    return heading.clampLength(0, 1).applyAxisAngle(this.camera.up, this.camera.rotation.y);
  }

  /** A finger on the left half walks, and one on the right half looks around. @param {PointerEvent} down */
  #drag(down) {
    const [walks, { rotation }, finger] = [down.x < innerWidth / 2, this.camera, new AbortController()];
    const start = rotation.clone();
    const follow = (/** @type {PointerEvent} */ { type, pointerId, x, y }) => {
      if (pointerId !== down.pointerId) return;
      const [right, up, isDown] = [x - down.x, down.y - y, type === "pointermove"];
      if (walks) this.#stick.set(right, 0, -up).multiplyScalar(isDown ? 1 / STICK_PIXELS : 0);
      if (!isDown) return finger.abort();
      const pitch = THREE.MathUtils.clamp(start.x + up * RADIANS_PER_PIXEL, -1.57, 1.57);
      if (!walks) rotation.set(pitch, start.y - right * RADIANS_PER_PIXEL, 0);
    };
    for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) {
      addEventListener(type, follow, { signal: finger.signal });
    }
  }
}
