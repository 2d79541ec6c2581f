// How each palette entry is drawn.

/** Faces are drawn layer by layer, in this order. */
export const LAYERS = ["SOLID", "CUTOUT", "WATER", "GLASS"];
export const [SOLID, CUTOUT, WATER, GLASS] = LAYERS.keys();

export const LEVEL_COLORS = [[0.9, 0.2, 0.12], [0.9, 0.65, 0.1], [0.1, 0.55, 0.5], [0.35, 0.2, 0.8]];

const MISSING_COLOR = [255, 0, 255];

export const rgbOf = ({ color }) => color.match(/\w\w/g).map((hex) => parseInt(hex, 16));

function layerOf({ group, solid, motion }) {
  if (group === "translucent") return solid || motion === "gas" ? GLASS : WATER;
  return group === "cutout" ? CUTOUT : SOLID;
}

/**
 * Tables by material id: `layer`, and two rows of `texels`. The first is sRGB colour, with alpha 255 where the
 * material glows. The second is the places of its top, side and bottom textures, with alpha 255 where it has them.
 */
export function materialTables(palette, hasTextures) {
  const layer = new Uint8Array(256).fill(SOLID);
  const texels = new Uint8Array(2 * 4 * 256);
  for (let id = 0; id < 256; id++) texels.set(MISSING_COLOR, 4 * id);
  for (const material of palette) {
    texels.set([...rgbOf(material), material.group === "emissive" ? 255 : 0], 4 * material.id);
    const { layers } = material;
    if (hasTextures && layers) texels.set([layers.top, layers.side, layers.bottom, 255], 4 * (256 + material.id));
    layer[material.id] = layerOf(material);
  }
  return { layer, texels };
}
