/** A static collider for each of a terrain's level-0 regions. They count from the world's next `step()`. */
export class TerrainColliders {
    /**
     * @param {Terrain} terrain
     * @param {RAPIER.World} physics
     */
    constructor(terrain: Terrain, physics: RAPIER.World);
    /** @type {Map<string, RAPIER.Collider>} */
    colliders: Map<string, RAPIER.Collider>;
    /** @readonly */
    readonly physics: RAPIER.World;
    /** Takes them out of the world, and stops following. The terrain stays open. */
    dispose(): void;
    #private;
}
/** An upright capsule that slides along walls and climbs ramps and steps. Its speeds are the game's. */
export class Character {
    /**
     * @param {RAPIER.World} physics
     * @param {Vector} feet Its lowest point.
     * @param {{radius?: number, height?: number}} [size]
     */
    constructor(physics: RAPIER.World, feet: Vector, { radius, height }?: {
        radius?: number;
        height?: number;
    });
    feet: Vector;
    /** @readonly */
    readonly radius: number;
    /** @readonly */
    readonly height: number;
    get eye(): Vector;
    /**
     * The point so far above its feet.
     * @param {number} cells
     */
    above(cells: number): Vector;
    /** @param {Vector} cell */
    touches(cell: Vector): boolean;
    /**
     * Moves on the level, and up a step that is at most `stepHeight` high.
     * @param {number} x
     * @param {number} z
     * @param {number} stepHeight
     */
    walk(x: number, z: number, stepHeight: number): void;
    /**
     * Moves straight up or down, and tells whether something stopped it.
     * @param {number} cells
     */
    rise(cells: number): boolean;
    dispose(): void;
    #private;
}
import RAPIER from "@dimforge/rapier3d-compat";
import type { Terrain } from "./terrain.js";
import type { Vector } from "./types.js";
