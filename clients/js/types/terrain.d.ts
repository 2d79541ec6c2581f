/** One player's view of a world, kept in step with the server until it is closed. */
export class Terrain extends TerrainEvents {
    /**
     * @param {string | URL} url The world's address, with its prefix if it has one.
     * @param {Options} [options]
     */
    constructor(url: string | URL, options?: Options);
    /** @type {World | null} */
    world: World | null;
    /** @type {Readonly<StreamOptions>} */
    options: Readonly<StreamOptions>;
    /**
     * By id.
     * @returns {ReadonlyMap<string, Region>}
     */
    get regions(): ReadonlyMap<string, Region>;
    get state(): State;
    /** Why the state is `offline`, `locked`, `failed` or `closed`. */
    get error(): TerrainError | null;
    /** Of the last update. */
    get revision(): number | null;
    get textures(): import("./types.js").Textures | null;
    get palette(): import("./types.js").Material[];
    /** The world's shapes. They change with the event `palette`. */
    get shapes(): import("./shapes.js").Shapes;
    /** The token in use, once the server has accepted it. */
    get token(): string | null;
    /** What that token allows. */
    get grant(): import("./types.js").Grant | null;
    get pendingEdits(): number;
    /** Of the stream's messages, uncompressed. */
    get receivedBytes(): number;
    /** @param {number | string} idOrName */
    material(idOrName: number | string): import("./types.js").Material | undefined;
    /**
     * With `cells`: the cell at a point within 12 cells of the player, once it has come. It takes no request.
     * @param {Vector} point
     */
    cellAt(point: Vector): import("./cells.js").Cell | undefined;
    /**
     * The same for the material at exactly that point, which is undefined for air too.
     * @param {Vector} point
     */
    materialAt(point: Vector): import("./types.js").Material | undefined;
    /**
     * With `data`: the members that this token may see of the data on a cell of levels 0 and 1. It takes no request.
     * @param {Vector} point
     */
    dataAt(point: Vector): import("./types.js").Data | undefined;
    /**
     * With `data`: all such cells, by "x,y,z". The event `data` tells of each change.
     * @returns {ReadonlyMap<string, CellWithData>}
     */
    get cellsWithData(): ReadonlyMap<string, CellWithData>;
    /**
     * Cheap enough for every frame: only a move that shifts the view is sent.
     * @param {Vector} position In cells, unwrapped.
     */
    move(position: Vector): void;
    /**
     * Applies a batch after this client's earlier ones, and at most once however often it must be sent.
     * A rejection means that nothing was changed, unless the error `isUncertain`.
     * @param {Op[]} ops
     * @param {EditOptions} [options]
     */
    edit(ops: Op[], options?: EditOptions): Promise<import("./types.js").EditAnswer>;
    /** Resolves when the view is whole and shows this client's edits so far. It waits out a lost connection. */
    settled(): Promise<void>;
    /**
     * Rejects if the server refuses the token, and the old one then stays. `null` forgets it.
     * @param {Options["token"] | null} token
     */
    setToken(token: Options["token"] | null): Promise<void>;
    /**
     * The nearest face along a ray, in the meshes of levels 0 and 1. It takes no request.
     * @param {Vector} origin
     * @param {Vector} direction
     * @param {PickOptions} [options]
     */
    pick(origin: Vector, direction: Vector, options?: PickOptions): import("./picking.js").Hit | null;
    /**
     * Any other route of the world, with the token: `request("v1/queries", { body })`.
     * @param {string} path
     * @param {RequestOptions} [options]
     */
    request(path: string, options?: RequestOptions): Promise<any>;
    /**
     * The PNG strip that `textures` describes.
     * @returns {Promise<Blob | null>}
     */
    fetchTextures(): Promise<Blob | null>;
    close(): void;
    #private;
}
import { TerrainEvents } from "./events.js";
import type { World } from "./types.js";
import type { StreamOptions } from "./types.js";
import type { Region } from "./region.js";
import type { State } from "./types.js";
import type { TerrainError } from "./errors.js";
import type { Vector } from "./types.js";
import type { CellWithData } from "./types.js";
import type { Op } from "./types.js";
import type { EditOptions } from "./types.js";
import type { Options } from "./types.js";
import type { PickOptions } from "./picking.js";
import type { RequestOptions } from "./http.js";
