// The other players. Their places go through the game's own socket, as chunkserve knows only the terrain.

import * as THREE from "three";
import { Person } from "./figures.js";

/** @typedef {{feet: readonly number[], yaw: number}} Place */

const [SEND_EVERY_MS, RETRY_MS, REPLACED] = [100, 2000, 4000];

export class Others extends THREE.Group {
  /** @type {Map<string, {person: Person, feet: THREE.Vector3}>} */
  players = new Map();

  /** @param {string} name @param {() => Place} ownPlace @param {() => void} onReplaced */
  join(name, ownPlace, onReplaced) {
    const url = new URL(`players?${new URLSearchParams({ name })}`, location.href);
    const socket = new WebSocket(url.href.replace(/^http/, "ws"));
    const send = () => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(ownPlace()));
    socket.onopen = send;
    socket.onmessage = ({ data }) => {
      this.#show(new Map(Object.entries(JSON.parse(data))));
      setTimeout(send, SEND_EVERY_MS);
    };
    socket.onclose = ({ code }) => {
      this.#show(new Map());
      if (code === REPLACED) onReplaced();
      else setTimeout(() => this.join(name, ownPlace, onReplaced), RETRY_MS);
    };
  }

  /** Eases each towards where it was last seen. @param {number} seconds */
  advance(seconds) {
    for (const { person, feet } of this.players.values()) person.position.lerp(feet, 1 - Math.exp(-12 * seconds));
  }

  /** @param {Map<string, Place>} places */
  #show(places) {
    for (const [name, { person }] of this.players) {
      if (places.has(name)) continue;
      person.removeFromParent().label.dispose();
      this.players.delete(name);
    }
    for (const [name, { feet, yaw }] of places) {
      const person = this.players.get(name)?.person ?? new Person(name);
      if (!person.parent) this.add(person.translateX(feet[0]).translateY(feet[1]).translateZ(feet[2]));
      person.rotation.y = yaw;
      this.players.set(name, { person, feet: new THREE.Vector3(...feet) });
    }
  }
}
