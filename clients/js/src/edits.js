// Sends batches in their order, each under one idempotency key until its outcome is known.

import { TerrainError } from "./errors.js";
import { closedError, request } from "./http.js";
import { backoffMs, sleep } from "./waiting.js";

/** @import { Credentials } from "./credentials.js" */
/** @import { EditAnswer, EditOptions, Op } from "./types.js" */

const FIRST_ATTEMPT_MS = 4000;
// With less time than this, sending would only put the outcome in doubt.
const SHORTEST_ATTEMPT_MS = 100;
// After these the batch may be on disk.
const UNCERTAIN_KINDS = ["offline", "busy", "server", "closed"];
// The server would have given a batch's first answer instead of these, so no earlier attempt was applied.
const CONCLUSIVE_KINDS = ["conflict", "invalid", "damaged"];

export class Edits {
  /** How many are sent or waiting. */
  pending = 0;
  /** The newest that any of them made. */
  revision = 0;
  /**
   * Resolves when all so far have ended, well or not.
   * @type {Promise<unknown>}
   */
  ended = Promise.resolve();
  #url;
  #credentials;
  #owner;

  /**
   * @param {URL} base
   * @param {Credentials} credentials
   * @param {{signal: AbortSignal, timeoutMs: number, onRetry: (ops: Op[], error: TerrainError) => void}} owner
   */
  constructor(base, credentials, owner) {
    this.#url = new URL("v1/edits", base);
    this.#credentials = credentials;
    this.#owner = owner;
  }

  /**
   * @param {Op[]} ops
   * @param {EditOptions} [options]
   * @returns {Promise<EditAnswer>}
   */
  send(ops, { partial } = {}) {
    // A copy, since the caller may reuse its arrays while this waits.
    const batch = JSON.parse(JSON.stringify({ ops, partial }));
    const deadline = performance.now() + this.#owner.timeoutMs;
    const author = this.#author;
    this.pending++;
    const answer = this.ended.then(() => this.#deliver(batch, author, deadline)).finally(() => this.pending--);
    this.ended = answer.catch(() => {});
    return answer;
  }

  get #author() {
    const grant = this.#credentials.grant;
    return grant && `${grant.role} ${grant.sub}`;
  }

  /**
   * @param {{ops: Op[]} & EditOptions} body
   * @param {string | null} author
   * @param {number} deadline
   */
  async #deliver(body, author, deadline) {
    const { ops } = body;
    const { signal, onRetry } = this.#owner;
    const headers = { "Idempotency-Key": crypto.getRandomValues(new Uint32Array(4)).join("-") };
    let isUncertain = false;
    let hasRenewed = false;
    for (let failures = 0; ; failures++) {
      let token = null;
      try {
        token = await this.#credentials.current();
        if (signal.aborted) throw closedError();
        // A key belongs to its author: under another, a retry would be applied a second time.
        author ??= this.#author;
        if (!token || author !== this.#author) {
          token = null;
          throw TerrainError.fromProblem({ status: 401, detail: "an edit needs its author's token" });
        }
      } catch (cause) {
        const error = TerrainError.from(cause, "offline");
        await this.#pause(ops, copyOf(error, isUncertain), failures, deadline);
        continue;
      }
      const timeoutMs = Math.min(FIRST_ATTEMPT_MS * (failures + 1), deadline - performance.now());
      if (timeoutMs < SHORTEST_ATTEMPT_MS) throw copyOf(new TerrainError("offline", "no time was left"), isUncertain);
      try {
        /** @type {EditAnswer} */
        const answer = await request(this.#url, { body, headers, token, signal, timeoutMs });
        this.revision = answer.revision;
        return answer;
      } catch (cause) {
        const error = TerrainError.from(cause, "offline");
        isUncertain = UNCERTAIN_KINDS.includes(error.kind) || (isUncertain && !CONCLUSIVE_KINDS.includes(error.kind));
        error.isUncertain = isUncertain;
        if (error.kind === "unauthorized" && this.#credentials.refused(token) && !hasRenewed) {
          hasRenewed = true;
          onRetry(ops, error);
        } else {
          await this.#pause(ops, error, failures, deadline);
        }
      }
    }
  }

  /**
   * Waits for the next attempt, or throws `error` if there is to be none.
   * @param {Op[]} ops
   * @param {TerrainError} error
   * @param {number} failures
   * @param {number} deadline
   */
  async #pause(ops, error, failures, deadline) {
    const pauseMs = error.retryAfterMs || backoffMs(failures);
    if (!error.isTemporary || performance.now() + pauseMs >= deadline) throw error;
    this.#owner.onRetry(ops, error);
    await sleep(pauseMs, this.#owner.signal);
  }
}

/**
 * An error of the token is shared by all who waited for it, while the doubt is one edit's.
 * @param {TerrainError} error
 * @param {boolean} isUncertain
 */
function copyOf({ kind, message, problem }, isUncertain) {
  return Object.assign(new TerrainError(kind, message, problem), { isUncertain });
}
