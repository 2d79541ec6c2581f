// Decodes the stream's updates, applies them to the view, and tells the listeners.

import { CellData } from "./cell_data.js";
import { TerrainError } from "./errors.js";
import { emit } from "./events.js";
import { Palette } from "./palette.js";
import { readQuads } from "./quads.js";
import { Region } from "./region.js";

/** @import { Decoder } from "./decoder.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { Terrain } from "./terrain.js" */
/** @import { DataChange, Textures, Update } from "./types.js" */
/** @import { Swap, View } from "./view.js" */

export class Updates {
  /** @type {number | null} */
  revision = null;
  /** @type {Textures | null} */
  textures = null;
  data = new CellData();
  /** @type {string | null} */
  #mistake = null;
  #terrain;
  #view;
  #decoder;

  /**
   * @param {Terrain} terrain
   * @param {View} view
   * @param {Decoder} decoder
   */
  constructor(terrain, view, decoder) {
    this.#terrain = terrain;
    this.#view = view;
    this.#decoder = decoder;
  }

  /**
   * Does all that takes time, and gives what applies the update at once.
   * @param {Update} update
   * @param {ArrayBuffer} meshes
   * @param {boolean} isFirst Of its connection.
   */
  async prepare(update, meshes, isFirst) {
    const palette = update.palette ? new Palette(update.palette, update.shapes) : this.#view.palette;
    const patched = (update.patch ?? []).map(({ id, base, etag }) => {
      const region = this.#view.served.get(id);
      if (region?.etag !== base) throw new TerrainError("server", `a patch does not fit the region ${id}`);
      return { ...region.packed, etag };
    });
    const decoded = await this.#decoder.decode(meshes, patched, palette);
    const put = await Promise.all(
      decoded.map(async ({ packed, geometry }) => {
        return new Region(packed, { palette, geometry, solidFaces: await this.#solidFaces(packed, palette) });
      }),
    );
    return () => {
      if (update.palette) this.setPalette(palette, update.textures ?? null);
      this.revision = update.revision;
      const changedData = this.data.apply(update.data ?? [], isFirst);
      this.tell(this.#view.apply(put, update), update);
      this.#tellOfData(changedData);
      const { mistake = null } = update;
      if (mistake !== this.#mistake) emit(this.#terrain, "mistake", { mistake: (this.#mistake = mistake) });
    };
  }

  /** Forgets all that the server has sent. */
  clear() {
    const changedData = this.data.apply([], true);
    this.tell(this.#view.clear());
    this.#tellOfData(changedData);
  }

  /**
   * @param {Swap} swap
   * @param {Pick<Update, "changes" | "omitted">} [update]
   */
  tell(swap, { changes = [], omitted = [] } = {}) {
    emit(this.#terrain, "update", { ...swap, changes, omitted });
  }

  /**
   * @param {Palette} palette
   * @param {Textures | null} textures
   */
  setPalette(palette, textures) {
    if (palette.equals(this.#view.palette) && textures?.url === this.textures?.url) return;
    [this.#view.palette, this.textures] = [palette, textures];
    emit(this.#terrain, "palette", { palette: palette.materials, textures });
  }

  /** @param {DataChange[]} cells */
  #tellOfData(cells) {
    if (cells.length) emit(this.#terrain, "data", { cells });
  }

  /**
   * @param {PackedRegion} region
   * @param {Palette} palette
   */
  async #solidFaces({ level, center }, palette) {
    if (level > 0 || !palette.hidesColliders || this.#terrain.options.collision) return undefined;
    const file = await this.#terrain.request(`v1/meshes/0/${center.join("/")}.quads?collision=true`, { blob: true });
    return readQuads(await file.arrayBuffer())[0];
  }
}
