export function poseAt(around: Surroundings, point: Vector): number;
export function touches(around: Surroundings & Visibility, at: Vector, side: number): boolean;
export function recordsAt(around: Surroundings & Visibility, at: Vector): number[][];
/**
 * Whether a cell's shape, arms aside, covers one of its sides whole.
 * @type {(around: Surroundings, cell: Cell, side: number) => boolean}
 */
export const covers: (around: Surroundings, cell: Cell, side: number) => boolean;
export type Surroundings = {
    cellAt: (point: Vector) => Cell | undefined;
    palette: Palette;
};
export type Visibility = {
    /**
     * Whether a material has a face against another.
     */
    shows: (own: number, other: number) => boolean;
    /**
     * Makes a cross its box.
     */
    collision: boolean;
};
import type { Vector } from "./types.js";
import type { Cell } from "./cells.js";
import type { Palette } from "./palette.js";
