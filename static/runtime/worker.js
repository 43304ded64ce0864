// The worker's entry point. It runs Python, and advances a job by one result per request from the page.
import { expose, transfer } from "comlink";
import { readChunks } from "./blob-reader.js";
import { cacheDownloads } from "./downloads.js";
import { startPython } from "./python.js";

/** @typedef {import("pyodide/ffi").PyProxy} PyProxy */

/** @type {(request: string) => PyProxy} */
let createPythonJob;
/** @type {Map<number, PyProxy>} */
const jobs = new Map();

const methods = {
  /** @param {Manifest} manifest @param {string} lockName @param {(byteCount: number) => void} onProgress */
  async start(manifest, lockName, onProgress) {
    navigator.locks?.request(lockName, () => new Promise(() => {})); // never released: see WorkerSession
    const pyodide = await startPython(manifest, onProgress);
    createPythonJob = pyodide.pyimport("wasm_core.worker_protocol.Job");
  },

  cacheDownloads,

  /** @param {number} id @param {string} request @param {[string, Uint8Array | Blob][]} files */
  createJob(id, request, files) {
    const job = createPythonJob(request);
    jobs.set(id, job);
    for (const [name, file] of files) {
      if (file instanceof Blob) job.attach_stream(name, file.size, readChunks.bind(null, file));
      else job.attach_bytes(name, file);
    }
  },

  /** @param {number} id @returns {Promise<[string, Record<string, Uint8Array>] | undefined>} */
  async advanceJob(id) {
    /** @type {PyProxy | undefined} */
    const step = await jobs.get(id)?.advance();
    if (!step) return undefined;
    const [json, files] = step.toJs({ create_pyproxies: false });
    step.destroy();
    return transfer(
      [json, files],
      Object.values(files).map((bytes) => bytes.buffer),
    );
  },

  /** @param {number} id */
  async closeJob(id) {
    const job = jobs.get(id);
    jobs.delete(id);
    await job?.cancel();
    job?.destroy();
  },
};

// After a fatal error Pyodide leaves its promises pending and causes only an unhandled rejection.
// Report that as an error event, which reaches the page.
addEventListener("unhandledrejection", ({ reason }) => reason?.pyodide_fatal_error && reportError(reason));

/** @typedef {typeof methods} Methods */
expose(methods);
