// What the player holds, which only the backend changes, and what they have chosen to build.

import { element } from "./hud.js";

/** @import { Terrain } from "chunkserve" */

const SHAPES = ["cube", "slab", "stairs", "fence"];

export class Bag {
  /** @type {Record<string, number>} */
  held = {};
  chosen = "";
  shape = SHAPES[0];

  /** @param {Terrain} terrain @param {() => Promise<Record<string, number>>} load @param {Blob | null} textures */
  constructor(terrain, load, textures) {
    this.terrain = terrain;
    this.load = load;
    this.strip = textures && URL.createObjectURL(textures);
  }

  get slot() {
    return Object.keys(this.held).indexOf(this.chosen);
  }

  async refresh() {
    const { slot } = this;
    this.held = await this.load();
    this.choose(this.chosen in this.held ? this.slot : Math.max(slot - 1, 0));
  }

  /** @param {number} slot It wraps around. */
  choose(slot) {
    const materials = Object.keys(this.held);
    this.chosen = materials.at(slot % materials.length) ?? "";
    element("#bag").replaceChildren(...materials.map((material, index) => this.#button(material, index)));
    element("#shape").textContent = `Shape: ${this.shape}`;
  }

  nextShape() {
    this.shape = SHAPES[(SHAPES.indexOf(this.shape) + 1) % SHAPES.length];
    this.choose(this.slot);
  }

  /** @param {string} material @param {number} slot */
  #button(material, slot) {
    const { color, layers } = this.terrain.material(material) ?? {};
    const button = document.createElement("button");
    button.textContent = `${this.held[material]}\n${material}`;
    button.style.background = `${layers ? `url(${this.strip}) 0 ${-50 * layers.side}px / 50px` : ""} ${color}`;
    button.ariaPressed = String(material === this.chosen);
    button.onpointerdown = () => this.choose(slot);
    return button;
  }
}
