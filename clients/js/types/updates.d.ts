/** @import { Decoder } from "./decoder.js" */
/** @import { PackedRegion } from "./quads.js" */
/** @import { Terrain } from "./terrain.js" */
/** @import { DataChange, Textures, Update } from "./types.js" */
/** @import { Swap, View } from "./view.js" */
export class Updates {
    /**
     * @param {Terrain} terrain
     * @param {View} view
     * @param {Decoder} decoder
     */
    constructor(terrain: Terrain, view: View, decoder: Decoder);
    /** @type {number | null} */
    revision: number | null;
    /** @type {Textures | null} */
    textures: Textures | null;
    data: CellData;
    /**
     * Does all that takes time, and gives what applies the update at once.
     * @param {Update} update
     * @param {ArrayBuffer} meshes
     * @param {boolean} isFirst Of its connection.
     */
    prepare(update: Update, meshes: ArrayBuffer, isFirst: boolean): Promise<() => void>;
    /** Forgets all that the server has sent. */
    clear(): void;
    /**
     * @param {Swap} swap
     * @param {Pick<Update, "changes" | "omitted">} [update]
     */
    tell(swap: Swap, { changes, omitted }?: Pick<Update, "changes" | "omitted">): void;
    /**
     * @param {Palette} palette
     * @param {Textures | null} textures
     */
    setPalette(palette: Palette, textures: Textures | null): void;
    #private;
}
import type { Textures } from "./types.js";
import { CellData } from "./cell_data.js";
import type { Update } from "./types.js";
import type { Swap } from "./view.js";
import { Palette } from "./palette.js";
import type { Terrain } from "./terrain.js";
import type { View } from "./view.js";
import type { Decoder } from "./decoder.js";
