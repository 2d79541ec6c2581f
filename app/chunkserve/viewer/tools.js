// The tools' panel: the palette, and the shape to place.

import { CUTS, SHAPED, isShaped, rotationFor } from "../client/index.js";
import { element } from "./hud.js";
import { add, scale, subtract } from "./vectors.js";

// One rotation for each shape that a wedge can have, a quarter turn apart.
const WEDGES = Object.entries({ ramp: [4, 19, 7, 18], corner: [0, 3, 2, 1], overhang: [5, 16, 6, 17] }).flatMap(
  ([name, rotations]) => rotations.map((rotation) => ({ name, rotation })),
);
const MOTION_WORDS = { powder: "falls", liquid: "flows", source: "flows", gas: "rises" };
const SWATCH_PIXELS = 32;
const DIG_INK = [0.05, 0.05, 0.08];
const PLACE_INK = [1, 1, 1];

const titleOf = ({ name, motion }) => (motion in MOTION_WORDS ? `${name} (${MOTION_WORDS[motion]})` : name);

/** The server decides. This only keeps what it would refuse out of the palette. */
function mayPlace(grant, { id, name, motion, breakable }) {
  if (grant?.role !== "player") return true;
  const plain = (item) => (typeof item === "string" ? item.trim().toLowerCase() : item);
  return grant.materials?.some((item) => [id, plain(name)].includes(plain(item))) ?? (motion === "none" && breakable);
}

export class Tools {
  /** Whether a tap or a left click places, for those who have no right button. */
  tapPlaces = false;
  #palette = [];
  #strip = null;
  #chosen = 0;
  /** Null stands for the material's own. */
  #shape = null;
  #turn = 0;
  #terrain;

  constructor(terrain, { onUndo }) {
    this.#terrain = terrain;
    terrain.addEventListener("grant", () => this.setPalette(terrain.palette, this.#strip));
    element("shape").onchange = ({ target }) => {
      this.#chooseShape(target.value);
      target.blur(); // or it would take the keys that fly
    };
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
    const { grant } = this.#terrain;
    return grant?.role === "admin" || Boolean(grant?.box);
  }

  get material() {
    return this.#palette[this.#chosen];
  }

  get shape() {
    return this.#shape ?? this.material?.shape ?? "cube";
  }

  /** A shape faces the player or the clicked side, and then takes the quarter turns that were asked for. */
  rotationAt({ click }) {
    if (this.shape === "wedge") return WEDGES[this.#turn].rotation;
    if (this.shape === "cube") return 0;
    const facing = rotationFor(this.shape, click);
    return (facing & ~3) | ((facing + this.#turn) & 3);
  }

  setPalette(palette, strip) {
    const chosenId = this.material?.id;
    this.#palette = palette.filter((material) => mayPlace(this.#terrain.grant, material));
    this.#strip = strip;
    const swatches = this.#palette.map((material, index) => {
      const title = titleOf(material);
      const swatch = Object.assign(document.createElement("button"), { title, ariaLabel: title });
      swatch.style.background = material.color;
      swatch.dataset.motion = material.motion;
      if (strip?.width && material.layers) swatch.append(pictureOf(strip, material.layers.side));
      swatch.onclick = () => this.choose(index);
      return swatch;
    });
    element("palette").replaceChildren(...swatches);
    element("shape").replaceChildren(...this.#shapeNames.map((name) => new Option(name, name)));
    this.choose(Math.max(this.#palette.findIndex(({ id }) => id === chosenId), 0));
  }

  choose(index) {
    const count = this.#palette.length || 1;
    const isOther = this.#chosen !== (index + count) % count;
    this.#chosen = (index + count) % count;
    if (isOther && this.material?.shape) this.#chooseShape(null);
    this.#show();
    element("palette").children[this.#chosen]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  chooseNext(steps) {
    this.choose(this.#chosen + steps);
  }

  switchShape(steps) {
    const names = this.#shapeNames;
    this.#chooseShape(names.at((names.indexOf(this.shape) + steps) % names.length));
  }

  rotate(steps) {
    if (this.shape === "cube") return this.#chooseShape("wedge");
    this.#turn = (this.#turn + steps + WEDGES.length) % WEDGES.length;
    this.#show();
  }

  /** What to mark on screen: the cell that would be dug, and the shape that would be placed. */
  outlines({ hit, site }) {
    const held = hit?.shape && this.#terrain.cellAt(hit.cell);
    const dug = held && isShaped(held) ? this.#boxesOf(hit.cell, held.type, held.rotation - SHAPED) : hit && [{ cell: hit.cell }];
    const inked = (outlines, ink) => (outlines ?? []).map((outline) => ({ ...outline, ink }));
    // On flat ground the two share four edges, which the later one gets.
    return [...inked(site && this.#ghostAt(site), PLACE_INK), ...inked(dug, DIG_INK)];
  }

  #ghostAt(site) {
    const { cell, cut } = site;
    const shape = this.#terrain.shapes.find(this.shape);
    if (shape) return cut ? [] : this.#boxesOf(cell, shape.id, this.rotationAt(site));
    return [{ cell, cut: cut ?? (this.shape === "wedge" ? CUTS[this.rotationAt(site)] : undefined) }];
  }

  #boxesOf(cell, shape, rotation) {
    return this.#terrain.shapes.boxes(shape, rotation).map((box) => {
      const [low, high] = [box.slice(0, 3), box.slice(3)].map((corner) => scale(corner, 1 / 16));
      return { cell: add(cell, low), size: subtract(high, low) };
    });
  }

  get #shapeNames() {
    return ["cube", "wedge", ...this.#terrain.shapes.list.map(({ name }) => name)];
  }

  #chooseShape(name) {
    [this.#shape, this.#turn] = [name, 0];
    this.#show();
  }

  #show() {
    element("tools").hidden = !this.#terrain.grant;
    element("tools").classList.toggle("read-only", !this.enabled);
    element("undo").hidden = this.#terrain.grant?.role !== "admin";
    element("dig").ariaPressed = !this.tapPlaces;
    element("place").ariaPressed = this.tapPlaces;
    element("material").textContent = this.material ? titleOf(this.material) : "";
    element("shape").value = this.shape;
    const wedge = element("shape").options[1];
    if (wedge) wedge.text = this.shape === "wedge" ? `wedge: ${WEDGES[this.#turn].name}` : "wedge";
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
