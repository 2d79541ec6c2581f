// Mouse and keys: flies the camera, tracks the cursor, and tells a click from a drag.

import { TouchPad } from "./touch.js";
import { length, scale } from "./vectors.js";
import { steppingWheel } from "./wheel.js";

const CELLS_PER_SECOND = [24, 6, 1.5];
const FAST_FACTOR = 6;
const EASING_SECONDS = 0.09;
const RESTING_SPEED = 0.05;
const DEGREES_PER_PIXEL = 0.14;
const CLICK_SLOP_PIXELS = 4;
// A finger wobbles more than a mouse, and has less room.
const TAP_SLOP_PIXELS = 12;
const DEGREES_PER_TOUCH_PIXEL = 0.3;

// For right, up and ahead: the keys that move along the axis, and those that move against it.
const AXES = [
  [["KeyD", "ArrowRight"], ["KeyA", "ArrowLeft"]],
  [["Space"], ["KeyC"]],
  [["KeyW", "ArrowUp"], ["KeyS", "ArrowDown"]],
];

const slopOf = ({ pointerType }) => (pointerType === "touch" ? TAP_SLOP_PIXELS : CLICK_SLOP_PIXELS);

// Z is where the layout has it, or where QWERTY does if the layout has no Latin letters.
const isUndo = ({ key, code, shiftKey }) => !shiftKey && (/^[ -~]$/.test(key) ? /z/i.test(key) : code === "KeyZ");

export class Controls {
  /** The point aimed at, with x and y from −1 to 1, or null while the mouse is elsewhere. A finger leaves it behind. */
  cursor = null;
  #canvas;
  #camera;
  #held = new Set();
  #velocity = [0, 0, 0];
  #draggedPixels = null;
  /** The last event of the pointer that drags. */
  #dragging = null;
  #touchPad = new TouchPad();
  #gear = 0;

  constructor(canvas, camera, { onClick, onKey, onUndo, onWheel }) {
    this.#canvas = canvas;
    this.#camera = camera;
    if (matchMedia("(pointer: coarse)").matches) this.cursor = [0, 0];

    addEventListener("keydown", (event) => {
      if (event.target.matches?.("input, select") || event.altKey) return;
      if (event.ctrlKey || event.metaKey) return isUndo(event) && onUndo();
      this.#held.add(event.code);
      if (event.code === "KeyF") this.#toggleCapture();
      else if (!event.repeat) onKey(event);
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("blur", () => this.#held.clear());

    canvas.addEventListener("pointerdown", (event) => {
      if (this.#dragging && this.#dragging.pointerId !== event.pointerId) {
        // Two fingers are no tap, even if the first one rests.
        this.#draggedPixels = Infinity;
        return;
      }
      this.#dragging = event;
      if (!this.#captured) canvas.setPointerCapture(event.pointerId);
      this.#draggedPixels = 0;
      this.#aim(event);
    });
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => {
      if (event.pointerId !== this.#dragging?.pointerId) return;
      if (this.#draggedPixels <= slopOf(event)) onClick(event.button);
      this.#draggedPixels = this.#dragging = null;
    });
    canvas.addEventListener("pointercancel", () => (this.#draggedPixels = this.#dragging = null));
    canvas.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || (this.cursor = null));
    canvas.addEventListener("wheel", steppingWheel(onWheel), { passive: true });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    document.addEventListener("pointerlockchange", () => {
      document.body.classList.toggle("captured", this.#captured);
      this.cursor = this.#captured ? [0, 0] : null;
    });
  }

  get cellsPerSecond() {
    return CELLS_PER_SECOND[this.#gear];
  }

  switchSpeed() {
    this.#gear = (this.#gear + 1) % CELLS_PER_SECOND.length;
  }

  advance(seconds) {
    const isHeld = (codes) => codes.some((code) => this.#held.has(code));
    const speed = this.cellsPerSecond * (isHeld(["ShiftLeft", "ShiftRight"]) ? FAST_FACTOR : 1);
    const kept = Math.exp(-seconds / EASING_SECONDS);
    const thrust = AXES.map(([along, against], axis) => isHeld(along) - isHeld(against) + this.#touchPad.thrust[axis]);
    this.#velocity = thrust.map((share, axis) => kept * this.#velocity[axis] + (1 - kept) * speed * share);
    if (length(this.#velocity) > RESTING_SPEED) this.#camera.fly(scale(this.#velocity, seconds));
  }

  get #captured() {
    return document.pointerLockElement === this.#canvas;
  }

  #toggleCapture() {
    if (this.#captured) document.exitPointerLock();
    else this.#canvas.requestPointerLock();
  }

  #aim({ offsetX, offsetY }) {
    const { clientWidth, clientHeight } = this.#canvas;
    this.cursor = this.#captured ? [0, 0] : [(2 * offsetX) / clientWidth - 1, 1 - (2 * offsetY) / clientHeight];
  }

  #move(event) {
    const last = this.#dragging;
    if (last && last.pointerId !== event.pointerId) return;
    this.#aim(event);
    const dragging = last !== null && !this.#captured;
    // Not every browser gives a finger's movement.
    const [x, y] = dragging ? [event.clientX - last.clientX, event.clientY - last.clientY] : [event.movementX, event.movementY];
    if (dragging) [this.#draggedPixels, this.#dragging] = [this.#draggedPixels + Math.hypot(x, y), event];
    if (this.#camera.position && (this.#captured || this.#draggedPixels > slopOf(event))) {
      const degrees = event.pointerType === "touch" ? DEGREES_PER_TOUCH_PIXEL : DEGREES_PER_PIXEL;
      this.#camera.turn(x * degrees, -y * degrees);
    }
  }
}
