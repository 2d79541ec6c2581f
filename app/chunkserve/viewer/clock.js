// The slider for the time of day.

import { element } from "./hud.js";

export class Clock {
  /** From 0 to 24. */
  hour = 0;
  #slider = /** @type {HTMLInputElement} */ (element("time"));
  #label = /** @type {HTMLElement} */ (element("time-name"));

  /** @param {number} hour */
  constructor(hour) {
    this.#slider.oninput = () => this.set(this.#slider.valueAsNumber);
    // With the focus it would take the keys that fly.
    this.#slider.onpointerup = () => this.#slider.blur();
    // A click on the label would give it the focus too.
    this.#label.parentElement?.addEventListener("click", (event) => event.preventDefault());
    this.set(hour);
  }

  /** @param {number} hour */
  set(hour) {
    this.hour = this.#slider.valueAsNumber = ((hour % 24) + 24) % 24;
    const minutes = Math.round(60 * this.hour);
    const parts = [Math.floor(minutes / 60), minutes % 60];
    this.#label.textContent = parts.map((part) => String(part).padStart(2, "0")).join(":");
  }
}
