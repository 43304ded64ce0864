// A lab's progress bar.
import { getElement } from "./dom.js";

const PROGRESS_KEYS = ["progress", "stage", "device", "notice"];

/** Whether `result` holds anything for the figure. @param {RouteResult} result */
export const hasFigureData = (result) => Object.keys(result).some((key) => !PROGRESS_KEYS.includes(key));

/** @param {HTMLElement} section @param {RouteResult} result */
export function renderProgress(section, { progress, stage }) {
  if (typeof progress === "number") getElement(section, "progress").setAttribute("value", String(progress));
  getElement(section, ".progress-stage").textContent = stage ?? "";
}

/** Make the bar indeterminate. @param {HTMLElement} section */
export function resetProgress(section) {
  renderProgress(section, {});
  getElement(section, "progress").removeAttribute("value");
}
