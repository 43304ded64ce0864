// Previews a file when it is selected, trains on request, and saves the model with the selected head.
import { Lab } from "../lab/lab.js";

/** @type {Record<string, "data.preview" | "data.preview_words">} */
const PREVIEW_ROUTES = { "data.compare": "data.preview", "data.words": "data.preview_words" };
const FILE_INPUTS = ["file:table", "file:text"];
/** The inputs that determine how the file is parsed. */
const PARSING_INPUTS = [
  ...FILE_INPUTS,
  ..."header separator decimal encoding missing dates spellings suffixes quotes unnamed sheet".split(" "),
  "vocabulary",
];

/** @typedef {import("../lab/lab.js").Inputs} Inputs */
/** The header setting can rename a column, so its index is recorded too. @typedef {{name: string, index: number}} ColumnReference */

/** @param {string[]} names @param {Inputs} left @param {Inputs} right */
const areInputsEqual = (names, left, right) => names.every((name) => left[name] === right[name]);

/** @param {object} result of a table's preview or comparison */
const getColumnNames = (result) =>
  /** @type {Results["data.preview"]} */ (result).columns.map(({ name }) => name);

/** @typedef {Results["data.preview" | "data.compare" | "data.preview_words" | "data.words"]} CompareResult */

/** @extends {Lab<CompareResult>} */
export default class CompareLab extends Lab {
  /**
   * The user's choices for the selected file. Column names are private, so they are not in the URL.
   * @type {{label?: ColumnReference, roles: (ColumnReference & {role: string})[]}}
   */
  #columnChoices = { roles: [] };
  /** The settings that answered a question about the selected file. @type {Values} */
  #answers = {};
  /** The inputs of the latest preview. @type {Inputs} */
  #previewInputs = {};

  get #previewRoute() {
    return PREVIEW_ROUTES[this.section.dataset.route ?? ""];
  }

  /** The bundled sample that the figure was computed from, if any. */
  get #sample() {
    return FILE_INPUTS.map((name) => this.resultInputs?.[name]).find((source) => typeof source === "string");
  }

  /** Whether the displayed head's model is the current model. */
  get hasCurrentModel() {
    return Boolean("advice" in this.result && this.currentModel?.matches(this.result.model));
  }

  get readsModel() {
    return false;
  }

  #runPreview() {
    this.#previewInputs = this.getInputs();
    this.run({}, { route: this.#previewRoute });
  }

  /** A link or a reload never trains, so it never replaces the current model. @param {{hasSettings: boolean}} source */
  onOpen({ hasSettings }) {
    this.#previewInputs = this.getInputs();
    if (hasSettings) this.#runPreview();
  }

  onInputChange() {
    if (!areInputsEqual(FILE_INPUTS, this.getInputs(), this.#previewInputs)) this.#resetChoices();
    if (!areInputsEqual(PARSING_INPUTS, this.getInputs(), this.#previewInputs)) this.#runPreview();
  }

  /** Choices made for one file do not apply to the next. */
  #resetChoices() {
    const values = this.controls.getValues();
    const answered = Object.keys(this.#answers).filter((name) => values[name] === this.#answers[name]);
    this.#columnChoices = { roles: [] };
    this.#answers = {};
    if (answered.length)
      this.setSettings(Object.fromEntries(answered.map((name) => [name, this.controls.defaults[name]])));
  }

  /** Apply a choice of the preview's question. @param {string} option @param {string} value */
  answerQuestion(option, value) {
    if (option === "categories") return this.setColumnRole(value, "category");
    this.#answers[option] = value;
    this.updateSettings({ [option]: value });
  }

  onModelChange() {
    this.renderFigure();
  }

  /** @returns {Inputs} */
  getInputs() {
    return { ...super.getInputs(), columnChoices: this.#columnChoices };
  }

  /** A preview does not depend on the training settings. @param {string} name */
  dependsOnInput(name) {
    return "curves" in this.result || name === "columnChoices" || PARSING_INPUTS.includes(name);
  }

  start() {
    this.#previewInputs = this.getInputs();
    return this.run({}, { savesModel: true });
  }

  /** @param {Uint8Array} bytes @param {{isContinuation?: boolean}} options */
  saveModel(bytes, options) {
    return super.saveModel(bytes, { ...options, sample: this.#sample });
  }

  /** @returns {Promise<Attachments>} */
  async getAttachments() {
    const [{ label, roles }, inputs, settings] = [
      this.#columnChoices,
      this.getInputs(),
      this.controls.getValues(),
    ];
    const files = await this.controls.readFiles(this.engine.manifest.samples);
    if (!label) return files;
    const isParsed = this.resultInputs && areInputsEqual(PARSING_INPUTS, inputs, this.resultInputs);
    const names = getColumnNames(
      isParsed ? this.result : await this.engine.call(this.#previewRoute, settings, files),
    );
    /** Python reports a column that no longer exists. @param {ColumnReference} column */
    const resolveName = ({ name, index }) => (names.includes(name) ? name : (names[index] ?? name));
    return {
      ...files,
      label: resolveName(label),
      roles: Object.fromEntries(roles.map((column) => [resolveName(column), column.role])),
    };
  }

  /** @param {string} name @param {string} role "label", "number", "category", "text" or "skip" */
  setColumnRole(name, role) {
    // The figure may still list the columns of the previous file, or of the default sample.
    const isOtherFile = this.resultInputs
      ? !areInputsEqual(FILE_INPUTS, this.getInputs(), this.resultInputs)
      : this.controls.hasSelectedFile;
    if (isOtherFile) return;
    if (!("label" in this.result)) return;
    const names = getColumnNames(this.result);
    /** @param {string} columnName */
    const createReference = (columnName) => ({ name: columnName, index: names.indexOf(columnName) });
    // A guessed label is pinned, because the guess depends on the other columns' roles.
    const { label = createReference(this.result.label), roles } = this.#columnChoices;
    const column = createReference(name);
    this.#columnChoices =
      role === "label" ? { label: column, roles } : { label, roles: [...roles, { ...column, role }] };
    this.#runPreview();
  }

  /** Display `head`, and save its model if the comparison produced the current model. @param {string} head */
  selectHead(head) {
    const { result } = this;
    if (!("details" in result)) return;
    /** @param {string} name */
    const getModel = (name) => /** @type {Uint8Array<ArrayBuffer>} */ (Reflect.get(result, `model_${name}`));
    const model = getModel(head);
    const isSameRun = Object.keys(result.details).some((name) => this.currentModel?.matches(getModel(name)));
    this.result = { ...result, head, model };
    if (isSameRun) this.page.trackTask(() => this.saveModel(model, { isContinuation: true }));
    else this.renderFigure();
  }
}
