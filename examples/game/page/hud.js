// The page's messages and its one question.

export const element = (/** @type {string} */ selector) =>
  /** @type {HTMLElement} */ (document.querySelector(selector));

export const say = (/** @type {string} */ text) => (element("#message").textContent = text);

/**
 * Gives `value` back if the player cancels.
 * @type {(question: string, value: string, pattern: string) => Promise<string>}
 */
export function askPlayer(question, value, pattern) {
  const dialog = /** @type {HTMLDialogElement} */ (element("dialog"));
  const input = Object.assign(element("input"), { value, pattern });
  element("label span").textContent = question;
  document.exitPointerLock?.();
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue ? input.value : value)));
}
