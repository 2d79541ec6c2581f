// The data on the cells of levels 0 and 1, as the stream sends it.

/** @import { CellWithData, DataChange, Vector } from "./types.js" */

export class CellData {
  /** @type {Map<string, CellWithData>} */
  cells = new Map();

  /** @param {Vector} point */
  at(point) {
    return this.cells.get(point.map(Math.floor).join())?.data;
  }

  /**
   * Gives the changes, including the cells that a fresh start drops.
   * @param {DataChange[]} entries
   * @param {boolean} isFresh A new connection sends everything again.
   * @returns {DataChange[]}
   */
  apply(entries, isFresh) {
    const changes = new Map([...(isFresh ? this.cells : [])].map(
      ([key, { at }]) => /** @type {[string, DataChange]} */ ([key, { at, data: null }]),
    ));
    for (const entry of entries) changes.set(entry.at.join(), entry);
    for (const [key, entry] of changes) {
      if (entry.data) this.cells.set(key, entry);
      else this.cells.delete(key);
    }
    return [...changes.values()];
  }
}
