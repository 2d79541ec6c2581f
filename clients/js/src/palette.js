import { CUTS, cube } from "./cells.js";

/** @import { CellSpec, Group, Material } from "./types.js" */

/** @type {readonly Group[]} */
export const GROUPS = ["opaque", "emissive", "cutout", "translucent"];

/** The materials, and tables of them by id. An id with no entry is opaque and solid, as on the server. */
export class Palette {
  /** Places in `GROUPS`. */
  groups = new Uint8Array(256);
  solid = new Uint8Array(256).fill(1, 1);
  hides = new Uint8Array(256).fill(1, 1);
  /** @type {Map<number | string, Material>} */
  #entries = new Map();

  /** @param {Material[]} materials */
  constructor(materials) {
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
   */
  cellOf(spec) {
    const isAir = typeof spec === "string" && spec.trim().toLowerCase() === "air";
    const id = typeof spec === "string" ? (isAir ? 0 : this.find(spec)?.id) : spec;
    const cell = typeof id === "number" ? cube(id) : id;
    const isByte = (/** @type {number} */ value) => (value & 255) === value;
    return cell && CUTS[cell.rotation] && isByte(cell.side_a) && isByte(cell.side_b) ? { ...cell } : undefined;
  }

  /** @param {Palette} other */
  equals(other) {
    return other === this || JSON.stringify(other.materials) === JSON.stringify(this.materials);
  }
}
