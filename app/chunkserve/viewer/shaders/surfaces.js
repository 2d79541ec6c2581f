// Shades terrain. It is compiled once for each layer, with SOLID, CUTOUT, WATER or GLASS defined.

import { atmosphere } from "./atmosphere.js";
import { faceVertex } from "./faces.js";

export const vertex = faceVertex;

const lighting = /* glsl */ `
#ifdef SHADOWS
uniform sampler2DShadow nearShadows, farShadows;
uniform mat4 nearProjection, farProjection;
uniform vec2 shadowTexelCells;

// How much sun a map lets through, and how far to trust it: not at all at its edge.
vec2 lookUp(sampler2DShadow map, mat4 fromSun, float texelCells, vec3 facing) {
  vec3 at = (fromSun * vec4(fromEye + (2.2 * facing + sun) * texelCells, 1.0)).xyz;
  float trust = 1.0 - smoothstep(0.8, 0.98, max(max(abs(at.x), abs(at.y)), abs(at.z)));
  if (trust == 0.0) return vec2(1.0, 0.0);
  at = 0.5 * at + 0.5;
  vec3 tap = vec3(0.9, 0.35, 0.0) / float(textureSize(map, 0).x);
  vec3 turned = vec3(-tap.y, tap.x, 0.0);
  float lit = textureLod(map, at + tap, 0.0) + textureLod(map, at - tap, 0.0)
    + textureLod(map, at + turned, 0.0) + textureLod(map, at - turned, 0.0);
  return vec2(0.25 * lit, trust);
}

float sunshine(vec3 facing) {
  vec2 near = lookUp(nearShadows, nearProjection, shadowTexelCells.x, facing);
  if (near.y == 1.0) return near.x;
  vec2 far = lookUp(farShadows, farProjection, shadowTexelCells.y, facing);
  return mix(mix(1.0, far.x, far.y), near.x, near.y);
}
#else
float sunshine(vec3 facing) { return 1.0; }
#endif

vec3 lightOn(vec3 facing, float sunny) {
  vec3 ambient = mix(vec3(0.2, 0.19, 0.18), vec3(0.25, 0.32, 0.47), 0.5 + 0.5 * facing.y);
  return ambient * openness + SUNLIGHT * max(dot(facing, sun), 0.0) * sunny * mix(openness, 1.0, 0.4);
}
`;

const markings = /* glsl */ `
uniform bool showLevels, showBorders;
uniform vec4 regionOffset;
uniform int regionLevel;

const vec3 LEVEL_COLORS[] = vec3[](vec3(0.9, 0.2, 0.12), vec3(0.9, 0.65, 0.1), vec3(0.1, 0.55, 0.5), vec3(0.35, 0.2, 0.8));
const float REGION_CELLS[] = float[](16.0, 48.0, 144.0, 432.0);

vec3 baseColor() {
  vec3 color = pow(paint.rgb, vec3(2.2));
  color = mix(color, vec3(dot(color, vec3(0.3, 0.6, 0.1))), 0.08); // leaves room for the warm sun
  return showLevels ? mix(color, LEVEL_COLORS[regionLevel], 0.8) : color;
}

vec3 withBorders(vec3 color) {
  if (!showBorders) return color;
  vec3 inside = fromEye - regionOffset.xyz;
  vec3 pixels = min(inside, REGION_CELLS[regionLevel] - inside) / max(fwidth(fromEye), 1e-6);
  pixels += 100.0 * step(0.9, abs(normal)); // a face that lies in a border is not one wide line
  return mix(color, vec3(0.01), 1.0 - smoothstep(0.6, 1.4, min(min(pixels.x, pixels.y), pixels.z)));
}

// Each cell is a little lighter or darker, until cells are too small to tell apart; so are wide patches.
vec3 mottling(vec3 at) {
  ivec3 cell = ivec3(floor(at - 0.02 * normal));
  float grain = texelFetch(noiseTexture, (cell.xz + cell.y * ivec2(37, 101)) & 255, 0).r - 0.5;
  float patches = noise(at.xz / 16.0) - 0.5;
  return 1.0 + 0.15 * grain * (1.0 - smoothstep(40.0, 260.0, length(fromEye))) + patches * vec3(0.2, 0.13, 0.04);
}

// Distance from the nearest edge of a square grid with \`count\` squares to a cell, from 0 to 0.5.
float intoGrid(vec3 at, float count) {
  vec3 inside = 0.5 - abs(fract(at * count) - 0.5) + step(0.9, abs(normal));
  return min(min(inside.x, inside.y), inside.z);
}
`;

