/**
 * A region's triangles. Its groups count materials as opaque, emissive, cutout and translucent.
 * @param {Region} region
 */
export function bufferGeometry(region: Region): BufferGeometry<import("three").NormalBufferAttributes, import("three").BufferGeometryEventMap>;
/** A mesh for each of a terrain's regions. One unit of the group is one cell; it may be moved and scaled. */
export class TerrainGroup extends Group<import("three").Object3DEventMap> {
    /**
     * @param {Terrain} terrain
     * @param {Object3D | null} [camera] The view follows it, each time that the scene is drawn.
     */
    constructor(terrain: Terrain, camera?: Object3D | null);
    /** @type {Map<string, Mesh>} */
    meshes: Map<string, Mesh>;
    terrain: Terrain;
    camera: Object3D<import("three").Object3DEventMap> | null;
    /** By render group. All meshes share them. */
    materials: {
        opaque: import("three").MeshLambertMaterial;
        emissive: import("three").MeshBasicMaterial;
        cutout: import("three").MeshLambertMaterial;
        translucent: import("three").MeshLambertMaterial;
    };
    painted: Promise<void>;
    set daylight(share: number);
    /** With `light`: from 1 at noon to 0, where only lamps shine. */
    get daylight(): number;
    #private;
}
import type { Region } from "./region.js";
import { BufferGeometry } from "three";
import { Group } from "three";
import { Mesh } from "three";
import type { Terrain } from "./terrain.js";
import type { Object3D } from "three";
