// Copies a lab's settings between its form and the URL, and to the clipboard as a link.
import { LINK_ERROR_PREFIX } from "./controls.js";
import { getElement } from "./dom.js";
import { createLink, readUrl, writeUrl } from "./url-state.js";

const STATUS_SELECTOR = ".share [aria-live]";

export class LinkSettings {
  #section;
  #controls;

  /** @param {HTMLElement} section @param {import("./controls.js").Controls} controls */
  constructor(section, controls) {
    this.#section = section;
    this.#controls = controls;
  }

  /**
   * Copy the URL's settings into the form. Runs read only the form, so a value that it cannot hold throws.
   * @param {Values} [fallbackValues] for settings that the URL omits
   * @returns {boolean} whether the URL has settings for this lab
   */
  applyUrl(fallbackValues = {}) {
    const linkedSettings = readUrl(this.#section.id, Object.keys(this.#controls.defaults));
    this.#controls.setValues(fallbackValues);
    const [error] = this.#controls.setValues(linkedSettings);
    if (error) throw new Error(`${LINK_ERROR_PREFIX}${error}.`);
    return Object.keys(linkedSettings).length > 0;
  }

  /**
   * Apply each link that is pasted into this page, or reached by Back, with defaults for what it omits.
   * @param {(hasChanged: boolean) => unknown} onApplied @param {(error: unknown) => unknown} onRejected
   */
  watchUrl(onApplied, onRejected) {
    const serialiseForm = () => JSON.stringify(this.#controls.getValues());
    addEventListener("hashchange", () => {
      if (!location.hash.includes("=")) return;
      const previousValues = serialiseForm();
      try {
        this.applyUrl(this.#controls.urlDefaults);
      } catch (error) {
        return void onRejected(error);
      }
      onApplied(serialiseForm() !== previousValues);
    });
  }

  /** Write the form's values to the URL. */
  updateUrl() {
    writeUrl(this.#section.id, this.#controls.getValues({ forUrl: true }));
    this.#section.querySelector(STATUS_SELECTOR)?.replaceChildren();
  }

  async copyLink() {
    const link = createLink(this.#section.id, this.#controls.getValues({ forUrl: true }));
    const status = getElement(this.#section, STATUS_SELECTOR);
    try {
      await navigator.clipboard.writeText(link);
      status.textContent = "Copied. It holds these settings, but not your data or your model.";
    } catch {
      status.textContent = link; // the Clipboard API needs a secure context
    }
  }
}
