/**
 * The slots whose faces depend on these cells, by the id of their region.
 * @param {Vector[]} cells
 */
export function slotsAround(cells: Vector[]): Map<string, Slot[]>;
/**
 * The regions with the faces in their slots made anew.
 * @param {{packed: PackedRegion, slots: Slot[]}[]} regions
 * @param {(point: Vector) => Cell | undefined} cellAt
 * @param {Shows} shows
 * @returns {PackedRegion[]}
 */
export function reshape(regions: {
    packed: PackedRegion;
    slots: Slot[];
}[], cellAt: (point: Vector) => Cell | undefined, shows: Shows): PackedRegion[];
/**
 * Where one cell may have a face.
 */
export type Slot = {
    cell: Vector;
    direction: number;
};
/**
 * Whether a material has a face against another.
 */
export type Shows = (own: number, other: number) => boolean;
/**
 * A face's byte of each plane.
 */
export type Row = number[];
import type { Vector } from "./types.js";
import type { PackedRegion } from "./quads.js";
import type { Cell } from "./cells.js";
