/** @import { CellWithData, DataChange, Vector } from "./types.js" */
export class CellData {
    /** @type {Map<string, CellWithData>} */
    cells: Map<string, CellWithData>;
    /** @param {Vector} point */
    at(point: Vector): import("./types.js").Data | undefined;
    /**
     * Gives the changes, including the cells that a fresh start drops.
     * @param {DataChange[]} entries
     * @param {boolean} isFresh A new connection sends everything again.
     * @returns {DataChange[]}
     */
    apply(entries: DataChange[], isFresh: boolean): DataChange[];
}
import type { CellWithData } from "./types.js";
import type { Vector } from "./types.js";
import type { DataChange } from "./types.js";
