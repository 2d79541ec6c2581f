// The panels. Text only ever goes in as text, because names and errors come from outside.

import { LEVEL_COLORS } from "./materials.js";
import { aboutConnection } from "./wording.js";

const FLASH_MS = 5000;

export const element = (id) => document.getElementById(id);

let lasting = "";
let lastingTone = "";
let passing = "";
let flashTimer;

function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function showMessage() {
  write("message", passing || lasting);
  element("message").hidden = !(passing || lasting);
  element("message").className = `panel ${passing ? "" : lastingTone}`;
}

/** Shows a message for a few seconds. */
export function flash(message, durationMs = FLASH_MS) {
  passing = message;
  showMessage();
  clearTimeout(flashTimer);
  if (message) flashTimer = setTimeout(() => flash(""), durationMs);
}

/** A `mistake` is in the terrain file of a preview; a `notice` is no fault; a `refusal` says why the token ended. */
export function showState(state, trouble, { mistake, notice, refusal } = {}) {
  if (document.body.dataset.state !== state) document.body.dataset.state = element("light").title = state;
  const connection = aboutConnection(state, trouble);
  lasting = (state === "locked" && refusal) || connection || mistake || notice || refusal || "";
  lastingTone = trouble && state !== "locked" ? "" : !connection && mistake ? "code" : "calm";
  showMessage();
}

export function showStats({ position, regions, faces, draws, bytes, revision, speed }) {
  write("position", position.map(Math.floor).join(", "));
  for (const [id, count] of Object.entries({ regions, faces, draws })) write(id, count.toLocaleString("en"));
  write("bytes", bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(2)} MB`);
  write("speed-name", String(speed));
  write("revision", String(revision ?? "–"));
}

export function showWorldName(name) {
  write("world-name", name);
  document.title = `${name} – chunkserve`;
}

export const isOn = (id) => element(id).ariaPressed === "true";

export function toggle(id) {
  element(id).ariaPressed = !isOn(id);
  element("legend").hidden = !isOn("levels");
}

export function togglePanels() {
  element("hud").classList.toggle("bare");
}

for (const id of ["levels", "borders"]) element(id).onclick = () => toggle(id);
LEVEL_COLORS.forEach((color, level) => {
  element("legend").children[level].style.setProperty("--level", `color(srgb-linear ${color.join(" ")})`);
});

// A clicked button would keep the focus, and Space would press it instead of flying up.
element("hud").addEventListener("click", (event) => {
  if (event.detail) event.target.closest("button, summary")?.blur();
});
