/**
 * @template {keyof Events} Type
 * @param {TerrainEvents} target
 * @param {Type} type
 * @param {Events[Type]} members
 */
export function emit<Type extends keyof Events>(target: TerrainEvents, type: Type, members: Events[Type]): void;
/** @import { Events } from "./types.js" */
/** An `EventTarget` whose listeners know the members of each event. */
export class TerrainEvents extends EventTarget {
    /**
     * @template {keyof Events} Type
     * @param {Type} type
     * @param {((event: Event & Events[Type]) => void) | EventListenerObject | null} listener
     * @param {boolean | AddEventListenerOptions} [options]
     */
    addEventListener<Type extends keyof Events>(type: Type, listener: ((event: Event & Events[Type]) => void) | EventListenerObject | null, options?: boolean | AddEventListenerOptions): void;
    /**
     * @template {keyof Events} Type
     * @param {Type} type
     * @param {((event: Event & Events[Type]) => void) | EventListenerObject | null} listener
     * @param {boolean | EventListenerOptions} [options]
     */
    removeEventListener<Type extends keyof Events>(type: Type, listener: ((event: Event & Events[Type]) => void) | EventListenerObject | null, options?: boolean | EventListenerOptions): void;
}
import type { Events } from "./types.js";
