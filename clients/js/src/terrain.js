import { Connection } from "./connection.js";
import { Credentials } from "./credentials.js";
import { Decoder } from "./decoder.js";
import { Edits } from "./edits.js";
import { TerrainEvents, emit } from "./events.js";
import { baseOf, request } from "./http.js";
import { Palette } from "./palette.js";
import { pick } from "./picking.js";
import { flagsOf } from "./quads.js";
import { Updates } from "./updates.js";
import { View } from "./view.js";

/** @import { TerrainError } from "./errors.js" */
/** @import { RequestOptions } from "./http.js" */
/** @import { PickOptions } from "./picking.js" */
/** @import { Region } from "./region.js" */
/** @import { CellWithData, EditOptions, Op, Options, State, StreamOptions, Vector, World } from "./types.js" */

const MAX_COORDINATE = 2 ** 31;
const TEXTURES_TIMEOUT_MS = 120_000;

/** One player's view of a world, kept in step with the server until it is closed. */
export class Terrain extends TerrainEvents {
  /** @type {World | null} */
  world = null;
  #life = new AbortController();
  /** @type {{state: State, error: TerrainError | null}} */
  #announced = { state: "connecting", error: null };
  #isForgetting = false;
  /** @type {Promise<unknown>} */
  #predictionsEnded = Promise.resolve();
  #predicts;
  #view;
  #base;
  #credentials;
  #connection;
  #edits;
  #updates;

