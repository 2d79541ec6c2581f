// Draws a frame: shadow maps if they are out of date, ground, sky, water, glass and outlines.

import { CLIP_CELLS } from "./camera.js";
import { Program, Target, createTexture } from "./gl.js";
import { CUTOUT, GLASS, LAYERS, SOLID, WATER } from "./materials.js";
import { Outline } from "./outline.js";
import { isUnderWater } from "./picking.js";
import { depthOnly } from "./shaders/faces.js";
import * as skyShaders from "./shaders/sky.js";
import * as surfaceShaders from "./shaders/surfaces.js";
import { SUN, ShadowMap } from "./shadows.js";
import { length, wrapped } from "./vectors.js";

const SAMPLES = 4;
const MAX_PIXEL_RATIO = 1.5;
const NEAR_SHADOW_CELLS = 112;
const NOISE_TEXELS = 256;
const FAR_SHADOW_PAUSE_MS = 400;

export class Renderer {
  #gl;
  #scene;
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
  constructor(gl, scene, { sightCells, plain }) {
    this.#gl = gl;
    this.#scene = scene;
    this.#sightCells = sightCells;
    this.#plain = plain;
    this.#surfaces = LAYERS.map((layer) => new Program(gl, surfaceShaders, plain ? [layer] : [layer, "SHADOWS"]));
    this.#sky = new Program(gl, skyShaders);
    this.#depthOnly = new Program(gl, depthOnly);
    this.#outline = new Outline(gl);
    this.#noise = createNoise(gl);
    this.#palette = createTexture(gl, gl.RGBA8, 256, 1);
    this.#shadowMaps = plain ? [] : [NEAR_SHADOW_CELLS, sightCells].map((reach) => new ShadowMap(gl, reach));
    gl.depthFunc(gl.LEQUAL);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
  }

  /** Whether another frame from `eye` would have better shadows. */
  hasWorkLeft(eye) {
    return this.#shadowMaps.some((map) => !map.isCurrent(this.#scene, eye));
  }

  /** Returns the number of draw calls that terrain took. */
  draw(camera, { outlines, ...settings }) {
    const gl = this.#gl;
    const eye = camera.position;
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    let calls = this.#refreshShadows(eye);

    const target = this.#fitTarget();
    const lens = camera.lens(target.width / target.height);
    const uniforms = { ...this.#uniforms(eye, lens, target), ...settings };
    const visible = this.#scene.visible(lens.projection, eye);
    const drawLayer = (layer, regions) => {
      calls += this.#scene.draw(this.#surfaces[layer].use(uniforms), regions, layer);
    };

    target.bind();
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    drawLayer(SOLID, visible);
    gl.disable(gl.CULL_FACE);
    drawLayer(CUTOUT, visible);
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

  #refreshShadows(eye) {
    let calls = 0;
    for (const map of this.#shadowMaps) {
      if (map.isCurrent(this.#scene, eye)) continue;
      if (map === this.#shadowMaps.at(-1)) {
        // The far map takes in the whole view, which is too much to draw again for every update.
        if (performance.now() < this.#farShadowsDueMs) continue;
        this.#farShadowsDueMs = performance.now() + FAR_SHADOW_PAUSE_MS;
      }
      calls += map.draw(this.#depthOnly, this.#scene, eye);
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
    gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, 256, 1, gl.RGBA, gl.UNSIGNED_BYTE, this.#scene.materials.texels);
    const [near, far] = this.#shadowMaps;
    return {
      ...axes,
      projection: projection.matrix,
      pixelAngle: (2 * length(axes.toTopEdge)) / target.height,
      clipCells: CLIP_CELLS,
      sightCells: this.#sightCells,
      wrappedEye: wrapped(eye),
      underWater: isUnderWater(this.#scene, eye),
      sun: SUN,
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
