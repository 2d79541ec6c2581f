// Shades terrain. It is compiled once for each layer, with SOLID, CUTOUT, WATER or GLASS defined.

import { LEVEL_COLORS } from "../materials.js";
import { atmosphere } from "./atmosphere.js";
import { faceVertex } from "./faces.js";

export const vertex = faceVertex;

const lighting = /* glsl */ `
bool isLand() { return landNormal.y > 0.0; }

#ifdef SHADOWS
uniform sampler2DShadow nearShadows, farShadows;
uniform mat4 nearProjection, farProjection;
uniform vec2 shadowTexelCells;

// How much sun a map lets through, and how far to trust it: not at all at its edge.
vec2 lookUp(sampler2DShadow map, mat4 fromSun, float texelCells, vec3 facing) {
  // Land looks up from above its steps, or each would shade the next.
  float lift = isLand() ? 0.75 * regionOffset.w : 0.0;
  vec3 at = (fromSun * vec4(fromEye + lift * facing + (2.2 * facing + sun) * texelCells, 1.0)).xyz;
  float trust = 1.0 - smoothstep(0.8, 0.98, max(max(abs(at.x), abs(at.y)), abs(at.z)));
  if (trust == 0.0) return vec2(1.0, 0.0);
  at = 0.5 * at + 0.5;
  vec3 tap = vec3(0.9, 0.35, 0.0) / float(textureSize(map, 0).x);
  vec3 turned = vec3(-tap.y, tap.x, 0.0);
  float lit = textureLod(map, at + tap, 0.0) + textureLod(map, at - tap, 0.0)
    + textureLod(map, at + turned, 0.0) + textureLod(map, at - turned, 0.0);
  return vec2(0.25 * lit, trust);
}

float unshadowed(vec3 facing) {
  vec2 near = lookUp(nearShadows, nearProjection, shadowTexelCells.x, facing);
  if (near.y == 1.0) return near.x;
  vec2 far = lookUp(farShadows, farProjection, shadowTexelCells.y, facing);
  return mix(mix(1.0, far.x, far.y), near.x, near.y);
}

// The maps miss what is out of view, such as the hill over a deep cave.
float sunshine(vec3 facing) { return unshadowed(facing) * smoothstep(0.0, 5.0, skyAndLamp.x); }
#else
float sunshine(vec3 facing) { return smoothstep(11.0, 15.0, skyAndLamp.x); }
#endif

const vec3 LAMPLIGHT = vec3(2.0, 1.3, 0.62);
// A little light goes with the eye, so that an unlit cave can be explored.
const vec3 GLIMMER = vec3(0.075, 0.08, 0.1);

// From 0 at level 0 to 1 at level 15. It falls more slowly than in a baked GLB, as an eye adapts to the dark.
float brightness(float level) {
  const float KEPT = 0.84, LEAST = pow(KEPT, 15.0);
  return (pow(KEPT, 15.0 - level) - LEAST) / (1.0 - LEAST);
}

float outdoors() { return smoothstep(0.0, 10.0, skyAndLamp.x); }

vec3 lightOn(vec3 facing, float sunny) {
  float open = brightness(skyAndLamp.x), lamplit = brightness(skyAndLamp.y);
  vec3 bounced = vec3(0.75, 0.58, 0.4) * skylight + 0.03 * sunlight;
  vec3 ambient = open * mix(bounced, skylight, 0.5 + 0.5 * facing.y);
  float modelling = 0.85 + 0.15 * facing.y + 0.08 * (abs(facing.z) - abs(facing.x));
  ambient += LAMPLIGHT * lamplit * modelling * (1.0 - 0.9 * open * daytime * daytime);
  float range = length(fromEye);
  float glimmer = 0.14 + (0.4 + 0.6 * abs(dot(facing, fromEye)) / range) * exp(-range / 14.0);
  ambient += GLIMMER * glimmer * max(1.0 - open - 4.0 * lamplit, 0.0);
  return ambient * openness + sunlight * max(dot(facing, sun), 0.0) * sunny * mix(openness, 1.0, 0.4);
}
`;

