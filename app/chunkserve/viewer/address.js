// The page's URL: view options in the query, and the camera in the fragment as #x,y,z,yaw,pitch.

const DEFAULT_OPTIONS = { radius: "96", ao: "true", light: "true", textures: "true" };
const STREAM_OPTIONS = ["radius", "near", "detail", "anchor", "ao", "greedy", "collision", "light", "textures", "patches"];
const DEFAULT_HOUR = 15;
const SAVE_EVERY_MS = 500; // browsers refuse to rewrite the URL much more often
const MIN_SIGHT_CELLS = 48;

/** `stream` is for the server to check. Any other part of the query, such as a link's tracking, is ignored. */
export function readOptions() {
  const { quality, time, ...others } = Object.fromEntries(new URLSearchParams(location.search));
  const given = Object.fromEntries(Object.entries(others).filter(([name]) => STREAM_OPTIONS.includes(name)));
  if (![undefined, "high", "low"].includes(quality)) throw new Error(`quality must be high or low, not ${quality}`);
  const stream = { ...DEFAULT_OPTIONS, ...given };
  const sightCells = Math.max(16 * stream.radius || 0, MIN_SIGHT_CELLS);
  return { stream, plain: quality === "low", sightCells, hour: time ? readHour(time) : DEFAULT_HOUR };
}

function readHour(time) {
  const [hours, minutes = 0] = time.split(":").map(Number);
  if (hours >= 0 && minutes >= 0 && minutes < 60 && hours + minutes / 60 <= 24) return hours + minutes / 60;
  throw new Error(`time must be an hour from 0 to 24, such as 18.5 or 18:30, not ${time}`);
}

/** Places the camera from the URL, now and when it is edited, and writes the camera's moves and the hour back. */
export function linkToAddress(camera, clock) {
  const fragment = () => `#${[...camera.position, camera.yaw, camera.pitch].map((part) => +part.toFixed(2))}`;
  let saved;
  let savedHour = clock.hour;
  const load = () => {
    const [x, y, z, yaw = 0, pitch = 0] = location.hash.slice(1).replace(/%20/g, "").split(/,|%2C/i).map(parseFloat);
    if (![x, y, z, yaw, pitch].every(Number.isFinite)) return;
    camera.place({ position: [x, y, z], yaw, pitch });
    saved = fragment();
  };
  load();
  addEventListener("hashchange", load);
  setInterval(() => {
    if (camera.position && saved !== fragment()) history.replaceState(null, "", (saved = fragment()));
    if (savedHour === clock.hour) return;
    const url = new URL(location.href);
    url.searchParams.set("time", +(savedHour = clock.hour).toFixed(2));
    history.replaceState(null, "", url);
  }, SAVE_EVERY_MS);
}
