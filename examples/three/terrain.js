// Keeps a three.js group filled with the terrain around a player. Copy this file into your game.

import { Group, Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const RETRY_MS = 2000;

export class Terrain extends Group {
  #server;
  #options;
  #onStatus;
  #loader = new GLTFLoader();
  #regions = new Map();
  #player;
  #socket;

  /** `options` are the stream's view and mesh options, such as `{radius: 8, ao: true}`. */
  constructor(server, player, options, onStatus) {
    super();
    this.#server = server;
    this.#player = new Vector3().copy(player);
    this.#options = new URLSearchParams({ ...options, format: "urls" });
    this.#onStatus = onStatus;
    this.#connect();
  }

  /** Call this every frame with the player's position in cells. */
  follow(player) {
    if (this.#player.distanceTo(player) < 1) return;
    this.#player.copy(player);
    if (this.#socket.readyState === WebSocket.OPEN) this.#move();
  }

  #move(extras) {
    this.#socket.send(JSON.stringify({ type: "move", position: this.#player.toArray(), ...extras }));
  }

  #connect() {
    const socket = new WebSocket(`${this.#server.replace(/^http/, "ws")}/v1/stream?${this.#options}`);
    this.#socket = socket;
    let applied = Promise.resolve();
    let failure;
    socket.onopen = () => {
      this.#move({ have: Object.fromEntries([...this.#regions].map(([id, { etag }]) => [id, etag])) });
    };
    // Each update builds on the last: they apply in order, and after a failure none does.
    socket.onmessage = ({ data }) => {
      applied = applied.then(async () => {
        try {
          if (!failure) await this.#apply(JSON.parse(data));
        } catch (error) {
          failure = error;
          socket.close();
        }
      });
    };
    socket.onclose = async () => {
      await applied;
      this.#onStatus(`${failure?.message ?? "no connection"}; trying again`);
      setTimeout(() => this.#connect(), RETRY_MS);
    };
  }

  async #apply(message) {
    if (message.type === "error") throw new Error(message.detail);
    const files = await Promise.all(message.put.map(({ url }) => this.#loader.loadAsync(this.#server + url)));

    // Nothing is awaited from here on, so no frame shows a hole or an overlap.
    for (const id of message.remove) this.#drop(id);
    message.put.forEach(({ id, etag, origin }, index) => {
      const { scene } = files[index];
      scene.position.fromArray(origin);
      this.#drop(id);
      this.#regions.set(id, { etag, scene });
      this.add(scene);
    });
    this.#onStatus(message.pending ? "loading" : `${this.#regions.size} regions at revision ${message.revision}`);
  }

  #drop(id) {
    this.#regions.get(id)?.scene.removeFromParent().traverse((node) => {
      node.geometry?.dispose();
      node.material?.dispose();
    });
    this.#regions.delete(id);
  }
}
