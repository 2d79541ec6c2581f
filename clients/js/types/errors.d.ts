/** `message` is for a programmer. Words for a player can be made from `kind` and `problem`. */
export class TerrainError extends Error {
    /** @param {{status: number} & Record<string, any>} problem */
    static fromProblem(problem: {
        status: number;
    } & Record<string, any>): TerrainError;
    /**
     * @param {unknown} cause
     * @param {ErrorKind} kind For a cause that is of another class.
     */
    static from(cause: unknown, kind: ErrorKind): TerrainError;
    /**
     * @param {ErrorKind} kind
     * @param {string} message
     * @param {Record<string, any>} [problem] The server's document: `status`, and such as `limit`, `op` or `found`.
     */
    constructor(kind: ErrorKind, message: string, problem?: Record<string, any>);
    /** Of an edit: true if it may have been applied all the same. */
    isUncertain: boolean;
    /** How long the server asked to be left alone. */
    retryAfterMs: number;
    kind: ErrorKind;
    problem: Record<string, any>;
    /** @type {number | undefined} */
    status: number | undefined;
    get isTemporary(): boolean;
}
export type ErrorKind = "offline" | "unauthorized" | "refused" | "conflict" | "invalid" | "rate" | "busy" | "disk-full" | "damaged" | "gone" | "server" | "protocol" | "closed";
