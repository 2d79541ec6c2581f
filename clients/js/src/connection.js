// Keeps a stream open: connects, resumes after a break, and says what state it is in.

import { TerrainError } from "./errors.js";
import { closedError, request } from "./http.js";
import { chunkOf } from "./nearby.js";
import { StreamSocket } from "./socket.js";
import { backoffMs, sleep } from "./waiting.js";

/** @import { Credentials } from "./credentials.js" */
/** @import { State, Update, Vector, World } from "./types.js" */

const CHUNK_CELLS = 16;
const HYSTERESIS_CELLS = 4;
const ASK_WHY_AFTER_MS = 1000;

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
  /** @type {TerrainError | null} */
  error = null;
  /** @type {Vector | undefined} */
  position;
  receivedBytes = 0;
  /** @type {"connecting" | "starting" | "streaming"} */
  #phase = "connecting";
  #attempt = new AbortController();
  #failures = 0;
  /** Whether a refused token has been replaced since the last update. */
  #hasRenewed = false;
  /** @type {StreamSocket | null} */
  #socket = null;
  /** @type {string | null} */
  #sentToken = null;
  /** The chunk that the server centres the view on, once it has read all that was sent. */
  #centre = /** @type {Vector} */ ([0, 0, 0]);
  /** @type {Update | null} */
  #applied = null;
  /** @type {{id: number, revision: number, resolve: () => void, reject: (error: Error) => void}[]} */
  #syncs = [];
  #lastSyncId = 0;
  #base;
  #credentials;
  #owner;

  /**
   * @param {URL} base
   * @param {Credentials} credentials
   * @param {ConnectionOwner} owner
   */
  constructor(base, credentials, owner) {
    this.#base = base;
    this.#credentials = credentials;
    this.#owner = owner;
  }

  /** @returns {State} */
  get state() {
    if (this.error?.isTemporary) return "offline";
    if (this.error?.kind === "unauthorized") return "locked";
    if (this.error) return this.error.kind === "closed" ? "closed" : "failed";
    if (this.#phase !== "streaming") return this.#phase;
    const isCentred = this.#applied?.player.every((chunk, axis) => chunk === this.#centre[axis]);
    return isCentred && this.#applied?.pending === 0 ? "ready" : "loading";
  }

  async open() {
    if (this.state === "closed") return;
    const signal = this.#abandon();
    if (!this.error?.isTemporary) this.error = null;
    if (this.#phase === "streaming") this.#phase = "connecting";
    const asking = setTimeout(() => this.#askWhy(signal), ASK_WHY_AFTER_MS);
    try {
      const token = await this.#credentials.current();
      if (signal.aborted) return;
      this.#sentToken = token;
      // Asked each time, because a WebSocket that fails to open does not say why.
      const world = await request(new URL("v1/world", this.#base), { token, signal });
      if (signal.aborted) return;
      this.#owner.onWorld(world);
      this.position ??= world.spawn.cell;
      if (!signal.aborted) this.#listen(signal);
    } catch (cause) {
      if (signal.aborted) return;
      const error = TerrainError.from(cause, "protocol");
      // Requests wait while the server compiles, which may take longer than their timeout.
      if (error.kind === "offline" && (await this.#askWhy(signal))) this.open();
      else if (!signal.aborted) this.#fail(error);
    } finally {
      clearTimeout(asking);
    }
  }

  /** @param {Vector} position */
  move(position) {
    this.position = position;
    const leaves = (/** @type {number} */ chunk, /** @type {number} */ axis) =>
      Math.abs(position[axis] - CHUNK_CELLS * (chunk + 0.5)) >= CHUNK_CELLS / 2 + HYSTERESIS_CELLS;
    if (this.#socket?.isOpen && this.#centre.some(leaves)) this.#sendMove({});
  }

  /**
   * Resolves once the view is whole, around the last move, and shows `revision`.
   * @param {number} revision
   * @returns {Promise<void>}
   */
  sync(revision) {
    return new Promise((resolve, reject) => {
      if (this.error && !this.error.isTemporary) return reject(this.error);
      this.#syncs.push({ id: ++this.#lastSyncId, revision, resolve, reject });
      this.#sendSync();
    });
  }

  /** Hands the stream the current token. */
  sendToken() {
    const token = this.#credentials.token;
    if (token && this.state === "locked") this.open();
    if (!token || !this.#socket?.isOpen) return;
    this.#sentToken = token;
    this.#socket.send({ type: "token", token });
  }

  close() {
    this.#fail(closedError());
  }

  /**
   * Tells whether the server is still starting.
   * @param {AbortSignal} signal
   */
  async #askWhy(signal) {
    const asked = request(new URL("readyz", this.#base), { signal, blob: true, timeoutMs: 3 * ASK_WHY_AFTER_MS });
    const isStarting = await asked.then(
      () => false,
      (error) => error.problem.starting === true,
    );
    if (signal.aborted || this.#socket || !isStarting) return false;
    [this.#phase, this.error] = ["starting", null];
    this.#owner.onChange();
    return true;
  }

  /** @param {AbortSignal} signal */
  #listen(signal) {
    // Whoever awaits `connect` gets a turn to add listeners before the first update.
    /** @type {Promise<void> | undefined} */
    let applying;
    this.#socket = new StreamSocket(new URL(`v1/stream?${this.#owner.query}`, this.#base), this.#owner.Socket, {
      onOpen: () => {
        this.#sentToken = this.#credentials.token;
        this.#sendMove({ token: this.#sentToken, have: this.#owner.have() });
        this.#sendSync();
      },
      onHeard: (bytes) => {
        this.receivedBytes += bytes;
        [this.#phase, this.error] = ["streaming", null];
        this.#owner.onChange();
      },
      onUpdate: (update, meshes) => {
        applying = (applying ?? sleep(0, signal)).then(() => this.#apply(update, meshes, signal));
      },
      onSilence: (error) => {
        this.error = error;
        this.#owner.onChange();
      },
      onEnd: (error) => this.#fail(error),
    });
  }

  /**
   * @param {Update} update
   * @param {ArrayBuffer} meshes
   * @param {AbortSignal} signal
   */
  async #apply(update, meshes, signal) {
    if (signal.aborted) return;
    try {
      const apply = await this.#owner.prepare(update, meshes, !this.#applied);
      if (signal.aborted) return;
      [this.#applied, this.#failures, this.#hasRenewed] = [update, 0, false];
      apply();
    } catch (cause) {
      if (!signal.aborted) this.#fail(TerrainError.from(cause, "protocol"));
      return;
    }
    this.#owner.onChange();
    while (this.#syncs[0]?.id <= (update.synced ?? 0)) this.#syncs.shift()?.resolve();
  }

  /** @param {object} extras */
  #sendMove(extras) {
    const position = /** @type {Vector} */ (this.position);
    this.#centre = chunkOf(position);
    this.#socket?.send({ type: "move", position, ...extras });
    this.#owner.onChange();
  }

  #sendSync() {
    const last = this.#syncs.at(-1);
    if (last) this.#socket?.send({ type: "sync", id: last.id, revision: last.revision });
  }

  /** @param {TerrainError} error */
  #fail(error) {
    const signal = this.#abandon();
    const hasOtherToken = error.kind === "unauthorized" && this.#credentials.refused(this.#sentToken);
    this.#sentToken = null;
    if (hasOtherToken && !this.#hasRenewed) {
      this.#hasRenewed = true;
      this.open();
    } else if (error.isTemporary) {
      this.error = error;
      sleep(backoffMs(this.#failures++), signal).then(() => (signal.aborted ? undefined : this.open()));
    } else {
      this.error = error;
      for (const { reject } of this.#syncs.splice(0)) reject(error);
    }
    this.#owner.onChange();
  }

  /** Ends the current attempt, and gives the signal of the next. */
  #abandon() {
    this.#attempt.abort();
    this.#socket?.close();
    this.#socket = this.#applied = null;
    this.#attempt = new AbortController();
    return this.#attempt.signal;
  }
}
