// The page's URL: view options in the query, and the camera in the fragment as #x,y,z,yaw,pitch.

const DEFAULT_OPTIONS = { radius: "96", caves: "4", ao: "true", light: "true", textures: "true", normals: "true" };
const STREAM_OPTIONS = ["radius", "near", "detail", "anchor", "caves", "ao", "greedy", "collision", "light", "textures", "normals", "patches"];
const DEFAULT_HOUR = 15;
const SAVE_EVERY_MS = 500; // browsers refuse to rewrite the URL much more often
const MIN_SIGHT_CELLS = 48;
const MANY_DENSE_REGIONS = 8; // fewer may be one player's build
const DROPPED_KEY = `chunkserve-dropped ${location.pathname}`;

const aboutDropped = (name, value, why) => `The default is used in place of ${name}=${value}: ${why}.`;

/**
 * `stream` is for the server to check. Any other part of the query, such as a link's tracking, is ignored.
 * A bad option leaves the address, and `notice` says so.
 */
export function readOptions() {
  const url = new URL(location.href);
  const { quality, time, ...others } = Object.fromEntries(url.searchParams);
  const given = Object.fromEntries(Object.entries(others).filter(([name]) => STREAM_OPTIONS.includes(name)));
  const notices = [sessionStorage.getItem(DROPPED_KEY) ?? []].flat();
  sessionStorage.removeItem(DROPPED_KEY);
  const drop = (name, why) => {
    notices.push(aboutDropped(name, url.searchParams.get(name), why));
    url.searchParams.delete(name);
    history.replaceState(null, "", url);
  };
  if (![undefined, "high", "low"].includes(quality)) drop("quality", "it must be high or low");
  if (readHour(time) === null) drop("time", "it must be an hour from 0 to 24, such as 18.5 or 18:30");
  const stream = { ...DEFAULT_OPTIONS, ...given };
  const sightCells = Math.max(16 * stream.radius || 0, MIN_SIGHT_CELLS);
  const hour = readHour(time) ?? DEFAULT_HOUR;
  return { stream, plain: quality === "low", sightCells, hour, notice: notices.join(" ") };
}

/** Loads the page again without the options that the server's `error` names, if there are any. */
export function dropRefusedOptions({ kind, message }) {
  const url = new URL(location.href);
  const isNamed = (name) => url.searchParams.has(name) && new RegExp(`\\b${name}\\b`).test(message);
  const names = STREAM_OPTIONS.filter(isNamed);
  if (kind !== "invalid" || !names.length) return;
  const why = (name) => message.match(`\\b${name}: Input should ([^;]*?)(, unable to|, not |;|$)`)?.[1].replace(/^/, "it must ");
  const notices = names.map((name) => aboutDropped(name, url.searchParams.get(name), why(name) ?? message));
  sessionStorage.setItem(DROPPED_KEY, notices.join(" "));
  for (const name of names) url.searchParams.delete(name);
  location.replace(url);
}

/** Loads the page again with less detail if the ground is too dense for the default, as a Minecraft save may be. */
export function lowerDetailIfDense(omitted) {
  const url = new URL(location.href);
  if (url.searchParams.has("detail") || omitted.filter((region) => region.triangles).length < MANY_DENSE_REGIONS) return;
  sessionStorage.setItem(DROPPED_KEY, "This ground has very many faces, so it is drawn with detail=4.");
  url.searchParams.set("detail", "4");
  location.replace(url);
}

function readHour(time) {
  if (!time) return DEFAULT_HOUR;
  const [hours, minutes = 0] = time.split(":").map(Number);
  return hours >= 0 && minutes >= 0 && minutes < 60 && hours + minutes / 60 <= 24 ? hours + minutes / 60 : null;
}

/** Places the camera from the URL, now and when it is edited, and writes the camera's moves and the hour back. */
export function linkToAddress(camera, clock) {
  const load = (address) => {
    const { hash } = new URL(address);
    const [x, y, z, yaw = 0, pitch = 0] = hash.slice(1).replace(/%20/g, "").split(/,|%2C/i).map(parseFloat);
    if ([x, y, z, yaw, pitch].every(Number.isFinite)) camera.place({ position: [x, y, z], yaw, pitch });
  };
  load(location.href);
  addEventListener("hashchange", ({ newURL }) => load(newURL));
  setInterval(() => {
    const url = new URL(location.href);
    if (camera.position) url.hash = `#${[...camera.position, camera.yaw, camera.pitch].map((part) => +part.toFixed(2))}`;
    const hoursOff = Math.abs((readHour(url.searchParams.get("time")) % 24) - clock.hour);
    if (hoursOff > 0.01) url.searchParams.set("time", +clock.hour.toFixed(2));
    if (url.href !== location.href) history.replaceState(null, "", url);
  }, SAVE_EVERY_MS);
}

/** The world's name, where `serve --worlds` puts it in the path. */
export const worldName = () => location.pathname.match(/\/worlds\/([^/]+)\/$/)?.[1];
