// Draws a frame: shadow maps if they are out of date, ground, sky, water, glass and outlines.

import { daylightAt } from "./daylight.js";
import { Program, Target, createTexture } from "./gl.js";
import { CUTOUT, GLASS, LAYERS, SOLID, WATER, rgbOf } from "./materials.js";
import { Outline } from "./outline.js";
import { depthOnly } from "./shaders/faces.js";
import * as skyShaders from "./shaders/sky.js";
import * as surfaceShaders from "./shaders/surfaces.js";
import { ShadowMap } from "./shadows.js";
import { add, length, subtract, wrapped } from "./vectors.js";

const SAMPLES = 4;
const MAX_PIXEL_RATIO = 1.5;
const NEAR_SHADOW_CELLS = 112;
const NOISE_TEXELS = 256;
const FAR_SHADOW_PAUSE_MS = 400;

export class Renderer {
  #gl;
  #scene;
  #textures;
  #sightCells;
  #plain;
  #surfaces;
  #sky;
  #depthOnly;
  #outline;
  #noise;
  #palette;
  #shadowMaps;
  #farShadowsDueMs = 0;
  #target;

  /** `plain` leaves out shadows and antialiasing. */
  constructor(gl, scene, textures, { sightCells, plain }) {
    this.#gl = gl;
    this.#scene = scene;
    this.#textures = textures;
    this.#sightCells = sightCells;
    this.#plain = plain;
    this.#surfaces = LAYERS.map((layer) => new Program(gl, surfaceShaders, plain ? [layer] : [layer, "SHADOWS"]));
    this.#sky = new Program(gl, skyShaders);
    this.#depthOnly = new Program(gl, depthOnly);
    this.#outline = new Outline(gl);
    this.#noise = createNoise(gl);
    this.#palette = createTexture(gl, gl.RGBA8, 256, 2);
    this.#shadowMaps = plain ? [] : [NEAR_SHADOW_CELLS, sightCells].map((reach) => new ShadowMap(gl, reach));
    gl.depthFunc(gl.LEQUAL);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
  }

  /** Whether another frame from `eye` would have better shadows. */
  hasWorkLeft(eye, hour) {
    return this.#shadowMaps.some((map) => !map.isCurrent(this.#scene, eye, daylightAt(hour).sun));
  }

  /** Returns the number of draw calls that terrain took. */
  draw(camera, { outlines, hour, medium, box, ...settings }) {
    const gl = this.#gl;
    const eye = camera.position;
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    const daylight = daylightAt(hour);
    let calls = this.#refreshShadows(eye, daylight.sun);

    const target = this.#fitTarget();
    const lens = camera.lens(target.width / target.height);
    const uniforms = {
      ...this.#uniforms(eye, lens, target),
      ...daylight,
      ...mediumUniforms(medium),
      ...settings,
      clipCells: camera.clipCells,
      showBox: box !== null,
      ...(box && { boxLow: subtract(box.cell, eye), boxHigh: subtract(add(box.cell, box.size), eye) }),
    };
    const visible = this.#scene.visible(lens.projection, eye);
    const drawLayer = (layer, regions) => {
      calls += this.#scene.draw(this.#surfaces[layer].use(uniforms), regions, layer);
    };

    target.bind();
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    drawLayer(SOLID, visible);
    gl.disable(gl.CULL_FACE);
    if (!this.#plain) gl.enable(gl.SAMPLE_ALPHA_TO_COVERAGE);
    drawLayer(CUTOUT, visible);
    gl.disable(gl.SAMPLE_ALPHA_TO_COVERAGE);
    this.#sky.use(uniforms);
    gl.drawArrays(gl.TRIANGLES, 0, 3);

    target.copy();
    drawLayer(WATER, visible);
    gl.disable(gl.DEPTH_TEST);
    gl.enable(gl.BLEND);
    drawLayer(GLASS, visible.reverse());
    gl.disable(gl.BLEND);
    gl.enable(gl.DEPTH_TEST);
    for (const outline of outlines) this.#outline.draw(outline, lens.projection, eye);
    target.present();
    return calls;
  }

  #refreshShadows(eye, sun) {
    let calls = 0;
    for (const map of this.#shadowMaps) {
      if (map.isCurrent(this.#scene, eye, sun)) continue;
      if (map === this.#shadowMaps.at(-1)) {
        // The far map takes in the whole view, which is too much to draw again for every update.
        if (performance.now() < this.#farShadowsDueMs) continue;
        this.#farShadowsDueMs = performance.now() + FAR_SHADOW_PAUSE_MS;
      }
      calls += map.draw(this.#depthOnly, this.#scene, eye, sun);
    }
    return calls;
  }

  #fitTarget() {
    const { canvas } = this.#gl;
    const ratio = Math.min(devicePixelRatio, this.#plain ? 1 : MAX_PIXEL_RATIO);
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.ceil(size * ratio) || 1);
    if (this.#target?.width !== width || this.#target.height !== height) {
      this.#target?.dispose();
      Object.assign(canvas, { width, height });
      this.#target = new Target(this.#gl, width, height, this.#plain ? 0 : SAMPLES);
    }
    return this.#target;
  }

  #uniforms(eye, { projection, ...axes }, target) {
    const gl = this.#gl;
    gl.bindTexture(gl.TEXTURE_2D, this.#palette);
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, 256, 2, gl.RGBA, gl.UNSIGNED_BYTE, this.#scene.materials.texels);
    const [near, far] = this.#shadowMaps;
    return {
      ...axes,
      projection: projection.matrix,
      pixelAngle: (2 * length(axes.toTopEdge)) / target.height,
      sightCells: this.#sightCells,
      wrappedEye: wrapped(eye),
      materialTextures: this.#textures.array,
      noiseTexture: this.#noise,
      paletteTexture: this.#palette,
      groundColor: target.color,
      groundDepth: target.depth,
      ...(near && {
        nearShadows: near.texture,
        farShadows: far.texture,
        nearProjection: near.projectionFrom(eye).matrix,
        farProjection: far.projectionFrom(eye).matrix,
        shadowTexelCells: [near.texelCells, far.texelCells],
      }),
    };
  }
}

/** `medium` is the material that the eye is in, if any. Glass and lattice can be seen through as they are. */
function mediumUniforms(medium) {
  const buried = medium?.group === "opaque" || medium?.group === "emissive";
  const underWater = medium?.group === "translucent" && !medium.solid;
  return { buried, underWater, mediumColor: medium ? rgbOf(medium).map((part) => (part / 255) ** 2.2) : [0, 0, 0] };
}

/** Random values from a fixed seed, so that a shared link shows the same picture. */
function createNoise(gl) {
  let state = 1;
  const values = Float32Array.from({ length: NOISE_TEXELS ** 2 }, () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  });
  const texture = createTexture(gl, gl.R16F, NOISE_TEXELS, NOISE_TEXELS, gl.LINEAR);
  gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, NOISE_TEXELS, NOISE_TEXELS, gl.RED, gl.FLOAT, values);
  return texture;
}
