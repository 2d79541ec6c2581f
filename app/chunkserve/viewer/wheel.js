// A mouse's wheel sends one large event for each notch, and a trackpad a stream of small ones.

const FIRST_STEP_PIXELS = 20;
const NEXT_STEP_PIXELS = 48;
const REST_MS = 500;

/**
 * A listener that steps once for a notch or a short swipe.
 * @param {(step: number) => void} onStep Takes 1 or −1.
 */
export function steppingWheel(onStep) {
  let [direction, pixelsLeft, steppedMs] = [0, 0, 0];
  return (/** @type {WheelEvent} */ { deltaMode, deltaY, timeStamp }) => {
    if (!deltaY) return;
    if (Math.sign(deltaY) !== direction) [direction, pixelsLeft] = [Math.sign(deltaY), FIRST_STEP_PIXELS];
    if (timeStamp - steppedMs > REST_MS) pixelsLeft = Math.min(pixelsLeft, FIRST_STEP_PIXELS);
    pixelsLeft -= deltaMode === WheelEvent.DOM_DELTA_PIXEL ? Math.abs(deltaY) : NEXT_STEP_PIXELS;
    if (pixelsLeft > 0) return;
    [pixelsLeft, steppedMs] = [NEXT_STEP_PIXELS, timeStamp];
    onStep(direction);
  };
}
