// A character that collides with the terrain's own meshes, so walking asks the server nothing.

import RAPIER from "@dimforge/rapier3d-compat";

/** @import { Region, Terrain, Vector } from "chunkserve" */

// In cells and seconds.
const [RADIUS, HEIGHT, EYE_HEIGHT, STEP_HEIGHT, GAP] = [0.3, 1.8, 1.6, 1.05, 0.02];
const [WALK_SPEED, SWIM_SPEED, JUMP_SPEED, GRAVITY, FASTEST_FALL] = [5.5, 3.5, 8.5, 28, 40];
const LONGEST_STEP = 1 / 60;

await RAPIER.init();

export class Player {
  isGrounded = false;
  #upwardSpeed = 0;
  #physics = new RAPIER.World({ x: 0, y: 0, z: 0 });
  #body = this.#physics.createCollider(RAPIER.ColliderDesc.capsule(HEIGHT / 2 - RADIUS, RADIUS).setSensor(true));
  #controller = this.#physics.createCharacterController(GAP);
  /** @type {Map<string, RAPIER.Collider>} */
  #ground = new Map();

  /** @param {Terrain} terrain @param {Vector} feet */
  constructor(terrain, feet) {
    this.terrain = terrain;
    this.feet = [...feet];
    this.#swap([...terrain.regions.values()], []);
    terrain.addEventListener("update", ({ put, remove }) => this.#swap(put, remove));
  }

  get eye() {
    return this.#above(EYE_HEIGHT);
  }

  get isSwimming() {
    return this.terrain.materialAt(this.#above(0.3))?.solid === false;
  }

  /** @param {Vector} cell */
  touches(cell) {
    const [x, y, z] = this.#above(HEIGHT / 2).map((centre, axis) => Math.abs(cell[axis] + 0.5 - centre) - 0.5);
    return Math.max(x, z) < RADIUS && y < HEIGHT / 2;
  }

  /** @param {number} seconds @param {{x: number, z: number}} heading Up to 1 long. @param {boolean} jumps */
  advance(seconds, heading, jumps) {
    const steps = Math.ceil(seconds / LONGEST_STEP);
    // Where the cells have not come yet, neither has the ground.
    for (let left = steps; left && this.terrain.cellAt(this.feet); left--) this.#step(seconds / steps, heading, jumps);
  }

  /** @param {number} seconds @param {{x: number, z: number}} heading @param {boolean} jumps */
  #step(seconds, heading, jumps) {
    // Somebody has built on the player.
    if (this.terrain.materialAt(this.#above(RADIUS))?.solid) this.feet = this.#above(1);
    if (this.isSwimming) this.#upwardSpeed += ((jumps ? 7 : -1.5) - this.#upwardSpeed) * 6 * seconds;
    else if (this.isGrounded && jumps) this.#upwardSpeed = JUMP_SPEED;
    else this.#upwardSpeed = Math.max(this.#upwardSpeed - GRAVITY * seconds, -FASTEST_FALL);
    this.#physics.step();

    const pace = (this.isSwimming ? SWIM_SPEED : WALK_SPEED) * seconds;
    const stride = { x: heading.x * pace, y: 0, z: heading.z * pace };
    const start = this.feet;
    const covered = this.#slide(stride);
    // Rapier's own stepping catches on the upright corners between ramps. So go up, across and down instead.
    if ((this.isGrounded || this.isSwimming) && covered < 0.9 * Math.hypot(stride.x, stride.z)) {
      const blocked = this.feet;
      this.feet = start;
      this.#rise(STEP_HEIGHT);
      if (this.#slide(stride) > covered + 1e-3) this.#rise(start[1] - this.feet[1]);
      else this.feet = blocked;
    }
    const isStopped = this.#rise(this.#upwardSpeed * seconds - (this.isGrounded && !jumps ? pace : 0));
    this.isGrounded = isStopped && this.#upwardSpeed <= 0;
    if (isStopped) this.#upwardSpeed = 0;
  }

  /** Moves along walls, and tells how far it got. @param {RAPIER.Vector} stride */
  #slide(stride) {
    this.#body.setTranslation(this.#centre);
    this.#controller.computeColliderMovement(this.#body, stride);
    const { x, y, z } = this.#controller.computedMovement();
    this.feet = [x, y, z].map((cells, axis) => this.feet[axis] + cells);
    return Math.hypot(x, z);
  }

  /** Moves straight up or down, and tells whether something stopped it. @param {number} cells */
  #rise(cells) {
    const [way, reach, body] = [{ x: 0, y: Math.sign(cells), z: 0 }, Math.abs(cells) + GAP, this.#body];
    const flags = RAPIER.QueryFilterFlags.EXCLUDE_SENSORS;
    const hit = this.#physics.castShape(this.#centre, body.rotation(), way, body.shape, 0, reach, false, flags);
    this.feet = this.#above(hit ? way.y * (hit.time_of_impact - GAP) : cells);
    return hit !== null;
  }

  get #centre() {
    const [x, y, z] = this.#above(HEIGHT / 2);
    return { x, y, z };
  }

  /** @param {number} cells */
  #above(cells) {
    return [this.feet[0], this.feet[1] + cells, this.feet[2]];
  }

  /** @param {Region[]} put @param {string[]} remove */
  #swap(put, remove) {
    for (const id of [...remove, ...put.map((region) => region.id)]) {
      const old = this.#ground.get(id);
      if (old) this.#physics.removeCollider(old, false);
      this.#ground.delete(id);
    }
    for (const region of put) {
      const [mesh, [x, y, z]] = [region.collider(), region.origin];
      const shape = mesh && RAPIER.ColliderDesc.trimesh(mesh.positions, mesh.indices).setTranslation(x, y, z);
      if (shape) this.#ground.set(region.id, this.#physics.createCollider(shape));
    }
  }
}
