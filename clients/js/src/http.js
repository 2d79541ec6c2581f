import { TerrainError } from "./errors.js";

const TIMEOUT_MS = 10_000;

/**
 * @typedef {object} RequestOptions
 * @property {unknown} [body] Makes it a POST.
 * @property {Record<string, string>} [headers]
 * @property {number} [timeoutMs]
 * @property {boolean} [blob] Whether to give the answer's bytes and not its JSON.
 */

/**
 * Throws only `TerrainError`s.
 * @param {URL} url
 * @param {RequestOptions & {token?: string | null, signal: AbortSignal}} options
 * @returns {Promise<any>}
 */
export async function request(url, { body, headers, timeoutMs = TIMEOUT_MS, blob, token, signal }) {
  const attempt = new AbortController();
  const abort = () => attempt.abort();
  const timer = setTimeout(abort, timeoutMs);
  signal.addEventListener("abort", abort);
  try {
    signal.throwIfAborted();
    const response = await fetch(url, {
      signal: attempt.signal,
      headers: {
        ...(token ? { Authorization: `Bearer ${token}` } : {}),
        ...(body ? { "Content-Type": "application/json" } : {}),
        ...headers,
      },
      ...(body ? { method: "POST", body: JSON.stringify(body) } : {}),
    });
    if (response.ok) return await (blob ? response.blob() : response.json());
    const problem = await response.json().catch(() => ({}));
    const retryAfterMs = 1000 * Number(response.headers.get("Retry-After")) || 0;
    throw Object.assign(TerrainError.fromProblem({ ...problem, status: response.status }), { retryAfterMs });
  } catch (cause) {
    if (cause instanceof TerrainError) throw cause;
    if (signal.aborted) throw closedError();
    if (cause instanceof SyntaxError) throw new TerrainError("server", `${url} did not answer with JSON`);
    const what = attempt.signal.aborted ? "got no answer from" : "cannot reach";
    throw Object.assign(new TerrainError("offline", `${what} ${url.origin}`), { cause });
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

/**
 * A world's address, against which its routes resolve.
 * @param {string | URL} url
 */
export function baseOf(url) {
  const page = globalThis.location?.href;
  const base = URL.canParse(url, page) ? new URL(url, page) : null;
  if (!base || !/^https?:$/.test(base.protocol)) {
    throw new TypeError(`a world's address starts with http:// or https://, unlike "${url}"`);
  }
  return new URL(base.pathname.replace(/\/*$/, "/"), base.origin);
}

export const closedError = () => new TerrainError("closed", "the connection was closed");