const water = /* glsl */ `
uniform sampler2D groundColor, groundDepth;
uniform vec2 clipCells;
uniform vec3 forward;

// How many cells the ray travels from this face to the opaque one behind it.
float cellsBehind() {
  float depth = texelFetch(groundDepth, ivec2(gl_FragCoord.xy), 0).r;
  float ahead = clipCells.x * clipCells.y / mix(clipCells.y, clipCells.x, depth);
  return (ahead / dot(fromEye, forward) - 1.0) * length(fromEye);
}

float swell(vec2 at) {
  return noise(at * vec2(0.25, 0.5) + 0.35 * seconds) + 0.45 * noise(vec2(at.x + at.y, at.x - at.y) - 0.6 * seconds);
}

vec3 rippled(vec3 facing, vec2 at) {
  float here = swell(at);
  vec2 slope = vec2(swell(at + vec2(0.2, 0.0)), swell(at + vec2(0.0, 0.2))) - here;
  return normalize(facing + vec3(slope.x, 0.0, slope.y) * 0.9 / (1.0 + length(fromEye) / 70.0));
}

// Returns a screen colour, because the ground's copy already is one.
vec3 shadeWater(vec3 at, vec3 facing) {
  vec3 ray = normalize(fromEye);
  float path = cellsBehind();
  if (path < -0.5) path = 1e3; // this pixel's depth belongs to an edge in front
  path = max(path, 0.0);
  float depth = path * abs(dot(ray, facing));

  float sunny = sunshine(facing);
  vec3 light = lightOn(facing, 0.4 + 0.6 * sunny);
  vec3 tint = baseColor();
  vec3 body = light * mix(tint * vec3(1.0, 1.7, 1.0), tint * vec3(0.35, 0.52, 0.6), 1.0 - exp(-depth / 7.0));
  float opacity = underWater ? 0.35 : 1.0 - 0.72 * exp(-0.2 * depth - 0.03 * path);

  vec3 wave = rippled(facing, at.xz);
  vec3 mirrored = reflect(ray, wave);
  mirrored.y = abs(mirrored.y);
  float fresnel = 0.02 + 0.7 * pow(1.0 - abs(dot(ray, wave)), 5.0);
  vec3 color = mix(body, clearSky(mirrored), fresnel) + 2.5 * SUNLIGHT * sunny * pow(max(dot(mirrored, sun), 0.0), 260.0);

  float foam = step(0.9, facing.y) * (1.0 - smoothstep(0.0, 0.12 + 0.3 * swell(at.xz * 2.0), depth));
  foam *= 0.55 * (1.0 - smoothstep(60.0, 240.0, length(fromEye)));
  vec3 ground = texelFetch(groundColor, ivec2(gl_FragCoord.xy), 0).rgb;
  color = throughAir(withBorders(mix(color, light, foam)), fromEye);
  return mix(ground, toScreen(color), max(mix(opacity, 1.0, fresnel), foam));
}
`;

export const fragment = /* glsl */ `
centroid in vec3 fromEye;
centroid in float openness;
flat in vec3 normal;
flat in vec4 paint; // sRGB, and whether it glows
out vec4 pixel;

${atmosphere}
${lighting}
${markings}
${water}

void main() {
  vec3 at = wrappedEye + fromEye;
  vec3 facing = gl_FrontFacing ? normal : -normal;
#ifdef WATER
  pixel = vec4(shadeWater(at, facing), 1.0);
#else
  // Far steps are a pixel or two high, and would shimmer if lit as sharply as near ones.
  facing = normalize(facing + vec3(0.0, 0.95 * smoothstep(10.0, 160.0, length(fromEye)), 0.0));
  vec3 light = mix(lightOn(facing, sunshine(facing)), vec3(1.8), paint.a);
  vec3 color = withBorders(baseColor() * mottling(at) * light);
  pixel = vec4(toScreen(throughAir(color, fromEye)), 1.0);
#endif
#ifdef CUTOUT
  if (intoGrid(at, 3.0) > 0.14) discard;
#endif
#ifdef GLASS
  // Tested against the ground alone, so that glass under water still shows.
  if (cellsBehind() < -0.01 - 1e-3 * length(fromEye)) discard;
  pixel.a = 0.3 + 0.25 * (1.0 - smoothstep(0.03, 0.05, intoGrid(at, 1.0)));
#endif
}
`;
