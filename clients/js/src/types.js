// What goes in and out of the package. Members in snake_case are the server's own.

/** @import { Cell } from "./cells.js" */
/** @import { TerrainError } from "./errors.js" */
/** @import { Region } from "./region.js" */

/** @typedef {readonly number[]} Vector x, y and z. */

/**
 * @typedef {object} ClientOptions
 * @property {string | (() => string | Promise<string>)} [token] A function is asked again before its token ends.
 * @property {Vector} [position] Where the view starts. By default at the world's spawn.
 * @property {new (url: string) => any} [WebSocket] For Node 20, which has none: that of the package `ws`.
 * @property {boolean} [worker] Whether a Web Worker decodes. By default it does wherever there are any.
 * @property {boolean} [geometry] With `false` the worker builds no geometry ahead, for renderers that read `faces`.
 * @property {boolean} [predict] Shows nearby `set` ops at once, and takes back those that fail. Implies `cells`.
 * @property {number} [editTimeoutMs] How long an edit is tried for: 60,000.
 */

/**
 * @typedef {object} StreamOptions
 * @property {number} [radius]
 * @property {number} [near]
 * @property {number} [detail]
 * @property {"world" | "player"} [anchor]
 * @property {number} [caves]
 * @property {boolean} [empty]
 * @property {boolean} [ao]
 * @property {boolean} [uv]
 * @property {boolean} [greedy]
 * @property {boolean} [collision]
 * @property {boolean} [light]
 * @property {boolean} [textures]
 * @property {boolean} [normals] Shades land by its slope. A hit then has the material that is drawn there.
 * @property {boolean} [patches] On by default.
 * @property {boolean} [changes]
 * @property {boolean} [cells]
 * @property {boolean} [data]
 */

/** @typedef {ClientOptions & StreamOptions} Options */

/**
 * `starting`: the server is compiling. `offline`: it is being tried again. `locked`: it needs another token.
 * `failed`: trying again would not help, as when the world was removed and the error is `gone`.
 * @typedef {"connecting" | "starting" | "loading" | "ready" | "offline" | "locked" | "failed" | "closed"} State
 */

/** @typedef {"opaque" | "emissive" | "cutout" | "translucent"} Group */

/**
 * @typedef {object} Material
 * @property {number} id
 * @property {string} name
 * @property {string} color
 * @property {Group} group
 * @property {boolean} solid
 * @property {"none" | "powder" | "liquid" | "gas" | "source"} motion
 * @property {boolean} breakable
 * @property {number} light
 * @property {string | null} [shape] What it is placed as, unless an edit names a shape.
 * @property {string[]} [public] The members of a cell's data that players see.
 * @property {string[]} [editable] Those that players may write.
 * @property {{top: number, side: number, bottom: number} | null} layers
 * @property {Record<string, any> | null} [data]
 */

/** @typedef {{id: number, name: string, boxes: number[][], arms: number[][]}} Shape In sixteenths of a cell. */

/** @typedef {{url: string, size: number, layers: number}} Textures */

/**
 * @typedef {object} World The answer of `/v1/world`.
 * @property {number} seed
 * @property {string} generator
 * @property {Record<string, any>} settings
 * @property {number} revision
 * @property {{cell: Vector, chunk: Vector, url: string}} spawn
 * @property {Material[]} palette
 * @property {Shape[]} shapes
 * @property {Textures | null} textures
 * @property {{wrap_cells: number} & Record<string, number>} limits
 */

/**
 * @typedef {object} Grant What the server makes of a token.
 * @property {"admin" | "player"} role
 * @property {string} sub
 * @property {number | null} seconds_left
 * @property {{min: Vector, max: Vector} | null} [box]
 * @property {number} [max_cells]
 * @property {number} [rate]
 * @property {(string | number)[] | null} [materials]
 */

/** @typedef {{material: string | number, shape?: string, rotation?: number, type?: number}} ShapedSpec */
/** @typedef {{type: number, rotation: number, side_a: string | number, side_b: string | number}} ExactSpec */
/** @typedef {string | number | ShapedSpec | ExactSpec} CellSpec A material, one in a shape, or a whole cell. */

/**
 * @typedef {{op: "set", at: Vector, cell: CellSpec, expect?: CellSpec, data?: Data}
 *   | {op: "data", at: Vector, data: Data, expect?: Data}
 *   | {op: "fill", min: Vector, max: Vector, cell: CellSpec, replace?: (string | number)[]}
 *   | {op: "sphere", center: Vector, radius: number, cell: CellSpec, replace?: (string | number)[]}
 *   | {op: "copy", min: Vector, max: Vector, to: Vector, turn?: number, air?: boolean}
 *   | {op: "reset", min: Vector, max: Vector}} Op
 */

/**
 * @typedef {object} EditOptions
 * @property {boolean} [partial] Leaves the cells that the token may not change, and applies the rest.
 */

/**
 * @typedef {object} EditAnswer
 * @property {number | null} id
 * @property {number} revision
 * @property {number} changed
 * @property {number} [skipped] With `partial`: how many cells were left.
 * @property {Record<string, number>} removed
 * @property {Record<string, number>} placed
 */

/** @typedef {Record<string, any>} Data The JSON object on a cell. */
/** @typedef {{at: Vector, cell: Cell, data: Data}} CellWithData */
/** @typedef {CellWithData | {at: Vector, data: null}} DataChange With `null`, it has no data or has left the view. */

/** @typedef {{at: Vector, before: Cell, after: Cell}} Change */

/**
 * @typedef {object} Update A message of the stream.
 * @property {number} revision
 * @property {Vector} player
 * @property {number} pending
 * @property {string[]} remove
 * @property {{id: string, base: string, etag: string}[]} [patch]
 * @property {Change[]} [changes]
 * @property {DataChange[]} [data]
 * @property {{chunk: Vector, lz4: string}[]} [cells]
 * @property {{id: string, key?: string, triangles?: number}[]} [omitted]
 * @property {Material[]} [palette]
 * @property {Shape[]} [shapes]
 * @property {Textures | null} [textures]
 * @property {number} [synced]
 * @property {string} [mistake] In the terrain file that `chunkserve preview` shows.
 */

/**
 * @typedef {object} Events Each event has these members itself.
 * @property {{put: Region[], remove: string[], changes: Change[], omitted: NonNullable<Update["omitted"]>}} update
 * @property {{cells: DataChange[]}} data
 * @property {{mistake: string | null}} mistake
 * @property {{state: State, error: TerrainError | null}} state
 * @property {{world: World}} world
 * @property {{palette: Material[], textures: Textures | null}} palette
 * @property {{grant: Grant | null}} grant
 * @property {{ops: Op[], error: TerrainError}} retry
 */

export {};
