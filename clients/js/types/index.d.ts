/** @typedef {import("./cells.js").Cell} Cell */
/** @typedef {import("./geometry.js").Collider} Collider */
/** @typedef {import("./geometry.js").Geometry} Geometry */
/** @typedef {import("./picking.js").Hit} Hit */
/** @typedef {import("./shapes.js").Rectangle} Rectangle */
/** @typedef {import("./shape_vertices.js").ShapeVertices} ShapeVertices */
/** @typedef {import("./types.js").CellSpec} CellSpec */
/** @typedef {import("./types.js").CellWithData} CellWithData */
/** @typedef {import("./types.js").DataChange} DataChange */
/** @typedef {import("./types.js").EditAnswer} EditAnswer */
/** @typedef {import("./types.js").Events} Events */
/** @typedef {import("./types.js").Grant} Grant */
/** @typedef {import("./types.js").Material} Material */
/** @typedef {import("./types.js").Op} Op */
/** @typedef {import("./types.js").Options} Options */
/** @typedef {import("./types.js").Shape} Shape */
/** @typedef {import("./types.js").State} State */
/** @typedef {import("./types.js").Vector} Vector */
/**
 * Resolves once the server has accepted the stream, and before the first update. It waits for a server that is
 * starting, and rejects if the first attempt fails. `new Terrain` keeps trying instead.
 * @param {string | URL} url The world's address, with its prefix if it has one.
 * @param {Options} [options]
 * @returns {Promise<Terrain>}
 */
export function connect(url: string | URL, options?: Options): Promise<Terrain>;
export { TerrainError } from "./errors.js";
export * from "./faces.js";
export { readQuads } from "./quads.js";
export { Region } from "./region.js";
export { rotationFor } from "./rotations.js";
export { shapeVertices } from "./shape_vertices.js";
export { Terrain };
export type Cell = import("./cells.js").Cell;
export type Collider = import("./geometry.js").Collider;
export type Geometry = import("./geometry.js").Geometry;
export type Hit = import("./picking.js").Hit;
export type Rectangle = import("./shapes.js").Rectangle;
export type ShapeVertices = import("./shape_vertices.js").ShapeVertices;
export type CellSpec = import("./types.js").CellSpec;
export type CellWithData = import("./types.js").CellWithData;
export type DataChange = import("./types.js").DataChange;
export type EditAnswer = import("./types.js").EditAnswer;
export type Events = import("./types.js").Events;
export type Grant = import("./types.js").Grant;
export type Material = import("./types.js").Material;
export type Op = import("./types.js").Op;
export type Options = import("./types.js").Options;
export type Shape = import("./types.js").Shape;
export type State = import("./types.js").State;
export type Vector = import("./types.js").Vector;
import { Terrain } from "./terrain.js";
export { CUTS, SHAPED, cube, filled, isShaped, sideAt } from "./cells.js";
export { PARTS, Shapes, poseOf } from "./shapes.js";
