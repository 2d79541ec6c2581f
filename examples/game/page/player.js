// How the player walks, jumps and swims.

import RAPIER from "@dimforge/rapier3d-compat";
import { Character, TerrainColliders } from "chunkserve/rapier";

/** @import { Terrain, Vector } from "chunkserve" */

// In cells and seconds.
const [STEP_HEIGHT, LONGEST_TICK] = [1.05, 1 / 60];
const [WALK_SPEED, SWIM_SPEED, JUMP_SPEED, GRAVITY, FASTEST_FALL] = [5.5, 3.5, 8.5, 28, 40];

await RAPIER.init();

export class Player extends Character {
  isGrounded = false;
  isSwimming = false;
  #upwardSpeed = 0;

  /** @param {Terrain} terrain @param {Vector} feet */
  constructor(terrain, feet, physics = new RAPIER.World({ x: 0, y: 0, z: 0 })) {
    super(physics, feet);
    this.terrain = terrain;
    this.physics = physics;
    this.ground = new TerrainColliders(terrain, physics);
  }

  /** @param {number} seconds @param {{x: number, z: number}} heading Up to 1 long. @param {boolean} jumps */
  advance(seconds, heading, jumps) {
    const ticks = Math.ceil(seconds / LONGEST_TICK);
    const tick = seconds / ticks;
    // Where the cells have not come yet, neither has the ground.
    for (let left = ticks; left && this.terrain.cellAt(this.feet); left--) {
      const medium = this.terrain.materialAt(this.above(this.radius));
      if (medium?.solid) this.feet = this.above(1); // somebody has built on the player
      this.isSwimming = medium?.solid === false;
      if (this.isSwimming) this.#upwardSpeed += ((jumps ? 7 : -1.5) - this.#upwardSpeed) * 6 * tick;
      else if (this.isGrounded && jumps) this.#upwardSpeed = JUMP_SPEED;
      else this.#upwardSpeed = Math.max(this.#upwardSpeed - GRAVITY * tick, -FASTEST_FALL);
      this.physics.step();

      const pace = (this.isSwimming ? SWIM_SPEED : WALK_SPEED) * tick;
      this.walk(heading.x * pace, heading.z * pace, this.isGrounded || this.isSwimming ? STEP_HEIGHT : 0);
      const isStopped = this.rise(this.#upwardSpeed * tick - (this.isGrounded && !jumps ? pace : 0));
      this.isGrounded = isStopped && this.#upwardSpeed <= 0;
      if (isStopped) this.#upwardSpeed = 0;
    }
  }
}
