export class View {
    /** @param {number} flags Of the stream's `.quads`. */
    constructor(flags: number);
    /** @type {Map<string, Region>} */
    served: Map<string, Region>;
    /** @type {Map<string, Region>} */
    shown: Map<string, Region>;
    palette: Palette;
    /** @param {Vector} point */
    cellAt(point: Vector): Cell | undefined;
    /** @param {Vector} point */
    materialAt(point: Vector): import("./types.js").Material | undefined;
    /**
     * @param {Region[]} put
     * @param {Pick<Update, "remove" | "player" | "cells">} update
     */
    apply(put: Region[], update: Pick<Update, "remove" | "player" | "cells">): Swap;
    clear(): Swap;
    /**
     * Shows a batch before the server has it. Null unless it only sets a few cells, all of them nearby.
     * @param {Op[]} ops
     * @returns {{swap: Swap, withdraw: () => Swap} | null}
     */
    predict(ops: Op[]): {
        swap: Swap;
        withdraw: () => Swap;
    } | null;
    #private;
}
export type Prediction = {
    at: Vector;
    cell: Cell;
}[];
export type Swap = {
    put: Region[];
    remove: string[];
};
import { Region } from "./region.js";
import { Palette } from "./palette.js";
import type { Vector } from "./types.js";
import type { Cell } from "./cells.js";
import type { Update } from "./types.js";
import type { Op } from "./types.js";