const markings = /* glsl */ `
uniform bool showLevels, showBorders, showBox;
uniform vec3 boxLow, boxHigh;
uniform sampler2DArray materialTextures;
uniform float pixelAngle;
uniform int regionLevel;

const vec3 LEVEL_COLORS[] = vec3[](${LEVEL_COLORS.map((color) => `vec3(${color})`)});
const float REGION_CELLS[] = float[](16.0, 48.0, 144.0, 432.0);

// Texels stay square from near, with edges one pixel soft. From afar the mipmaps average them.
vec4 texel() {
  float size = float(textureSize(materialTextures, 0).x);
  vec2 at = tile * size, seam = floor(at + 0.5);
  at = seam + clamp((at - seam) / clamp(fwidth(at), 1e-4, 1.0), -0.5, 0.5);
  // A plant's roots must not show above its tips.
  if (plant > 0.0) at = clamp(at, 0.5, size - 0.5);
  // Cells a few pixels wide are blurred further, or their repeats would weave a pattern.
  float blur = 1.0 + 2.0 * smoothstep(0.04, 0.14, pixelAngle * length(fromEye));
  return textureGrad(materialTextures, vec3(at / size, textureLayer), blur * dFdx(tile), blur * dFdy(tile));
}

vec3 baseColor(vec3 textured, float share) {
  vec3 color = mix(pow(paint.rgb, vec3(2.2)), textured, share);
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

// A line where the token's box meets the ground, and less colour outside it.
vec3 withBox(vec3 color) {
  if (!showBox) return color;
  vec3 at = fromEye - 0.01 * normal;
  vec3 pixels = max(boxLow - at, at - boxHigh) / max(fwidth(fromEye), 1e-6);
  float outside = max(max(pixels.x, pixels.y), pixels.z);
  color = mix(color, vec3(dot(color, vec3(0.25, 0.5, 0.1))), 0.35 * step(0.0, outside));
  return mix(color, vec3(1.0, 0.22, 0.01), 1.0 - smoothstep(1.5, 2.5, abs(outside)));
}

// Each cell is a little lighter or darker, until cells are too small to tell apart; so are wide patches.
vec3 mottling(vec3 at) {
  ivec3 cell = ivec3(floor(at - 0.02 * normal));
  float grain = texelFetch(noiseTexture, (cell.xz + cell.y * ivec2(37, 101)) & 255, 0).r - 0.5;
  float patches = noise(at.xz / 16.0) - 0.5;
  return 1.0 + mix(0.15, 0.07, textureShare) * grain * (1.0 - smoothstep(40.0, 260.0, length(fromEye))) + patches * vec3(0.2, 0.13, 0.04);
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
vec3 shadeWater(vec3 at, vec3 facing, vec3 tint) {
  vec3 ray = normalize(fromEye);
  float path = cellsBehind();
  if (path < -0.5) path = 1e3; // this pixel's depth belongs to an edge in front
  path = max(path, 0.0);
  float depth = path * abs(dot(ray, facing));

  float sunny = sunshine(facing);
  vec3 light = lightOn(facing, 0.4 + 0.6 * sunny);
  vec3 body = light * mix(tint * vec3(1.0, 1.7, 1.0), tint * vec3(0.35, 0.52, 0.6), 1.0 - exp(-depth / 7.0));
  float opacity = underWater ? 0.35 : 1.0 - 0.68 * exp(-0.26 * depth - 0.03 * path);

  vec3 wave = rippled(facing, at.xz);
  vec3 mirrored = reflect(ray, wave);
  mirrored.y = abs(mirrored.y);
  float fresnel = 0.02 + 0.7 * pow(1.0 - abs(dot(ray, wave)), 5.0);
  vec3 color = mix(body, clearSky(mirrored) * outdoors(), fresnel) + 2.5 * sunlight * sunny * pow(max(dot(mirrored, sun), 0.0), 260.0);

  float foam = step(0.9, facing.y) * (1.0 - smoothstep(0.0, 0.12 + 0.3 * swell(at.xz * 2.0), depth));
  foam *= 0.55 * (1.0 - smoothstep(60.0, 240.0, length(fromEye)));
  vec3 ground = texelFetch(groundColor, ivec2(gl_FragCoord.xy), 0).rgb;
  color = throughAir(withBox(withBorders(mix(color, light, foam))), fromEye, outdoors());
  return mix(ground, toScreen(color), max(mix(opacity, 1.0, fresnel), foam));
}
`;

export const fragment = /* glsl */ `
centroid in vec3 fromEye;
centroid in float openness;
centroid in vec2 skyAndLamp;
in vec2 tile;
flat in float textureLayer, plant;
centroid in float textureShare;
flat in vec3 normal, shadingNormal, landNormal;
uniform vec4 regionOffset;
flat in vec4 paint; // sRGB, and whether it glows
out vec4 pixel;

${atmosphere}
${lighting}
${markings}
${water}

void main() {
  vec3 at = wrappedEye + fromEye;
  vec3 facing = gl_FrontFacing ? shadingNormal : -shadingNormal;
  vec4 textured = texel();
#ifdef WATER
  // Over a whole lake a repeating texture would show as a grid.
  vec3 tint = baseColor(textured.rgb, textureShare * (1.0 - smoothstep(4.0, 24.0, length(fromEye))));
  pixel = vec4(shadeWater(at, facing, tint), 1.0);
#else
  // Far steps are a pixel or two high, and would shimmer if lit as sharply as near ones.
  // Land shows its steps only within a few cells, where one walks and digs.
  float range = length(fromEye);
  if (isLand()) facing = normalize(mix(facing, landNormal, smoothstep(6.0, 50.0, range)));
  else facing = normalize(facing + vec3(0.0, 0.95 * smoothstep(10.0, 160.0, range), 0.0));
  vec3 light = mix(lightOn(facing, sunshine(facing)), vec3(mix(1.8, 1.35, textureShare)), paint.a);
  vec3 color = withBox(withBorders(baseColor(textured.rgb, textureShare) * mottling(at) * light));
  pixel = vec4(toScreen(throughAir(color, fromEye, outdoors())), 1.0);
#endif
#ifndef SOLID
  if (plant > 0.0 && !gl_FrontFacing) discard; // each of its planes has a face for either side
#endif
#ifdef CUTOUT
  pixel.a = textureShare > 0.0 ? textured.a : step(intoGrid(at, 3.0), 0.14);
#ifdef SHADOWS
  if (pixel.a < 0.05) discard; // the rest is left to the samples' coverage
#else
  if (pixel.a < 0.4) discard;
#endif
#endif
#ifdef GLASS
  // Tested against the ground alone, so that glass under water still shows.
  if (cellsBehind() < -0.01 - 1e-3 * length(fromEye)) discard;
  pixel.a = mix(0.3 + 0.25 * (1.0 - smoothstep(0.03, 0.05, intoGrid(at, 1.0))), 0.7 * textured.a, textureShare);
  // At night a lit window glows from afar, and can still be seen through from near.
  float glowing = smoothstep(0.1, 0.45, brightness(skyAndLamp.y)) * (1.0 - daytime) * smoothstep(8.0, 24.0, range);
  pixel = mix(pixel, vec4(toScreen(throughAir(0.7 * LAMPLIGHT, fromEye, outdoors())), 0.85), glowing);
#endif
}
`;
