// The token: checked by the server before it is used, and renewed before it ends.

import { TerrainError } from "./errors.js";
import { request } from "./http.js";
import { backoffMs } from "./waiting.js";

/** @import { Grant, Options } from "./types.js" */

const RENEW_AFTER_SHARE = 0.6;
const SOONEST_RENEWAL_MS = 250;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export class Credentials {
  /** @type {string | null} */
  token = null;
  /** @type {Grant | null} */
  grant = null;
  /** @type {Options["token"] | null} */
  #source;
  /** Counts the calls of `replace`, as the last one wins. */
  #replacements = 0;
  /** @type {Promise<void> | null} */
  #renewal = null;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #url;
  #signal;
  #onChange;

  /**
   * @param {URL} base
   * @param {Options["token"]} source
   * @param {{signal: AbortSignal, onChange: () => void}} owner
   */
  constructor(base, source, { signal, onChange }) {
    this.#url = new URL("v1/token", base);
    this.#source = source;
    this.#signal = signal;
    this.#onChange = onChange;
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
  }

  /** The token to send now, if there is one. */
  async current() {
    if (this.#source && !this.token) await this.#renew();
    return this.token;
  }

  /**
   * If the new token is refused, the old one stays.
   * @param {Options["token"] | null} source
   */
  async replace(source) {
    const replacement = ++this.#replacements;
    const checked = source ? await this.#check(source) : null;
    if (replacement !== this.#replacements) return;
    this.#source = source;
    this.#adopt(checked);
  }

  /**
   * Takes note of a 401, and tells whether another token is worth a try.
   * @param {string | null} token The one that was sent.
   */
  refused(token) {
    if (token && token === this.token) {
      if (typeof this.#source === "string") this.#source = null;
      this.#adopt(null);
    }
    return Boolean(this.#source && (token || this.token));
  }

  #renew() {
    const source = this.#source;
    if (!source) return Promise.resolve();
    return (this.#renewal ??= this.#check(source)
      .then(
        (checked) => {
          if (source === this.#source) this.#adopt(checked);
        },
        (error) => {
          if (source !== this.#source) return;
          if (error.kind === "unauthorized" && typeof source === "string") this.#source = null;
          throw error;
        },
      )
      .finally(() => (this.#renewal = null)));
  }

  /** @param {NonNullable<Options["token"]>} source */
  async #check(source) {
    let token;
    try {
      token = typeof source === "function" ? await source() : source;
    } catch (cause) {
      throw TerrainError.from(cause, "offline");
    }
    if (typeof token !== "string" || !/^[\w.-]+$/.test((token = token.trim()))) {
      throw TerrainError.fromProblem({ status: 401, detail: "the token is not a JWT" });
    }
    return { token, grant: /** @type {Grant} */ (await request(this.#url, { token, signal: this.#signal })) };
  }

  /** @param {{token: string, grant: Grant} | null} checked */
  #adopt(checked) {
    clearTimeout(this.#timer);
    this.token = checked?.token ?? null;
    this.grant = checked?.grant ?? null;
    // By the server's clock, as a player's may be hours off.
    const secondsLeft = this.grant?.seconds_left;
    if (secondsLeft && typeof this.#source === "function") this.#renewIn(1000 * secondsLeft * RENEW_AFTER_SHARE, 0);
    this.#onChange();
  }

  /**
   * @param {number} ms
   * @param {number} failures
   */
  #renewIn(ms, failures) {
    if (this.#signal.aborted) return;
    const renew = () => this.#renew().catch(() => this.#renewIn(backoffMs(failures), failures + 1));
    this.#timer = setTimeout(renew, Math.min(Math.max(ms, SOONEST_RENEWAL_MS), LONGEST_TIMER_MS));
  }
}
