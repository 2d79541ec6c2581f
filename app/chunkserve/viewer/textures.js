// The world's textures, as one texture array.

/** @import { Terrain } from "../client/index.js" */

const ANISOTROPY = 8;
const RETRY_MS = 3000;

export class Textures {
  /**
   * Null while it loads, and in a world with no textures.
   * @type {ImageBitmap | null}
   */
  strip = null;
  isLoading = false;
  /** @type {WebGLTexture} */
  array;
  /** @type {string | undefined} */
  #url;
  #gl;
  #terrain;
  #anisotropy;
  #onLoad;

  /**
   * @param {WebGL2RenderingContext} gl
   * @param {Terrain} terrain
   * @param {{plain: boolean, onLoad: () => void}} options `plain` leaves out anisotropic filtering.
   */
  constructor(gl, terrain, { plain, onLoad }) {
    this.#gl = gl;
    this.#terrain = terrain;
    this.#anisotropy = plain ? 1 : ANISOTROPY;
    this.#onLoad = onLoad;
    this.array = createArray(gl, new ImageData(1, 1), 1);
  }

  /** Call it when the palette changes, as its layers are places in its own strip only. */
  refresh() {
    const url = this.#terrain.textures?.url;
    if (url === this.#url) return;
    this.strip?.close();
    [this.#url, this.strip, this.isLoading] = [url, null, Boolean(url)];
    if (url) this.#load(url);
  }

  /** @param {string} url */
  async #load(url) {
    if (url !== this.#url) return;
    let strip;
    try {
      const png = /** @type {Blob} */ (await this.#terrain.fetchTextures());
      strip = await createImageBitmap(png, { premultiplyAlpha: "none", colorSpaceConversion: "none" });
    } catch {
      // The stream reports the outage, and flat colours stand in meanwhile.
      setTimeout(() => this.#load(url), RETRY_MS);
      return;
    }
    if (url !== this.#url) return;
    this.#gl.deleteTexture(this.array);
    [this.array, this.strip, this.isLoading] = [createArray(this.#gl, strip, this.#anisotropy), strip, false];
    this.#onLoad();
  }
}

/**
 * @param {WebGL2RenderingContext} gl
 * @param {ImageBitmap | ImageData} strip
 * @param {number} anisotropy
 */
function createArray(gl, strip, anisotropy) {
  const [array, size, target] = [gl.createTexture(), strip.width, gl.TEXTURE_2D_ARRAY];
  gl.bindTexture(target, array);
  gl.texImage3D(target, 0, gl.SRGB8_ALPHA8, size, size, strip.height / size, 0, gl.RGBA, gl.UNSIGNED_BYTE, strip);
  gl.generateMipmap(target);
  gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
  const anisotropic = gl.getExtension("EXT_texture_filter_anisotropic");
  if (anisotropic) gl.texParameterf(target, anisotropic.TEXTURE_MAX_ANISOTROPY_EXT, anisotropy);
  return array;
}
