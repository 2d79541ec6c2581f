/**
 * @typedef {"offline" | "unauthorized" | "refused" | "conflict" | "invalid" | "rate" | "busy" | "disk-full"
 *   | "damaged" | "gone" | "server" | "protocol" | "closed"} ErrorKind
 */

/** @type {Record<number, ErrorKind>} */
const KIND_OF_STATUS = {
  401: "unauthorized",
  403: "refused",
  408: "offline",
  409: "conflict",
  410: "gone",
  429: "rate",
  502: "offline",
  503: "busy",
  504: "offline",
  507: "disk-full",
};
const TEMPORARY_KINDS = ["offline", "rate", "busy", "server"];

/** `message` is for a programmer. Words for a player can be made from `kind` and `problem`. */
export class TerrainError extends Error {
  name = "TerrainError";
  /** Of an edit: true if it may have been applied all the same. */
  isUncertain = false;
  /** How long the server asked to be left alone. */
  retryAfterMs = 0;

  /**
   * @param {ErrorKind} kind
   * @param {string} message
   * @param {Record<string, any>} [problem] The server's document: `status`, and such as `limit`, `op` or `found`.
   */
  constructor(kind, message, problem = {}) {
    super(message);
    this.kind = kind;
    this.problem = problem;
    /** @type {number | undefined} */
    this.status = problem.status;
  }

  /** @param {{status: number} & Record<string, any>} problem */
  static fromProblem(problem) {
    const serversFault = problem.key ? "damaged" : "server";
    const kind = KIND_OF_STATUS[problem.status] ?? (problem.status < 500 ? "invalid" : serversFault);
    return new TerrainError(kind, problem.detail ?? `the server answered ${problem.status}`, problem);
  }

  /**
   * @param {unknown} cause
   * @param {ErrorKind} kind For a cause that is of another class.
   */
  static from(cause, kind) {
    if (cause instanceof TerrainError) return cause;
    return Object.assign(new TerrainError(kind, cause instanceof Error ? cause.message : String(cause)), { cause });
  }

  get isTemporary() {
    return TEMPORARY_KINDS.includes(this.kind);
  }
}
