// The page's URL: view options in the query, and the camera in the fragment as #x,y,z,yaw,pitch.

const DEFAULT_OPTIONS = { radius: "96", ao: "true" };
const SAVE_EVERY_MS = 500; // browsers refuse to rewrite the URL much more often
const MIN_SIGHT_CELLS = 48;

/** `stream` is every option that is not the viewer's own, for the server to check. */
export function readOptions() {
  const { quality, ...given } = Object.fromEntries(new URLSearchParams(location.search));
  if (![undefined, "high", "low"].includes(quality)) throw new Error(`quality must be high or low, not ${quality}`);
  const stream = { ...DEFAULT_OPTIONS, ...given, format: "quads" };
  return { stream, plain: quality === "low", sightCells: Math.max(16 * stream.radius || 0, MIN_SIGHT_CELLS) };
}

/** Places the camera from the URL, now and when it is edited, and writes the camera's moves back. */
export function linkToAddress(camera) {
  const fragment = () => `#${[...camera.position, camera.yaw, camera.pitch].map((part) => +part.toFixed(2))}`;
  let saved;
  const load = () => {
    const [x, y, z, yaw = 0, pitch = 0] = location.hash.slice(1).split(",").map(parseFloat);
    if (![x, y, z, yaw, pitch].every(Number.isFinite)) return;
    camera.place({ position: [x, y, z], yaw, pitch });
    saved = fragment();
  };
  load();
  addEventListener("hashchange", load);
  setInterval(() => {
    if (camera.position && saved !== fragment()) history.replaceState(null, "", (saved = fragment()));
  }, SAVE_EVERY_MS);
}
