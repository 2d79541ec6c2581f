// A creature that follows the player. The server finds its way, and it walks that as a player would.

import { Walker } from "./walker.js";

/** @import { Vector } from "chunkserve" */

const [RADIUS, HEIGHT] = [0.25, 0.7];
// In cells and seconds. The client holds cells only near the player, so a pet that is further off must catch up.
const [NEAR, FAR, ARRIVED, ASK_EVERY] = [2.5, 12, 0.2, 0.7];

export class Pet extends Walker {
  /** @type {Vector[]} */
  way = [];
  yaw = 0;
  #untilAsking = 0;

  /** @param {Walker} owner */
  constructor(owner) {
    super(owner.terrain, owner.feet, { ground: owner.ground, radius: RADIUS, height: HEIGHT });
    this.owner = owner;
  }

  /** @param {number} seconds */
  follow(seconds) {
    const distance = Math.hypot(...this.feet.map((cells, axis) => this.owner.feet[axis] - cells));
    if (distance > FAR) this.moveTo(this.owner.feet);
    if (distance > FAR || distance < NEAR) this.way = [];
    else if ((this.#untilAsking -= seconds) < 0) this.#findWay();
    // In short steps, or it would overshoot its points when frames are slow.
    for (let left = seconds; left > 0; left -= 1 / 60) {
      this.advance(Math.min(left, 1 / 60), this.#heading(), this.isSwimming);
    }
  }

  #heading() {
    for (; this.way.length; this.way.shift()) {
      const [x, , z] = this.way[0].map((cells, axis) => cells - this.feet[axis]);
      const length = Math.hypot(x, z);
      if (length < ARRIVED) continue;
      this.yaw = Math.atan2(-x, -z);
      return { x: (0.8 * x) / length, z: (0.8 * z) / length };
    }
    return { x: 0, z: 0 };
  }

  async #findWay() {
    this.#untilAsking = Infinity;
    const [origin, goal] = [this, this.owner].map((walker) => walker.above(HEIGHT / 2));
    const queries = [{ kind: "path", origin, goal, half_extents: [RADIUS, HEIGHT / 2, RADIUS] }];
    // With no answer it waits where it is. The page already tells of a lost connection.
    const answer = await this.terrain.request("v1/queries", { body: { queries } }).catch(() => null);
    [this.way, this.#untilAsking] = [answer?.results[0].points ?? [], ASK_EVERY];
  }
}
