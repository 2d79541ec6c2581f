/**
 * @param {Iterable<Region>} regions
 * @param {Palette} palette
 * @param {Vector} origin
 * @param {Vector} direction
 * @param {PickOptions} [options]
 * @returns {Hit | null}
 */
export function pick(regions: Iterable<Region>, palette: Palette, origin: Vector, direction: Vector, options?: PickOptions): Hit | null;
export type PickOptions = {
    /**
     * In cells: 96.
     */
    reach?: number | undefined;
    /**
     * By default, solid materials.
     */
    stopsAt?: ((material: number) => boolean) | undefined;
    /**
     * Whether the backs of faces count too, as from inside ground or water.
     */
    fromBehind?: boolean | undefined;
};
export type Hit = {
    /**
     * The one to dig.
     */
    cell: Vector;
    /**
     * The one to build in. On a wedge's slope that is `cell`, whose other half is open.
     * So it is for a plant that is not solid, which gives way.
     */
    adjacent: Vector;
    point: Vector;
    normal: Vector;
    distance: number;
    material: number;
    /**
     * The name of the shape that was hit, if one was.
     */
    shape: string | null;
    isFromBehind: boolean;
};
import type { Region } from "./region.js";
import type { Palette } from "./palette.js";
import type { Vector } from "./types.js";
