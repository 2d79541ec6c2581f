// One WebSocket to the stream: pairs each update with its meshes, and notices when the server falls silent.

import { TerrainError } from "./errors.js";

/** @import { Update } from "./types.js" */

const PING_AFTER_MS = 3000;
const PONG_WITHIN_MS = 8000;
// A silent socket is kept a while longer: on a slow line, one large message looks the same.
const GIVE_UP_AFTER_MS = 20_000;

/**
 * @typedef {object} SocketListeners
 * @property {() => void} onOpen
 * @property {(update: Update, meshes: ArrayBuffer) => void} onUpdate
 * @property {(bytes: number) => void} onHeard After any message but an error.
 * @property {(error: TerrainError) => void} onSilence
 * @property {(error: TerrainError) => void} onEnd
 */

export class StreamSocket {
  isOpen = false;
  /** @type {WebSocket} */
  #socket;
  #listeners;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  /** @type {Update | null} */
  #awaitingMeshes = null;

  /**
   * @param {URL} url
   * @param {new (url: string) => WebSocket} Socket
   * @param {SocketListeners} listeners
   */
  constructor(url, Socket, listeners) {
    this.#listeners = listeners;
    const end = (/** @type {string} */ what) => listeners.onEnd(new TerrainError("offline", `${what} ${url.host}`));
    const socket = (this.#socket = new Socket(url.href.replace(/^http/, "ws")));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      this.isOpen = true;
      listeners.onOpen();
      this.#watch();
    };
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onclose = () => end(this.isOpen ? "lost the connection to" : "cannot open a WebSocket to");
    // A close follows each error, but `ws` throws those that nobody listens to.
    socket.onerror = () => {};
    this.#after(PONG_WITHIN_MS, () => end("got no answer from"));
  }

  /** @param {{type: string} & Record<string, unknown>} message */
  send(message) {
    if (this.isOpen) this.#socket.send(JSON.stringify(message));
  }

  close() {
    clearTimeout(this.#timer);
    this.isOpen = false;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  /** @param {string | ArrayBuffer} data */
  #receive(data) {
    this.#watch();
    try {
      if (typeof data === "string") {
        const message = JSON.parse(data);
        if (message.type === "error") throw TerrainError.fromProblem(message);
        if (message.type === "update") this.#awaitingMeshes = message;
      } else if (this.#awaitingMeshes) {
        this.#listeners.onUpdate(this.#awaitingMeshes, data);
        this.#awaitingMeshes = null;
      }
    } catch (cause) {
      return this.#listeners.onEnd(TerrainError.from(cause, "protocol"));
    }
    this.#listeners.onHeard(typeof data === "string" ? data.length : data.byteLength);
  }

  /** The wait for a pong counts from its ping, which a hidden tab may send a minute late. */
  #watch() {
    this.#after(PING_AFTER_MS, () => {
      this.send({ type: "ping" });
      this.#after(PONG_WITHIN_MS, () => {
        const error = new TerrainError("offline", "the server has stopped answering");
        this.#after(GIVE_UP_AFTER_MS, () => this.#listeners.onEnd(error));
        this.#listeners.onSilence(error);
      });
    });
  }

  /**
   * @param {number} ms
   * @param {() => void} act
   */
  #after(ms, act) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(act, ms);
  }
}
