/** @import { Vector } from "./types.js" */
/** @type {(a: Vector, b: Vector) => number} */
export const dot: (a: Vector, b: Vector) => number;
/** @type {(a: Vector, b: Vector) => Vector} */
export const cross: (a: Vector, b: Vector) => Vector;
/** @type {(a: Vector, b: Vector, times?: number) => Vector} */
export const add: (a: Vector, b: Vector, times?: number) => Vector;
/** @type {(a: Vector) => Vector} */
export const normalize: (a: Vector) => Vector;
import type { Vector } from "./types.js";
