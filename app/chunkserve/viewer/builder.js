// What a click would change, and the edits that change it.

import { isShaped } from "../client/index.js";
import { flash } from "./hud.js";
import { noteRefusal } from "./sign_in.js";
import { add, length, scale, subtract } from "./vectors.js";
import { aboutFailedEdit, aboutRetry, aboutUndo } from "./wording.js";

/** @import { Hit, Material, Op, Terrain, TerrainError, Vector } from "../client/index.js" */

/**
 * @typedef {object} Site Where to build.
 * @property {Vector} cell
 * @property {Vector} [cut] If the cell holds a wedge: the normal that points into its open half.
 * @property {{normal: Vector, point: Vector, forward: Vector}} click What a shape is turned by.
 */

const AIR = 0;
const NUDGE_CELLS = 1e-3;
const SLOW_EDIT_MS = 700;
const TAKEN = "Nothing was placed: that cell is taken.";
const UP = [0, 1, 0];

/** @type {(a: Vector, b: Vector) => boolean} */
const isSame = (a, b) => a.every((part, axis) => part === b[axis]);

export class Builder {
  /**
   * The edits that the server has yet to confirm, by their cell.
   * @type {Map<string, {cell: Vector, sinceMs: number}>}
   */
  #pending = new Map();
  /** @type {TerrainError | null} */
  #delay = null;
  /**
   * History's ids of this tab's edits. Null stands for one that changed nothing.
   * @type {Promise<number | null>[]}
   */
  #made = [];
  #terrain;

  /** @param {Terrain} terrain */
  constructor(terrain) {
    this.#terrain = terrain;
    terrain.addEventListener("retry", ({ error }) => (this.#delay = error));
    addEventListener("beforeunload", (event) => this.#pending.size && event.preventDefault());
  }

  /** The cells whose edits are taking long enough to notice. */
  get waiting() {
    const slow = [...this.#pending.values()].filter(({ sinceMs }) => performance.now() - sinceMs > SLOW_EDIT_MS);
    return slow.map(({ cell }) => cell);
  }

  get notice() {
    if (this.#delay) return aboutRetry(this.#delay);
    return this.waiting.length ? "Saving…" : "";
  }

  /**
   * What a click would dig, and where it would build. Digging passes through the sea, unless that is chosen.
   * @param {Vector} eye
   * @param {Vector} ray
   * @param {Material | undefined} chosen
   */
  aim(eye, ray, chosen) {
    const stopsAt = (/** @type {number} */ id) => {
      const material = this.#terrain.material(id);
      if (!material || material.solid || material.group !== "translucent") return true;
      return id === chosen?.id || ["liquid", "gas"].includes(material.motion);
    };
    const hit = this.#terrain.pick(eye, ray, { stopsAt });
    const isOpen = hit && !hit.shape && this.#terrain.material(hit.material)?.solid === false;
    const ground = isOpen ? this.#terrain.pick(eye, ray) : hit;
    return { hit, site: ground && this.#siteOn(ground, ray) };
  }

  /**
   * @param {Hit} hit
   * @param {Vector} forward
   * @returns {Site}
   */
  #siteOn(hit, forward) {
    const click = { normal: hit.normal, point: hit.point, forward };
    // A plant gives way, and what takes its place stands on its ground.
    if (hit.shape && isSame(hit.cell, hit.adjacent)) return { cell: hit.cell, click: { ...click, normal: UP } };
    // Every cut passes through its cell's centre, so a ray to there meets the slope of any wedge.
    const start = add(hit.point, scale(hit.normal, NUDGE_CELLS));
    const inwards = subtract(add(hit.adjacent, [0.5, 0.5, 0.5]), start);
    const isOnSlope = (/** @type {Hit} */ { cell, adjacent }) => isSame(cell, adjacent);
    const slope = isOnSlope(hit) ? hit : this.#terrain.pick(start, inwards, { reach: length(inwards) + NUDGE_CELLS });
    return { cell: hit.adjacent, cut: slope && isOnSlope(slope) ? slope.normal.map(Math.sign) : undefined, click };
  }

  /** @param {Hit} hit */
  dig({ cell, material }) {
    // Water leaves the wedge that it shares a cell with.
    const replace = this.#terrain.material(material)?.solid === false ? [material] : undefined;
    this.#send({ op: "fill", min: cell, max: cell, cell: AIR, replace }, "That cell is empty already.");
  }

  /**
   * Takes only what is still open when the edit arrives, so it never overwrites anybody's work.
   * @param {Site} site
   * @param {{material: Material, shape: string, rotation: number, eye: Vector}} choice
   */
  place({ cell, cut }, { material, shape, rotation, eye }) {
    if (material.solid && isSame(cell, eye.map(Math.floor))) return flash("You are in that cell. Move back first.");
    if (cut && this.#terrain.shapes.find(shape)) return flash("A shape needs a whole cell. Dig the wedge first.");
    const held = this.#terrain.cellAt(cell);
    if (held && isShaped(held) && this.#terrain.shapes.find(held.type)?.name !== "cross") return flash(TAKEN);
    // A cube fills a wedge's open half.
    const placed = { material: material.id, ...(cut ? { shape: "cube" } : { shape, rotation }) };
    const replace = [AIR, ...this.#terrain.palette.filter(({ solid }) => !solid).map((open) => open.id)];
    this.#send({ op: "fill", min: cell, max: cell, cell: placed, replace }, TAKEN);
  }

  /** Takes back this tab's last edit. */
  async undo() {
    if (this.#terrain.grant?.role !== "admin") return flash("Only an admin's token can undo.");
    let id = null;
    while (id === null && this.#made.length) id = (await this.#made.pop()) ?? null;
    if (id === null) return flash("There is nothing to undo.");
    try {
      flash(aboutUndo(await this.#terrain.request("v1/rollback", { body: { ids: [id] } })));
    } catch (cause) {
      const error = /** @type {TerrainError} */ (cause);
      if (error.isTemporary) this.#made.push(Promise.resolve(id));
      flash(`The undo was not confirmed: ${error.message}.`);
    }
  }

  /**
   * @param {Op & {op: "fill"}} op Of one cell.
   * @param {string} ifUnchanged
   */
  #send(op, ifUnchanged) {
    const key = String(op.min);
    if (this.#pending.has(key)) return;
    this.#pending.set(key, { cell: op.min, sinceMs: performance.now() });
    flash("");
    const outcome = this.#terrain.edit([op]).then(
      ({ id, changed }) => {
        if (!changed) flash(ifUnchanged);
        return id;
      },
      (error) => {
        if (error.kind === "unauthorized" && !error.isUncertain) noteRefusal(error);
        else flash(aboutFailedEdit(error, this.#terrain.grant));
        return null;
      },
    );
    this.#made.push(outcome);
    outcome.then(() => {
      this.#pending.delete(key);
      this.#delay = null;
    });
  }
}
