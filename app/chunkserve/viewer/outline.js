// The wire frame that marks the cell under the cursor, and the shape that would be placed beside it.

import { Program } from "./gl.js";
import { dot, subtract } from "./vectors.js";

const CORNERS = [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => [bits & 1, (bits >> 1) & 1, bits >> 2]);

const shaders = {
  vertex: `
    layout(location = 0) in vec3 corner;
    uniform mat4 projection;
    uniform vec3 cellOffset, size;
    // Drawn a little nearer to the eye, so the faces that it lies in do not hide it.
    void main() { gl_Position = projection * vec4(0.99 * (cellOffset + size * corner), 1.0); }`,
  fragment: "uniform vec3 ink; out vec4 pixel; void main() { pixel = vec4(ink, 1.0); }",
};

/** The ends of each edge of a cube or, given the normal of its cut, of prism A. */
function edgesOf(cut = [0, 0, 0]) {
  const side = (corner) => dot(cut, subtract(corner, [0.5, 0.5, 0.5]));
  const isEdge = (a, b) => {
    const axes = [0, 1, 2].filter((axis) => a[axis] !== b[axis]);
    return axes.length === 1 || (axes.length === 2 && axes.every((axis) => cut[axis]) && !side(a) && !side(b));
  };
  const kept = CORNERS.filter((corner) => side(corner) >= 0);
  return kept.flatMap((a, i) => kept.slice(0, i).flatMap((b) => (isEdge(a, b) ? [...a, ...b] : [])));
}

export class Outline {
  #gl;
  #program;
  #vertexArray;
  #buffer;

  constructor(gl) {
    this.#gl = gl;
    this.#program = new Program(gl, shaders);
    this.#vertexArray = gl.createVertexArray();
    this.#buffer = gl.createBuffer();
    gl.bindVertexArray(this.#vertexArray);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#buffer);
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
    gl.bindVertexArray(null);
  }

  draw({ cell, size = [1, 1, 1], cut, ink }, projection, eye) {
    const gl = this.#gl;
    const ends = new Float32Array(edgesOf(cut));
    this.#program.use({ projection: projection.matrix, cellOffset: subtract(cell, eye), size, ink });
    gl.bindVertexArray(this.#vertexArray);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#buffer);
    gl.bufferData(gl.ARRAY_BUFFER, ends, gl.DYNAMIC_DRAW);
    gl.drawArrays(gl.LINES, 0, ends.length / 3);
    gl.bindVertexArray(null);
  }
}
