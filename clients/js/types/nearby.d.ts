/** @type {(point: Vector) => Vector} */
export const chunkOf: (point: Vector) => Vector;
export class NearbyCells {
    /** @param {Pick<Update, "player" | "cells">} update */
    apply({ player, cells }: Pick<Update, "player" | "cells">): void;
    /**
     * @param {Vector} point
     * @returns {Cell | undefined}
     */
    at(point: Vector): Cell | undefined;
    #private;
}
import type { Vector } from "./types.js";
import type { Update } from "./types.js";
import type { Cell } from "./cells.js";
