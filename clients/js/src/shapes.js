// A world's shapes, and the rectangles that draw them. Lengths here are in sixteenths of a cell.

import { ALONG_U, ALONG_V, CORNERS, DIRECTIONS, FIRST_DIAGONAL_DIRECTION as SIDES } from "./faces.js";
import { ROTATIONS, UPRIGHT_TURNS, turned, turnedBack } from "./rotations.js";
import { add, dot, normalize } from "./vectors.js";

/** @import { Shape, Vector } from "./types.js" */

/**
 * @typedef {object} Rectangle Its triangles are the corners 0, 1, 2 and 0, 2, 3.
 * @property {number} direction Its place in `DIRECTIONS`. For a plane of a cross, that is before it is turned.
 * @property {Vector[]} corners Four, in sixteenths from the cell's lowest corner.
 * @property {Vector} normal To light it by.
 * @property {number[][]} uvs Of each corner.
 * @property {number} side 0 for the top texture, 1 for the side's, 2 for the bottom's.
 * @property {number[][]} weights For each corner: its 256ths of the ao and light of the record's four corners.
 */

export const SIXTEENTHS = 16;
export const CROSS = 10;
/** The bits of a record's `parts`. Those below `inside` are the cell's sides, by direction. */
export const PARTS = { inside: 64, all: 127, fill: 128 };
/** The direction in which each arm points. */
export const ARM_SIDES = [5, 1, 4, 0];

const MIDDLE = [8, 8, 8];
const CROSS_DIRECTIONS = [10, 11, 12, 13];
const WHOLE_CELL = { boxes: [[0, 0, 0, 16, 16, 16]], arms: [] };
const STRIDES = [256, 16, 1];

/**
 * A shape's rotation and its arms, as one number. Only an upright shape has arms.
 * @type {(rotation: number, arms: number) => number}
 */
export const poseOf = (rotation, arms) => (arms ? ROTATIONS + UPRIGHT_TURNS * (arms - 1) + rotation : rotation);

/** @type {(pose: number) => number[]} */
const rotationAndArms = (pose) =>
  pose < ROTATIONS ? [pose, 0] : [pose % UPRIGHT_TURNS, ((pose - ROTATIONS) >> 2) + 1];

/** The shapes of one world. What it works out is kept, so do not change what it returns. */
export class Shapes {
  /** @type {Map<number | string, Shape>} */
  #entries = new Map();
  /** @type {Map<number, Rectangle[]>} */
  #rectangles = new Map();
  /** @type {Map<number, Uint8Array>} */
  #marks = new Map();

  /** @param {Shape[]} [list] The `shapes` of `/v1/world`. */
  constructor(list = []) {
    this.list = list;
    for (const shape of list) this.#entries.set(shape.id, shape).set(shape.name.toLowerCase(), shape);
  }

  /** @param {number | string} idOrName */
  find(idOrName) {
    return this.#entries.get(typeof idOrName === "string" ? idOrName.trim().toLowerCase() : idOrName);
  }

  /**
   * Each box is its lowest x, y and z and then its highest. A cross gives the box that it is hit as.
   * @param {number} shape Its id. One that the world lacks fills its cell, as on the server.
   * @param {number} pose
   * @returns {number[][]}
   */
  boxes(shape, pose) {
    if (!this.list.length) throw new TypeError("shaped cells need the world's shapes: `new Shapes(world.shapes)`");
    const { boxes, arms } = this.find(shape) ?? WHOLE_CELL;
    const [rotation, armBits] = rotationAndArms(pose);
    const turnedArms = ARM_SIDES.flatMap((_, arm) => ((armBits >> arm) & 1 ? turnedBoxes(arms, arm) : []));
    return [...turnedBoxes(boxes, rotation), ...turnedArms];
  }

  /**
   * Whether the boxes hold a point.
   * @param {number} shape
   * @param {number} pose
   * @param {Vector} point In cells. Only its place within its cell counts.
   */
  holds(shape, pose, point) {
    const sixteenth = point.map((cells) => Math.floor(SIXTEENTHS * cells) & (SIXTEENTHS - 1));
    return this.#marksOf(shape, pose)[dot(sixteenth, STRIDES)] === 1;
  }

  /**
   * What a record draws.
   * @param {number} shape Its id.
   * @param {number} pose The rotation, or `poseOf` it and some arms.
   * @param {number} [parts] By default the whole shape.
   * @param {boolean} [collision] Makes a cross its box.
   * @returns {readonly Rectangle[]}
   */
  rectangles(shape, pose, parts = PARTS.all, collision = false) {
    const isPlanes = shape === CROSS && !collision;
    const key = (Number(isPlanes) << 24) | (shape << 16) | (pose << 8) | parts;
    let rectangles = this.#rectangles.get(key);
    if (!rectangles) this.#rectangles.set(key, (rectangles = this.#cut(shape, pose, parts, isPlanes)));
    return rectangles;
  }

