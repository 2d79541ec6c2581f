/**
 * Spread out, so that a restarted server does not get all its clients back at once.
 * @param {number} failures How many came before this one.
 */
export function backoffMs(failures: number): number;
/**
 * Ends early if `signal` aborts.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(ms: number, signal: AbortSignal): Promise<void>;
