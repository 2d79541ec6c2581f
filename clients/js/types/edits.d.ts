export class Edits {
    /**
     * @param {URL} base
     * @param {Credentials} credentials
     * @param {{signal: AbortSignal, timeoutMs: number, onRetry: (ops: Op[], error: TerrainError) => void}} owner
     */
    constructor(base: URL, credentials: Credentials, owner: {
        signal: AbortSignal;
        timeoutMs: number;
        onRetry: (ops: Op[], error: TerrainError) => void;
    });
    /** How many are sent or waiting. */
    pending: number;
    /** The newest that any of them made. */
    revision: number;
    /**
     * Resolves when all so far have ended, well or not.
     * @type {Promise<unknown>}
     */
    ended: Promise<unknown>;
    /**
     * @param {Op[]} ops
     * @param {EditOptions} [options]
     * @returns {Promise<EditAnswer>}
     */
    send(ops: Op[], { partial }?: EditOptions): Promise<EditAnswer>;
    #private;
}
import type { Op } from "./types.js";
import type { EditOptions } from "./types.js";
import type { EditAnswer } from "./types.js";
import type { Credentials } from "./credentials.js";
import { TerrainError } from "./errors.js";
