// Starts Python as a page's worker does, and replies with the value of `source`.

/** Reject CPython's call trampoline, as an engine without WebAssembly GC does. */
function rejectTrampoline() {
  WebAssembly.Module = new Proxy(WebAssembly.Module, {
    construct(Module, [bytes]) {
      const module = new Module(bytes);
      if (Module.exports(module).some(({ name }) => name === "trampoline_call"))
        throw new WebAssembly.CompileError("ref.test is not supported");
      return module;
    },
  });
}

addEventListener("message", async ({ data: { manifest, source, hasWasmGc } }) => {
  try {
    if (!hasWasmGc) rejectTrampoline();
    const { startPython } = await import(`${manifest.assets}python.js`);
    const pyodide = await startPython(manifest, () => {});
    postMessage({ value: pyodide.runPython(source).toJs() });
  } catch (error) {
    postMessage({ error: String(error) });
  }
});
