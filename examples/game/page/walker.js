// How a player or a creature walks, jumps and swims.

import RAPIER from "@dimforge/rapier3d-compat";
import { isShaped } from "chunkserve";
import { Character, TerrainColliders } from "chunkserve/rapier";

/** @import { Material, Terrain, Vector } from "chunkserve" */

// In cells and seconds.
const [STEP_HEIGHT, LONGEST_TICK, LONGEST_FALL] = [1.05, 1 / 60, 100];
const [WALK_SPEED, SWIM_SPEED, JUMP_SPEED, GRAVITY, FASTEST_FALL] = [5.5, 3.5, 8.5, 28, 40];

await RAPIER.init();

/** A plant is not solid either. @param {Material} [material] */
export const isWater = (material) => material?.group === "translucent" && !material.solid;

export class Walker extends Character {
  isGrounded = false;
  isSwimming = false;
  #upwardSpeed = 0;
  #fallen = 0;

  /**
   * @param {Terrain} terrain
   * @param {Vector} home Where it starts, and where it returns after a long fall.
   * @param {{ground?: TerrainColliders, radius?: number, height?: number}} [options] Walkers can share their ground.
   */
  constructor(terrain, home, { ground, ...size } = {}) {
    ground ??= new TerrainColliders(terrain, new RAPIER.World({ x: 0, y: 0, z: 0 }));
    super(ground.physics, home, size);
    this.terrain = terrain;
    this.home = home;
    this.ground = ground;
  }

  /** @param {Vector} feet */
  moveTo(feet) {
    [this.feet, this.#upwardSpeed, this.#fallen] = [feet, 0, 0];
  }

  /** Water fills the rest of a cell that holds a plant. @param {Vector} point */
  isInWater(point) {
    const material = this.terrain.materialAt(point);
    const isPlant = material && !material.solid && !isWater(material);
    return isWater(isPlant ? this.terrain.material(this.terrain.cellAt(point)?.side_b ?? 0) : material);
  }

  /** @param {number} seconds @param {{x: number, z: number}} heading Up to 1 long. @param {boolean} jumps */
  advance(seconds, heading, jumps) {
    const ticks = Math.ceil(seconds / LONGEST_TICK);
    const tick = seconds / ticks;
    // Where the cells have not come yet, neither has the ground.
    for (let left = ticks; left && this.terrain.cellAt(this.feet); left--) {
      if (this.#isBuiltOn) this.feet = this.above(1);
      this.isSwimming = this.isInWater(this.above(this.radius));
      if (this.isSwimming) this.#upwardSpeed += ((jumps ? 7 : -1.5) - this.#upwardSpeed) * 6 * tick;
      else if (this.isGrounded && jumps) this.#upwardSpeed = JUMP_SPEED;
      else this.#upwardSpeed = Math.max(this.#upwardSpeed - GRAVITY * tick, -FASTEST_FALL);
      this.ground.physics.step();

      const pace = (this.isSwimming ? SWIM_SPEED : WALK_SPEED) * tick;
      this.walk(heading.x * pace, heading.z * pace, this.isGrounded || this.isSwimming ? STEP_HEIGHT : 0);
      const isStopped = this.rise(this.#upwardSpeed * tick - (this.isGrounded && !jumps ? pace : 0));
      this.isGrounded = isStopped && this.#upwardSpeed <= 0;
      if (isStopped) this.#upwardSpeed = 0;
      this.#fallen = isStopped || this.isSwimming ? 0 : this.#fallen - this.#upwardSpeed * tick;
      if (this.#fallen > LONGEST_FALL) this.moveTo(this.home);
    }
  }

  /** Whether somebody has built into its body, from the feet to the head. A door that swings does not count. */
  get #isBuiltOn() {
    const { terrain, radius, height } = this;
    const inside = 0.6 * radius;
    return [radius, height / 2, height - radius].some((up) =>
      [[1, 1], [1, -1], [-1, 1], [-1, -1]].some(([x, z]) => {
        const point = [this.feet[0] + x * inside, this.feet[1] + up, this.feet[2] + z * inside];
        const cell = terrain.materialAt(point)?.solid && terrain.cellAt(point);
        return cell && !(isShaped(cell) && terrain.shapes.find(cell.type)?.name === "door");
      }),
    );
  }
}
