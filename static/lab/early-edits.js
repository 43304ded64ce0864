// A prerendered figure's controls can be edited before their handlers exist.

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Control */

/** @param {Control} control */
function isEdited(control) {
  if (!(control instanceof HTMLSelectElement)) return control.value !== control.defaultValue;
  const defaultIndex = [...control.options].findIndex((option) => option.defaultSelected);
  return control.selectedIndex !== Math.max(defaultIndex, 0);
}

/**
 * Call this before hydration. The focused control is replayed last, since it was edited last.
 * @param {HTMLElement} container @returns {() => void} dispatches the events that the handlers missed
 */
export function captureEarlyEdits(container) {
  const controls = /** @type {Control[]} */ ([...container.querySelectorAll("input, select, textarea")]);
  const edits = controls
    .filter(isEdited)
    .sort((left, right) => Number(left.matches(":focus")) - Number(right.matches(":focus")))
    .map((control) => ({ control, value: control.value }));
  return () => {
    for (const { control, value } of edits) {
      control.value = value; // a render may have reset it
      for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
    }
  };
}
