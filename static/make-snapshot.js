// Run by the build: node make-snapshot.js PYODIDE_DIRECTORY WORK_DIRECTORY EXTENSION_MODULE...
// Boots Python from the work directory's `stdlib.zip`, `packages/` and extension modules, runs its `script.py`, and writes
// there what `runtime/snapshot.js` restores.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { addLinkHook, linkExtension, StaticData } from "./runtime/snapshot.js";

// Node.js would print the failing source line, and Pyodide's is a megabyte long.
process.on("uncaughtException", (error) => {
  console.error(error);
  process.exit(1);
});

const [pyodideDirectory, workDirectory, ...extensionNames] = process.argv.slice(2);
const importPyodideFile = (/** @type {string} */ name) =>
  import(pathToFileURL(join(pyodideDirectory, name)).href);
const readInput = (/** @type {string} */ name) => readFileSync(join(workDirectory, name));

const { loadPyodide } = await importPyodideFile("pyodide.mjs");
const { default: createModule } = await importPyodideFile("pyodide.asm.mjs");
// `runtime/importer.py` loads every package, so Pyodide's own package index is emptied.
const { info } = JSON.parse(readFileSync(join(pyodideDirectory, "pyodide-lock.json"), "utf8"));
const lockFile = { info, packages: {} };

/** The table entries that Emscripten appends. Element segments initialise all the others. */
const appendedIndices = new Set();
const setTableEntry = WebAssembly.Table.prototype.set;
WebAssembly.Table.prototype.set = function (index, value) {
  appendedIndices.add(index);
  setTableEntry.call(this, index, value);
};

const { promise: linking, resolve: onLinked, reject: onError } = Promise.withResolvers();

/** @param {import("./runtime/snapshot.js").EmscriptenModule} module */
async function link(module) {
  /** @param {string} relativePath @param {Uint8Array | string} data */
  function installFile(relativePath, data) {
    const path = `${module.API.sitePackages}/${relativePath}`;
    module.FS.mkdirTree(module.PATH.dirname(path));
    module.FS.writeFile(path, data);
    return path;
  }
  const firstTableIndex = module.wasmTable.length;
  for (const name of extensionNames) {
    // A placeholder, because `dlopen` keeps a copy of the file in the heap.
    const path = installFile(`${name.replaceAll(".", "/")}.so`, "-");
    module.preloadedWasm[path] = linkExtension(module, readInput(name));
  }
  for (const path of globSync("**/*.pyc", { cwd: join(workDirectory, "packages") }))
    installFile(path.replaceAll(sep, "/"), readInput(join("packages", path)));
  const tableLength = module.wasmTable.length;
  const symbols = Object.fromEntries(
    Object.entries(module.GOT)
      .map(([name, { value }]) => [name, value])
      .filter(([, value]) => value > 0 && value < tableLength && !appendedIndices.has(value)),
  );
  onLinked({ firstTableIndex, tableLength, symbols, staticData: new StaticData(module) });
}

// The environment is part of the snapshot, so it must not depend on the building machine.
const [pyodide, { staticData, ...table }] = await Promise.all([
  loadPyodide({
    _makeSnapshot: true,
    _sysExecutable: "/bin/python",
    env: { PYTHONHASHSEED: "0", LANG: "C.UTF-8" },
    lockFileContents: lockFile,
    stdLibURL: join(workDirectory, "stdlib.zip"),
    createPyodideModule: (/** @type {object} */ settings) =>
      createModule(addLinkHook(settings, link, onError)),
  }),
  linking,
]);
const moduleNames = pyodide.runPython(readInput("script.py").toString());
const module = pyodide._module;
if (module.wasmTable.length !== table.tableLength)
  throw new Error("Python added a function to the table, which a browser would not restore.");

const heapEnd = module._sbrk(0);
const header = { ...table, heapEnd, references: pyodide._api.serializeHiwireState(), lockFile };
const patch = staticData.computePatch().map((/** @type {Int32Array} */ words) => Buffer.from(words.buffer));
writeFileSync(join(workDirectory, "snapshot.json"), JSON.stringify(header));
writeFileSync(join(workDirectory, "snapshot-static"), Buffer.concat(patch));
writeFileSync(join(workDirectory, "snapshot-heap"), module.HEAPU8.subarray(staticData.end, heapEnd));
console.log(moduleNames);
