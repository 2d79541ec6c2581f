const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 8000;

/**
 * Spread out, so that a restarted server does not get all its clients back at once.
 * @param {number} failures How many came before this one.
 */
export function backoffMs(failures) {
  return Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS) * (0.5 + Math.random());
}

/**
 * Ends early if `signal` aborts.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}
