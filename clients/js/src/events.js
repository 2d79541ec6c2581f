/** @import { Events } from "./types.js" */

/** An `EventTarget` whose listeners know the members of each event. */
export class TerrainEvents extends EventTarget {
  /**
   * @template {keyof Events} Type
   * @param {Type} type
   * @param {((event: Event & Events[Type]) => void) | EventListenerObject | null} listener
   * @param {boolean | AddEventListenerOptions} [options]
   */
  addEventListener(type, listener, options) {
    super.addEventListener(type, /** @type {EventListener} */ (listener), options);
  }

  /**
   * @template {keyof Events} Type
   * @param {Type} type
   * @param {((event: Event & Events[Type]) => void) | EventListenerObject | null} listener
   * @param {boolean | EventListenerOptions} [options]
   */
  removeEventListener(type, listener, options) {
    super.removeEventListener(type, /** @type {EventListener} */ (listener), options);
  }
}

/**
 * @template {keyof Events} Type
 * @param {TerrainEvents} target
 * @param {Type} type
 * @param {Events[Type]} members
 */
export function emit(target, type, members) {
  target.dispatchEvent(Object.assign(new Event(type), members));
}
