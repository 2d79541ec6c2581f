/**
 * One for each render group.
 * @param {StreamOptions} options
 * @param {Record<"palette" | "layers" | "daylight", IUniform>} uniforms
 */
export function makeMaterials({ ao, light, textures }: StreamOptions, uniforms: Record<"palette" | "layers" | "daylight", IUniform>): {
    opaque: MeshLambertMaterial;
    emissive: MeshBasicMaterial;
    cutout: MeshLambertMaterial;
    translucent: MeshLambertMaterial;
};
/**
 * Gives an `onBeforeRender` that logs an error, once, if one of these materials meets another renderer.
 * Only WebGLRenderer calls `onBeforeCompile`. A game's own materials may work under any.
 * @param {object[]} materials
 * @returns {Object3D["onBeforeRender"]}
 */
export function rendererCheck(materials: object[]): Object3D["onBeforeRender"];
/**
 * Row 0 has each id's linear colour, and row 1 its top, side and bottom layer.
 * @param {Material[]} palette
 * @param {boolean} hasLayers Until they have come, the colours are drawn.
 */
export function paletteTexture(palette: Material[], hasLayers: boolean): DataTexture;
/** @param {Blob} strip */
export function layersTexture(strip: Blob): Promise<DataArrayTexture & {
    wrapS: 1000;
    wrapT: 1000;
    minFilter: 1005;
    generateMipmaps: boolean;
    colorSpace: "srgb";
    needsUpdate: boolean;
}>;
import type { StreamOptions } from "./types.js";
import type { IUniform } from "three";
import { MeshLambertMaterial } from "three";
import { MeshBasicMaterial } from "three";
import type { Object3D } from "three";
import type { Material } from "./types.js";
import { DataTexture } from "three";
import { DataArrayTexture } from "three";
