// A lab connects one form, one route and one figure: control → URL → worker → result → figure.
import { h, hydrate, render } from "preact";
import { saveFile } from "../components/download.js";
import { WorkerError } from "../runtime/engine.js";
import { Controls } from "./controls.js";
import { getElement } from "./dom.js";
import { captureEarlyEdits } from "./early-edits.js";
import { loadFigure } from "./figure.js";
import { setFigureState } from "./figure-state.js";
import { LinkSettings } from "./link-settings.js";
import { Draft } from "./model-store.js";
import { formatError } from "./page-state.js";
import { hasFigureData, renderProgress, resetProgress } from "./progress.js";
import { RunQueue } from "./run-queue.js";

const SAVE_FAILED_NOTICE =
  "The browser’s storage is full or blocked, so this model lasts only until you leave the page. Download it to keep it.";

/**
 * @typedef {object} PageContext
 * @property {import("../runtime/engine.js").Engine} engine
 * @property {import("./page-state.js").PageState} page
 * @property {Map<string, import("./current-model.js").CurrentModel>} currentModels by kind
 *
 * @typedef {object} RunOptions
 * @property {string} [route] overrides the lab's route
 * @property {Values} [settings] overrides the form's values
 * @property {boolean} [savesModel] whether the resulting model becomes the current model
 * @property {string} [sample] the bundled sample that the model is trained on
 * @property {number} [frameDurationMs] minimum time for which each result is displayed
 *
 * @typedef {RunOptions & {inputs: Inputs, attachments: Attachments}} RunRequest
 * @typedef {import("./run-queue.js").RunStatus} RunStatus
 *
 * @typedef {Record<string, unknown>} Inputs what a result depends on, as values that `===` can compare
 *
 * @typedef {object} Provenance what the displayed result was computed from
 * @property {Inputs} [inputs] absent for a placeholder
 * @property {import("./model-header.js").Model} [model]
 * @property {boolean} [isPartial]
 * @property {boolean} [isInvalidated]
 */

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @template {RouteResult} R the result of the lab's route */
export class Lab {
  #runQueue;
  #linkSettings;
  #replayEarlyEdits;
  /** @type {Provenance} */
  #provenance = {};
  /** Whether the last run, or the URL, was rejected. */
  #hasFailed = false;

  /** @param {HTMLElement} section @param {Promise<PageContext>} pendingContext */
  static async mount(section, pendingContext) {
    const { behaviour } = section.dataset;
    /** @type {[Awaited<ReturnType<typeof loadFigure>>, {default: typeof Lab}, PageContext]} */
    const [figure, { default: LabClass }, context] = await Promise.all([
      loadFigure(section),
      behaviour ? import(`../behaviours/${behaviour}.js`) : { default: Lab },
      pendingContext,
    ]);
    await sleep(0); // each lab hydrates in a separate task
    const lab = new LabClass(section, context, figure);
    hydrate(h(figure.Figure, { result: lab.result, lab }), figure.container);
    return lab;
  }

  /** @param {HTMLElement} section @param {PageContext} context @param {Awaited<ReturnType<typeof loadFigure>>} figure */
  constructor(section, { engine, page, currentModels }, figure) {
    this.section = section;
    this.engine = engine;
    this.page = page;
    this.currentModels = currentModels;
    this.figure = figure;
    this.result = /** @type {R} */ (figure.result);
    this.controls = new Controls(/** @type {HTMLFormElement} */ (getElement(section, "form")));
    this.#runQueue = new RunQueue(section, page);
    this.#linkSettings = new LinkSettings(section, this.controls);
    this.#replayEarlyEdits = captureEarlyEdits(figure.container);
  }

  /** The owner of the model that this lab acts on, if it acts on one. */
  get currentModel() {
    return this.currentModels.get(this.section.dataset.model ?? "");
  }

  /** Whether the current model is an input of this lab's runs, and not only an output. */
  get readsModel() {
    return true;
  }

