/**
 * @param {PackedRegion} region
 * @param {Uint8Array} groupOfMaterial
 * @param {Shapes} shapes
 * @returns {Geometry}
 */
export function buildGeometry({ planes, count, level, flags }: PackedRegion, groupOfMaterial: Uint8Array, shapes: Shapes): Geometry;
/**
 * The faces of solid materials, with shared vertices, so that a physics engine can tell which triangles meet.
 * @param {PackedRegion} region Of level 0.
 * @param {Uint8Array} solid By material.
 * @param {Shapes} shapes
 * @returns {Collider}
 */
export function buildCollider({ planes, count }: PackedRegion, solid: Uint8Array, shapes: Shapes): Collider;
/**
 * The arrays of a region's `.json`, and what a renderer needs besides.
 */
export type Geometry = {
    /**
     * In cells, from the region's origin.
     */
    positions: Float32Array;
    normals: Float32Array;
    materials: Uint8Array;
    indices: Uint32Array;
    /**
     * The runs of `indices` that draw alike.
     */
    groups: {
        group: Group;
        start: number;
        count: number;
    }[];
    /**
     * The lowest x, y and z of `positions`, and then the highest.
     */
    bounds: number[];
    /**
     * With `ao`: what to multiply linear colour by.
     */
    ao?: Float32Array<ArrayBufferLike> | undefined;
    /**
     * With `uv` or `textures`.
     */
    uvs?: Float32Array<ArrayBufferLike> | undefined;
    /**
     * With `textures`: 0 for the material's top layer, 1 for its side, 2 for its bottom.
     */
    sides?: Uint8Array<ArrayBufferLike> | undefined;
    /**
     * With `light`: 0…15.
     */
    sky?: Uint8Array<ArrayBufferLike> | undefined;
    /**
     * The same.
     */
    lamp?: Uint8Array<ArrayBufferLike> | undefined;
};
/**
 * In cells, from the region's origin.
 */
export type Collider = {
    positions: Float32Array;
    indices: Uint32Array;
};
import type { PackedRegion } from "./quads.js";
import type { Shapes } from "./shapes.js";
import type { Group } from "./types.js";
