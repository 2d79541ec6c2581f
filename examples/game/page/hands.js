// Digging, building and using things. Each edit has an `expect`, so two players never get the same cell or item.

import { isShaped, rotationFor } from "chunkserve";
import { askPlayer, say } from "./hud.js";
import { isWater } from "./walker.js";

/** @import { Hit, Op, TerrainError, Vector } from "chunkserve" */
/** @import { Bag } from "./bag.js" */
/** @import { Walker } from "./walker.js" */

const [REACH_CELLS, BLAST_RADIUS] = [6, 3];
const above = (/** @type {Vector} */ [x, y, z], cells = 1) => [x, y + cells, z];

export class Hands {
  /** @param {Walker} player @param {Bag} bag @param {() => Vector} forward */
  constructor(player, bag, forward) {
    this.player = player;
    this.terrain = player.terrain;
    this.bag = bag;
    this.forward = forward;
  }

  aim() {
    const stopsAt = (/** @type {number} */ id) => !isWater(this.terrain.material(id));
    return this.terrain.pick(this.player.eye, this.forward(), { reach: REACH_CELLS, stopsAt });
  }

  /** Takes an item from a chest, or else digs. */
  take(hit = this.aim()) {
    if (!hit) return;
    const item = Object.keys(this.terrain.dataAt(hit.cell)?.items ?? {}).at(-1);
    if (item) return this.#store(hit.cell, item, -1);
    const places = this.#wholeOf(hit);
    return this.#edit(places.map((at) => ({ op: "set", at, cell: "air", expect: this.terrain.cellAt(at) })));
  }

  /** Uses what is aimed at, or else builds on it. */
  use(hit = this.aim()) {
    if (!hit) return;
    const name = this.terrain.material(hit.material)?.name;
    if (hit.shape === "door") return this.#swing(hit);
    if (name === "chest") return this.bag.chosen && this.#store(hit.cell, this.bag.chosen, 1);
    if (name === "sign") return this.#write(hit.cell);
    if (name !== "tnt") return this.#build(hit);
    return this.#edit([{ op: "sphere", center: hit.cell, radius: BLAST_RADIUS, cell: "air" }], true);
  }

  /** @param {Hit} hit */
  #build(hit) {
    const { terrain, bag: { chosen: material } } = this;
    const shape = terrain.material(material)?.shape ?? this.bag.shape;
    const cell = { material, shape, rotation: rotationFor(shape, { ...hit, forward: this.forward() }) };
    const data = material === "claim" ? { owner: terrain.grant?.sub } : undefined;
    const places = shape === "door" ? [hit.adjacent, above(hit.adjacent)] : [hit.adjacent];
    if (!material || !places.every((at) => this.#isFree(at))) return;
    return this.#edit(places.map((at) => ({ op: "set", at, cell, data, expect: terrain.cellAt(at) })));
  }

  /** What is built replaces a ramp, a plant or water. @param {Vector} at */
  #isFree(at) {
    const cell = this.terrain.cellAt(at);
    const isOpen = (/** @type {number} */ id) => !this.terrain.material(id)?.solid;
    return cell && !this.player.touches(at) && (isOpen(cell.side_a) || (!isShaped(cell) && isOpen(cell.side_b)));
  }

  /** A door opens and closes by a quarter turn. @param {Hit} hit */
  #swing(hit) {
    return this.#edit(this.#wholeOf(hit).flatMap((at) => {
      const cell = this.terrain.cellAt(at);
      return cell ? [{ op: "set", at, cell: { ...cell, rotation: cell.rotation ^ 1 }, expect: cell }] : [];
    }));
  }

  /** The cell that was hit, and the other half of a door. @param {Hit} hit */
  #wholeOf({ cell, shape }) {
    const contents = (/** @type {Vector} */ at) => JSON.stringify(this.terrain.cellAt(at));
    const half = [above(cell, -1), above(cell)].find((at) => shape === "door" && contents(at) === contents(cell));
    return half ? [cell, half] : [cell];
  }

  /** @param {Vector} at @param {string} item @param {number} count How many go into the chest. */
  #store(at, item, count) {
    const before = this.terrain.dataAt(at)?.items ?? null;
    const items = { ...before, [item]: (before?.[item] ?? 0) + count };
    if (!items[item]) delete items[item];
    return this.#edit([{ op: "data", at, data: { items }, expect: { items: before } }]);
  }

  /** @param {Vector} at */
  async #write(at) {
    const before = this.terrain.dataAt(at)?.text ?? null;
    const text = await askPlayer("What should the sign say? (up to 40 letters)", before ?? "", ".{0,40}");
    if (text !== (before ?? "")) await this.#edit([{ op: "data", at, data: { text }, expect: { text: before } }]);
  }

  /** @param {Op[]} ops @param {boolean} [partial] Spares what may not be changed, and changes the rest. */
  async #edit(ops, partial) {
    try {
      const { skipped } = await this.terrain.edit(ops, { partial });
      say(skipped ? `The blast spared ${skipped} cells.` : "");
      await this.bag.refresh();
    } catch (error) {
      const { kind, message } = /** @type {TerrainError} */ (error);
      say(kind === "conflict" ? "Somebody was quicker." : message);
    }
  }
}
