// The tools' panel: the palette, and the shape to place.

import { CUTS } from "../client/index.js";
import { element } from "./hud.js";

// One rotation for each shape that a wedge can have, a quarter turn apart.
const WEDGES = Object.entries({ ramp: [4, 19, 7, 18], corner: [0, 3, 2, 1], overhang: [5, 16, 6, 17] }).flatMap(
  ([name, rotations]) => rotations.map((rotation) => ({ name, rotation })),
);
const MOTION_WORDS = { powder: "falls", liquid: "flows", source: "flows", gas: "rises" };
const SWATCH_PIXELS = 32;
const DIG_INK = [0.05, 0.05, 0.08];
const PLACE_INK = [1, 1, 1];

const titleOf = ({ name, motion }) => (motion in MOTION_WORDS ? `${name} (${MOTION_WORDS[motion]})` : name);

export class Tools {
  /** Whether a tap or a left click places, for those who have no right button. */
  tapPlaces = false;
  #palette = [];
  #chosen = 0;
  #wedge = false;
  #turn = 0;
  #terrain;

  constructor(terrain, { onUndo }) {
    this.#terrain = terrain;
    terrain.addEventListener("grant", () => this.#show());
    element("shape").onclick = () => this.switchShape();
    element("rotate").onclick = () => this.rotate(1);
    element("undo").onclick = onUndo;
    for (const id of ["dig", "place"]) {
      element(id).onclick = () => {
        this.tapPlaces = id === "place";
        this.#show();
      };
    }
    this.#show();
  }

  get enabled() {
    return this.#terrain.grant !== null;
  }

  get material() {
    return this.#palette[this.#chosen];
  }

  /** Null for a cube. */
  get rotation() {
    return this.#wedge ? WEDGES[this.#turn].rotation : null;
  }

  setPalette(palette, strip) {
    this.#palette = palette;
    const swatches = palette.map((material, index) => {
      const title = titleOf(material);
      const swatch = Object.assign(document.createElement("button"), { title, ariaLabel: title });
      swatch.style.background = material.color;
      swatch.dataset.motion = material.motion;
      if (strip && material.layers) swatch.append(pictureOf(strip, material.layers.side));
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
    element("palette").children[this.#chosen]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  chooseNext(steps) {
    this.choose(this.#chosen + steps);
  }

  switchShape() {
    this.#wedge = !this.#wedge;
    this.#show();
  }

  rotate(steps) {
    if (this.#wedge) this.#turn = (this.#turn + steps + WEDGES.length) % WEDGES.length;
    this.#wedge = true;
    this.#show();
  }

  /** What to mark on screen: the cell that would be dug, and the shape that would be placed. */
  outlines({ hit, site }) {
    const ghost = site && { cell: site.cell, cut: site.cut ?? CUTS[this.rotation], ink: PLACE_INK };
    return [hit && { cell: hit.cell, ink: DIG_INK }, ghost].filter(Boolean);
  }

  #show() {
    element("tools").hidden = !this.enabled;
    element("undo").hidden = this.#terrain.grant?.role !== "admin";
    element("dig").ariaPressed = !this.tapPlaces;
    element("place").ariaPressed = this.tapPlaces;
    element("material").textContent = this.material ? titleOf(this.material) : "";
    element("shape-name").textContent = this.#wedge ? WEDGES[this.#turn].name : "cube";
    [...element("palette").children].forEach((swatch, index) => (swatch.ariaPressed = index === this.#chosen));
  }
}

function pictureOf(strip, layer) {
  const canvas = Object.assign(document.createElement("canvas"), { width: SWATCH_PIXELS, height: SWATCH_PIXELS });
  const context = canvas.getContext("2d", { willReadFrequently: true }); // which keeps so small a canvas off the GPU
  context.imageSmoothingEnabled = strip.width > SWATCH_PIXELS;
  context.drawImage(strip, 0, layer * strip.width, strip.width, strip.width, 0, 0, SWATCH_PIXELS, SWATCH_PIXELS);
  return canvas;
}
