// Train, Pause, Step and Reset. Every run starts from the current model, and only Train and Step replace it.
import { saveFile } from "../components/download.js";
import { getElement } from "../lab/dom.js";
import { Lab } from "../lab/lab.js";
import { writeHistoryState } from "../lab/url-state.js";

const SLOW_FRAME_DURATION_MS = 120;

/** @typedef {Results["networks.train"]} TrainResult */

/** @extends {Lab<TrainResult>} */
export default class TrainLab extends Lab {
  /** Set by Reset: runs start from untrained networks until one of them is saved. Each Reset is a new object. @type {object | undefined} */
  #pendingReset = history.state?.isReset ? {} : undefined;
  /** The value of `#pendingReset` when the latest run started. @type {object | undefined} */
  #resetAtRunStart;

  /** @param {ConstructorParameters<typeof Lab>} args */
  constructor(...args) {
    super(...args);
    // Following a link during a run pauses first, so that the next page opens the displayed model.
    addEventListener("click", (event) => {
      const link = /** @type {HTMLElement} */ (event.target).closest("a");
      const isAnchor = link?.hash && link.pathname === location.pathname;
      const isLeaving =
        link && !isAnchor && !link.download && !(event.ctrlKey || event.metaKey || event.shiftKey);
      if (!isLeaving || !this.isRunning || !this.result.model) return;
      event.preventDefault();
      this.stop().then(() => location.assign(link.href));
    });
  }

  /** Whether the figure shows untrained networks that are not the current model. */
  get isPreview() {
    const isTraining = this.isRunning && this.result.progress === 0;
    return this.result.epoch === 0 && !isTraining && !this.currentModel?.matches(this.result.model);
  }

  /** @param {object | undefined} reset */
  #setPendingReset(reset) {
    if (reset !== this.#pendingReset) writeHistoryState({ isReset: Boolean(reset) });
    this.#pendingReset = reset;
  }

  /** Display the current model if the form describes its run, and otherwise untrained networks. Saves nothing. */
  #runPreview() {
    this.run({ until: 0 });
  }

  /** Without a link, the form takes the current model's settings, under any edits. @param {Parameters<Lab<RouteResult>["onOpen"]>[0]} source */
  onOpen({ hasLink, hasSettings }) {
    const model = this.currentModel?.model;
    if (!hasLink)
      this.controls.setValues({ ...model?.description.settings, ...this.controls.getModifiedValues() });
    if (this.#pendingReset) this.invalidate();
    if (hasSettings || model || this.#pendingReset) this.#runPreview();
  }

  onInputChange() {
    this.#runPreview();
  }

  onModelChange() {
    this.showCurrentModel();
  }

  showCurrentModel() {
    this.#setPendingReset(undefined);
    this.setSettings(this.currentModel?.model?.description.settings ?? {});
    this.#runPreview();
  }

  /** Whether the figure shows a model that has reached its epochs. The submit button then reads "Retrain". */
  get #isFinished() {
    return Boolean(this.result.model) && this.result.epoch >= Number(this.result.settings.epochs);
  }

  renderFigure() {
    super.renderFigure();
    const [button, label] = [
      getElement(this.section, "[type=submit]"),
      this.#isFinished ? "Retrain" : "Train",
    ];
    if (button.textContent !== label) button.textContent = label;
  }

  /** The route restarts a finished run from epoch 0 unless it is given `until`, so "Train" always sends it. */
  start() {
    const epochCount = Number(this.controls.getValues().epochs);
    return this.#startTraining(
      this.#isFinished || !Number.isSafeInteger(epochCount) ? undefined : epochCount,
    );
  }

  /** @param {Record<string, unknown>} values */
  applyPreset(values) {
    this.setSettings({ ...this.controls.defaults, ...values });
    this.#startTraining();
  }

  /** @param {number} [until] the last epoch */
  #startTraining(until) {
    const slowly = /** @type {HTMLInputElement} */ (getElement(this.section, "#slowly")).checked;
    const frameDurationMs = slowly ? SLOW_FRAME_DURATION_MS : 0;
    return this.run({ slowly, until }, { savesModel: true, frameDurationMs });
  }

  /** @param {string} action */
  onAction(action) {
    if (action === "step") {
      // The build's default result has no model file to continue from, so its epochs are trained again.
      const isDefaultResult = !this.result.model && !this.isRunning && this.getFigureState() === "current";
      this.run(isDefaultResult ? { until: this.result.epoch + 1 } : { step: true }, { savesModel: true });
    } else if (action === "reset") {
      this.#setPendingReset({});
      this.#runPreview();
    } else super.onAction(action);
  }

  /** @returns {Promise<Attachments>} */
  async getAttachments() {
    this.#resetAtRunStart = this.#pendingReset;
    return { model: this.#pendingReset ? undefined : this.currentModel?.model?.bytes };
  }

  /** A run that is stopped before its first epoch replaces nothing. @param {TrainResult} result */
  getModelToSave(result) {
    return result.epoch > 0 ? result.model : undefined;
  }

  /** A new run reports epoch 0 first. @param {TrainResult} firstResult */
  isContinuation(firstResult) {
    return firstResult.epoch > 0;
  }

  /** @param {Parameters<Lab<RouteResult>["saveModel"]>} args */
  async saveModel(...args) {
    await super.saveModel(...args);
    if (this.#pendingReset === this.#resetAtRunStart) this.#setPendingReset(undefined);
  }

  /** A paused run is not partial: its figure shows the whole of the saved model. */
  getFigureState() {
    const state = super.getFigureState();
    return state === "partial" && !this.isRunning ? "current" : state;
  }

  /** During a run, downloads the displayed epoch without waiting for the end, and names the file partial. */
  async downloadModel() {
    const bytes = this.getModelToSave(this.result) ?? this.currentModel?.model?.bytes;
    const isPartial = this.isRunning && !this.currentModel?.matches(bytes);
    if (bytes) saveFile(isPartial ? "model-partial.safetensors" : "model.safetensors", bytes);
    else await this.downloadResultValue("model", "model.safetensors");
  }
}
