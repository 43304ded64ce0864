// Runs a lab's jobs one at a time. A new job, or a stop, supersedes the earlier ones.

/**
 * @typedef {object} RunStatus
 * @property {() => boolean} isLatest whether the run may continue
 * @property {() => boolean} isDiscarded whether it must display nothing
 * @property {() => boolean} isCancelled whether it was stopped with no later run, and not discarded
 */

export class RunQueue {
  /** Incremented by each run and each stop. */
  #latestId = 0;
  #lastDiscardedId = 0;
  /** Resolves when the last queued run has ended. @type {Promise<unknown>} */
  #tail = Promise.resolve();
  /** `data-running` holds the id of the last queued run, until it ends. */
  #dataset;
  #page;

  /** @param {HTMLElement} section @param {import("./page-state.js").PageState} page */
  constructor(section, page) {
    this.#dataset = section.dataset;
    this.#page = page;
  }

  get isRunning() {
    return "running" in this.#dataset;
  }

  /**
   * Call `execute` when the earlier runs have ended, unless this one is superseded by then. Always call `onEnd`.
   * @param {(status: RunStatus) => Promise<boolean>} execute @param {() => void} onEnd
   * @returns {Promise<boolean>} the result of `execute`, or false
   */
  enqueue(execute, onEnd) {
    const id = ++this.#latestId;
    const isLatest = () => id === this.#latestId;
    const isDiscarded = () => id <= this.#lastDiscardedId;
    const isCancelled = () => this.#dataset.running !== String(this.#latestId) && !isDiscarded();
    this.#dataset.running = String(id);
    const completion = this.#page.trackTask(async () => {
      await this.#tail;
      const isComplete = isLatest() && (await execute({ isLatest, isDiscarded, isCancelled }));
      if (this.#dataset.running === String(id)) delete this.#dataset.running;
      onEnd();
      return isComplete;
    });
    this.#tail = completion;
    return completion;
  }

  /** Resolves when the queued runs have ended. */
  stop() {
    this.#latestId++;
    return this.#tail;
  }

  /** Mark every run so far as discarded. */
  discardAll() {
    this.#lastDiscardedId = this.#latestId;
  }

  async waitUntilIdle() {
    while (this.isRunning) await this.#tail;
  }
}
