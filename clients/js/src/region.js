import { facesOf, shapeRecordsOf } from "./faces.js";
import { buildCollider, buildGeometry } from "./geometry.js";
import { Palette } from "./palette.js";
import { FLAGS, STEP_CELLS } from "./quads.js";
import { shapeVertices } from "./shape_vertices.js";

/** @import { Geometry } from "./geometry.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { Shapes } from "./shapes.js" */

const NO_PALETTE = new Palette([]);

/** The mesh of a cube of the world. It never changes: an update puts a new region in its place. */
export class Region {
  #palette;
  #shapes;
  #geometry;

  /**
   * @param {PackedRegion} packed As `readQuads` gives it.
   * @param {object} [known]
   * @param {Palette} [known.palette] Without one, all materials are opaque and solid.
   * @param {Shapes} [known.shapes] By default the palette's. A region that holds a shape needs them.
   * @param {Geometry} [known.geometry] If it is built already.
   * @param {PackedRegion} [known.solidFaces] Its mesh with `collision`, where the drawn faces would not do.
   */
  constructor(packed, { palette = NO_PALETTE, shapes = palette.shapes, geometry, solidFaces } = {}) {
    const { level, center, etag, count, planes } = packed;
    const chunks = 3 ** level;
    this.packed = packed;
    this.solidFaces = solidFaces;
    this.id = [level, ...center].join("/");
    this.level = level;
    this.etag = etag;
    /** Its lowest corner, in cells. */
    this.origin = center.map((chunk) => 16 * (chunk - (chunks - 1) / 2));
    /** Its edge, in cells. */
    this.size = 16 * chunks;
    /** The cells in one sample, which is the unit of `faces`. */
    this.step = STEP_CELLS[level];
    this.faces = facesOf(planes, count);
    /** The number of `faces`. */
    this.count = this.faces.kind.length;
    /** Its shaped cells, which are not among `faces`. */
    this.shapeRecords = shapeRecordsOf(planes, count);
    this.#shapes = shapes;
    this.#palette = palette;
    this.#geometry = geometry;
  }

  /** The same arrays at each call. */
  geometry() {
    return (this.#geometry ??= buildGeometry(this.packed, this.#palette.groups, this.#shapes));
  }

  /** The shapes alone, for renderers that make their own vertices from `faces`. `geometry()` has them too. */
  shapeVertices() {
    return shapeVertices(this.shapeRecords, this.#shapes, (this.packed.flags & FLAGS.collision) !== 0);
  }

  /** The surface of the solid materials, for a static triangle mesh. Null above level 0, or if there is none. */
  collider() {
    if (this.level > 0) return null;
    const collider = buildCollider(this.solidFaces ?? this.packed, this.#palette.solid, this.#shapes);
    return collider.indices.length ? collider : null;
  }
}
