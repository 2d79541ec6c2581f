// What is drawn besides the terrain: bodies, and the words over players, signs, chests and claims.

import * as THREE from "three";

/** @import { Terrain } from "chunkserve" */

/** Words that float in the scene. They are painted, so a player's text stays text. */
class Label extends THREE.Sprite {
  /** @param {string} text */
  constructor(text) {
    const canvas = document.createElement("canvas");
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const font = (pen.font = "32px system-ui");
    [canvas.width, canvas.height] = [Math.min(pen.measureText(text).width + 24, 1024), 48];
    Object.assign(pen, { fillStyle: "#000a" }).fillRect(0, 0, canvas.width, canvas.height);
    Object.assign(pen, { fillStyle: "#fff", font }).fillText(text, 12, 35, canvas.width - 24);
    super(new THREE.SpriteMaterial({ map: new THREE.CanvasTexture(canvas), depthWrite: false }));
    this.scale.set(canvas.width / 170, canvas.height / 170, 1);
  }

  dispose() {
    this.removeFromParent().material.map?.dispose();
    this.material.dispose();
  }
}

/** Keeps a label over each cell whose data has something to show. @param {Terrain} terrain */
export function dataLabels(terrain) {
  const group = new THREE.Group();
  /** @param {Iterable<import("chunkserve").DataChange>} cells */
  function show(cells) {
    for (const { at, data } of cells) {
      /** @type {Label | undefined} */ (group.getObjectByName(at.join()))?.dispose();
      const items = Object.entries(data?.items ?? {}).map(([item, count]) => `${count} ${item}`);
      const text = data?.owner ? `Claim of ${data.owner}` : (data?.text ?? items.join(", "));
      if (!text) continue;
      const label = Object.assign(new Label(text), { name: at.join() });
      label.position.set(at[0] + 0.5, at[1] + 1.25, at[2] + 0.5);
      group.add(label);
    }
  }
  show(terrain.cellsWithData.values());
  terrain.addEventListener("data", ({ cells }) => show(cells));
  return group;
}

/** Gives a figure that faces −z. Each box is a colour, a size and a centre. @param {[string, ...number[]][]} boxes */
const figure = (boxes) => new THREE.Group().add(...boxes.map(([color, width, height, depth, x, y, z]) => {
  const box = new THREE.BoxGeometry(width, height, depth).translate(x, y, z);
  return new THREE.Mesh(box, new THREE.MeshLambertMaterial({ color }));
}));

export const FOX = figure([
  ["#e07b2c", 0.3, 0.28, 0.55, 0, 0.32, 0.05], ["#e07b2c", 0.32, 0.26, 0.24, 0, 0.5, -0.3],
  ["#fff", 0.14, 0.1, 0.12, 0, 0.44, -0.47], ["#fff", 0.14, 0.14, 0.3, 0, 0.42, 0.46],
  ["#322", 0.26, 0.18, 0.1, 0, 0.09, -0.14], ["#322", 0.26, 0.18, 0.1, 0, 0.09, 0.24],
  ["#322", 0.08, 0.1, 0.05, -0.11, 0.68, -0.26], ["#322", 0.08, 0.1, 0.05, 0.11, 0.68, -0.26],
]);
const PERSON = figure([
  ["#33415c", 0.42, 0.7, 0.24, 0, 0.35, 0], ["#2a9d8f", 0.64, 0.66, 0.28, 0, 1.03, 0],
  ["#e0ac84", 0.4, 0.4, 0.4, 0, 1.56, 0], ["#432", 0.44, 0.12, 0.44, 0, 1.76, 0],
  ["#222", 0.07, 0.07, 0.02, -0.09, 1.58, -0.2], ["#222", 0.07, 0.07, 0.02, 0.09, 1.58, -0.2],
]);

/** Another player, under their name. */
export class Person extends THREE.Group {
  /** @param {string} name */
  constructor(name) {
    super();
    this.label = new Label(name);
    this.label.position.y = 2.1;
    this.add(PERSON.clone(), this.label);
  }
}
