// Sky, haze and noise, shared by every fragment shader. Colours are linear until `toScreen`.

export const atmosphere = /* glsl */ `
uniform vec3 sun;
uniform vec3 wrappedEye;
uniform float seconds;
uniform float sightCells;
uniform bool underWater;
uniform sampler2D noiseTexture;

const vec3 SUNLIGHT = vec3(1.16, 0.96, 0.72);
const vec3 ZENITH = vec3(0.07, 0.24, 0.72);
const vec3 HORIZON = vec3(0.52, 0.72, 1.0);
const vec3 MURK = vec3(0.015, 0.13, 0.24);

// Smooth noise in 0…1. It repeats every 256 units, so scales of 1/16, 1/8, … repeat with the world.
float noise(vec2 at) {
  vec2 inside = fract(at);
  return textureLod(noiseTexture, (floor(at) + inside * inside * (3.0 - 2.0 * inside) + 0.5) / 256.0, 0.0).r;
}

vec3 clearSky(vec3 ray) {
  float towardsSun = max(dot(ray, sun), 0.0);
  float lowness = exp(-4.2 * max(ray.y, 0.0));
  vec3 glow = vec3(0.34, 0.20, 0.02) * pow(towardsSun, 4.0) * (0.35 + lowness);
  return mix(ZENITH, HORIZON, lowness) + glow + vec3(0.7, 0.55, 0.3) * pow(towardsSun, 90.0);
}

float cloudDensity(vec2 at) {
  const mat2 NEXT_OCTAVE = mat2(1.7, 1.2, -1.2, 1.7);
  float density = 0.0;
  for (float weight = 0.5; weight > 0.02; weight *= 0.5) {
    density += weight * noise(at);
    at = NEXT_OCTAVE * at;
  }
  return density;
}

vec3 sky(vec3 ray) {
  vec3 color = clearSky(ray);
  if (ray.y <= 0.0) return color;
  color += 8.0 * SUNLIGHT * smoothstep(0.9994, 0.9997, dot(ray, sun));
  vec2 at = 2.4 * ray.xz / (ray.y + 0.16) + vec2(31.0 + 0.008 * seconds, 57.0);
  float density = cloudDensity(at);
  float lit = clamp(0.7 + 3.5 * (density - cloudDensity(at + 0.2 * sun.xz)), 0.0, 1.0);
  vec3 cloud = mix(vec3(0.62, 0.71, 0.88), vec3(1.45, 1.38, 1.28), lit);
  return mix(color, cloud, 0.92 * smoothstep(0.52, 0.72, density) * smoothstep(0.02, 0.22, ray.y));
}

// Haze grows with distance, and the last stretch of the view dissolves into the sky.
vec3 throughAir(vec3 color, vec3 fromEye) {
  float range = length(fromEye);
  if (underWater) return mix(color * vec3(0.45, 0.8, 0.95), MURK, 1.0 - exp(-range / 30.0));
  vec3 ray = fromEye / range;
  float haze = 1.0 - exp(-pow(range / (500.0 + 1.3 * sightCells), 1.4));
  color = mix(color, clearSky(ray) * vec3(0.74, 0.84, 0.98), haze);
  float fade = smoothstep(0.7 * sightCells, sightCells, range);
  return fade > 0.0 ? mix(color, sky(ray), fade) : color;
}

// Highlights roll off instead of clipping.
const float KNEE = 0.6;

vec3 toScreen(vec3 color) {
  vec3 over = max(color - KNEE, 0.0) / (1.0 - KNEE);
  return pow(min(color, KNEE) + (1.0 - KNEE) * over / (1.0 + over), vec3(1.0 / 2.2));
}
`;
