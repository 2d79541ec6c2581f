/**
 * @typedef {object} ConnectionOwner
 * @property {URLSearchParams} query
 * @property {new (url: string) => WebSocket} Socket
 * @property {() => Record<string, string>} have
 * @property {(world: World) => void} onWorld
 * @property {(update: Update, meshes: ArrayBuffer, isFirst: boolean) => Promise<() => void>} prepare
 *   Gives what applies the update. `isFirst` is true for the first of each connection.
 * @property {() => void} onChange The state may have changed.
 */
export class Connection {
    /**
     * @param {URL} base
     * @param {Credentials} credentials
     * @param {ConnectionOwner} owner
     */
    constructor(base: URL, credentials: Credentials, owner: ConnectionOwner);
    /** @type {TerrainError | null} */
    error: TerrainError | null;
    /** @type {Vector | undefined} */
    position: Vector | undefined;
    receivedBytes: number;
    /** @returns {State} */
    get state(): State;
    open(): Promise<void>;
    /** @param {Vector} position */
    move(position: Vector): void;
    /**
     * Resolves once the view is whole, around the last move, and shows `revision`.
     * @param {number} revision
     * @returns {Promise<void>}
     */
    sync(revision: number): Promise<void>;
    /** Hands the stream the current token. */
    sendToken(): void;
    close(): void;
    #private;
}
export type ConnectionOwner = {
    query: URLSearchParams;
    Socket: new (url: string) => WebSocket;
    have: () => Record<string, string>;
    onWorld: (world: World) => void;
    /**
     *   Gives what applies the update. `isFirst` is true for the first of each connection.
     */
    prepare: (update: Update, meshes: ArrayBuffer, isFirst: boolean) => Promise<() => void>;
    /**
     * The state may have changed.
     */
    onChange: () => void;
};
import { TerrainError } from "./errors.js";
import type { Vector } from "./types.js";
import type { State } from "./types.js";
import type { Credentials } from "./credentials.js";
import type { World } from "./types.js";
import type { Update } from "./types.js";
