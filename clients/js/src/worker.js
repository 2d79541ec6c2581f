import { decode } from "./decoding.js";

self.onmessage = ({ data }) => {
  try {
    const regions = decode(data);
    const arrays = regions.flatMap(({ packed, geometry }) => [packed.planes, ...Object.values(geometry ?? {})]);
    const transfer = arrays.flatMap((array) => (ArrayBuffer.isView(array) ? [array.buffer] : []));
    self.postMessage({ regions }, { transfer });
  } catch (error) {
    self.postMessage({ error });
  }
};
