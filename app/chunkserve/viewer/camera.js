// Where the eye is, in unwrapped cells, and where it looks. Angles are in degrees; yaw 0 looks along −z.

import { Projection, add, cross, normalize, scale } from "./vectors.js";

const CLIP_CELLS = [0.25, 4096];
// So near a plane leaves little precision for the distance.
const CRAMPED_CLIP_CELLS = [0.03, 4096];
const RADIANS = Math.PI / 180;
const HALF_HEIGHT = Math.tan(30 * RADIANS);
const MAX_COORDINATE = 2 ** 31;

const clamp = (value, limit) => Math.max(-limit, Math.min(limit, value));

export class Camera {
  /** Null until the URL or the world's spawn point gives one. */
  position = null;
  yaw = 0;
  pitch = 0;
  isCramped = false;

  place({ position, yaw, pitch }) {
    this.position = position.map((cells) => clamp(cells, MAX_COORDINATE));
    this.yaw = ((yaw % 360) + 360) % 360;
    this.pitch = clamp(pitch, 90);
  }

  turn(rightDegrees, upDegrees) {
    this.place({ ...this, yaw: this.yaw + rightDegrees, pitch: this.pitch + upDegrees });
  }

  /** Moves by cells to the right, straight up, and along the line of sight. */
  fly([right, up, ahead]) {
    const offset = add(add(scale(this.right, right), [0, up, 0]), scale(this.forward, ahead));
    this.place({ ...this, position: add(this.position, offset) });
  }

  get forward() {
    const [yaw, pitch] = [this.yaw * RADIANS, this.pitch * RADIANS];
    return [Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch), -Math.cos(yaw) * Math.cos(pitch)];
  }

  get right() {
    return [Math.cos(this.yaw * RADIANS), 0, Math.sin(this.yaw * RADIANS)];
  }

  get clipCells() {
    return this.isCramped ? CRAMPED_CLIP_CELLS : CLIP_CELLS;
  }

  /** The projection of points given relative to the eye, and the rays that span the screen. */
  lens(aspect) {
    const { forward, right } = this;
    const up = cross(right, forward);
    const [near, far] = this.clipCells;
    const projection = new Projection(
      [...scale(right, 1 / (HALF_HEIGHT * aspect)), 0],
      [...scale(up, 1 / HALF_HEIGHT), 0],
      [...scale(forward, (far + near) / (far - near)), (-2 * far * near) / (far - near)],
      [...forward, 0],
    );
    return { projection, forward, toRightEdge: scale(right, HALF_HEIGHT * aspect), toTopEdge: scale(up, HALF_HEIGHT) };
  }

  /** The ray through a point of the screen, where x and y run from −1 to 1. */
  rayThrough([x, y], aspect) {
    const { forward, toRightEdge, toTopEdge } = this.lens(aspect);
    return normalize(add(forward, add(scale(toRightEdge, x), scale(toTopEdge, y))));
  }
}
