import { Box3, BufferAttribute, BufferGeometry, Group, Mesh, Sphere, Vector3 } from "three";
import { GROUPS } from "./palette.js";
import { layersTexture, makeMaterials, paletteTexture, rendererCheck } from "./three_materials.js";
import { backoffMs, sleep } from "./waiting.js";

/** @import { IUniform, Object3D, Texture } from "three" */
/** @import { Region } from "./region.js" */
/** @import { Terrain } from "./terrain.js" */

/** @type {[name: string, array: "positions" | "normals" | "uvs" | "materials" | "sides" | "ao" | "sky" | "lamp"][]} */
const ATTRIBUTES = [
  ["position", "positions"], ["normal", "normals"], ["uv", "uvs"], ["materialId", "materials"],
  ["side", "sides"], ["brightness", "ao"], ["sky", "sky"], ["lamp", "lamp"],
];

/** A mesh for each of a terrain's regions. One unit of the group is one cell; it may be moved and scaled. */
export class TerrainGroup extends Group {
  /** @type {Map<string, Mesh>} */
  meshes = new Map();
  /** @type {{palette: IUniform<Texture | null>, layers: IUniform<Texture | null>, daylight: IUniform<number>}} */
  #uniforms = { palette: { value: null }, layers: { value: null }, daylight: { value: 1 } };
  /** @type {string | undefined} */
  #layersUrl;
  #life = new AbortController();
  #eye = new Vector3();
  #checkRenderer;

  /**
   * @param {Terrain} terrain
   * @param {Object3D | null} [camera] The view follows it, each time that the scene is drawn.
   */
  constructor(terrain, camera = null) {
    super();
    this.terrain = terrain;
    this.camera = camera;
    /** By render group. All meshes share them. */
    this.materials = makeMaterials(terrain.options, this.#uniforms);
    this.#checkRenderer = rendererCheck(Object.values(this.materials));
    const { signal } = this.#life;
    terrain.addEventListener("update", ({ put, remove }) => this.#swap(put, remove), { signal });
    terrain.addEventListener("palette", () => (this.painted = this.#paint()), { signal });
    this.#swap([...terrain.regions.values()], []);
    /** Resolves once the textures have come. Until then the palette's colours are drawn. */
    this.painted = this.#paint();
  }

  /** With `light`: from 1 at noon to 0, where only lamps shine. */
  get daylight() {
    return this.#uniforms.daylight.value;
  }

  set daylight(share) {
    this.#uniforms.daylight.value = share;
  }

  /** @param {boolean} [force] */
  updateMatrixWorld(force) {
    super.updateMatrixWorld(force);
    if (this.camera) this.terrain.move(this.worldToLocal(this.camera.getWorldPosition(this.#eye)).toArray());
  }

  /** Frees what it holds on the GPU, and stops following. The terrain stays open. */
  dispose() {
    this.#life.abort();
    this.camera = null;
    this.#swap([], [...this.meshes.keys()]);
    const { palette, layers } = this.#uniforms;
    for (const held of [...Object.values(this.materials), palette.value, layers.value]) held?.dispose();
  }

  /**
   * @param {Region[]} put
   * @param {string[]} remove
   */
  #swap(put, remove) {
    for (const id of [...remove, ...put.map((region) => region.id)]) {
      this.meshes.get(id)?.removeFromParent().geometry.dispose();
      this.meshes.delete(id);
    }
    const materials = GROUPS.map((group) => this.materials[group]);
    for (const region of put) {
      const mesh = new Mesh(bufferGeometry(region), materials);
      const { castShadow, receiveShadow } = this;
      Object.assign(mesh, { name: region.id, castShadow, receiveShadow, matrixAutoUpdate: false });
      mesh.onBeforeRender = this.#checkRenderer;
      mesh.position.fromArray(region.origin);
      mesh.updateMatrix();
      this.meshes.set(region.id, mesh);
      this.add(mesh);
    }
  }

  /** @returns {Promise<void>} */
  async #paint(failures = 0) {
    const { terrain } = this;
    const { signal } = this.#life;
    const url = terrain.options.textures ? terrain.textures?.url : undefined;
    if (signal.aborted || terrain.state === "closed") return;
    replace(this.#uniforms.palette, paletteTexture(terrain.palette, url === this.#layersUrl));
    if (!url || url === this.#layersUrl) return;
    const strip = await terrain.fetchTextures().catch(() => sleep(backoffMs(failures++), signal));
    const layers = strip && (await layersTexture(strip));
    if (layers && !signal.aborted && url === terrain.textures?.url) {
      replace(this.#uniforms.layers, layers);
      this.#layersUrl = url;
    }
    return this.#paint(failures);
  }
}

/** @type {(uniform: IUniform<Texture | null>, texture: Texture) => void} */
function replace(uniform, texture) {
  uniform.value?.dispose();
  uniform.value = texture;
}

/**
 * A region's triangles. Its groups count materials as opaque, emissive, cutout and translucent.
 * @param {Region} region
 */
export function bufferGeometry(region) {
  const arrays = region.geometry();
  const geometry = new BufferGeometry().setIndex(new BufferAttribute(arrays.indices, 1));
  for (const [name, key] of ATTRIBUTES) {
    const array = arrays[key];
    if (array) geometry.setAttribute(name, new BufferAttribute(array, array.length / arrays.materials.length || 1));
  }
  for (const { group, start, count } of arrays.groups) geometry.addGroup(start, count, GROUPS.indexOf(group));
  // Or three.js would go through every vertex, on the main thread.
  geometry.boundingBox = new Box3().setFromArray(arrays.bounds);
  geometry.boundingSphere = geometry.boundingBox.getBoundingSphere(new Sphere());
  return geometry;
}
