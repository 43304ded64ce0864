// Starts Pyodide, and registers the `browser_host` module through which Python calls this worker.
import { fetchBytes, fetchSync, interceptFetch, prefetch } from "./downloads.js";
import { createJobRunner } from "./job-runner.js";
import { createRestoreOptions } from "./snapshot.js";
import { openWasm } from "./wasm.js";
import { openGpu } from "./webgpu.js";

// As in `site_builder/snapshot.py`.
const EXTENSION_MODULES = ["numpy._core._multiarray_umath", "numpy.linalg._umath_linalg"];
const FRAME_NAMES = ["snapshot-static", "snapshot-heap"];

/** @param {import("pyodide/ffi").PyBuffer} bytes @returns {Promise<ArrayBuffer> | undefined} */
function computeSha256(bytes) {
  const buffer = bytes.getBuffer("u8");
  // `digest` has read its input when it returns. An insecure origin lacks `subtle`.
  const digest = crypto.subtle?.digest("SHA-256", /** @type {Uint8Array<ArrayBuffer>} */ (buffer.data));
  buffer.release();
  return digest;
}

/** @param {Manifest} manifest */
function createHostModule(manifest) {
  const { modules, kernels } = manifest;
  return {
    fetchArchive: (/** @type {string} */ name) => fetchSync(modules[name]),
    computeSha256,
    openWasm: () => openWasm(kernels),
    openGpu: () => openGpu(kernels),
    createJobRunner: () => createJobRunner(manifest),
  };
}

/** @param {Manifest} manifest */
async function loadInterpreter(manifest) {
  const indexURL = manifest.pyodide;
  const fetchFrames = (/** @type {string[]} */ names) =>
    Promise.all(names.map((name) => fetchBytes(`${indexURL}${name}.zst`)));
  const importing = import(`${indexURL}pyodide.mjs`);
  const options = createRestoreOptions({
    emscripten: import(`${indexURL}pyodide.asm.mjs`),
    header: fetch(`${indexURL}snapshot.json`).then((response) => response.json()),
    extensions: fetchFrames(EXTENSION_MODULES),
    frames: fetchFrames(FRAME_NAMES),
  });
  /** @type {typeof import("pyodide")} */
  const { loadPyodide } = await importing;
  const [pyodide] = await Promise.all([
    loadPyodide({ ...options, indexURL, stdLibURL: `${indexURL}python_stdlib.packed` }),
    ...manifest.early.map((name) => prefetch(manifest.modules[name])),
  ]);
  pyodide.registerJsModule("browser_host", createHostModule(manifest));
  pyodide.pyimport("site_importer").resume(Object.keys(manifest.modules).join(" "));
  return pyodide;
}

/** @param {Manifest} manifest @param {(byteCount: number) => void} onProgress */
export function startPython(manifest, onProgress) {
  const downloadFailure = interceptFetch(onProgress);
  return Promise.race([loadInterpreter(manifest), downloadFailure]);
}