  /**
   * @param {string | URL} url The world's address, with its prefix if it has one.
   * @param {Options} [options]
   */
  constructor(url, options = {}) {
    super();
    const { token, position, WebSocket, worker, geometry = true, predict, editTimeoutMs = 60_000, ...rest } = options;
    const Socket = WebSocket ?? globalThis.WebSocket;
    if (!Socket) throw new TypeError('there is no WebSocket here: pass that of the package "ws" as an option');
    const base = (this.#base = baseOf(url));
    const signal = this.#life.signal;
    const given = Object.fromEntries(Object.entries(rest).filter(([, value]) => value !== undefined));
    /** @type {Readonly<StreamOptions>} */
    this.options = { patches: true, ...given, ...(predict && { cells: true }) };
    const query = new URLSearchParams(Object.entries(this.options).map((pair) => pair.map(String)));
    query.set("format", "quads");
    this.#predicts = predict;
    this.#view = new View(flagsOf(this.options));

    this.#credentials = new Credentials(base, token, {
      signal,
      onChange: () => {
        this.#connection.sendToken();
        emit(this, "grant", { grant: this.grant });
      },
    });
    this.#edits = new Edits(base, this.#credentials, {
      signal,
      timeoutMs: editTimeoutMs,
      onRetry: (ops, error) => emit(this, "retry", { ops, error }),
    });
    this.#connection = new Connection(base, this.#credentials, {
      query,
      Socket,
      have: () => Object.fromEntries([...this.#view.served].map(([id, region]) => [id, region.etag])),
      onWorld: (world) => {
        [this.world, this.#isForgetting] = [world, false];
        this.#updates.setPalette(new Palette(world.palette, world.shapes), world.textures);
        emit(this, "world", { world });
      },
      prepare: (update, meshes, isFirst) => this.#updates.prepare(update, meshes, isFirst),
      onChange: () => this.#announce(),
    });
    if (position) this.move(position);
    const decoder = new Decoder({ inWorker: worker ?? "Worker" in globalThis, buildsGeometry: geometry, signal });
    this.#updates = new Updates(this, this.#view, decoder);
    this.#connection.open();
  }

  /**
   * By id.
   * @returns {ReadonlyMap<string, Region>}
   */
  get regions() {
    return this.#view.shown;
  }

  get state() {
    return this.#connection.state;
  }

  /** Why the state is `offline`, `locked`, `failed` or `closed`. */
  get error() {
    return this.#connection.error;
  }

  /** Of the last update. */
  get revision() {
    return this.#updates.revision;
  }

  get textures() {
    return this.#updates.textures;
  }

  get palette() {
    return this.#view.palette.materials;
  }

  /** The world's shapes. They change with the event `palette`. */
  get shapes() {
    return this.#view.palette.shapes;
  }

  /** The token in use, once the server has accepted it. */
  get token() {
    return this.#credentials.token;
  }

  /** What that token allows. */
  get grant() {
    return this.#credentials.grant;
  }

  get pendingEdits() {
    return this.#edits.pending;
  }

  /** Of the stream's messages, uncompressed. */
  get receivedBytes() {
    return this.#connection.receivedBytes;
  }

  /** @param {number | string} idOrName */
  material(idOrName) {
    return this.#view.palette.find(idOrName);
  }

  /**
   * With `cells`: the cell at a point within 12 cells of the player, once it has come. It takes no request.
   * @param {Vector} point
   */
  cellAt(point) {
    if (!this.options.cells) throw new TypeError("reading cells needs the option `cells: true`");
    return this.#view.cellAt(point);
  }

  /**
   * The same for the material at exactly that point, which is undefined for air too.
   * @param {Vector} point
   */
  materialAt(point) {
    return this.cellAt(point) && this.#view.materialAt(point);
  }

  /**
   * With `data`: the members that this token may see of the data on a cell of levels 0 and 1. It takes no request.
   * @param {Vector} point
   */
  dataAt(point) {
    if (!this.options.data) throw new TypeError("reading data needs the option `data: true`");
    return this.#updates.data.at(point);
  }

  /**
   * With `data`: all such cells, by "x,y,z". The event `data` tells of each change.
   * @returns {ReadonlyMap<string, CellWithData>}
   */
  get cellsWithData() {
    return this.#updates.data.cells;
  }

  /**
   * Cheap enough for every frame: only a move that shifts the view is sent.
   * @param {Vector} position In cells, unwrapped.
   */
  move(position) {
    if (position.length !== 3 || !position.every((x) => Number.isFinite(x) && Math.abs(x) <= MAX_COORDINATE)) {
      throw new RangeError(`a position is [x, y, z], each within ±2³¹, not ${JSON.stringify(position)}`);
    }
    this.#connection.move([...position]);
  }

  /**
   * Applies a batch after this client's earlier ones, and at most once however often it must be sent.
   * A rejection means that nothing was changed, unless the error `isUncertain`.
   * @param {Op[]} ops
   * @param {EditOptions} [options]
   */
  edit(ops, options) {
    const answer = this.#edits.send(ops, options);
    const prediction = this.#predicts && this.#view.predict(ops);
    if (!prediction) return answer;
    const withdraw = () => this.#updates.tell(prediction.withdraw());
    const ended = answer.then(({ revision }) => this.#connection.sync(revision).then(withdraw, withdraw), withdraw);
    this.#predictionsEnded = this.#predictionsEnded.then(() => ended);
    this.#updates.tell(prediction.swap);
    // A promise of its own, so that a rejection which the caller ignores is still reported.
    return answer.then();
  }

  /** Resolves when the view is whole and shows this client's edits so far. It waits out a lost connection. */
  async settled() {
    await Promise.all([this.#edits.ended, this.#predictionsEnded]);
    await this.#connection.sync(this.#edits.revision);
  }

  /**
   * Rejects if the server refuses the token, and the old one then stays. `null` forgets it.
   * @param {Options["token"] | null} token
   */
  async setToken(token) {
    await this.#credentials.replace(token);
    if (token || this.token) return;
    this.#isForgetting = true;
    this.#connection.open();
    this.#announce();
  }

  /**
   * The nearest face along a ray, in the meshes of levels 0 and 1. It takes no request.
   * @param {Vector} origin
   * @param {Vector} direction
   * @param {PickOptions} [options]
   */
  pick(origin, direction, options) {
    return pick(this.regions.values(), this.#view.palette, origin, direction, options);
  }

  /**
   * Any other route of the world, with the token: `request("v1/queries", { body })`.
   * @param {string} path
   * @param {RequestOptions} [options]
   */
  async request(path, options) {
    const url = new URL(path, this.#base);
    if (url.origin !== this.#base.origin) throw new TypeError(`${url} is not of this world`);
    const token = await this.#credentials.current();
    return request(url, { ...options, token, signal: this.#life.signal });
  }

  /**
   * The PNG strip that `textures` describes.
   * @returns {Promise<Blob | null>}
   */
  async fetchTextures() {
    return this.textures && this.request(this.textures.url, { blob: true, timeoutMs: TEXTURES_TIMEOUT_MS });
  }

  close() {
    this.#life.abort();
    this.#connection.close();
  }

  #announce() {
    const { state, error } = this;
    if (state === this.#announced.state && error?.message === this.#announced.error?.message) return;
    this.#announced = { state, error };
    if (state === "locked" && this.#isForgetting) this.#updates.clear();
    emit(this, "state", { state, error });
  }
}
