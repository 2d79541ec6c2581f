// The panel that shows the data on the cell under the cursor. Players wrote it, so it only ever goes in as text.

import { element } from "./hud.js";

/** @import { Terrain, Vector } from "../client/index.js" */

const MAX_CHARACTERS = 600;

/** @type {object | undefined} */
let shown;

/** @param {[string, unknown]} member */
const lineOf = ([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;

/**
 * The server sends only the members that the token may see.
 * @param {Terrain} terrain
 * @param {Vector | undefined} cell
 */
export function showDataAt(terrain, cell) {
  const data = (cell && terrain.dataAt(cell)) ?? undefined;
  if (data === shown) return;
  shown = data;
  const text = Object.entries(data ?? {}).map(lineOf).join("\n");
  const panel = /** @type {HTMLElement} */ (element("cell-data"));
  panel.textContent = text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS)}…` : text;
  panel.hidden = !text;
}
