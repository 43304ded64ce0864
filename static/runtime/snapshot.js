// Restores the memory of a Python that has already imported NumPy. `../make-snapshot.js` records it.
//
// Pyodide's own snapshots cannot contain extension modules. Here they are linked before the C runtime
// starts, so that they have the same addresses and table indices in the build and in every browser.

/** @typedef {any} EmscriptenModule Pyodide does not declare the members used here */

/**
 * @typedef {object} SnapshotHeader
 * @property {number} firstTableIndex of the extension modules' functions
 * @property {number} tableLength after linking them
 * @property {Record<string, number>} symbols the table index of each export that an element segment holds
 * @property {number} heapEnd
 * @property {unknown} references the JavaScript objects that Python refers to, as Pyodide serialises them
 * @property {import("pyodide").Lockfile} lockFile
 */

/**
 * Return Emscripten `settings` that await `hook` after instantiation and before any static constructor.
 * @param {any} settings @param {(module: EmscriptenModule) => Promise<void>} hook
 * @param {(error: unknown) => void} onError
 */
export function addLinkHook(settings, hook, onError) {
  /** @param {EmscriptenModule} module */
  function delayStart(module) {
    module.addRunDependency("link");
    // Deferred until the synchronous hooks have run: one of them adds a function to the table.
    Promise.resolve(module)
      .then(hook)
      .then(() => module.removeRunDependency("link"))
      .catch(onError);
  }
  settings.preRun.push(delayStart);
  return settings;
}

/**
 * @param {EmscriptenModule} module @param {Uint8Array<ArrayBuffer>} binary of an extension module
 * @returns {WebAssembly.Exports}
 */
export const linkExtension = (module, binary) =>
  module.loadWebAssemblyModule(new WebAssembly.Module(binary), { nodelete: true }, "", {});

/**
 * Make Emscripten resolve `symbols` as it did in the build. It would search the table by function identity,
 * but in WebKit an export and its table entry are different objects, so it would append a second entry.
 * @param {any} settings @param {SnapshotHeader["symbols"]} symbols
 */
function predefineSymbols(settings, symbols) {
  const { instantiateWasm } = settings;
  settings.instantiateWasm = (/** @type {any} */ imports, /** @type {unknown} */ onInstantiated) => {
    for (const [name, index] of Object.entries(symbols)) imports["GOT.func"][name].value = index;
    return instantiateWasm(imports, onInstantiated);
  };
}

/** The memory that the modules' data segments initialise. It is on both sides of the stack. */
export class StaticData {
  /** @param {EmscriptenModule} module */
  constructor(module) {
    this.module = module;
    this.end = module._sbrk(0);
    this.ranges = [
      [0, module.___stack_low],
      [module.___stack_high, this.end],
    ];
    this.initialWords = this.#getViews().map((view) => view.slice());
  }

  /** @returns {Int32Array[]} */
  #getViews() {
    return this.ranges.map(([start, end]) => this.module.HEAP32.subarray(start / 4, end / 4));
  }

  /** The XOR of the current and the initial data, for each range. It is mostly zeros. */
  computePatch() {
    return this.#getViews().map((view, range) => view.map((word, i) => word ^ this.initialWords[range][i]));
  }

  /** @param {number} address of the concatenated result of `computePatch` */
  applyPatch(address) {
    for (const [range, view] of this.#getViews().entries()) {
      const [initial, patch] = [this.initialWords[range], this.module.HEAP32.subarray(address / 4)];
      for (let i = 0; i < view.length; i++) view[i] = initial[i] ^ patch[i];
      address += view.byteLength;
    }
  }
}

/**
 * Decompress `frame` with Python's own Zstandard library, and return a view of the output. The heap
 * is being replaced, so the context, the input and by default the output are at the stack's unused end.
 * @param {EmscriptenModule} module @param {Uint8Array} frame @param {number} [outputAddress]
 * @returns {Uint8Array<ArrayBuffer>}
 */
function decompress(module, frame, outputAddress) {
  const [contextAddress, contextBytes] = [module.___stack_low, module._ZSTD_estimateDCtxSize()];
  const inputAddress = contextAddress + contextBytes;
  const address = outputAddress ?? Math.ceil((inputAddress + frame.length) / 4) * 4;
  const capacity = (outputAddress ? module.HEAPU8.length : module.stackSave()) - address;
  module.HEAPU8.set(frame, inputAddress);
  const context = module._ZSTD_initStaticDCtx(contextAddress, contextBytes);
  const size = module._ZSTD_decompressDCtx(context, address, capacity, inputAddress, frame.length);
  if (size < 0) throw new Error("Python's memory snapshot is corrupt.");
  return module.HEAPU8.subarray(address, address + size);
}

/**
 * The options with which `loadPyodide` restores a snapshot. Each part is awaited only when it is needed.
 * @param {object} parts
 * @param {Promise<{default: (settings: object) => Promise<EmscriptenModule>}>} parts.emscripten
 * @param {Promise<SnapshotHeader>} parts.header
 * @param {Promise<Uint8Array[]>} parts.extensions the extension modules, compressed
 * @param {Promise<Uint8Array[]>} parts.frames the static data's patch and the heap, compressed
 * @returns {import("pyodide").PyodideConfig}
 */
export function createRestoreOptions(parts) {
  /** @param {EmscriptenModule} module */
  async function link(module) {
    const header = await parts.header;
    // An engine without WebAssembly GC lacks one entry: the trampoline for CPython's indirect calls.
    module.wasmTable.grow(header.firstTableIndex - module.wasmTable.length);
    for (const frame of await parts.extensions) linkExtension(module, decompress(module, frame));
    if (module.wasmTable.length !== header.tableLength)
      throw new Error("This browser's function table does not match Python's memory snapshot.");
    const [staticData, [patch, heap]] = [new StaticData(module), await parts.frames];
    module.API.restoreSnapshot = () => {
      delete module.API.restoreSnapshot; // releases the frames and the initial data
      if (header.heapEnd > module.HEAPU8.length) module.growMemory(header.heapEnd);
      staticData.applyPatch(decompress(module, patch).byteOffset);
      decompress(module, heap, staticData.end);
      return header.references;
    };
  }
  return /** @type {import("pyodide").PyodideConfig} */ ({
    _loadSnapshot: new Uint8Array(), // makes Pyodide skip `main` and call `restoreSnapshot`
    lockFileContents: parts.header.then(({ lockFile }) => lockFile),
    async createPyodideModule(/** @type {object} */ settings) {
      const [{ default: createModule }, { symbols }] = await Promise.all([parts.emscripten, parts.header]);
      predefineSymbols(settings, symbols);
      return new Promise((resolve, reject) => {
        createModule(addLinkHook(settings, link, reject)).then(resolve, reject);
      });
    },
  });
}