  /** @type {(shape: number, pose: number, parts: number, isPlanes: boolean) => Rectangle[]} */
  #cut(shape, pose, parts, isPlanes) {
    const [rotation] = rotationAndArms(pose);
    const marks = isPlanes ? new Uint8Array(SIXTEENTHS ** 3) : this.#marksOf(shape, pose);
    const isFill = parts >= PARTS.fill;
    const rectangles = isPlanes && parts & PARTS.inside ? CROSS_DIRECTIONS.map((way) => crossPlane(way, rotation)) : [];
    for (let direction = 0; direction < SIDES; direction++) {
      const { normal, u, v } = DIRECTIONS[direction];
      const [across, outermost] = [normal.map(Math.abs), direction & 1 ? 0 : SIXTEENTHS - 1];
      const [uStep, vStep, outwards] = [u, v, normal].map((way) => dot(way, STRIDES));
      for (let layer = 0; layer < SIXTEENTHS; layer++) {
        const isSide = layer === outermost;
        if (!(parts & (isSide ? 1 << direction : PARTS.inside))) continue;
        const open = new Uint8Array(SIXTEENTHS ** 2).map((_, k) => {
          const at = layer * Math.abs(outwards) + (k & 15) * uStep + (k >> 4) * vStep;
          return isSide ? marks[at] ^ Number(isFill) : marks[at] & ~marks[at + outwards];
        });
        for (const [i, j, width, height] of cutLayer(open)) {
          const start = add(add(add(DIRECTIONS[direction].offset, across, layer), u, i), v, j);
          rectangles.push(boxFace(direction, cornersOf(direction, start, width, height), isFill ? 0 : rotation));
        }
      }
    }
    return rectangles;
  }

  /** @type {(shape: number, pose: number) => Uint8Array} */
  #marksOf(shape, pose) {
    let marks = this.#marks.get((shape << 8) | pose);
    if (marks) return marks;
    marks = new Uint8Array(SIXTEENTHS ** 3);
    for (const [x0, y0, z0, x1, y1, z1] of this.boxes(shape, pose)) {
      for (let x = x0; x < x1; x++) {
        for (let y = y0; y < y1; y++) marks.fill(1, dot([x, y, z0], STRIDES), dot([x, y, z1], STRIDES));
      }
    }
    this.#marks.set((shape << 8) | pose, marks);
    return marks;
  }
}

/** @type {(point: Vector, rotation: number) => Vector} */
const turnedInCell = (point, rotation) => add(turned(add(point, MIDDLE, -1), rotation), MIDDLE);

/** @type {(boxes: number[][], rotation: number) => number[][]} */
function turnedBoxes(boxes, rotation) {
  return boxes.map((box) => {
    const [a, b] = [box.slice(0, 3), box.slice(3)].map((corner) => turnedInCell(corner, rotation));
    return [Math.min, Math.max].flatMap((choose) => a.map((x, axis) => choose(x, b[axis])));
  });
}

/**
 * Gives the u, v, width and height of the rectangles that cover a layer's open sixteenths, and closes those.
 * @param {Uint8Array} open In rows along u.
 */
function* cutLayer(open) {
  for (let at = open.indexOf(1); at >= 0; at = open.indexOf(1, at)) {
    const [u, v] = [at & 15, at >> 4];
    let [width, height] = [1, 0];
    while (u + width < SIXTEENTHS && open[at + width]) width++;
    for (let row = at; row < open.length && !open.subarray(row, row + width).includes(0); row += SIXTEENTHS) {
      open.fill(0, row, row + width);
      height++;
    }
    yield [u, v, width, height];
  }
}

/** @type {(direction: number, start: Vector, width: number, height: number) => Vector[]} */
function cornersOf(direction, start, width, height) {
  const { u, v } = DIRECTIONS[direction];
  return CORNERS.map((j) => add(add(start, u, (width * ALONG_U[j]) / 2), v, (height * ALONG_V[j]) / 2));
}

/** @type {(direction: number, corners: Vector[], rotation: number) => Rectangle} */
function boxFace(direction, corners, rotation) {
  const { normal, u, v } = DIRECTIONS[direction];
  const ownNormal = turnedBack(normal, rotation);
  const own = DIRECTIONS.findIndex((each) => dot(each.normal, ownNormal) === 1);
  const uvs = corners.map((corner) => uvOf(own, turnedBack(add(corner, MIDDLE, -1), rotation)));
  const weights = corners.map((corner) => weightsAt(dot(corner, u), dot(corner, v)));
  return { direction, corners, normal, uvs, side: DIRECTIONS[own].side, weights };
}

/** @type {(direction: number, rotation: number) => Rectangle} */
function crossPlane(direction, rotation) {
  const { offset, normal, side } = DIRECTIONS[direction];
  const upright = cornersOf(direction, add([0, 0, 0], offset, SIXTEENTHS), SIXTEENTHS, SIXTEENTHS);
  return {
    direction,
    corners: upright.map((corner) => turnedInCell(corner, rotation)),
    // A plant is lit like the ground that it grows from.
    normal: turned(normalize(add([0, 1, 0], normal, 1 / 8)), rotation),
    uvs: upright.map((corner) => uvOf(direction, add(corner, MIDDLE, -1))),
    side,
    weights: upright.map(() => weightsAt(8, 8)),
  };
}

/** @type {(direction: number, fromMiddle: Vector) => number[]} */
function uvOf(direction, fromMiddle) {
  const { right, down } = DIRECTIONS[direction];
  return [right, down].map((edge) => 0.5 + dot(fromMiddle, edge) / dot(edge, edge) / SIXTEENTHS);
}

/** @type {(u: number, v: number) => number[]} */
const weightsAt = (u, v) => [(16 - u) * (16 - v), u * (16 - v), u * v, (16 - u) * v];
