// The stick and the buttons that stand in for keys on a touch screen.

import { element } from "./hud.js";

export class TouchPad {
  /** Right, up and ahead, each from −1 to 1. */
  thrust = [0, 0, 0];

  constructor() {
    const show = () => document.body.classList.add("touch");
    if (matchMedia("(pointer: coarse)").matches) show();
    addEventListener("pointerdown", ({ pointerType }) => pointerType === "touch" && show());

    const knob = /** @type {HTMLElement} */ (element("knob"));
    whileHeld("stick", (x, y) => {
      const reach = Math.max(Math.hypot(x, y), 1);
      // Squared, so that a small push is slow enough for a room.
      const gain = Math.min(Math.hypot(x, y), 1) / reach;
      [this.thrust[0], this.thrust[2]] = [x * gain, -y * gain];
      knob.style.translate = `${(60 * x) / reach}% ${(60 * y) / reach}%`;
    });
    whileHeld("rise", (_x, _y, isHeld) => (this.thrust[1] = isHeld ? 0.5 : 0));
    whileHeld("sink", (_x, _y, isHeld) => (this.thrust[1] = isHeld ? -0.5 : 0));
  }
}

/**
 * @param {string} id
 * @param {(x: number, y: number, isHeld: boolean) => void} follow Takes the finger's place, from −1 to 1 inside.
 */
function whileHeld(id, follow) {
  const control = /** @type {HTMLElement} */ (element(id));
  const track = (/** @type {PointerEvent} */ { pointerId, clientX, clientY }) => {
    if (!control.hasPointerCapture(pointerId)) return;
    const { left, top, width, height } = control.getBoundingClientRect();
    follow((2 * (clientX - left)) / width - 1, (2 * (clientY - top)) / height - 1, true);
  };
  control.onpointerdown = (event) => {
    control.setPointerCapture(event.pointerId);
    track(event);
  };
  control.onpointermove = track;
  control.onpointerup = control.onpointercancel = () => follow(0, 0, false);
  control.oncontextmenu = (event) => event.preventDefault();
}
