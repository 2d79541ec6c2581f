// The sun's view of the ground around the camera. The sun seldom moves, so a map is kept until it is out of date.

import { createFramebuffer, createTexture } from "./gl.js";
import { SOLID } from "./materials.js";
import { Projection, add, cross, dot, length, normalize, scale, subtract, wrapped } from "./vectors.js";

const TEXELS = 2048;
const FARTHEST_CASTER_CELLS = 600;
const DRIFT_BEFORE_REDRAW = 1 / 8;

export class ShadowMap {
  #gl;
  #framebuffer;
  #reachCells;
  #center;
  #sun;
  #right;
  #up;
  #sceneVersion = -1;

  constructor(gl, reachCells) {
    this.#gl = gl;
    this.#reachCells = reachCells;
    this.texelCells = (2 * reachCells) / TEXELS;
    this.texture = createTexture(gl, gl.DEPTH_COMPONENT24, TEXELS, TEXELS, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_COMPARE_MODE, gl.COMPARE_REF_TO_TEXTURE);
    this.#framebuffer = createFramebuffer(gl, { depth: this.texture });
  }

  isCurrent(scene, eye, sun) {
    return (
      this.#sceneVersion === scene.version &&
      String(sun) === String(this.#sun) &&
      length(subtract(eye, this.#center)) < DRIFT_BEFORE_REDRAW * this.#reachCells
    );
  }

  /** Returns the number of draw calls. */
  draw(program, scene, eye, sun) {
    const gl = this.#gl;
    this.#sun = sun;
    this.#right = normalize(cross([0, 1, 0], sun));
    this.#up = cross(sun, this.#right);
    this.#center = this.#snapped(eye);
    this.#sceneVersion = scene.version;
    const projection = this.projectionFrom(this.#center);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#framebuffer);
    gl.viewport(0, 0, TEXELS, TEXELS);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    program.use({ projection: projection.matrix, sun });
    return scene.draw(program, scene.visible(projection, this.#center), SOLID);
  }

  /** The map's projection for points given relative to `eye`. */
  projectionFrom(eye) {
    const shift = subtract(eye, this.#center);
    const row = (axis, reach) => [...scale(axis, 1 / reach), dot(axis, shift) / reach];
    const depth = row(scale(this.#sun, -1), this.#reachCells + FARTHEST_CASTER_CELLS);
    return new Projection(row(this.#right, this.#reachCells), row(this.#up, this.#reachCells), depth, [0, 0, 0, 1]);
  }

  /** Moving by whole texels keeps the edges of shadows from crawling. */
  #snapped(eye) {
    const back = (axis) => scale(axis, -(dot(wrapped(eye), axis) % this.texelCells));
    return add(eye, add(back(this.#right), back(this.#up)));
  }
}
