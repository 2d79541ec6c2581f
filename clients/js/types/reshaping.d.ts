/**
 * The slots whose faces depend on these cells, by the id of their region.
 * @param {Vector[]} cells
 */
export function slotsAround(cells: Vector[]): Map<string, Slot[]>;
/**
 * The regions with the faces in their slots, and the shapes of those slots' cells, made anew.
 * @param {{packed: PackedRegion, slots: Slot[]}[]} regions
 * @param {Surroundings & Visibility} around
 * @returns {PackedRegion[]}
 */
export function reshape(regions: {
    packed: PackedRegion;
    slots: Slot[];
}[], around: Surroundings & Visibility): PackedRegion[];
/**
 * Where one cell may have a face.
 */
export type Slot = {
    cell: Vector;
    direction: number;
};
/**
 * A face's byte of each plane.
 */
export type Row = number[];
import type { Vector } from "./types.js";
import type { PackedRegion } from "./quads.js";
import type { Surroundings } from "./shaped_cells.js";
import type { Visibility } from "./shaped_cells.js";
