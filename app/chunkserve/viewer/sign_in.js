// The token's form. A token lasts as long as the tab, and never enters the URL.

import { element, flash } from "./hud.js";
import { aboutToken } from "./wording.js";

/** @import { Terrain, TerrainError } from "../client/index.js" */

const TOKEN_KEY = `chunkserve-token ${location.pathname}`;

export const storedToken = () => sessionStorage.getItem(TOKEN_KEY) ?? undefined;

let refusal = "";

/** Why the last token stopped working. It lasts until there is a new one. */
export const lastRefusal = () => refusal;

/**
 * The first reason is kept, as later requests fail only because they have no token.
 * @param {TerrainError} error
 */
export function noteRefusal(error) {
  refusal ||= aboutToken(error);
}

/** @param {Terrain} terrain */
export function linkSignIn(terrain) {
  const form = /** @type {HTMLFormElement} */ (element("sign-in"));
  const field = /** @type {HTMLInputElement} */ (element("token"));
  const forget = () => {
    sessionStorage.removeItem(TOKEN_KEY);
    terrain.setToken(null);
  };

  form.onsubmit = async (event) => {
    event.preventDefault();
    const token = field.value;
    form.reset();
    field.blur();
    try {
      await terrain.setToken(token);
      flash((refusal = ""));
    } catch (error) {
      flash(aboutToken(/** @type {TerrainError} */ (error)));
    }
  };
  element("sign-out")?.addEventListener("click", () => {
    refusal = "";
    forget();
  });
  element("change-token")?.addEventListener("click", () => {
    form.hidden = !form.hidden;
    field.focus();
  });

  terrain.addEventListener("grant", () => {
    form.hidden = terrain.token !== null;
    if (terrain.token) sessionStorage.setItem(TOKEN_KEY, terrain.token);
  });
  terrain.addEventListener("state", ({ state, error }) => {
    if (state !== "locked" || !error || !storedToken()) return;
    noteRefusal(error);
    // A public world goes on without it.
    forget();
  });
}
