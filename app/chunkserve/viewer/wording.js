// What to tell a person. The server's own messages are for programmers.

/** @import { Grant, State, TerrainError } from "../client/index.js" */

const HOW_TO_GET_ONE = "“chunkserve token” prints one.";
const GONE = 410;
const REMOVED = "This world has been removed from the server.";
export const ONLY_LOOKING = "Your token lets you look, but not build.";

/** @param {string} text */
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

/**
 * @param {State} state
 * @param {TerrainError | null} error
 */
export function aboutConnection(state, error) {
  if (state === "connecting") return "Connecting…";
  if (state === "starting") return "The server is compiling its code. Only its first start takes this long…";
  if (state === "locked") return `This world is private. Paste a token to see it: ${HOW_TO_GET_ONE}`;
  if (!error) return "";
  if (error.status === GONE) return REMOVED;
  return state === "offline" ? `Offline: ${error.message}. Trying again…` : `Stopped: ${error.message}.`;
}

/** @param {TerrainError} error */
export function aboutToken({ kind, message }) {
  if (kind !== "unauthorized") return `The token could not be checked: ${message}.`;
  if (message.includes("not a JWT")) return `That is not a token. ${HOW_TO_GET_ONE}`;
  if (message.includes("banned")) return "You are banned from this world. Only its admins can lift the ban.";
  if (message.includes("expired")) return "The token has expired. Paste a new one.";
  if (message.includes("secret")) return "That token belongs to another world.";
  return sentence(message);
}

/** @param {TerrainError} error */
export function aboutRetry({ kind, problem }) {
  if (kind !== "rate") return "The server has not confirmed your edit. Trying again…";
  const { limit } = problem;
  const pace = limit > 1 ? `${limit} edits a second` : `one edit every ${+(1 / limit).toFixed(1)} s`;
  return `Your token allows ${limit === 1 ? "one edit a second" : pace}, so this one waits its turn…`;
}

/**
 * @param {TerrainError} error
 * @param {Grant | null} grant
 */
export function aboutFailedEdit(error, grant) {
  const { kind, problem, message, isUncertain } = error;
  if (isUncertain) return "The server never answered, so the edit may or may not have been made.";
  if (error.status === GONE) return `Nothing was changed. ${REMOVED}`;
  if (kind === "rate") return "Nothing was changed: that was more edits than your token allows.";
  if (kind === "refused" && grant?.role === "player") {
    if (!grant.box) return ONLY_LOOKING;
    const [low, high] = [grant.box.min, grant.box.max].map((corner) => corner.join(", "));
    if ("op" in problem) return `You can build only inside the orange box, from ${low} to ${high}.`;
    if (message.includes("may not place")) return `Your token does not let you place ${problem.material}.`;
  }
  return `Nothing was changed: ${message}.`;
}

/** @param {{changed: number, kept: number}} answer Of a rollback, which also takes back what fell or flowed. */
export function aboutUndo({ changed, kept }) {
  const cells = (/** @type {number} */ count) => (count === 1 ? "1 cell" : `${count.toLocaleString("en")} cells`);
  if (!changed && kept <= 1) return "That cell has changed again since, so it stays as it is.";
  if (kept) return `Put back ${changed ? cells(changed) : "nothing"}. ${cells(kept)} stayed, because of later changes.`;
  return changed > 1 ? `Put back ${cells(changed)}, with what had fallen or flowed.` : "";
}
