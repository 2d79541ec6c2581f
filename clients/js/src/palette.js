import { CUTS, SHAPED, cube, isShaped } from "./cells.js";
import { Shapes } from "./shapes.js";

/** @import { Cell } from "./cells.js" */
/** @import { CellSpec, Group, Material, Shape, ShapedSpec } from "./types.js" */

/** @type {readonly Group[]} */
export const GROUPS = ["opaque", "emissive", "cutout", "translucent"];

/** The materials and the shapes, with tables by material. An id with no entry is opaque and solid, as on the server. */
export class Palette {
  /** Places in `GROUPS`. */
  groups = new Uint8Array(256);
  solid = new Uint8Array(256).fill(1, 1);
  hides = new Uint8Array(256).fill(1, 1);
  /** @type {Map<number | string, Material>} */
  #entries = new Map();

  /**
   * @param {Material[]} materials
   * @param {Shape[]} [shapes]
   */
  constructor(materials, shapes) {
    this.shapes = new Shapes(shapes);
    this.materials = materials;
    for (const material of materials) {
      const { id, name, group, solid } = material;
      this.#entries.set(id, material).set(name.toLowerCase(), material);
      this.groups[id] = GROUPS.indexOf(group);
      this.solid[id] = Number(solid);
      this.hides[id] = Number(group === "opaque" || group === "emissive");
    }
    /** Whether a material such as lava hides solid faces, which meshes then lack. */
    this.hidesColliders = this.hides.some((hides, id) => hides > this.solid[id]);
  }

  /** @param {number | string} idOrName */
  find(idOrName) {
    return this.#entries.get(typeof idOrName === "string" ? idOrName.trim().toLowerCase() : idOrName);
  }

  /**
   * What an op's `cell` stands for, unless the server will refuse it.
   * @param {CellSpec} spec
   * @returns {Cell | undefined}
   */
  cellOf(spec) {
    const given = typeof spec === "object" && spec ? spec : { material: spec };
    const cell = "material" in given
      ? this.#inShape(given)
      : { ...given, side_a: this.#idOf(given.side_a), side_b: this.#idOf(given.side_b) };
    const isByte = (/** @type {number} */ value) => (value & 255) === value;
    if (!cell || !Object.values(cell).every(isByte) || !CUTS[cell.rotation % SHAPED]) return undefined;
    if (!isShaped(cell)) return cell;
    const { type, side_a, side_b } = cell;
    return this.shapes.find(type) && side_a && side_a !== side_b && !this.hides[side_b] ? cell : undefined;
  }

  /** @param {Palette} other */
  equals(other) {
    const [mine, theirs] = [this, other].map(({ materials, shapes }) => [materials, shapes.list]);
    return other === this || JSON.stringify(mine) === JSON.stringify(theirs);
  }

  /** @param {ShapedSpec} spec */
  #inShape({ material, shape, rotation = 0, type = 1 }) {
    const id = this.#idOf(material);
    const name = String(shape ?? this.find(id)?.shape ?? "cube").trim().toLowerCase();
    if (!CUTS[rotation]) return undefined;
    if (name === "cube") return { ...cube(id), type, rotation };
    if (name === "wedge") return { type, rotation, side_a: id, side_b: 0 };
    return { type: this.shapes.find(name)?.id ?? NaN, rotation: SHAPED + rotation, side_a: id, side_b: 0 };
  }

  /** @param {number | string} material */
  #idOf(material) {
    if (typeof material !== "string") return material;
    return material.trim().toLowerCase() === "air" ? 0 : (this.find(material)?.id ?? NaN);
  }
}
