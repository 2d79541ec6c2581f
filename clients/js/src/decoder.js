// Decodes updates in a Web Worker, or on this thread.

import { decode } from "./decoding.js";

/** @import { Decoded, Job } from "./decoding.js" */
/** @import { Palette } from "./palette.js" */
/** @import { PackedRegion } from "./quads.js" */

export class Decoder {
  /** @type {Worker | null} */
  #worker = null;
  /** @type {{job: Job, resolve: (regions: Decoded[] | Promise<Decoded[]>) => void}[]} */
  #waiting = [];
  #buildsGeometry;

  /** @param {{inWorker: boolean, buildsGeometry: boolean, signal: AbortSignal}} options */
  constructor({ inWorker, buildsGeometry, signal }) {
    this.#buildsGeometry = buildsGeometry;
    if (!inWorker) return;
    const worker = (this.#worker = startWorker(signal));
    signal.addEventListener("abort", () => worker.terminate());
    worker.onmessage = ({ data }) => this.#waiting.shift()?.resolve(data.regions ?? Promise.reject(data.error));
    // Some bundlers lose its file, as Vite's development server does.
    worker.onerror = () => {
      console.warn("chunkserve: worker.js did not load, so meshes are decoded on the main thread");
      this.#worker = null;
      for (const { job, resolve } of this.#waiting.splice(0)) resolve(Promise.resolve(job).then(decode));
    };
  }

  /**
   * @param {ArrayBuffer} meshes
   * @param {PackedRegion[]} patched
   * @param {Palette} palette
   * @returns {Promise<Decoded[]>}
   */
  async decode(meshes, patched, palette) {
    if (!this.#worker) return decode({ meshes, patched });
    const look = this.#buildsGeometry ? { groups: palette.groups, shapes: palette.shapes.list } : undefined;
    const job = { meshes, patched, look };
    this.#worker.postMessage(job);
    return new Promise((resolve) => this.#waiting.push({ job, resolve }));
  }
}

/** @param {AbortSignal} signal */
function startWorker(signal) {
  const here = import.meta.url;
  // Bundlers look for exactly this expression, and leave a `file:` URL in `here`.
  if (!here.startsWith("http") || new URL(here).origin === location.origin) {
    return new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  }
  // A worker's script must be of the page's origin, but may import from another.
  const script = new Blob([`import ${JSON.stringify(new URL("worker.js", here))}`], { type: "text/javascript" });
  const url = URL.createObjectURL(script);
  signal.addEventListener("abort", () => URL.revokeObjectURL(url));
  return new Worker(url, { type: "module" });
}
