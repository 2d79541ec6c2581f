/** The mesh of a cube of the world. It never changes: an update puts a new region in its place. */
export class Region {
    /**
     * @param {PackedRegion} packed As `readQuads` gives it.
     * @param {object} [known]
     * @param {Palette} [known.palette] Without one, all materials are opaque and solid.
     * @param {Shapes} [known.shapes] By default the palette's. A region that holds a shape needs them.
     * @param {Geometry} [known.geometry] If it is built already.
     * @param {PackedRegion} [known.solidFaces] Its mesh with `collision`, where the drawn faces would not do.
     */
    constructor(packed: PackedRegion, { palette, shapes, geometry, solidFaces }?: {
        palette?: Palette | undefined;
        shapes?: Shapes | undefined;
        geometry?: Geometry | undefined;
        solidFaces?: PackedRegion | undefined;
    });
    packed: PackedRegion;
    solidFaces: PackedRegion | undefined;
    id: string;
    level: number;
    etag: string;
    /** Its lowest corner, in cells. */
    origin: number[];
    /** Its edge, in cells. */
    size: number;
    /** The cells in one sample, which is the unit of `faces`. */
    step: number;
    faces: import("./faces.js").Faces;
    /** The number of `faces`. */
    count: number;
    /** Its shaped cells, which are not among `faces`. */
    shapeRecords: import("./faces.js").ShapeRecords;
    /** The same arrays at each call. */
    geometry(): Geometry;
    /** The shapes alone, for renderers that make their own vertices from `faces`. `geometry()` has them too. */
    shapeVertices(): import("./shape_vertices.js").ShapeVertices;
    /** The surface of the solid materials, for a static triangle mesh. Null above level 0, or if there is none. */
    collider(): import("./geometry.js").Collider | null;
    #private;
}
import type { PackedRegion } from "./quads.js";
import type { Geometry } from "./geometry.js";
import { Palette } from "./palette.js";
import type { Shapes } from "./shapes.js";
