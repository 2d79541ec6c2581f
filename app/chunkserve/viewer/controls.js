// Mouse and keys: flies the camera, tracks the cursor, and tells a click from a drag.

import { length, scale } from "./vectors.js";

const CELLS_PER_SECOND = 24;
const FAST_FACTOR = 6;
const EASING_SECONDS = 0.09;
const RESTING_SPEED = 0.05;
const DEGREES_PER_PIXEL = 0.14;
const CLICK_SLOP_PIXELS = 4;

// For right, up and ahead: the keys that move along the axis, and those that move against it.
const AXES = [
  [["KeyD", "ArrowRight"], ["KeyA", "ArrowLeft"]],
  [["Space"], ["KeyC"]],
  [["KeyW", "ArrowUp"], ["KeyS", "ArrowDown"]],
];

export class Controls {
  /** The point aimed at, with x and y from −1 to 1, or null while the mouse is elsewhere. */
  cursor = null;
  #canvas;
  #camera;
  #held = new Set();
  #velocity = [0, 0, 0];
  #draggedPixels = null;

  constructor(canvas, camera, { onClick, onKey, onWheel }) {
    this.#canvas = canvas;
    this.#camera = camera;

    addEventListener("keydown", (event) => {
      if (event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey) return;
      this.#held.add(event.code);
      if (event.code === "KeyF") this.#toggleCapture();
      else if (!event.repeat) onKey(event);
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("blur", () => this.#held.clear());

    canvas.addEventListener("pointerdown", (event) => {
      if (!this.#captured) canvas.setPointerCapture(event.pointerId);
      this.#draggedPixels = 0;
      this.#aim(event);
    });
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => {
      if (this.#draggedPixels !== null && this.#draggedPixels <= CLICK_SLOP_PIXELS) onClick(event.button);
      this.#draggedPixels = null;
    });
    canvas.addEventListener("pointerleave", () => (this.cursor = null));
    canvas.addEventListener("wheel", (event) => onWheel(Math.sign(event.deltaY)), { passive: true });
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    document.addEventListener("pointerlockchange", () => {
      document.body.classList.toggle("captured", this.#captured);
      this.cursor = this.#captured ? [0, 0] : null;
    });
  }

  advance(seconds) {
    const isHeld = (codes) => codes.some((code) => this.#held.has(code));
    const speed = CELLS_PER_SECOND * (isHeld(["ShiftLeft", "ShiftRight"]) ? FAST_FACTOR : 1);
    const kept = Math.exp(-seconds / EASING_SECONDS);
    this.#velocity = AXES.map(
      ([along, against], axis) => kept * this.#velocity[axis] + (1 - kept) * speed * (isHeld(along) - isHeld(against)),
    );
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
    this.#aim(event);
    const dragging = this.#draggedPixels !== null && !this.#captured;
    if (dragging) this.#draggedPixels += Math.hypot(event.movementX, event.movementY);
    if (this.#camera.position && (this.#captured || this.#draggedPixels > CLICK_SLOP_PIXELS)) {
      this.#camera.turn(event.movementX * DEGREES_PER_PIXEL, -event.movementY * DEGREES_PER_PIXEL);
    }
  }
}
