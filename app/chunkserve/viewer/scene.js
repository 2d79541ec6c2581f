// The regions that the viewer holds, and their buffers on the GPU.

import { buildGeometry, pointToFaceVertices } from "./geometry.js";
import { materialTables } from "./materials.js";
import { buildShapeGeometry, pointToShapeVertices } from "./shape_geometry.js";
import { length, subtract } from "./vectors.js";

const FACE_INDICES = [0, 1, 2, 0, 2, 3];
const FACE_INDEX_BYTES = 4 * FACE_INDICES.length;

export class Scene {
  regions = new Map();
  faces = 0;
  /** Grows with every change, so that others can tell when to redraw. */
  version = 0;
  materials = materialTables([]);
  #gl;
  #indices;
  #indexedFaces = 0;

  constructor(gl) {
    this.#gl = gl;
    this.#indices = gl.createBuffer();
  }

  setPalette(palette, hasTextures) {
    this.materials = materialTables(palette, hasTextures);
    this.version++;
  }

  /** Applies a whole update between two frames, so no frame shows a hole or an overlap. */
  apply(put, remove) {
    for (const id of [...remove, ...put.map((region) => region.id)]) this.#remove(id);
    for (const region of put) this.#add(region);
    this.version++;
  }

  /** Regions on screen, nearest first. Offsets from `eye` are taken in doubles, so far places do not jitter. */
  visible(projection, eye) {
    const found = [];
    for (const region of this.regions.values()) {
      const offset = subtract(region.origin, eye);
      if (region.count && projection.sees(offset, region.low, region.high)) {
        found.push({ region, offset, distance: length(offset.map((part) => part + region.size / 2)) });
      }
    }
    return found.sort((a, b) => a.distance - b.distance);
  }

  /** Draws one layer of `visible` regions, and returns the number of draw calls. */
  draw(program, visible, layer) {
    const gl = this.#gl;
    let calls = 0;
    for (const { region, offset } of visible) {
      for (const { starts, step, vertexArray } of region.meshes) {
        const first = starts[layer];
        const count = starts[layer + 1] - first;
        if (!count) continue;
        gl.uniform4f(program.location("regionOffset"), ...offset, step);
        gl.uniform1i(program.location("regionLevel"), region.level);
        gl.bindVertexArray(vertexArray);
        gl.drawElements(gl.TRIANGLES, FACE_INDICES.length * count, gl.UNSIGNED_INT, FACE_INDEX_BYTES * first);
        calls++;
      }
    }
    gl.bindVertexArray(null);
    return calls;
  }

  #add(source) {
    const { layer } = this.materials;
    const meshes = [];
    if (source.count) meshes.push(this.#upload({ ...buildGeometry(source, layer), step: source.step }, pointToFaceVertices));
    if (source.shapeRecords.kind.length) {
      meshes.push(this.#upload(buildShapeGeometry(source.shapeVertices(), layer), pointToShapeVertices));
    }
    const [low, high] = [["low", Math.min], ["high", Math.max]].map(([end, choose]) =>
      [0, 1, 2].map((axis) => choose(...meshes.map((mesh) => mesh[end][axis]))),
    );
    const count = meshes.reduce((sum, { starts }) => sum + starts.at(-1), 0);
    this.regions.set(source.id, { ...source, meshes, low, high, count });
    this.faces += count;
  }

  #upload({ vertices, ...geometry }, pointToVertices) {
    const gl = this.#gl;
    const vertexArray = gl.createVertexArray();
    const buffer = gl.createBuffer();
    gl.bindVertexArray(vertexArray);
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, vertices, gl.STATIC_DRAW);
    pointToVertices(gl);
    this.#bindIndices(geometry.starts.at(-1));
    gl.bindVertexArray(null);
    return { ...geometry, vertexArray, buffer };
  }

  #remove(id) {
    const region = this.regions.get(id);
    if (!region) return;
    for (const { vertexArray, buffer } of region.meshes) {
      this.#gl.deleteVertexArray(vertexArray);
      this.#gl.deleteBuffer(buffer);
    }
    this.regions.delete(id);
    this.faces -= region.count;
  }

  /** All regions share one index buffer, which grows to fit the largest. */
  #bindIndices(faces) {
    const gl = this.#gl;
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.#indices);
    if (faces <= this.#indexedFaces) return;
    this.#indexedFaces = 2 * faces;
    const indices = new Uint32Array(FACE_INDICES.length * this.#indexedFaces);
    for (let i = 0; i < indices.length; i++) indices[i] = 4 * Math.floor(i / 6) + FACE_INDICES[i % 6];
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.STATIC_DRAW);
  }
}
