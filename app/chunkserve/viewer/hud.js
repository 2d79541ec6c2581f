// The panels. Text only ever goes in as text, because names and errors come from outside.

const FLASH_MS = 5000;

export const element = (id) => document.getElementById(id);

let lasting = "";
let passing = "";
let flashTimer;

function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function showMessage() {
  write("message", passing || lasting);
  element("message").hidden = !(passing || lasting);
}

/** Shows a message for a few seconds. */
export function flash(message) {
  passing = message;
  showMessage();
  clearTimeout(flashTimer);
  if (message) flashTimer = setTimeout(() => flash(""), FLASH_MS);
}

export function showState(state, trouble, mistake = "") {
  if (document.body.dataset.state !== state) document.body.dataset.state = element("light").title = state;
  const advice = trouble?.isTemporary ? " Trying again…" : "";
  lasting = trouble ? `${state === "offline" ? "Offline" : "Stopped"}: ${trouble.message}.${advice}` : mistake;
  element("message").classList.toggle("code", !trouble && !passing && Boolean(mistake));
  showMessage();
}

export function showStats({ position, regions, faces, draws, bytes, revision }) {
  write("position", position.map(Math.floor).join(", "));
  for (const [id, count] of Object.entries({ regions, faces, draws })) write(id, count.toLocaleString("en"));
  write("bytes", bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(2)} MB`);
  write("revision", String(revision ?? "–"));
}

export const isOn = (id) => element(id).ariaPressed === "true";

export function toggle(id) {
  element(id).ariaPressed = !isOn(id);
}

export function togglePanels() {
  element("hud").hidden = !element("hud").hidden;
}

for (const id of ["levels", "borders"]) element(id).onclick = () => toggle(id);

// A clicked button would keep the focus, and Space would press it instead of flying up.
element("hud").addEventListener("click", (event) => {
  if (event.detail) event.target.closest("button, summary")?.blur();
});
