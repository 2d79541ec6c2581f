// Decodes updates in a Web Worker, or on this thread.

import { decode } from "./decoding.js";

/** @import { Decoded } from "./decoding.js" */
/** @import { Palette } from "./palette.js" */
/** @import { PackedRegion } from "./quads.js" */

export class Decoder {
  /** @type {Worker | null} */
  #worker = null;
  /** @type {{resolve: (regions: Decoded[]) => void, reject: (error: Error) => void}[]} */
  #waiting = [];
  /** @type {Error | null} */
  #failure = null;
  #buildsGeometry;

  /** @param {{inWorker: boolean, buildsGeometry: boolean, signal: AbortSignal}} options */
  constructor({ inWorker, buildsGeometry, signal }) {
    this.#buildsGeometry = buildsGeometry;
    if (!inWorker) return;
    const worker = (this.#worker = startWorker(signal));
    signal.addEventListener("abort", () => worker.terminate());
    worker.onmessage = ({ data }) => {
      const job = this.#waiting.shift();
      if (data.error) job?.reject(data.error);
      else job?.resolve(data.regions);
    };
    worker.onerror = () => {
      this.#failure = new Error("the decoding worker did not load; `worker: false` does without it");
      for (const { reject } of this.#waiting.splice(0)) reject(this.#failure);
    };
  }

  /**
   * @param {ArrayBuffer} meshes It is handed over.
   * @param {PackedRegion[]} patched
   * @param {Palette} palette
   * @returns {Promise<Decoded[]>}
   */
  async decode(meshes, patched, palette) {
    if (!this.#worker) return decode({ meshes, patched });
    if (this.#failure) throw this.#failure;
    this.#worker.postMessage({ meshes, patched, groups: this.#buildsGeometry ? palette.groups : undefined }, [meshes]);
    return new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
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