  get #inputModel() {
    return this.readsModel ? this.currentModel?.model : undefined;
  }

  /** The user's model that the displayed result was computed from. */
  get resultModel() {
    return this.#provenance.model;
  }

  /** The inputs that the displayed result was computed from; undefined for a placeholder. */
  get resultInputs() {
    return this.#provenance.inputs;
  }

  get isRunning() {
    return this.#runQueue.isRunning;
  }

  /** Apply the URL, the current model and any edits made while the page loaded, and start handling events. */
  open() {
    this.#addListeners();
    let hasLink;
    try {
      hasLink = this.#linkSettings.applyUrl();
    } catch (error) {
      return this.#setFailure(error);
    }
    const isDefault = !this.controls.isModified && !this.#inputModel && !this.#isEager;
    if (isDefault) this.#provenance = { ...this.#provenance, inputs: this.getInputs() };
    this.onOpen({ hasLink, hasSettings: hasLink || this.controls.isModified });
    this.#replayEarlyEdits();
    this.#renderFigureState();
  }

  get #isEager() {
    return "eager" in this.section.dataset;
  }

  #addListeners() {
    const { section, controls } = this;
    controls.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.start();
    });
    controls.form.addEventListener("input", ({ target }) => {
      const field = /** @type {HTMLElement} */ (target).closest(".field");
      // Typed text or a selected sample supersedes the selected file.
      if (field?.matches("[data-private]") || (target instanceof HTMLSelectElement && !target.name))
        controls.clearFiles();
      if (field) this.updateSettings({});
    });
    section.addEventListener("click", ({ target }) => {
      const { preset, action } = /** @type {HTMLElement} */ (target).closest("button")?.dataset ?? {};
      if (preset) this.applyPreset(JSON.parse(preset));
      if (action) this.onAction(action);
    });
    controls.acceptDroppedFiles(section);
    this.#linkSettings.watchUrl(
      (hasChanged) => (hasChanged || this.#hasFailed) && this.#reopen(),
      (error) => {
        this.#setFailure(error);
        this.stop();
      },
    );
    for (const currentModel of this.currentModels.values()) {
      currentModel.addEventListener("change", (event) => {
        const { detail } = /** @type {CustomEvent<import("./current-model.js").ModelChange>} */ (event);
        if (currentModel !== this.currentModel || detail.origin === this) return;
        this.onModelChange(detail);
        this.#renderFigureState();
      });
    }
  }

  /** A link pasted into this page, or Back, has the same effect as in a new tab. */
  #reopen() {
    this.#renderFigureState();
    this.page.trackTask(() => this.stop().then(() => this.onOpen({ hasLink: true, hasSettings: true })));
  }

  /**
   * Called when the page has loaded, and when its URL changes.
   * @param {{hasLink: boolean, hasSettings: boolean}} source whether the URL, or either it or an edit, gave settings
   */
  onOpen({ hasSettings }) {
    if (hasSettings || this.#isEager || this.#inputModel) this.start();
  }

  /** Called when a setting or a file changes. */
  onInputChange() {
    if ("live" in this.section.dataset) this.start();
  }

  /** Called when anything but this lab replaces the current model. @param {import("./current-model.js").ModelChange} _change */
  onModelChange(_change) {
    this.onInputChange();
  }

  /** Called for a button with `data-action`. @param {string} action */
  onAction(action) {
    const [verb, pickerName] = action.split(" ");
    if (verb === "stop") this.stop();
    if (verb === "toggle-settings") this.controls.toggleSettings();
    if (verb === "share") this.#linkSettings.copyLink();
    if (verb === "clear-file") {
      this.controls.clearFiles(pickerName);
      this.onInputChange();
      this.#renderFigureState();
    }
  }

  /** Called for the submit button. */
  start() {
    return this.run();
  }

  /**
   * A relative update passes a function of the form's values, because the figure may lag behind the form.
   * @param {Record<string, unknown> | ((current: Values) => Record<string, unknown>)} values
   */
  updateSettings(values) {
    this.setSettings(typeof values === "function" ? values(this.controls.getValues()) : values);
    this.onInputChange();
  }

  /** @param {Record<string, unknown>} values */
  applyPreset(values) {
    this.setSettings({ ...this.controls.defaults, ...values });
    this.start();
  }

  /** Write `values` to the form and the URL, without running. @param {Record<string, unknown>} values */
  setSettings(values) {
    this.controls.setValues(values);
    this.#linkSettings.updateUrl();
    this.#renderFigureState();
  }

  /** @returns {Inputs} */
  getInputs() {
    return { ...this.controls.getValues(), ...this.controls.getFileSources(), modelId: this.#inputModel?.id };
  }

  /** Whether a change to that key of `getInputs` makes the displayed result stale. @param {string} _name */
  dependsOnInput(_name) {
    return true;
  }

  /** @returns {import("./figure-state.js").FigureState} */
  getFigureState() {
    const { inputs, isPartial, isInvalidated } = this.#provenance;
    if (this.#hasFailed) return "failed";
    if (!inputs) return "placeholder";
    const hasChangedInput = Object.entries(this.getInputs()).some(
      ([name, value]) => value !== inputs[name] && this.dependsOnInput(name),
    );
    if (isInvalidated || hasChangedInput) return "stale";
    return isPartial ? "partial" : "current";
  }

  #renderFigureState() {
    setFigureState(this.section, this.getFigureState());
  }

  /** @returns {Provenance} */
  #captureProvenance() {
    return { inputs: this.getInputs(), model: this.#inputModel };
  }

  /** Display `result`. @param {R} result @param {Provenance} [provenance] by default, the present inputs */
  setResult(result, provenance = this.#captureProvenance()) {
    this.result = result;
    this.#provenance = provenance;
    this.renderFigure();
    this.setNotice(result.notice ?? "");
    this.#renderFigureState();
  }

  renderFigure() {
    render(h(this.figure.Figure, { result: this.result, lab: this }), this.figure.container);
  }

  /** The result to display for one that the route yielded. @param {R} result */
  mergeResult(result) {
    return result;
  }

  /** @param {string} notice */
  setNotice(notice) {
    getElement(this.section, "[role=status]").textContent = notice;
  }

  /** @param {unknown} [error] undefined clears the message */
  setError(error) {
    getElement(this.section, "[role=alert]").textContent = error ? formatError(error) : "";
    this.page.setErrorState(this, Boolean(error));
  }

  /** An error that also puts the figure in the failed state. @param {unknown} [error] undefined clears both */
  #setFailure(error) {
    this.#hasFailed = Boolean(error);
    this.setError(error);
    const message = error && !(error instanceof WorkerError) ? formatError(error) : "";
    this.controls.setFieldError(message, this.#provenance.inputs);
    this.#renderFigureState();
  }

  /** Resolves when the run has ended and its model is saved. */
  stop() {
    return this.#runQueue.stop();
  }

  /** Stop, mark the figure stale, and discard the results and errors of every run so far. */
  invalidate() {
    this.#runQueue.discardAll();
    this.stop();
    this.#provenance = { ...this.#provenance, isInvalidated: true };
    this.#setFailure();
  }

  /**
   * Stop any earlier run, then run the route and display its results. After an error the figure and the
   * current model are unchanged, unless Python crashed in a run that had written a draft.
   * @param {Attachments} [attachments] @param {RunOptions} [options]
   * @returns {Promise<boolean>} whether the run completed
   */
  run(attachments = {}, options = {}) {
    const writers = options.savesModel ? this.currentModel?.pendingWriters : undefined;
    const stopRun = () => this.stop();
    writers?.add(stopRun);
    // Captured now: a later edit of the form must not change a run that is waiting in the queue.
    const request = {
      settings: this.controls.getValues(),
      inputs: this.getInputs(),
      attachments,
      ...options,
    };
    const completion = this.#runQueue.enqueue(
      (status) => this.#executeRun(request, status),
      () => {
        writers?.delete(stopRun);
        if (options.savesModel) this.renderFigure(); // it may say whether its model is the current one
        this.#renderFigureState();
      },
    );
    this.#renderFigureState();
    return completion;
  }

  /** Display the route's results, and then save the model or undo a failed run. @param {RunRequest} request @param {RunStatus} status */
  async #executeRun(request, status) {
    const { savesModel, sample } = request;
    const [previousResult, previousProvenance] = [this.result, this.#provenance];
    const draft = savesModel && this.currentModel ? new Draft(this.currentModel.kind) : undefined;
    /** @type {R[]} */
    let [firstResult, lastResult] = [];
    let hasFailed = false;
    resetProgress(this.section);
    try {
      await this.#displayResults(request, status, (result) => {
        firstResult ??= result;
        lastResult = result;
        return draft?.writeThrottled(this.getModelToSave(result));
      });
      if (status.isCancelled() && !lastResult)
        this.setNotice("Cancelled. The figure shows the earlier result.");
    } catch (error) {
      hasFailed = !(draft?.isWritten && error instanceof WorkerError);
      if (!status.isDiscarded()) {
        if (hasFailed) this.setResult(previousResult, previousProvenance);
        this.#setFailure(error);
      }
    }
    const bytes = savesModel && lastResult && !hasFailed && this.getModelToSave(lastResult);
    if (bytes) await this.saveModel(bytes, { sample, isContinuation: this.isContinuation(firstResult) });
    await draft?.discard();
    return !this.#hasFailed && status.isLatest();
  }

  /**
   * Display each result until the route ends or the run is superseded.
   * @param {RunRequest} request @param {RunStatus} status @param {(result: R) => unknown} onDisplayed is awaited
   */
  async #displayResults({ route, settings, inputs, attachments, frameDurationMs }, status, onDisplayed) {
    // The preceding run may have replaced the model while this one was queued.
    const model = this.#inputModel;
    const provenance = { inputs: { ...inputs, modelId: model?.id }, model, isPartial: true };
    const allAttachments = { ...(await this.getAttachments()), ...attachments };
    let frameDelay;
    let isExhausted = false;
    /** @type {AsyncGenerator<R>} */
    const results = this.engine.stream(
      route ?? this.section.dataset.route ?? "",
      settings,
      allAttachments,
      () => {
        isExhausted = true;
      },
    );
    for await (const result of results) {
      await frameDelay;
      if (!status.isDiscarded()) renderProgress(this.section, result);
      if (!status.isDiscarded() && hasFigureData(result)) {
        this.setResult(this.mergeResult(result), provenance);
        await onDisplayed(result);
      }
      if (!status.isLatest()) break;
      this.#setFailure();
      if (frameDurationMs) frameDelay = sleep(frameDurationMs);
    }
    provenance.isPartial = !isExhausted;
    this.#renderFigureState();
    await frameDelay;
  }

  /** The model file in `result`, if it may replace the current model. @param {R} result @returns {Uint8Array | undefined} */
  getModelToSave(result) {
    return result.model instanceof Uint8Array ? result.model : undefined;
  }

  /** Whether a run that began with `_firstResult` continues the current model. @param {R} _firstResult */
  isContinuation(_firstResult) {
    return false;
  }

  /** Make the displayed result's model the current model. @param {Uint8Array} bytes @param {{sample?: string, isContinuation?: boolean}} options */
  async saveModel(bytes, options) {
    const [{ currentModel }, provenance] = [this, this.#provenance];
    if (!currentModel) return;
    await currentModel.save(bytes, { ...options, origin: this });
    provenance.model = currentModel.model;
    provenance.inputs = { ...provenance.inputs, modelId: this.#inputModel?.id };
    this.renderFigure();
    this.#renderFigureState();
    if (currentModel.hasSaveFailed) this.setNotice(SAVE_FAILED_NOTICE);
  }

  /** The attachments of every run: the current model and the form's files. @returns {Promise<Attachments>} */
  async getAttachments() {
    return {
      model: this.currentModel?.model?.bytes,
      ...(await this.controls.readFiles(this.engine.manifest.samples)),
    };
  }

  /**
   * Call any route without changing the figure. An error is displayed, and gives undefined.
   * @template {keyof Results} Route
   * @param {Route} route @param {object} [settings] @param {Attachments} [attachments]
   */
  callRoute(route, settings, attachments) {
    return this.page.trackTask(async () => {
      try {
        const result = await this.engine.call(route, settings, attachments);
        if (!this.#hasFailed) this.setError();
        return result;
      } catch (error) {
        return void this.setError(error);
      }
    });
  }

  /**
   * `result[key]` for the present inputs, never a placeholder's or a stale one; undefined if the run fails.
   * The build's default result holds no bytes, so those need a run.
   * @template {keyof R} Key
   * @param {Key} key
   */
  async getResultValue(key) {
    const isAvailable = () => this.getFigureState() === "current" && key in this.result;
    await this.#runQueue.waitUntilIdle();
    if (!isAvailable()) this.run();
    await this.#runQueue.waitUntilIdle();
    return isAvailable() ? this.result[key] : undefined;
  }

  /** @param {keyof R} key @param {string} fileName */
  async downloadResultValue(key, fileName) {
    const contents = await this.getResultValue(key);
    if (contents !== undefined) saveFile(fileName, /** @type {BlobPart} */ (contents));
  }
}
