// Places the vertices that geometry.js writes, relative to the eye.

import { DIRECTIONS } from "../quads.js";
import { normalize } from "../vectors.js";

const table = (part) => `vec3[](${DIRECTIONS.map((direction) => `vec3(${normalize(direction[part])})`)})`;

const placing = /* glsl */ `
layout(location = 0) in uvec4 place;
uniform mat4 projection;
uniform vec4 regionOffset; // the region's origin from the eye, and cells to a sample

vec3 cellsIntoRegion() {
  return vec3(place.xyz) * (0.5 * regionOffset.w);
}
`;

export const depthOnly = {
  vertex: `${placing} void main() { gl_Position = projection * vec4(regionOffset.xyz + cellsIntoRegion(), 1.0); }`,
  fragment: "void main() {}",
};

export const faceVertex = /* glsl */ `
${placing}
layout(location = 1) in uvec4 look;
uniform sampler2D paletteTexture;
uniform float pixelAngle;

// With several samples to a pixel, only "centroid" keeps values from being read outside the face.
centroid out vec3 fromEye;
centroid out float openness;
flat out vec3 normal;
flat out vec4 paint;

const vec3 EDGE_U[] = ${table("u")};
const vec3 EDGE_V[] = ${table("v")};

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
  fromEye += overlap(u, look.z, fromEye) + overlap(v, look.w, fromEye);
#endif
  normal = cross(u, v);
  paint = texelFetch(paletteTexture, ivec2(look.x, 0), 0);
  openness = 1.0 - 0.05 * float(look.y);
  gl_Position = projection * vec4(fromEye, 1.0);
}
`;
