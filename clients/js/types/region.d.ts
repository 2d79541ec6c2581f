/** @import { Geometry } from "./geometry.js" */
/** @import { PackedRegion } from "./quads.js" */
/** The mesh of a cube of the world. It never changes: an update puts a new region in its place. */
export class Region {
    /**
     * @param {PackedRegion} packed As `readQuads` gives it.
     * @param {Palette} [palette] Without one, all materials are opaque and solid.
     * @param {Geometry} [geometry] If it is built already.
     */
    constructor(packed: PackedRegion, palette?: Palette, geometry?: Geometry);
    packed: PackedRegion;
    id: string;
    level: number;
    etag: string;
    /** Its lowest corner, in cells. */
    origin: number[];
    /** Its edge, in cells. */
    size: number;
    /** The cells in one sample, which is the unit of `faces`. */
    step: number;
    /** The number of faces. */
    count: number;
    faces: import("./faces.js").Faces;
    /** The same arrays at each call. */
    geometry(): Geometry;
    /** The surface of the solid materials, for a static triangle mesh. Null above level 0, or if there is none. */
    collider(): import("./geometry.js").Collider | null;
    #private;
}
import type { PackedRegion } from "./quads.js";
import type { Geometry } from "./geometry.js";
import { Palette } from "./palette.js";
