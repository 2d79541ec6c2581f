// The sun's view of the ground around the camera. The sun stands still, so a map is kept until it is out of date.

import { createFramebuffer, createTexture } from "./gl.js";
import { SOLID } from "./materials.js";
import { Projection, add, cross, dot, length, normalize, scale, subtract, wrapped } from "./vectors.js";

export const SUN = normalize([-0.72, 0.56, 0.3]);

const RIGHT = normalize(cross([0, 1, 0], SUN));
const UP = cross(SUN, RIGHT);
const TEXELS = 2048;
const FARTHEST_CASTER_CELLS = 600;
const DRIFT_BEFORE_REDRAW = 1 / 8;

export class ShadowMap {
  #gl;
  #framebuffer;
  #reachCells;
  #center;
  #sceneVersion = -1;

  constructor(gl, reachCells) {
    this.#gl = gl;
    this.#reachCells = reachCells;
    this.texelCells = (2 * reachCells) / TEXELS;
    this.texture = createTexture(gl, gl.DEPTH_COMPONENT24, TEXELS, TEXELS, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    this.#framebuffer = createFramebuffer(gl, { depth: this.texture });
  }

  isCurrent(scene, eye) {
    return (
      this.#sceneVersion === scene.version &&
      length(subtract(eye, this.#center)) < DRIFT_BEFORE_REDRAW * this.#reachCells
    );
  }

  /** Returns the number of draw calls. */
  draw(program, scene, eye) {
    const gl = this.#gl;
    this.#center = this.#snapped(eye);
    this.#sceneVersion = scene.version;
    const projection = this.projectionFrom(this.#center);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    gl.viewport(0, 0, TEXELS, TEXELS);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    return scene.draw(program.use({ projection: projection.matrix }), scene.visible(projection, this.#center), SOLID);
  }

  /** The map's projection for points given relative to `eye`. */
  projectionFrom(eye) {
    const shift = subtract(eye, this.#center);
    const row = (axis, reach) => [...scale(axis, 1 / reach), dot(axis, shift) / reach];
    const depth = row(scale(SUN, -1), this.#reachCells + FARTHEST_CASTER_CELLS);
    return new Projection(row(RIGHT, this.#reachCells), row(UP, this.#reachCells), depth, [0, 0, 0, 1]);
  }

  /** Moving by whole texels keeps the edges of shadows from crawling. */
  #snapped(eye) {
    const back = (axis) => scale(axis, -(dot(wrapped(eye), axis) % this.texelCells));
    return add(eye, add(back(RIGHT), back(UP)));
  }
}
