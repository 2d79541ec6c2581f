// How each palette entry is drawn.

/** Faces are drawn layer by layer, in this order. */
export const LAYERS = ["SOLID", "CUTOUT", "WATER", "GLASS"];
export const [SOLID, CUTOUT, WATER, GLASS] = LAYERS.keys();

const MISSING_COLOR = [255, 0, 255];

function layerOf({ group, solid, motion }) {
  if (group === "translucent") return solid || motion === "gas" ? GLASS : WATER;
  return group === "cutout" ? CUTOUT : SOLID;
}

/** Tables by material id: `layer`, and `texels` of sRGB colour with alpha 255 where the material glows. */
export function materialTables(palette) {
  const layer = new Uint8Array(256).fill(SOLID);
  const texels = new Uint8Array(4 * 256);
  for (let id = 0; id < 256; id++) texels.set(MISSING_COLOR, 4 * id);
  for (const material of palette) {
    const rgb = material.color.match(/\w\w/g).map((hex) => parseInt(hex, 16));
    texels.set([...rgb, material.group === "emissive" ? 255 : 0], 4 * material.id);
    layer[material.id] = layerOf(material);
  }
  return { layer, texels };
}
