// The light of each hour. Colours are linear.

import { add, scale } from "./vectors.js";

/** How far south of the zenith the sun passes at noon. */
const TILT_RADIANS = 0.5;

const NIGHT = {
  zenith: [0.002, 0.005, 0.018],
  horizon: [0.012, 0.022, 0.05],
  glow: [0.004, 0.006, 0.012],
  skylight: [0.022, 0.033, 0.075],
  sunlight: [0.05, 0.075, 0.14],
  cloudlight: [0.035, 0.045, 0.075],
};
const DUSK = {
  zenith: [0.02, 0.04, 0.17],
  horizon: [0.26, 0.17, 0.27],
  glow: [0.75, 0.19, -0.1],
  skylight: [0.1, 0.105, 0.2],
  sunlight: [0, 0, 0],
  cloudlight: [0.75, 0.3, 0.25],
};
const LOW_SUN = {
  zenith: [0.04, 0.1, 0.35],
  horizon: [0.55, 0.43, 0.47],
  glow: [0.85, 0.27, -0.16],
  skylight: [0.18, 0.19, 0.31],
  sunlight: [1.35, 0.58, 0.2],
  cloudlight: [1.35, 0.72, 0.45],
};
const DAY = {
  zenith: [0.07, 0.24, 0.72],
  horizon: [0.52, 0.72, 1.0],
  glow: [0.34, 0.2, 0.02],
  skylight: [0.27, 0.34, 0.48],
  sunlight: [1.16, 0.98, 0.76],
  cloudlight: [1.45, 1.38, 1.28],
};

// By the sine of the sun's height. The moon takes over at dusk, where neither casts a shadow.
const STAGES = [NIGHT, NIGHT, DUSK, LOW_SUN, DAY, DAY];
const HEIGHTS = [-1, -0.26, -0.02, 0.12, 0.45, 1];
const DUSK_HEIGHT = HEIGHTS[2];

/**
 * The shaders' uniforms for an hour from 0 to 24. The sun rises at 6 towards +x, and sets at 18.
 * @param {number} hour
 */
export function daylightAt(hour) {
  const angle = ((hour - 12) / 12) * Math.PI;
  const sun = [-Math.sin(angle), Math.cos(angle) * Math.cos(TILT_RADIANS), Math.cos(angle) * Math.sin(TILT_RADIANS)];
  const next = HEIGHTS.findIndex((height) => height > sun[1]);
  const share = (sun[1] - HEIGHTS[next - 1]) / (HEIGHTS[next] - HEIGHTS[next - 1]);
  const names = /** @type {(keyof typeof DAY)[]} */ (Object.keys(DAY));
  const blend = (/** @type {keyof typeof DAY} */ name) =>
    add(scale(STAGES[next - 1][name], 1 - share), scale(STAGES[next][name], share));
  return {
    ...Object.fromEntries(names.map((name) => [name, blend(name)])),
    trueSun: sun,
    /** What casts the shadows: at night, the moon. */
    sun: sun[1] < DUSK_HEIGHT ? scale(sun, -1) : sun,
    /** From 0 at night to 1 by day. */
    daytime: Math.min(Math.max((sun[1] + 0.22) / 0.6, 0), 1),
  };
}
