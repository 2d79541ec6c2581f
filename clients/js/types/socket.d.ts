/**
 * @typedef {object} SocketListeners
 * @property {() => void} onOpen
 * @property {(update: Update, meshes: ArrayBuffer) => void} onUpdate
 * @property {(bytes: number) => void} onHeard After any message but an error.
 * @property {(error: TerrainError) => void} onSilence
 * @property {(error: TerrainError) => void} onEnd
 */
export class StreamSocket {
    /**
     * @param {URL} url
     * @param {new (url: string) => WebSocket} Socket
     * @param {SocketListeners} listeners
     */
    constructor(url: URL, Socket: new (url: string) => WebSocket, listeners: SocketListeners);
    isOpen: boolean;
    /** @param {{type: string} & Record<string, unknown>} message */
    send(message: {
        type: string;
    } & Record<string, unknown>): void;
    close(): void;
    #private;
}
export type SocketListeners = {
    onOpen: () => void;
    onUpdate: (update: Update, meshes: ArrayBuffer) => void;
    /**
     * After any message but an error.
     */
    onHeard: (bytes: number) => void;
    onSilence: (error: TerrainError) => void;
    onEnd: (error: TerrainError) => void;
};
import type { Update } from "./types.js";
import { TerrainError } from "./errors.js";
