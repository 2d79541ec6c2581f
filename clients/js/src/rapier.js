// Collision on the client with Rapier, so that walking asks the server nothing. One unit is one cell.

import RAPIER from "@dimforge/rapier3d-compat";
import { add } from "./vectors.js";

/** @import { Region } from "./region.js" */
/** @import { Terrain } from "./terrain.js" */
/** @import { Vector } from "./types.js" */

// A character keeps this far from the ground.
const GAP_CELLS = 0.02;
const EYE_SHARE = 0.9;

/** A static collider for each of a terrain's level-0 regions. They count from the world's next `step()`. */
export class TerrainColliders {
  /** @type {Map<string, RAPIER.Collider>} */
  colliders = new Map();
  #life = new AbortController();

  /**
   * @param {Terrain} terrain
   * @param {RAPIER.World} physics
   */
  constructor(terrain, physics) {
    /** @readonly */
    this.physics = physics;
    terrain.addEventListener("update", ({ put, remove }) => this.#swap(put, remove), { signal: this.#life.signal });
    this.#swap([...terrain.regions.values()], []);
  }

  /** Takes them out of the world, and stops following. The terrain stays open. */
  dispose() {
    this.#life.abort();
    this.#swap([], [...this.colliders.keys()]);
  }

  /**
   * @param {Region[]} put
   * @param {string[]} remove
   */
  #swap(put, remove) {
    for (const id of [...remove, ...put.map((region) => region.id)]) {
      const old = this.colliders.get(id);
      // What slept on it must wake, as its ground may have been dug away.
      if (old) this.physics.removeCollider(old, true);
      this.colliders.delete(id);
    }
    for (const region of put) {
      const [mesh, [x, y, z]] = [region.collider(), region.origin];
      const shape = mesh && RAPIER.ColliderDesc.trimesh(mesh.positions, mesh.indices).setTranslation(x, y, z);
      if (shape) this.colliders.set(region.id, this.physics.createCollider(shape));
    }
  }
}

/** An upright capsule that slides along walls and climbs ramps and steps. Its speeds are the game's. */
export class Character {
  #physics;
  #body;
  #controller;

  /**
   * @param {RAPIER.World} physics
   * @param {Vector} feet Its lowest point.
   * @param {{radius?: number, height?: number}} [size]
   */
  constructor(physics, feet, { radius = 0.3, height = 1.8 } = {}) {
    this.feet = feet;
    /** @readonly */
    this.radius = radius;
    /** @readonly */
    this.height = height;
    this.#physics = physics;
    this.#body = physics.createCollider(RAPIER.ColliderDesc.capsule(height / 2 - radius, radius).setSensor(true));
    this.#controller = physics.createCharacterController(GAP_CELLS);
  }

  get eye() {
    return this.above(EYE_SHARE * this.height);
  }

  /**
   * The point so far above its feet.
   * @param {number} cells
   */
  above(cells) {
    return add(this.feet, [0, cells, 0]);
  }

  /** @param {Vector} cell */
  touches(cell) {
    const [x, y, z] = this.above(this.height / 2).map((centre, axis) => Math.abs(cell[axis] + 0.5 - centre) - 0.5);
    return Math.max(x, z) < this.radius && y < this.height / 2;
  }

  /**
   * Moves on the level, and up a step that is at most `stepHeight` high.
   * @param {number} x
   * @param {number} z
   * @param {number} stepHeight
   */
  walk(x, z, stepHeight) {
    const start = this.feet;
    const covered = this.#slide(x, z);
    if (!stepHeight || covered >= 0.9 * Math.hypot(x, z)) return;
    // Rapier's own stepping catches on the upright corners between ramps. So go up, across and down instead.
    const blocked = this.feet;
    this.feet = start;
    this.rise(stepHeight);
    if (this.#slide(x, z) > covered + 1e-3) this.rise(start[1] - this.feet[1]);
    else this.feet = blocked;
  }

  /**
   * Moves straight up or down, and tells whether something stopped it.
   * @param {number} cells
   */
  rise(cells) {
    const [way, reach, body] = [{ x: 0, y: Math.sign(cells), z: 0 }, Math.abs(cells) + GAP_CELLS, this.#body];
    const flags = RAPIER.QueryFilterFlags.EXCLUDE_SENSORS;
    const hit = this.#physics.castShape(this.#centre, body.rotation(), way, body.shape, 0, reach, false, flags);
    this.feet = this.above(hit ? way.y * (hit.time_of_impact - GAP_CELLS) : cells);
    return hit !== null;
  }

  dispose() {
    this.#physics.removeCollider(this.#body, false);
    this.#physics.removeCharacterController(this.#controller);
  }

  /**
   * Tells how far it got.
   * @param {number} x
   * @param {number} z
   */
  #slide(x, z) {
    this.#body.setTranslation(this.#centre);
    this.#controller.computeColliderMovement(this.#body, { x, y: 0, z }, RAPIER.QueryFilterFlags.EXCLUDE_SENSORS);
    const moved = this.#controller.computedMovement();
    this.feet = add(this.feet, [moved.x, moved.y, moved.z]);
    return Math.hypot(moved.x, moved.z);
  }

  get #centre() {
    const [x, y, z] = this.above(this.height / 2);
    return { x, y, z };
  }
}
