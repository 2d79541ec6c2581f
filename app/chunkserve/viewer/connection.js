// Keeps the scene in step with the server's stream, and reconnects when the stream breaks.

import { Refusal, request, token } from "./api.js";
import { readQuads } from "./quads.js";
import { length, subtract } from "./vectors.js";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 8000;
const REPORT_EVERY_CELLS = 1;
const HYSTERESIS_CELLS = 4;

export class Connection {
  /** What is wrong, or null. */
  trouble = null;
  receivedBytes = 0;
  #scene;
  #camera;
  #options;
  #listeners;
  #socket = null;
  #attempt = 0;
  #retryMs = FIRST_RETRY_MS;
  #retryTimer;
  #reported;
  #applied = null;

  /** `listeners` has onSpawn, onPalette and onUnauthorized. */
  constructor(scene, camera, options, listeners) {
    this.#scene = scene;
    this.#camera = camera;
    this.#options = options;
    this.#listeners = listeners;
  }

  get revision() {
    return this.#applied?.revision;
  }

  /** In the terrain file of a preview. */
  get mistake() {
    return this.#applied?.mistake;
  }

  get state() {
    if (this.trouble) return this.trouble.isTemporary ? "offline" : "failed";
    if (!this.#applied) return "connecting";
    const isHere = (chunk, axis) => Math.abs(this.#reported[axis] - (16 * chunk + 8)) <= 8 + HYSTERESIS_CELLS;
    return this.#applied.pending === 0 && this.#applied.player.every(isHere) ? "ready" : "loading";
  }

  async open() {
    const attempt = this.#close();
    try {
      // Asked each time, because a WebSocket that fails to open does not say why.
      const world = await request("v1/world");
      if (attempt !== this.#attempt) return;
      if (!this.#camera.position) this.#listeners.onSpawn(world.spawn);
      this.#listen();
    } catch (error) {
      if (attempt === this.#attempt) this.#fail(error instanceof Refusal ? error : outage("cannot reach the server"));
    }
  }

  /** Tells the server where the camera is, if it has moved. */
  follow() {
    if (this.#socket?.readyState !== WebSocket.OPEN || !this.#reported) return;
    if (length(subtract(this.#camera.position, this.#reported)) >= REPORT_EVERY_CELLS) this.#move();
  }

  #move(extras) {
    this.#reported = this.#camera.position;
    this.#socket.send(JSON.stringify({ type: "move", position: this.#reported, ...extras }));
  }

  #listen() {
    const url = new URL(`v1/stream?${new URLSearchParams(this.#options)}`, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    let update;
    this.#socket = Object.assign(new WebSocket(url), {
      binaryType: "arraybuffer",
      onopen: () => this.#move({ token: token.get(), have: this.#scene.etags() }),
      onclose: () => this.#fail(outage(this.#applied ? "lost the connection" : "cannot open a WebSocket to the server")),
      onmessage: ({ data }) => {
        this.receivedBytes += data.byteLength ?? data.length;
        try {
          if (data instanceof ArrayBuffer) return this.#apply(update, data);
          update = JSON.parse(data);
          if (update.type === "error") throw new Refusal(update);
        } catch (error) {
          this.#fail(error);
        }
      },
    });
  }

  #apply(update, meshes) {
    if (update.palette) this.#listeners.onPalette(update.palette);
    this.#scene.apply(readQuads(meshes), update.remove);
    this.#applied = update;
    this.trouble = null;
    this.#retryMs = FIRST_RETRY_MS;
  }

  #fail(trouble) {
    this.#close();
    this.trouble = trouble;
    if (trouble.status === 401) this.#listeners.onUnauthorized();
    if (!trouble.isTemporary) return;
    // Spread out, so that a restarted server does not get all its clients back at once.
    this.#retryTimer = setTimeout(() => this.open(), this.#retryMs * (0.5 + Math.random()));
    this.#retryMs = Math.min(2 * this.#retryMs, LAST_RETRY_MS);
  }

  /** Abandons the current attempt, and returns the number of the next. */
  #close() {
    clearTimeout(this.#retryTimer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = this.#applied = this.#reported = null;
    return ++this.#attempt;
  }
}

const outage = (detail) => new Refusal({ status: 503, detail });
