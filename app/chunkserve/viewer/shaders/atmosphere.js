// Sky, haze and noise, shared by every fragment shader. Colours are linear until `toScreen`.

export const atmosphere = /* glsl */ `
uniform vec3 sun, trueSun, sunlight, skylight, cloudlight, zenith, horizon, glow;
uniform float daytime;
uniform vec3 wrappedEye;
uniform float seconds;
uniform float sightCells;
uniform bool underWater, buried;
uniform vec3 mediumColor;
uniform sampler2D noiseTexture;

// What the distance fades to, under water and in the ground.
vec3 murk() {
  return mediumColor * (buried ? vec3(0.07) : vec3(0.6, 0.62, 0.45) * mix(0.05, 1.0, daytime));
}

// Smooth noise in 0…1. It repeats every 256 units, so scales of 1/16, 1/8, … repeat with the world.
float noise(vec2 at) {
  vec2 inside = fract(at);
  return textureLod(noiseTexture, (floor(at) + inside * inside * (3.0 - 2.0 * inside) + 0.5) / 256.0, 0.0).r;
}

vec3 clearSky(vec3 ray) {
  float towardsSun = max(dot(ray, trueSun), 0.0);
  float lowness = exp(-4.2 * max(ray.y, 0.0));
  vec3 halo = glow * pow(towardsSun, 4.0) * (0.35 * daytime + lowness);
  return mix(zenith, horizon, lowness) + halo + 0.55 * sunlight * pow(towardsSun, 90.0);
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

float stars(vec3 ray) {
  vec3 at = 110.0 * ray;
  ivec3 cell = ivec3(floor(at));
  float chance = texelFetch(noiseTexture, (cell.xz + cell.y * ivec2(37, 101)) & 255, 0).r;
  return smoothstep(0.975, 1.0, chance) * (1.0 - smoothstep(0.05, 0.3, length(fract(at) - 0.5)));
}

vec3 sky(vec3 ray) {
  vec3 color = clearSky(ray);
  if (ray.y <= 0.0) return color;
  color += 8.0 * sunlight * smoothstep(0.9994, 0.9997, dot(ray, sun));
  if (daytime < 0.3) color += stars(ray) * (1.0 - daytime / 0.3) * smoothstep(0.0, 0.3, ray.y);
  vec2 at = 2.4 * ray.xz / (ray.y + 0.16) + vec2(31.0 + 0.008 * seconds, 57.0);
  float density = cloudDensity(at);
  float lit = clamp(0.7 + 3.5 * (density - cloudDensity(at + 0.2 * trueSun.xz)), 0.0, 1.0);
  vec3 cloud = mix(skylight * vec3(2.2, 2.0, 1.8) * mix(0.4, 1.0, daytime), cloudlight, lit);
  return mix(color, cloud, 0.92 * smoothstep(0.52, 0.72, density) * smoothstep(0.02, 0.22, ray.y));
}

// Haze grows with distance, and the last stretch of the view dissolves into the sky. Air in a cave is not lit.
vec3 throughAir(vec3 color, vec3 fromEye, float outdoors) {
  float range = length(fromEye);
  if (buried) return mix(color, murk(), 1.0 - 0.6 * exp(-range / 12.0));
  if (underWater) return mix(color * vec3(0.45, 0.8, 0.95), murk() * mix(0.02, 1.0, outdoors), 1.0 - exp(-range / 30.0));
  vec3 ray = fromEye / range;
  float haze = 1.0 - exp(-pow(range / (500.0 + 1.3 * sightCells), 1.4));
  color = mix(color, clearSky(ray) * vec3(0.74, 0.84, 0.98) * outdoors, haze);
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
