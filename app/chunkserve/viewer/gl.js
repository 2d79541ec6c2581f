// Programs, textures and framebuffers, without WebGL's ceremony.

const PREAMBLE = `#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp sampler2DArray;
precision highp sampler2DShadow;
`;

export class Program {
  #gl;
  #program;
  #uniforms = new Map();

  constructor(gl, { vertex, fragment }, defines = []) {
    this.#gl = gl;
    this.#program = gl.createProgram();
    const header = PREAMBLE + defines.map((name) => `#define ${name}\n`).join("");
    const shaders = [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]].map(([type, source]) => {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, header + source);
      gl.compileShader(shader);
      gl.attachShader(this.#program, shader);
      return shader;
    });
    gl.linkProgram(this.#program);
    if (!gl.getProgramParameter(this.#program, gl.LINK_STATUS)) {
      const logs = [...shaders.map((shader) => gl.getShaderInfoLog(shader)), gl.getProgramInfoLog(this.#program)];
      throw new Error(`a shader did not compile: ${logs.join(" ")}`);
    }
    for (let i = 0; i < gl.getProgramParameter(this.#program, gl.ACTIVE_UNIFORMS); i++) {
      const { name, type } = gl.getActiveUniform(this.#program, i);
      this.#uniforms.set(name, { type, location: gl.getUniformLocation(this.#program, name) });
    }
  }

  location(name) {
    return this.#uniforms.get(name)?.location ?? null;
  }

  /** Makes this the current program, and sets those of `values` that it reads. */
  use(values) {
    const gl = this.#gl;
    gl.useProgram(this.#program);
    let unit = 0;
    for (const [name, { type, location }] of this.#uniforms) {
      const value = values[name];
      if (value === undefined) continue;
      if (type === gl.FLOAT_MAT4) gl.uniformMatrix4fv(location, false, value);
      else if (type === gl.FLOAT_VEC3) gl.uniform3fv(location, value);
      else if (type === gl.FLOAT_VEC2) gl.uniform2fv(location, value);
      else if (value instanceof WebGLTexture) {
        gl.activeTexture(gl.TEXTURE0 + unit);
        gl.bindTexture(type === gl.SAMPLER_2D_ARRAY ? gl.TEXTURE_2D_ARRAY : gl.TEXTURE_2D, value);
        gl.uniform1i(location, unit++);
      } else gl.uniform1f(location, value);
    }
    return this;
  }
}

/** A new texture, left bound. */
export function createTexture(gl, format, width, height, filter = gl.NEAREST) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter);
  return texture;
}

/** A framebuffer over textures or renderbuffers. `color` may be left out. */
export function createFramebuffer(gl, { color, depth }) {
  const framebuffer = gl.createFramebuffer();
  gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
  for (const [point, image] of [[gl.COLOR_ATTACHMENT0, color], [gl.DEPTH_ATTACHMENT, depth]]) {
    if (image instanceof WebGLTexture) gl.framebufferTexture2D(gl.FRAMEBUFFER, point, gl.TEXTURE_2D, image, 0);
    else if (image) gl.framebufferRenderbuffer(gl.FRAMEBUFFER, point, gl.RENDERBUFFER, image);
  }
  return framebuffer;
}

/** What a frame is drawn into, with a copy that shaders can read: water needs to see the ground under it. */
export class Target {
  #gl;
  #renderbuffers;
  #drawn;
  #copy;

  constructor(gl, width, height, samples) {
    this.#gl = gl;
    this.width = width;
    this.height = height;
    const formats = [gl.RGBA8, gl.DEPTH_COMPONENT24];
    this.#renderbuffers = formats.map((format) => {
      const renderbuffer = gl.createRenderbuffer();
      gl.bindRenderbuffer(gl.RENDERBUFFER, renderbuffer);
      gl.renderbufferStorageMultisample(gl.RENDERBUFFER, samples, format, width, height);
      return renderbuffer;
    });
    [this.color, this.depth] = formats.map((format) => createTexture(gl, format, width, height));
    this.#drawn = createFramebuffer(gl, { color: this.#renderbuffers[0], depth: this.#renderbuffers[1] });
    this.#copy = createFramebuffer(gl, this);
  }

  bind() {
    this.#gl.bindFramebuffer(this.#gl.FRAMEBUFFER, this.#drawn);
    this.#gl.viewport(0, 0, this.width, this.height);
  }

  /** Fills the textures `color` and `depth` with what has been drawn so far. */
  copy() {
    this.#blit(this.#drawn, this.#copy, this.#gl.COLOR_BUFFER_BIT | this.#gl.DEPTH_BUFFER_BIT);
    this.bind();
  }

  present() {
    // Samples resolve only into the same format, which the canvas need not have.
    this.#blit(this.#drawn, this.#copy, this.#gl.COLOR_BUFFER_BIT);
    this.#blit(this.#copy, null, this.#gl.COLOR_BUFFER_BIT);
  }

  dispose() {
    for (const framebuffer of [this.#drawn, this.#copy]) this.#gl.deleteFramebuffer(framebuffer);
    for (const renderbuffer of this.#renderbuffers) this.#gl.deleteRenderbuffer(renderbuffer);
    for (const texture of [this.color, this.depth]) this.#gl.deleteTexture(texture);
  }

  #blit(from, to, mask) {
    const gl = this.#gl;
    gl.bindFramebuffer(gl.READ_FRAMEBUFFER, from);
    gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, to);
    gl.blitFramebuffer(0, 0, this.width, this.height, 0, 0, this.width, this.height, mask, gl.NEAREST);
  }
}
