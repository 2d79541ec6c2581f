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
export function request(url: URL, { body, headers, timeoutMs, blob, token, signal }: RequestOptions & {
    token?: string | null;
    signal: AbortSignal;
}): Promise<any>;
/**
 * A world's address, against which its routes resolve.
 * @param {string | URL} url
 */
export function baseOf(url: string | URL): URL;
export function closedError(): TerrainError;
export type RequestOptions = {
    /**
     * Makes it a POST.
     */
    body?: unknown;
    headers?: Record<string, string> | undefined;
    timeoutMs?: number | undefined;
    /**
     * Whether to give the answer's bytes and not its JSON.
     */
    blob?: boolean | undefined;
};
import { TerrainError } from "./errors.js";
