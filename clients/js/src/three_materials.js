// three.js's own materials, taught to take colour and texture from the palette by each vertex's material id.

import {
  Color, DataArrayTexture, DataTexture, DoubleSide, FloatType, MeshBasicMaterial, MeshLambertMaterial,
  NearestMipmapLinearFilter, RGBAFormat, RepeatWrapping, SRGBColorSpace,
} from "three";

/** @import { IUniform, Object3D } from "three" */
/** @import { Material, StreamOptions } from "./types.js" */

const TRANSLUCENT_ALPHA = 0.7;
const NO_LAYER = -1;

const VARYINGS = /* glsl */ `
flat varying vec4 vPaint;
flat varying float vLayer;
varying vec2 vTile;
varying float vShade;`;

const VERTEX_HEAD = /* glsl */ `${VARYINGS}
uniform sampler2D palette;
uniform float daylight;
attribute float materialId, side, brightness, sky, lamp;`;

const VERTEX_BODY = /* glsl */ `
vPaint = texelFetch(palette, ivec2(materialId, 0), 0);
vLayer = -1.0;
vTile = uv;
vShade = 1.0;
#ifdef TERRAIN_TEXTURES
  vLayer = texelFetch(palette, ivec2(materialId, 1), 0)[int(side)];
#endif
#ifdef TERRAIN_AO
  vShade *= brightness;
#endif
#ifdef TERRAIN_LIGHT
  vShade *= pow(0.8, 15.0 - max(sky - 15.0 * (1.0 - daylight), lamp));
#endif`;

const FRAGMENT_HEAD = /* glsl */ `${VARYINGS}
uniform highp sampler2DArray layers;`;

const FRAGMENT_BODY = /* glsl */ `
vec4 paint = vPaint;
#ifdef TERRAIN_TEXTURES
  vec4 texel = texture(layers, vec3(vTile, vLayer));
  if (vLayer >= 0.0) paint = texel;
#endif
#ifdef USE_ALPHATEST
  // Clear texels are black, so from afar they would darken a thin plant and then wear it away.
  paint = vec4(paint.rgb / max(paint.a, 0.01), 1.6 * paint.a);
#endif
diffuseColor *= vec4(paint.rgb * vShade, paint.a);`;

/**
 * One for each render group.
 * @param {StreamOptions} options
 * @param {Record<"palette" | "layers" | "daylight", IUniform>} uniforms
 */
export function makeMaterials({ ao, light, textures }, uniforms) {
  const materials = {
    opaque: new MeshLambertMaterial(),
    emissive: new MeshBasicMaterial(),
    cutout: new MeshLambertMaterial({ alphaTest: 0.5 }),
    translucent: new MeshLambertMaterial({ transparent: true, depthWrite: false, side: DoubleSide }),
  };
  for (const [name, material] of Object.entries(materials)) {
    const flags = { TERRAIN_TEXTURES: textures, TERRAIN_AO: ao, TERRAIN_LIGHT: light && name !== "emissive" };
    const defines = Object.fromEntries(Object.entries(flags).filter(([, isOn]) => isOn));
    Object.assign(material, { name, defines, forceSinglePass: true });
    material.onBeforeCompile = (shader) => {
      Object.assign(shader.uniforms, uniforms);
      shader.vertexShader = extend(shader.vertexShader, VERTEX_HEAD, "color_vertex", VERTEX_BODY);
      shader.fragmentShader = extend(shader.fragmentShader, FRAGMENT_HEAD, "color_fragment", FRAGMENT_BODY);
    };
  }
  return materials;
}

/**
 * Gives an `onBeforeRender` that logs an error, once, if one of these materials meets another renderer.
 * Only WebGLRenderer calls `onBeforeCompile`. A game's own materials may work under any.
 * @param {object[]} materials
 * @returns {Object3D["onBeforeRender"]}
 */
export function rendererCheck(materials) {
  let hasTold = false;
  return (renderer, _scene, _camera, _geometry, material) => {
    if (hasTold || "isWebGLRenderer" in renderer || !materials.includes(material)) return;
    hasTold = true;
    console.error("chunkserve/three needs THREE.WebGLRenderer. Under this renderer, the terrain has no colours.");
  };
}

/** @type {(source: string, head: string, chunk: string, body: string) => string} */
const extend = (source, head, chunk, body) => `${head}\n${source.replace(`#include <${chunk}>`, `$&${body}`)}`;

/**
 * Row 0 has each id's linear colour, and row 1 its top, side and bottom layer.
 * @param {Material[]} palette
 * @param {boolean} hasLayers Until they have come, the colours are drawn.
 */
export function paletteTexture(palette, hasLayers) {
  const texels = new Float32Array(4 * 256 * 2).fill(NO_LAYER);
  for (let id = 0; id < 256; id++) texels.set([1, 0, 1, 1], 4 * id);
  for (const { id, color, group, layers } of palette) {
    texels.set([...new Color(color).toArray(), group === "translucent" ? TRANSLUCENT_ALPHA : 1], 4 * id);
    if (layers && hasLayers) texels.set([layers.top, layers.side, layers.bottom], 4 * (256 + id));
  }
  const texture = new DataTexture(texels, 256, 2, RGBAFormat, FloatType);
  texture.needsUpdate = true;
  return texture;
}

/** @param {Blob} strip */
export async function layersTexture(strip) {
  const image = await createImageBitmap(strip, { colorSpaceConversion: "none", premultiplyAlpha: "none" });
  const size = image.width;
  const texels = new Uint8Array(4 * size * image.height);
  // Layer by layer, as the strip may be taller than a canvas can be.
  const context = new OffscreenCanvas(size, size).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("this browser gives no canvas to read the textures with");
  context.globalCompositeOperation = "copy";
  for (let top = 0; top < image.height; top += size) {
    context.drawImage(image, 0, top, size, size, 0, 0, size, size);
    texels.set(context.getImageData(0, 0, size, size).data, 4 * size * top);
  }
  return Object.assign(new DataArrayTexture(texels, size, size, image.height / size), {
    wrapS: RepeatWrapping,
    wrapT: RepeatWrapping,
    minFilter: NearestMipmapLinearFilter,
    generateMipmaps: true,
    colorSpace: SRGBColorSpace,
    needsUpdate: true,
  });
}
