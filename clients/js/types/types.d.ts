/**
 * x, y and z.
 */
export type Vector = readonly number[];
export type ClientOptions = {
    /**
     * A function is asked again before its token ends.
     */
    token?: string | (() => string | Promise<string>) | undefined;
    /**
     * Where the view starts. By default at the world's spawn.
     */
    position?: Vector | undefined;
    /**
     * For Node 20, which has none: that of the package `ws`.
     */
    WebSocket?: (new (url: string) => any) | undefined;
    /**
     * Whether a Web Worker decodes. By default it does wherever there are any.
     */
    worker?: boolean | undefined;
    /**
     * With `false` the worker builds no geometry ahead, for renderers that read `faces`.
     */
    geometry?: boolean | undefined;
    /**
     * Shows nearby `set` ops at once, and takes back those that fail. Implies `cells`.
     */
    predict?: boolean | undefined;
    /**
     * How long an edit is tried for: 60,000.
     */
    editTimeoutMs?: number | undefined;
};
export type StreamOptions = {
    radius?: number | undefined;
    near?: number | undefined;
    detail?: number | undefined;
    anchor?: "player" | "world" | undefined;
    caves?: number | undefined;
    empty?: boolean | undefined;
    ao?: boolean | undefined;
    uv?: boolean | undefined;
    greedy?: boolean | undefined;
    collision?: boolean | undefined;
    light?: boolean | undefined;
    textures?: boolean | undefined;
    /**
     * Shades land by its slope. A hit then has the material that is drawn there.
     */
    normals?: boolean | undefined;
    /**
     * On by default.
     */
    patches?: boolean | undefined;
    changes?: boolean | undefined;
    cells?: boolean | undefined;
    data?: boolean | undefined;
};
export type Options = ClientOptions & StreamOptions;
/**
 * `starting`: the server is compiling. `offline`: it is being tried again. `locked`: it needs another token.
 * `failed`: trying again would not help, as when the world was removed and the error is `gone`.
 */
export type State = "connecting" | "starting" | "loading" | "ready" | "offline" | "locked" | "failed" | "closed";
export type Group = "opaque" | "emissive" | "cutout" | "translucent";
export type Material = {
    id: number;
    name: string;
    color: string;
    group: Group;
    solid: boolean;
    motion: "none" | "powder" | "liquid" | "gas" | "source";
    breakable: boolean;
    light: number;
    /**
     * What it is placed as, unless an edit names a shape.
     */
    shape?: string | null | undefined;
    /**
     * The members of a cell's data that players see.
     */
    public?: string[] | undefined;
    /**
     * Those that players may write.
     */
    editable?: string[] | undefined;
    layers: {
        top: number;
        side: number;
        bottom: number;
    } | null;
    data?: Record<string, any> | null | undefined;
};
/**
 * In sixteenths of a cell.
 */
export type Shape = {
    id: number;
    name: string;
    boxes: number[][];
    arms: number[][];
};
export type Textures = {
    url: string;
    size: number;
    layers: number;
};
/**
 * The answer of `/v1/world`.
 */
export type World = {
    seed: number;
    generator: string;
    settings: Record<string, any>;
    revision: number;
    spawn: {
        cell: Vector;
        chunk: Vector;
        url: string;
    };
    palette: Material[];
    shapes: Shape[];
    textures: Textures | null;
    limits: {
        wrap_cells: number;
    } & Record<string, number>;
};
/**
 * What the server makes of a token.
 */
export type Grant = {
    role: "admin" | "player";
    sub: string;
    seconds_left: number | null;
    box?: {
        min: Vector;
        max: Vector;
    } | null | undefined;
    max_cells?: number | undefined;
    rate?: number | undefined;
    materials?: (string | number)[] | null | undefined;
};
export type ShapedSpec = {
    material: string | number;
    shape?: string;
    rotation?: number;
    type?: number;
};
export type ExactSpec = {
    type: number;
    rotation: number;
    side_a: string | number;
    side_b: string | number;
};
/**
 * A material, one in a shape, or a whole cell.
 */
export type CellSpec = string | number | ShapedSpec | ExactSpec;
export type Op = {
    op: "set";
    at: Vector;
    cell: CellSpec;
    expect?: CellSpec;
    data?: Data;
} | {
    op: "data";
    at: Vector;
    data: Data;
    expect?: Data;
} | {
    op: "fill";
    min: Vector;
    max: Vector;
    cell: CellSpec;
    replace?: (string | number)[];
} | {
    op: "sphere";
    center: Vector;
    radius: number;
    cell: CellSpec;
    replace?: (string | number)[];
} | {
    op: "copy";
    min: Vector;
    max: Vector;
    to: Vector;
    turn?: number;
    air?: boolean;
} | {
    op: "reset";
    min: Vector;
    max: Vector;
};
export type EditOptions = {
    /**
     * Leaves the cells that the token may not change, and applies the rest.
     */
    partial?: boolean | undefined;
};
export type EditAnswer = {
    id: number | null;
    revision: number;
    changed: number;
    /**
     * With `partial`: how many cells were left.
     */
    skipped?: number | undefined;
    removed: Record<string, number>;
    placed: Record<string, number>;
};
/**
 * The JSON object on a cell.
 */
export type Data = Record<string, any>;
export type CellWithData = {
    at: Vector;
    cell: Cell;
    data: Data;
};
/**
 * With `null`, it has no data or has left the view.
 */
export type DataChange = CellWithData | {
    at: Vector;
    data: null;
};
export type Change = {
    at: Vector;
    before: Cell;
    after: Cell;
};
/**
 * A message of the stream.
 */
export type Update = {
    revision: number;
    player: Vector;
    pending: number;
    remove: string[];
    patch?: {
        id: string;
        base: string;
        etag: string;
    }[] | undefined;
    changes?: Change[] | undefined;
    data?: DataChange[] | undefined;
    cells?: {
        chunk: Vector;
        lz4: string;
    }[] | undefined;
    omitted?: {
        id: string;
        key?: string;
        triangles?: number;
    }[] | undefined;
    palette?: Material[] | undefined;
    shapes?: Shape[] | undefined;
    textures?: Textures | null | undefined;
    synced?: number | undefined;
    /**
     * In the terrain file that `chunkserve preview` shows.
     */
    mistake?: string | undefined;
};
/**
 * Each event has these members itself.
 */
export type Events = {
    update: {
        put: Region[];
        remove: string[];
        changes: Change[];
        omitted: NonNullable<Update["omitted"]>;
    };
    data: {
        cells: DataChange[];
    };
    mistake: {
        mistake: string | null;
    };
    state: {
        state: State;
        error: TerrainError | null;
    };
    world: {
        world: World;
    };
    palette: {
        palette: Material[];
        textures: Textures | null;
    };
    grant: {
        grant: Grant | null;
    };
    retry: {
        ops: Op[];
        error: TerrainError;
    };
};
import type { Cell } from "./cells.js";
import type { Region } from "./region.js";
import type { TerrainError } from "./errors.js";
