// One triangle that covers the screen, behind everything else.

import { atmosphere } from "./atmosphere.js";

export const vertex = /* glsl */ `
uniform vec3 forward, toRightEdge, toTopEdge;
out vec3 ray;

void main() {
  vec2 screen = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0;
  ray = forward + screen.x * toRightEdge + screen.y * toTopEdge;
  gl_Position = vec4(screen, 1.0, 1.0);
}
`;

export const fragment = /* glsl */ `
${atmosphere}
in vec3 ray;
out vec4 pixel;

void main() {
  float dither = (texelFetch(noiseTexture, ivec2(gl_FragCoord.xy) & 255, 0).r - 0.5) / 255.0;
  pixel = vec4(toScreen(underWater || buried ? murk() : sky(normalize(ray))) + dither, 1.0);
}
`;
