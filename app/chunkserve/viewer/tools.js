// Digging and building: the token form, the palette, and the shape to place.

import { request, token } from "./api.js";
import { element, flash } from "./hud.js";

// The normal of the cut through a cell, for rotations 0…23. A wedge is the half that it points into.
export const CUTS = [
  [1, 0, 1], [1, 0, -1], [-1, 0, -1], [-1, 0, 1], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [-1, -1, 0],
  [1, 0, -1], [1, 0, 1], [-1, 0, 1], [-1, 0, -1], [1, 1, 0], [1, -1, 0], [-1, -1, 0], [-1, 1, 0],
  [0, 1, 1], [0, 1, -1], [0, -1, -1], [0, -1, 1], [0, -1, 1], [0, -1, -1], [0, 1, -1], [0, 1, 1],
];
const FIRST_RAMP = 4;
const DIG_INK = [0.05, 0.05, 0.08];
const PLACE_INK = [1, 1, 1];

export class Tools {
  #palette = [];
  #chosen = 0;
  #wedge = false;
  #rotation = FIRST_RAMP;
  #lastEdit = Promise.resolve();

  constructor({ onToken }) {
    element("sign-in").onsubmit = (event) => {
      event.preventDefault();
      const entered = element("token").value.trim();
      if (!/^[\w.-]+$/.test(entered)) return flash("That is not a token. “chunkserve token” prints one.");
      token.set(entered);
      event.target.reset();
      document.activeElement.blur();
      this.#show();
      onToken();
    };
    element("sign-out").onclick = () => this.signOut();
    element("shape").onclick = () => this.switchShape();
    element("rotate").onclick = () => this.rotate(1);
    this.#show();
  }

  get enabled() {
    return token.get() !== undefined;
  }

  signOut() {
    token.forget();
    this.#show();
  }

  setPalette(palette) {
    this.#palette = palette;
    const swatches = palette.map(({ name, color }, index) => {
      const swatch = Object.assign(document.createElement("button"), { title: name, ariaLabel: name });
      swatch.style.background = color;
      swatch.onclick = () => this.choose(index);
      return swatch;
    });
    element("palette").replaceChildren(...swatches);
    this.choose(this.#chosen);
  }

  choose(index) {
    const count = this.#palette.length || 1;
    this.#chosen = (index + count) % count;
    this.#show();
  }

  chooseNext(steps) {
    this.choose(this.#chosen + steps);
  }

  switchShape() {
    this.#wedge = !this.#wedge;
    this.#show();
  }

  rotate(steps) {
    this.#rotation = (this.#rotation + steps + CUTS.length) % CUTS.length;
    this.#show();
  }

  /** What to mark on screen for a picked cell. */
  outlines({ cell, adjacent }) {
    const ghost = { cell: adjacent, cut: CUTS[this.#rotation], ink: PLACE_INK };
    return [{ cell, ink: DIG_INK }, ...(this.#wedge ? [ghost] : [])];
  }

  dig({ cell }) {
    this.#set(cell, "air");
  }

  place({ adjacent }) {
    const id = this.#palette[this.#chosen]?.id;
    if (id) this.#set(adjacent, { type: 1, rotation: this.#rotation, side_a: id, side_b: this.#wedge ? 0 : id });
  }

  /** One request at a time, so that quick clicks apply in their order. */
  #set(at, cell) {
    this.#lastEdit = this.#lastEdit
      .then(() => request("v1/edits", { ops: [{ op: "set", at, cell }] }))
      .catch((error) => {
        flash(`The edit failed: ${error.message}`);
        if (error.status === 401) this.signOut();
      });
  }

  #show() {
    element("sign-in").hidden = this.enabled;
    element("tools").hidden = !this.enabled;
    element("material").textContent = this.#palette[this.#chosen]?.name ?? "";
    element("shape-name").textContent = this.#wedge ? "wedge" : "cube";
    element("rotation").textContent = this.#rotation;
    [...element("palette").children].forEach((swatch, index) => (swatch.ariaPressed = index === this.#chosen));
  }
}
