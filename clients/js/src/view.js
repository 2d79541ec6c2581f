// What the server has sent, and what is shown: the same, but for edits that are still on their way.

import { isShaped, sideAt } from "./cells.js";
import { DIRECTIONS, FIRST_DIAGONAL_DIRECTION } from "./faces.js";
import { NearbyCells } from "./nearby.js";
import { Palette } from "./palette.js";
import { FLAGS } from "./quads.js";
import { Region } from "./region.js";
import { reshape, slotsAround } from "./reshaping.js";
import { poseAt } from "./shaped_cells.js";
import { add } from "./vectors.js";

/** @import { Cell } from "./cells.js" */
/** @import { Op, Update, Vector } from "./types.js" */

/** @typedef {{at: Vector, cell: Cell}[]} Prediction */
/** @typedef {{put: Region[], remove: string[]}} Swap */

const MOST_PREDICTED_CELLS = 64;

export class View {
  /** @type {Map<string, Region>} */
  served = new Map();
  /** @type {Map<string, Region>} */
  shown = new Map();
  palette = new Palette([]);
  #cells = new NearbyCells();
  /** @type {Set<Prediction>} */
  #predictions = new Set();
  /** @type {Map<string, {at: Vector, cell: Cell}>} */
  #predictedCells = new Map();
  /** @type {Map<string, Region>} */
  #predictedRegions = new Map();
  /** The served regions and the cells that those were made from. */
  #predictedFrom = /** @type {unknown[]} */ ([]);
  #flags;

  /** @param {number} flags Of the stream's `.quads`. */
  constructor(flags) {
    this.#flags = flags;
  }

  /** @param {Vector} point */
  cellAt(point) {
    return this.#predictedCells.get(point.map(Math.floor).join())?.cell ?? this.#cells.at(point);
  }

  /** @param {Vector} point */
  materialAt(point) {
    const { palette } = this;
    const cell = this.cellAt(point);
    const pose = cell && isShaped(cell) ? poseAt({ cellAt: this.cellAt.bind(this), palette }, point) : undefined;
    return cell && palette.find(sideAt(cell, point, palette.shapes, pose));
  }

  /**
   * @param {Region[]} put
   * @param {Pick<Update, "remove" | "player" | "cells">} update
   */
  apply(put, update) {
    for (const id of update.remove) this.served.delete(id);
    for (const region of put) this.served.set(region.id, region);
    this.#cells.apply(update);
    if (update.cells) this.#predictedFrom = [];
    return this.#show([...update.remove, ...put.map(({ id }) => id)]);
  }

  clear() {
    this.#cells = new NearbyCells();
    const ids = [...this.served.keys()];
    this.served.clear();
    return this.#show(ids);
  }

  /**
   * Shows a batch before the server has it. Null unless it only sets a few cells, all of them nearby.
   * @param {Op[]} ops
   * @returns {{swap: Swap, withdraw: () => Swap} | null}
   */
  predict(ops) {
    if (!Array.isArray(ops) || ops.length > MOST_PREDICTED_CELLS) return null;
    /** @type {Prediction} */
    const prediction = [];
    for (const op of ops) {
      if (op?.op !== "set" || !isVector(op.at) || !this.#knowsAround(op.at)) return null;
      const cell = this.palette.cellOf(op.cell);
      if (!cell) return null;
      prediction.push({ at: [...op.at], cell });
    }
    this.#predictions.add(prediction);
    const withdraw = () => {
      this.#predictions.delete(prediction);
      return this.#show([]);
    };
    return { swap: this.#show([]), withdraw };
  }

  /** @param {Vector} at */
  #knowsAround(at) {
    return DIRECTIONS.slice(0, FIRST_DIAGONAL_DIRECTION).every(({ normal }) => this.#cells.at(add(at, normal)));
  }

  /**
   * @param {string[]} ids Of the served regions that have changed.
   * @returns {Swap}
   */
  #show(ids) {
    const earlier = [...this.#predictedRegions.keys()];
    this.#repredict();
    /** @type {Swap} */
    const swap = { put: [], remove: [] };
    for (const id of new Set([...ids, ...earlier, ...this.#predictedRegions.keys()])) {
      const region = this.#predictedRegions.get(id) ?? this.served.get(id);
      if (!region && this.shown.delete(id)) swap.remove.push(id);
      if (!region || region === this.shown.get(id)) continue;
      this.shown.set(id, region);
      swap.put.push(region);
    }
    return swap;
  }

  #repredict() {
    const changes = [...this.#predictions].flat().filter(({ at }) => this.#knowsAround(at));
    const slots = [...slotsAround(changes.map(({ at }) => at))];
    const inputs = [...changes, ...slots.map(([id]) => this.served.get(id))];
    const isSame = inputs.length === this.#predictedFrom.length && inputs.every((x, k) => x === this.#predictedFrom[k]);
    if (isSame && inputs.length) return;
    this.#predictedFrom = inputs;
    this.#predictedCells = new Map(changes.map((change) => [change.at.join(), change]));

    const { palette } = this;
    const cellAt = this.cellAt.bind(this);
    const bases = slots.map(([id]) => this.served.get(id) ?? emptyRegion(id, this.#flags));
    const drawn = bases.map(({ packed }, k) => ({ packed, slots: slots[k][1] }));
    const solid = bases.map(({ packed, solidFaces }, k) => ({ packed: solidFaces ?? packed, slots: slots[k][1] }));
    const isDrawn = (/** @type {number} */ own, /** @type {number} */ other) =>
      own !== 0 && own !== other && !palette.hides[other];
    const isBoundary = (/** @type {number} */ own, /** @type {number} */ other) =>
      palette.solid[own] > palette.solid[other];
    const asDrawn = { cellAt, palette, shows: isDrawn, collision: false };
    const asSolid = { cellAt, palette, shows: isBoundary, collision: true };
    const meshes = reshape(drawn, this.#flags & FLAGS.collision ? asSolid : asDrawn);
    const colliders = palette.hidesColliders ? reshape(solid, asSolid) : [];
    const regions = meshes.map((packed, k) => new Region(packed, { palette, solidFaces: colliders[k] }));
    this.#predictedRegions = new Map(regions.map((region) => [region.id, region]));
  }
}

/** @type {(value: unknown) => boolean} */
const isVector = (value) => Array.isArray(value) && value.length === 3 && value.every(Number.isInteger);

/** @type {(id: string, flags: number) => Region} */
function emptyRegion(id, flags) {
  const [level, ...center] = id.split("/").map(Number);
  return new Region({ level, center, etag: "", flags, count: 0, planes: new Uint8Array() });
}
