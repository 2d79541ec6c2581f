// Places the vertices that geometry.js and shape_geometry.js write, relative to the eye.

import { DIRECTIONS, LAND_RISE, LAND_RUNS } from "../../client/index.js";
import { normalize } from "../vectors.js";

const table = (vectorOf) => `vec3[](${DIRECTIONS.map((direction) => `vec3(${vectorOf(direction)})`)})`;

/** One axis of a slanting edge, y if it has that, so that a texture starts anew at each cell. */
function straightened(edge) {
  const kept = [1, 0, 2].find((axis) => edge[axis]);
  return edge.map((part, axis) => (axis === kept ? part : 0));
}

const placing = /* glsl */ `
layout(location = 0) in uvec4 place;
uniform mat4 projection;
uniform vec4 regionOffset; // the region's origin from the eye, and cells to a sample

vec3 cellsIntoRegion() {
  return vec3(place.xyz) * (0.5 * regionOffset.w);
}
`;

export const depthOnly = {
  vertex: /* glsl */ `
${placing}
layout(location = 1) in uvec4 look;
uniform vec3 sun;

// The steps of sloping land would speckle it, so their shadows start this far behind them.
const float RAMP_GAP_SAMPLES = 2.0;

void main() {
  vec3 gap = look.w == 0u ? vec3(0.0) : RAMP_GAP_SAMPLES * regionOffset.w * sun;
  gl_Position = projection * vec4(regionOffset.xyz + cellsIntoRegion() - gap, 1.0);
}`,
  fragment: "void main() {}",
};

export const faceVertex = /* glsl */ `
${placing}
layout(location = 1) in uvec4 look;
layout(location = 2) in vec4 shapeNormal;
layout(location = 3) in vec4 shapeLook;
uniform sampler2D paletteTexture;
uniform float pixelAngle;

// With several samples to a pixel, only "centroid" keeps values from being read outside the face.
centroid out vec3 fromEye;
centroid out float openness;
centroid out vec2 skyAndLamp;
out vec2 tile;
flat out vec3 normal, shadingNormal, landNormal;
flat out vec4 paint;
flat out float textureLayer, plant;
centroid out float textureShare;

const vec3 EDGE_U[] = ${table(({ u }) => normalize(u))};
const vec3 EDGE_V[] = ${table(({ v }) => normalize(v))};
const vec3 TILE_RIGHT[] = ${table(({ right }) => straightened(right))};
const vec3 TILE_DOWN[] = ${table(({ down }) => straightened(down))};

const float LAND_RUNS[] = float[](${LAND_RUNS.map((run) => `float(${run})`)});

// Where a merged face meets two smaller ones, rounding leaves pinholes. A sliver of overlap closes them.
const float OVERLAP_PIXELS = 0.14;

vec3 overlap(vec3 edge, uint outwards, vec3 at) {
  float foreshortening = max(length(cross(edge, normalize(at))), 0.1);
  return edge * (float(outwards) - 1.0) * OVERLAP_PIXELS * pixelAngle * length(at) / foreshortening;
}

void main() {
  vec3 u = EDGE_U[place.w], v = EDGE_V[place.w];
  fromEye = regionOffset.xyz + cellsIntoRegion();
#ifndef GLASS
  fromEye += overlap(u, look.y >> 4 & 3u, fromEye) + overlap(v, look.y >> 6, fromEye);
#endif
  normal = cross(u, v);
  paint = texelFetch(paletteTexture, ivec2(look.x, 0), 0);
  openness = 1.0 - 0.05 * float(look.y & 15u);
  skyAndLamp = vec2(look.z & 15u, look.z >> 4);

  // A slope's tooth is shaded as the ramp that cuts it.
  int land = int(look.w) - ${DIRECTIONS.length}, way = land < 0 ? int(look.w) : 0;
  shadingNormal = way == 0 ? normal : normalize(cross(EDGE_U[way], EDGE_V[way]) + normal / 8.0);
  landNormal = vec3(0.0);
  if (land >= 0) {
    landNormal = normalize(vec3(LAND_RUNS[land / ${LAND_RUNS.length}], ${LAND_RISE}, LAND_RUNS[land % ${LAND_RUNS.length}]));
    shadingNormal = normalize(landNormal + 0.8 * normal);
  }

  vec3 inside = fromEye - regionOffset.xyz;
  tile = vec2(dot(inside, TILE_RIGHT[place.w]), dot(inside, TILE_DOWN[place.w]));
  vec4 layers = texelFetch(paletteTexture, ivec2(look.x, 1), 0);
  float layer = shadingNormal.y > 0.1 ? layers.x : shadingNormal.y < -0.1 ? layers.z : layers.y;
  // From afar a side unlike its top, such as soil under turf, would stripe the hills; so it gives way to the colour.
  float sideFade = regionOffset.w > 1.0 ? 1.0 : smoothstep(50.0, 170.0, length(fromEye));
  textureLayer = 255.0 * layer;
  textureShare = layers.w * (layer == layers.x ? 1.0 : 1.0 - sideFade);
  plant = 0.0;
  if (regionOffset.w < 1.0) {
    // A shape's textures turn with it, so its vertices bring their own.
    shadingNormal = normalize(shapeNormal.xyz);
    tile = shapeLook.xy / 16.0;
    textureLayer = 255.0 * layers[int(shapeLook.z)];
    textureShare = layers.w;
    plant = shapeLook.w;
  }
  gl_Position = projection * vec4(fromEye, 1.0);
}
`;
